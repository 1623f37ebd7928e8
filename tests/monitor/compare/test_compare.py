import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import driftkeel
from driftkeel.monitor.compare.duplicates import _repeated
from driftkeel.monitor.compare.two_sample import share_deviates
from tests.monitor.replay.orders import cli


def sales(rows, seed):
    random = np.random.default_rng(seed)
    size = random.lognormal(4, 0.4, rows)
    price = (size * random.lognormal(0, 0.2, rows)).round(2)
    return pd.DataFrame(
        {
            "size": size.round(1),
            "price": price,
            "age": random.integers(18, 80, rows),
            "shop": random.choice(["north", "south", "east", "west"], rows),
            "sold": (price + random.normal(0, 15, rows) < 55).astype(int),
        }
    )


REFERENCE, BATCH = sales(6000, 0), sales(1500, 1)


@pytest.mark.parametrize("rows", [30, 500, 5000, 60_000])
def test_healthy_batches_pass_without_labels(rows):
    result = driftkeel.compare(REFERENCE, sales(rows, rows).drop(columns="sold"), "sold")
    assert (result.incidents, result.failures("info"), result.report.rows) == ([], [], rows)
    assert result.report.cannot_judge["relevance"] == "the current table has no labels"


@pytest.mark.parametrize(
    ("batch", "features", "sentence"),
    [
        (BATCH.assign(price=BATCH.price * 100), ["price"], "price is 99 times its usual size"),
        (BATCH.assign(age=None), ["age"], "age is now always missing"),
        (BATCH.assign(age=BATCH.age.mask(BATCH.index == 7, 10**7)), ["age"], "age reaches 10,000,000"),
        (BATCH.drop(columns="age"), ["age"], "age was dropped"),
        (BATCH.replace({"shop": {"east": "East"}}), ["shop"], 'shop has a new category, "East"'),
        (pd.concat([BATCH, BATCH[:300]]), [], "more rows repeat an earlier row (17% of rows"),
    ],
)
def test_a_fault_fails_and_is_named_first(batch, features, sentence):
    result = driftkeel.compare(REFERENCE, batch, "sold")
    assert result.failures()
    assert (result.incidents[0].features[:1], result.incidents[0].summary[: len(sentence)]) == (
        features,
        sentence,
    )


def test_the_figures_are_those_of_the_rows_named():
    reference, batch = sales(30_500, 2), sales(52_000, 3)
    batch["age"] += 9
    (incident,) = driftkeel.compare(reference, batch).incidents
    before, after = incident.before, incident.after
    assert (before.from_row, before.to_row, before.reference) == (0, len(reference), True)
    assert (after.from_row, after.to_row, after.reference) == (0, len(batch), False)
    assert f"{reference.age.mean():.1f} -> {batch.age.mean():.1f}" in incident.summary


def test_a_fault_in_one_segment_is_placed():
    batch = BATCH.assign(price=BATCH.price.mask(BATCH.shop == "west", BATCH.price * 2))
    incident = driftkeel.compare(REFERENCE, batch).incidents[0]
    assert (incident.features[0], incident.segment.column, incident.segment.value) == (
        "price",
        "shop",
        "west",
    )


def test_an_ordered_reference_is_resampled_in_blocks():
    rows = sales(20_000, 4).assign(heat=lambda t: np.sin(t.index / 500) + t["size"] / 500)
    reference, later = rows[:19_000], rows[19_300:19_800]
    result = driftkeel.compare(reference, later)
    assert (result.resampling, result.incidents) == ("blocks", [])
    assert driftkeel.compare(reference, later.assign(age=later.age + 15)).failures()
    assert driftkeel.compare(reference.sample(frac=1, random_state=0), later).failures()


def test_ids_that_repeat_are_found_and_missing_ones_are_no_repeats():
    reference = REFERENCE.assign(key=range(len(REFERENCE)))
    missing, repeated = (BATCH.assign(key=[filler] * 500 + list(range(1000))) for filler in (None, 7))
    assert driftkeel.compare(reference, missing, id="key").incidents == []
    assert "repeat an id" in driftkeel.compare(reference, repeated, id="key").incidents[0].summary


def test_performance_is_that_of_the_whole_batch():
    reference, batch = (t.assign(p=1 / (1 + np.exp((t.price - 55) / 9))) for t in (REFERENCE, BATCH))
    performance = driftkeel.compare(reference, batch, "sold", prediction="p").report.performance
    assert performance["brier"] == pytest.approx(((batch.p - batch.sold) ** 2).mean())


def test_the_selections_of_both_tables_are_shown():
    assert driftkeel.compare(REFERENCE, BATCH, "sold").selection.jaccard == 1
    selection = driftkeel.compare(REFERENCE, BATCH.assign(sold=(BATCH.age > 50) * 1), "sold").selection
    assert (selection.reference[0], selection.current[0]) == ("price", "age")


def test_what_was_not_judged_fails():
    keys = pd.DataFrame({"key": [f"k{n:x}z" for n in range(999)]})
    assert driftkeel.compare(keys, keys).failures() == ["no column is watched (key: an identifier)"]
    assert "too few rows" in driftkeel.compare(REFERENCE, BATCH[:1]).failures()[0]
    with pytest.raises(driftkeel.InputError, match="sold"):
        driftkeel.compare(REFERENCE, BATCH, "solt")


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    REFERENCE.to_parquet("train.parquet")
    BATCH.drop(columns="sold").to_csv("good.csv", index=False)
    BATCH.assign(price=0).to_csv("bad.csv", index=False)
    options = ["--target", "sold", "--fail-on", "warning"]
    good = cli("compare", "train.parquet", "good.csv", *options)
    assert (good.exit_code, "No incidents." in good.stdout) == (0, True)
    bad = cli("compare", "train.parquet", "bad.csv", *options, "--json", "--report", "bad.html")
    assert (bad.exit_code, json.loads(bad.stdout)["incidents"][0]["features"][0]) == (1, "price")
    assert "price is stuck at 0" in (tmp_path / "bad.html").read_text()


def test_share_deviates_are_the_root_of_scipys_g():
    g = stats.chi2_contingency([[30, 970], [9, 91]], correction=False, lambda_="log-likelihood").statistic
    assert share_deviates(*np.array([0.03, 1000, 0.09, 100])) == pytest.approx(g**0.5)


def test_rarefaction_agrees_with_drawing_rows():
    random = np.random.default_rng(0)
    rows = random.zipf(1.2, 20_000)
    drawn = [1 - len(set(random.choice(rows, 1000, replace=False))) / 1000 for _ in range(50)]
    assert _repeated(np.unique(rows, return_counts=True)[1], 1000) == pytest.approx(np.mean(drawn), abs=0.007)
