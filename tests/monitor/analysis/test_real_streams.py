"""On real streams in their real order: every figure in a sentence is true of the rows that it names."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import driftkeel

pytestmark = pytest.mark.slow

FIGURE = r"-?[\d,]*\d(?:\.\d+)?(?:e-?\d+)?%?"
FLIGHT_COLUMNS = ["sched_dep_time", "carrier", "origin", "dest", "distance", "dep_delay", "tailnum"]


def flights(shared):
    table = pd.read_parquet(shared / "data/streams/nycflights13_flights.parquet")
    table = table[FLIGHT_COLUMNS].assign(ts=pd.to_datetime(table.time_hour, utc=True), y=table.arr_delay)
    return table.sample(frac=1, random_state=0).sort_values("ts", kind="stable").reset_index(drop=True)


def broken_flights(shared):
    table = flights(shared).astype({"distance": float, "sched_dep_time": float})
    month, rng = table.ts.dt.month, np.random.default_rng(0)
    table.loc[(month == 3) & (table.carrier == "UA"), "distance"] *= 1.609
    table.loc[(month == 5) & (rng.random(len(table)) < 0.03), "sched_dep_time"] = -999
    table.loc[month == 7, "distance"] = table.distance.clip(upper=1400)
    table.loc[(month == 9) & (table.origin == "JFK"), "origin"] = "jfk"
    return table[(month != 11) | (rng.random(len(table)) < 0.3)].reset_index(drop=True)


def stored(name, target, *dropped):
    def read(shared):
        table = pd.read_parquet(shared / f"data/streams/{name}.parquet").drop(columns=list(dropped))
        return table.rename(columns={target: "y"}).replace(-200, np.nan)

    return read


def shown(text, value):
    """Whether `text` is `value`, rounded."""
    digits = text.rstrip("%").replace(",", "")
    places = len(digits.partition(".")[2]) if "e" not in digits else 12
    return abs(float(digits) - value * (100 if text.endswith("%") else 1)) <= 0.5001 * 10**-places


def candidates(sentence, column, before, after, segment):
    """For each kind of figure, what pandas makes of it."""
    if column is None:
        days = [
            (side.ts.iloc[-1].floor("D") - side.ts.iloc[0].floor("D")).days + 1 for side in (before, after)
        ]
        return [len(before) / days[0], len(after) / days[1]]
    was, now, found = before[column], after[column], []
    for level in re.findall(r'"([^"]*)"', sentence):
        found += [(side.astype(str) == level).mean() for side in (was, now)]
    if segment:
        inside = [side[segment.column].astype(str) == segment.value for side in (before, after)]
        found.append(inside[1].mean())
        if ", mean" in sentence:
            return [
                *found,
                was[inside[0]].mean(),
                now[inside[1]].mean(),
                now[inside[1]].mean() / was[inside[0]].mean(),
            ]
    if "missing" in sentence:
        return [*found, was.isna().mean(), now.isna().mean()]
    if "correlation" in sentence or " of its " in sentence:
        label = re.search(r"y = (\S+)", sentence)
        labels = [side.y.astype(str).eq(label[1]) if label else side.y for side in (before, after)]
        if level := re.search(r'of its "(.*)" rows', sentence):
            return [each[side == level[1]].mean() for each, side in zip(labels, (was, now), strict=True)]
        labels = [each.map({"UP": 1, "DOWN": 0}) if each.dtype.kind not in "fib" else each for each in labels]
        return [side.corr(each.astype(float)) for each, side in zip(labels, (was, now), strict=True)]
    if was.dtype.kind not in "fi":
        return found
    values = [float(each.replace(",", "")) for each in re.findall(FIGURE, sentence) if not each.endswith("%")]
    if "of values" in sentence:
        low, high = {"below": (-np.inf, *values), "above": (*values, np.inf)}.get(
            re.findall("below|above|between", sentence)[0], values
        )
        return [*found, *values, *(side.dropna().between(low, high, "right").mean() for side in (was, now))]
    found += [figure for side in (was, now) for figure in (side.mean(), side.std(), side.min(), side.max())]
    found += [now.mean() / was.mean(), now.std() / was.std()] if "times" in sentence else []
    for value in values:
        found += [value] * bool(np.isclose(now, value).any()) + [
            np.isclose(side, value).mean() for side in (was, now)
        ]
    return found


@pytest.mark.parametrize(
    ("read", "options"),
    [
        (flights, {"time": "ts", "window": "1d"}),
        (broken_flights, {"time": "ts", "window": "1d"}),
        (stored("elec2", "class", "date", "day"), {"window": 336}),
        (stored("air_quality_uci", "C6H6(GT)", "Date", "Time"), {"window": 72}),
        (stored("occupancy", "Occupancy", "date"), {"window": 60}),
    ],
)
def test_every_figure_is_true_of_its_rows(shared, read, options):
    table, checked = read(shared), 0
    for incident in driftkeel.replay(table, "y", **options).incidents:
        for told in (incident, *incident.symptoms):
            if told.before is None or told.kind == "duplicates":
                continue
            before, after = (table[side.from_row : side.to_row] for side in (told.before, told.after))
            sentence = re.sub(r"; [^;]* changed too$", "", told.summary)
            for name in sorted(table.columns, key=len, reverse=True):
                sentence = sentence.replace(name, "") if re.search(r"\d", name) else sentence
            column = next((name for name in told.features if told.summary.startswith(name)), None)
            truths = candidates(sentence, column, before, after, getattr(told, "segment", None))
            for figure in re.findall(
                FIGURE, re.sub(r'"[^"]*"|y = \S+|is \w+ \(', "(", sentence.replace("is -", "is  -"))
            ):
                assert any(shown(figure, truth) for truth in truths), (figure, told.summary, truths)
                checked += 1
    assert checked >= 5


def test_a_models_top_feature_permuted_within_each_day(shared):
    table = (
        flights(shared)
        .dropna(subset="y")
        .query("ts.dt.month < 7 and ts.dt.year == 2013")
        .reset_index(drop=True)
    )
    features, live = ["dep_delay", "distance", "sched_dep_time"], table.ts >= "2013-03-01"
    model = HistGradientBoostingRegressor(max_iter=30, random_state=0).fit(
        table[features][~live], table.y[~live]
    )
    table, rng = table[live].reset_index(drop=True), np.random.default_rng(0)
    late = table.ts >= "2013-05-15"
    table.loc[late, "dep_delay"] = table[late].groupby(table.ts.dt.date).dep_delay.transform(rng.permutation)
    table["score"] = model.predict(table[features])
    incidents = driftkeel.replay(table, "y", prediction="score", time="ts", window="1d").incidents
    first = next(each for each in incidents if each.opened_at_row > late.idxmax() and each.severity != "info")
    assert first.features[0] == "dep_delay"
    assert first.opened_at_row <= late.idxmax() + 3000
