import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn import metrics

import driftkeel
from driftkeel.core.wording import number
from tests.monitor.replay.orders import cli, orders

ROWS = pd.DataFrame(
    {"age": [20, 130, None, -1] * 25, "shop": ["a", "b", "c", "a"] * 25, "key": [*range(99), 0]}
)


def opened(rows, *rules, **settings):
    return driftkeel.Monitor(window=len(rows), rules=rules, **settings).update(rows)


@pytest.mark.parametrize(
    ("rule", "summary"),
    [
        ({"column": "age", "max": 120}, "age is above 120 in 25 of 100 rows (highest 130)"),
        ({"column": "AGE", "min": 0}, "age is below 0 in 25 of 100 rows (lowest -1)"),
        ({"column": "age", "min": -1, "max": 130, "max_missing": 0.25}, None),
        ({"column": "age", "max": 120, "tolerance": 0.25}, None),
        ({"column": "age", "max_missing": 0.1}, "age is missing in 25 of 100 rows (its limit is 10%)"),
        ({"column": "age", "allowed": [20, 130.0, -1]}, None),
        (
            {"column": "shop", "allowed": ["a", "b"]},
            'shop has a value that is not allowed in 25 of 100 rows, such as "c"',
        ),
        ({"column": "shop", "min": 0}, "shop is not a number in 100 of 100 rows"),
        ({"column": "key", "unique": True}, "key repeats an earlier value in 1 of 100 rows"),
        ({"column": "aeg", "min": 0}, "there is no column aeg to check its rule on"),
        ({"figure": "rows", "min": 500}, "the number of rows is 100, below its limit of 500"),
    ],
)
def test_a_rule_is_in_force_from_the_first_window(rule, summary):
    assert [(each.kind, each.summary) for each in opened(ROWS, rule)] == [("rule", summary)] * bool(summary)


@pytest.mark.parametrize(
    ("figure", "oracle"),
    [
        ("auc", metrics.roc_auc_score),
        ("brier", metrics.brier_score_loss),
        ("mae", metrics.mean_absolute_error),
        ("error_rate", lambda y, p: metrics.zero_one_loss(y, p >= 0.5)),
    ],
)
def test_performance_figures_are_scikit_learns(figure, oracle):
    random = np.random.default_rng(0)
    p = random.random(500).round(1)
    y = random.random(500) < p
    rows = pd.DataFrame({"p": p, "y": np.where(y, "yes", "no")})
    rule = {"figure": figure, "max": 0.01, "positive": "yes", "severity": "critical"}
    (incident,) = opened(rows, rule, target="y", prediction="p")
    assert f" is {number(oracle(y, p))}, above" in incident.summary
    assert (incident.severity, incident.features) == ("critical", ["p"])


def scores(rows):
    random = np.random.default_rng(0)
    p = random.uniform(0.01, 0.99, rows)
    return p, random.random(rows) < p


@pytest.mark.parametrize(
    "form",
    [
        lambda p: {"p": 100 * p},
        lambda p: {"p": logit(p)},
        lambda p: {"p": 1 - p},
        lambda p: {"p": np.column_stack([1 - p, p]).tolist()},
        lambda p: {"p_paid": 1 - p, "p_lost": p},
    ],
)
def test_a_rule_reads_a_prediction_as_the_monitor_does(form):
    p, y = scores(500)
    rows = pd.DataFrame(form(p)).assign(y=np.where(y, "Lost", "paid"))
    rules = [{"figure": figure, "max": 0.01} for figure in ("auc", "brier", "error_rate")]
    found = opened(rows, *rules, target="y", prediction=list(form(p)))
    truths = metrics.roc_auc_score(y, p), metrics.brier_score_loss(y, p), metrics.zero_one_loss(y, p >= 0.5)
    assert [re.search(" is (.*), above", each.summary)[1] for each in found] == list(map(number, truths))


def test_a_rule_keeps_to_the_learnt_reading_when_the_score_turns_round():
    p, y = scores(6000)
    rows = pd.DataFrame({"x": p, "p": np.append(p[:5500], 1 - p[5500:]), "y": y})
    result = driftkeel.replay(rows, "y", prediction="p", window=500, rules=[{"figure": "auc", "min": 0.7}])
    (incident,) = (each for each in result.incidents if each.kind == "rule")
    assert f" is {number(metrics.roc_auc_score(y[5500:], rows.p[5500:]))}, below" in incident.summary


P, Y = scores(500)


@pytest.mark.parametrize(
    ("p", "y", "rule", "settings", "said"),
    [
        (1 - P, Y, {"figure": "auc", "positive": True}, {}, metrics.roc_auc_score(Y, 1 - P)),
        (
            P,
            np.where(Y, "a", ["b", "c"] * 250),
            {"figure": "brier", "positive": "a"},
            {},
            np.mean((P - Y) ** 2),
        ),
        (P, Y, {"figure": "error_rate"}, {"threshold": 0.2}, np.mean((P >= 0.2) != Y)),
        ((P > 0.5) * 1, np.where(Y, "yes", "no"), {"figure": "error_rate"}, {}, np.mean((P > 0.5) != Y)),
        (P, Y * 0, {"figure": "brier"}, {}, np.mean(P**2)),
        (np.log1p(900 * P + 5), 900 * P, {"figure": "mae"}, {}, 5),
        ((5 * P).round(), (5 * P).round() + Y, {"figure": "mae"}, {}, Y.mean()),
        (900 * P, 900 * P, {"figure": "auc"}, {}, "cannot be checked: p predicts the target"),
        (P, ["a", "b", "c", "d"] * 125, {"figure": "auc"}, {}, "cannot be checked: p is one number, but"),
        (P * np.nan, Y, {"figure": "auc"}, {}, "no usable prediction"),
    ],
)
def test_a_performance_rule_gives_its_figure_or_says_why_it_has_none(p, y, rule, settings, said):
    rows = pd.DataFrame({"p": p, "y": y})
    (incident,) = opened(rows, rule | {"max": 0.01}, target="y", prediction="p", **settings)
    assert (said if isinstance(said, str) else f" is {number(said)}, above") in incident.summary


def test_one_incident_lasts_through_a_restart_and_resolves(tmp_path):
    settings = {"window": 100, "store": tmp_path, "rules": [{"column": "age", "max": 120}]}
    good = ROWS.assign(age=30)
    with driftkeel.Monitor(**settings) as monitor:
        monitor.update(pd.concat([ROWS, good]))
    with driftkeel.Monitor(**settings) as monitor:
        assert monitor.update(pd.concat([ROWS, good, good, good])) == []
        assert [(each.state, each.closed_at_row) for each in monitor.incidents] == [("resolved", 600)]
        (again,) = monitor.update(ROWS)
        assert [each.state for each in monitor.accept(again.id)] == ["accepted"]
        assert not [each for each in monitor.update(ROWS) if each.kind == "rule"]


def test_an_empty_time_window_breaks_a_least_number_of_rows():
    rows = orders(1000).drop(range(400, 600))
    result = driftkeel.replay(rows, time="ts", window="1h", rules=[{"figure": "rows", "min": 100}])
    assert [each.onset_row for each in result.incidents] == [400]


def test_a_column_can_have_its_own_least_effect():
    reference, batch = orders(5000), orders(5000, seed=1).assign(noise=lambda t: t.noise + 0.4)
    assert [each.features for each in driftkeel.compare(reference, batch).incidents] == [["noise"]]
    assert driftkeel.compare(reference, batch, rules=[{"column": "noise", "min_effect": 0.6}]).incidents == []
    assert driftkeel.compare(reference, batch, rules=[{"column": "age", "min_effect": 0.6}]).incidents != []


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"min": 0}, "either a `column` or a `figure`"),
        ({"column": "a"}, "sets no limit"),
        ({"column": "a", "min": 2, "max": 1}, "min = 2 is above max = 1"),
        ({"column": "a", "uniqe": True}, "unique"),
        ({"figure": "auc", "min": 0.7}, "needs a `target` and a `prediction`"),
    ],
)
def test_a_wrong_rule_is_refused(rule, message):
    with pytest.raises(driftkeel.InputError, match=message):
        driftkeel.Monitor(rules=[rule])


def test_init_proposes_rules_that_healthy_rows_keep_and_broken_ones_do_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders(3000).to_parquet("orders.parquet")
    assert cli("init", "orders.parquet", "--target", "fraud", "--window", 500).exit_code == 0
    config, broken = tmp_path / "driftkeel.toml", orders(500, seed=1).assign(channel="post")
    assert driftkeel.replay(broken, config=config).incidents == []
    config.write_text(re.sub(r"(?m)^    # \{", "    {", config.read_text()))
    assert [each.features for each in driftkeel.replay(broken, config=config).incidents] == [["channel"]]
