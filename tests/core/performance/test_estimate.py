from dataclasses import replace

import msgspec
import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from driftkeel.core.performance.estimate import Estimate, estimate
from driftkeel.core.performance.faults import mapped_back, rescaled
from driftkeel.core.performance.impact import cost, split_loss
from driftkeel.core.performance.samples import SAMPLE_ROWS, WindowSample, tabulate
from driftkeel.core.performance.serial import measure_steps
from driftkeel.core.performance.summary import summarise
from tests.core.performance.streams import (
    BINARY,
    CATEGORICAL,
    CENTS,
    LABELS,
    MULTICLASS,
    PERMUTED,
    REGRESSION,
    ZERO,
    every,
    realised,
    windows,
)


def run(task, past, later, broken=(), categorical=CATEGORICAL):
    hidden = [replace(each, target=np.full(len(each), np.nan)) for each in later]
    return estimate(task, past, hidden, categorical, broken)


def assert_near(task, found, later):
    truth = realised(task, later)
    assert set(found.metrics) == set(truth), found.withheld
    for name, value in truth.items():
        tolerance = 0.03 if name in ("auc", "accuracy") else 0.1 * value
        assert found.metrics[name].value == pytest.approx(value, abs=tolerance), name


@pytest.mark.parametrize("task", [BINARY, MULTICLASS, LABELS, REGRESSION], ids=lambda task: task.kind)
@pytest.mark.parametrize(
    ("change", "suspect"),
    [
        ({}, ()),
        ({"select": lambda x: x[2] > 0.5}, ()),
        ({"select": lambda x: x[0] < -0.3}, ()),
        ({"fault": PERMUTED}, (0,)),
        ({"fault": ZERO}, (0,)),
        ({"fault": CENTS}, (0,)),
    ],
)
def test_follows_the_truth_without_being_told_of_a_fault(task, change, suspect):
    later = windows(task, 8, 1, **change)
    found = run(task, windows(task, 24, 0), later)
    assert found.suspect_columns == suspect
    assert_near(task, found, later)


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize(
    ("fault", "share"),
    [
        ((0, every(10, -999)), 0.1),
        ((0, every(3, 0.0)), 1 / 3),
        ((0, every(2, np.nan)), 0.5),
        ((0, lambda v: v / 100), 1),
        ((3, every(1, 4)), 1),
        ((4, lambda v: v * 100), 0),
        ((4, PERMUTED[1]), 0),
    ],
)
def test_only_the_rows_that_a_fault_reaches_are_suspect(fault, share, broken):
    later = windows(BINARY, 8, 1, fault=fault)
    found = run(BINARY, windows(BINARY, 24, 0), later, [fault[0]] * broken)
    assert found.suspect_share == pytest.approx(share, abs=0.01)
    assert_near(BINARY, found, later)


@pytest.mark.parametrize(
    "fault", [(2, lambda v: v[::-1]), (0, lambda v: v + 1.5), (2, lambda v: v.round(1)), (0, lambda v: v)]
)
def test_a_reported_column_counts_for_what_it_still_says(fault):
    later = windows(BINARY, 8, 1, fault=fault)
    assert_near(BINARY, run(BINARY, windows(BINARY, 24, 0), later, [fault[0]]), later)


@pytest.mark.parametrize("fault", [PERMUTED, CENTS])
def test_a_fault_may_begin_after_the_labels_stop_or_before(fault):
    later = windows(BINARY, 5, 1) + windows(BINARY, 3, 2, fault=fault)
    found = run(BINARY, windows(BINARY, 24, 0), later)
    assert found.suspect_share == pytest.approx(3 / 8)
    assert_near(BINARY, found, later)
    later = windows(BINARY, 8, 1, fault=fault)
    assert_near(
        BINARY, run(BINARY, windows(BINARY, 30, 0) + windows(BINARY, 3, 2, fault=fault), later), later
    )


@pytest.mark.parametrize(
    ("fault", "departed"),
    [((5, lambda v: v * 0), True), ((5, lambda v: v[::-1] * 10), True), (PERMUTED, False)],
)
def test_a_model_with_an_input_that_is_not_logged(fault, departed):
    later = windows(BINARY, 8, 1, fault=fault, unlogged=1.5)
    found = run(BINARY, windows(BINARY, 24, 0, unlogged=1.5), later)
    assert found.score_departed == departed
    assert_near(BINARY, found, later)


@pytest.mark.parametrize("column", [0, 1])
def test_of_two_columns_that_go_only_with_each_other_either_may_be_broken(column):
    past, later = windows(BINARY, 24, 0, idle=0), windows(BINARY, 8, 1, idle=0, fault=(column, PERMUTED[1]))
    found = run(BINARY, past, later)
    assert found.suspect_columns == (0, 1)
    assert found.metrics["auc"].low < realised(BINARY, later)["auc"] < found.metrics["auc"].high
    assert_near(BINARY, run(BINARY, past, later, [column]), later)


@pytest.mark.parametrize("select", [lambda x: x[0] > 0.4, lambda x: x[1] < -0.4])
def test_a_new_mix_of_rows_is_no_fault_though_incidents_name_its_columns(select):
    later = windows(BINARY, 8, 1, select=select)
    found = run(BINARY, windows(BINARY, 24, 0), later, [0, 1])
    assert found.suspect_share == 0
    assert_near(BINARY, found, later)


def test_columns_that_are_filled_together_do_not_explain_each_other():
    def counts(each, filled):
        features = each.features.copy()
        features[:2] = np.where(features[0] < -1, 0, features[:2]) * (not filled)
        return replace(each, features=features)

    past = [counts(each, False) for each in windows(BINARY, 24, 0)]
    assert run(BINARY, past, [counts(each, True) for each in windows(BINARY, 4, 1)]).suspect_columns == (0, 1)


def test_a_power_of_ten_is_undone_and_keeps_what_the_column_says_of_the_present():
    later = windows(BINARY, 8, 1, fault=CENTS, select=lambda x: x[0] > -0.8)
    past = [windows(BINARY, 1, s, select=lambda x, s=s: (-1) ** s * x[0] > -0.8)[0] for s in range(2, 26)]
    table = tabulate(BINARY, past, later, CATEGORICAL)
    moved, known = rescaled(table, 0), table.labelled_rows
    assert moved.tolist() == (table.windows >= 24).tolist()
    assert np.median(np.abs(mapped_back(table, 0, moved) - table.values[0] / 100)[known:]) < 0.001


def test_any_other_unit_is_mapped_back_by_rank():
    later = windows(BINARY, 8, 1, fault=(0, lambda v: 32 + 45 * v))
    table = tabulate(BINARY, windows(BINARY, 24, 0), later, CATEGORICAL)
    gaps = mapped_back(table, 0, rescaled(table, 0)) - (table.values[0] - 32) / 45
    assert np.median(np.abs(gaps[table.labelled_rows :])) < 0.05


def prices(seed, fault=None):
    """A price wanders, and counts against its own recent average. The model does not know that."""
    rng, rows = np.random.default_rng(seed), 40 * 320
    price = lfilter([0.1], [1, -0.995], rng.standard_normal(rows))
    target = rng.random(rows) < expit(12 * (price - lfilter([1 / 20], [1, 1 / 20 - 1], price)))
    if fault:
        price[-8 * 320 :] = fault(price[-8 * 320 :])
    x = np.vstack([price, rng.standard_normal(rows)])
    cuts = np.split(np.arange(rows), 40)
    samples = [WindowSample(x[:, c], expit(2 * price[c]), target[c].astype(float), 320) for c in cuts]
    return samples[:32], samples[32:]


@pytest.mark.parametrize("seed", range(3))
def test_the_rows_around_a_row_count_where_backtests_show_that_they_do(seed):
    past, later = prices(seed)
    found = run(BINARY, past, later, categorical=np.zeros(2, bool))
    assert max(found.estimators, key=found.estimators.get) == "features in context"
    assert found.metrics["brier"].value == pytest.approx(realised(BINARY, later)["brier"], rel=0.1)


def test_a_shuffled_column_that_goes_with_no_other_is_seen_by_its_steps():
    past, later = prices(0, np.random.default_rng(0).permutation)
    steps = measure_steps(tabulate(BINARY, past, later, np.zeros(2, bool)), 0)
    assert (steps.shuffled.all(), steps.smooth.any()) == (True, False)
    table = tabulate(BINARY, *prices(0), np.zeros(2, bool))
    assert (measure_steps(table, 0).smooth.all(), measure_steps(table, 1)) == (True, None)
    assert run(BINARY, past, later, categorical=np.zeros(2, bool)).suspect_columns == (0,)


def test_a_poor_estimate_is_given_if_carrying_figures_forward_would_be_far_worse():
    """With the only telling column gone, the share of positives is a guess. The harm is plain anyway."""
    rng = np.random.default_rng(0)

    def window(share, broken=False):
        target = (rng.random(200) < share).astype(float)
        x = (target + 0.1 * rng.standard_normal(200)) * (not broken)
        return WindowSample(x[None], expit(12 * x - 6), target, 200)

    past, later = [window(0.2 + 0.6 * (at % 2)) for at in range(24)], [window(0.8, broken=True)]
    found = run(BINARY, past, later, categorical=np.zeros(1, bool)).metrics["brier"]
    assert found.low < realised(BINARY, later)["brier"] < found.high
    assert found.value > 0.3


def test_intervals_hold_the_truth_and_are_narrow():
    held, widths = [], []
    for seed in range(30):
        later = windows(BINARY, 2, 100 + seed, rows=200, fault=[None, PERMUTED][seed % 2])
        found, truth = run(BINARY, windows(BINARY, 16, seed, rows=200), later), realised(BINARY, later)
        held += [each.low <= truth[name] <= each.high for name, each in found.metrics.items()]
        widths.append(found.metrics["auc"].high - found.metrics["auc"].low)
    assert np.mean(held) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 30)
    assert np.median(widths) < 0.15


def test_backtests_show_what_the_labels_brought():
    past, later = windows(BINARY, 24, 0), windows(BINARY, 2, 1)
    found = run(BINARY, past, later)
    assert [(each.oldest, each.newest) for each in found.backtests][-2:] == [(3, 2), (1, 0)]
    assert found.backtests[-2].realised == pytest.approx(realised(BINARY, past[-4:-2]))
    assert sum(found.estimators.values()) == pytest.approx(1)
    assert found == estimate(BINARY, past, later, CATEGORICAL)  # repeatable, and blind to later targets
    assert msgspec.json.decode(msgspec.json.encode(found), type=Estimate) == found


def test_is_withheld_where_the_past_does_not_support_it():
    later = windows(BINARY, 1, 1)
    erratic = [windows(BINARY, 1, seed, relation=(-1) ** seed)[0] for seed in range(24)]
    one_class = [replace(each, target=each.target * 0) for each in erratic]
    for past, words in [
        (erratic, "off by"),
        (erratic[:6], "7 labelled windows"),
        (one_class, "class"),
        ([], "7"),
    ]:
        found = run(BINARY, past, later)
        assert not found.metrics
        assert words in found.withheld["auc"]
    assert "no row" in run(BINARY, erratic, []).withheld["brier"]


def test_a_sample_counts_for_its_whole_window():
    large = windows(BINARY, 1, 1, rows=20_000, select=lambda x: abs(x[0]) < 0.5)
    later = windows(BINARY, 1, 2, rows=1000, select=lambda x: x[0] < -0.6) + large
    found = run(BINARY, windows(BINARY, 24, 0), later)
    assert (len(large[0]), found.rows) == (SAMPLE_ROWS, 21_000)
    assert found.metrics["brier"].value == pytest.approx(realised(BINARY, large)["brier"], rel=0.1)


@pytest.mark.parametrize("extra", [0, 200])
def test_the_columns_that_matter_are_found_among_many(extra):
    rng = np.random.default_rng(0)
    odd = np.repeat([[np.nan], [np.inf], [0.0], [1e300]], 400, axis=1)
    samples = windows(BINARY, 24, 0) + windows(BINARY, 4, 1, fault=PERMUTED)
    samples = [replace(s, features=np.vstack([odd, rng.random((extra, 400)), s.features])) for s in samples]
    found = run(
        BINARY, samples[:24], samples[24:], categorical=np.append(np.zeros(extra + 4, bool), CATEGORICAL)
    )
    assert found.suspect_columns == (extra + 4,)
    assert_near(BINARY, found, samples[24:])


@pytest.mark.parametrize("task", [BINARY, REGRESSION], ids=lambda task: task.kind)
@pytest.mark.parametrize("seed", range(12))
def test_degenerate_input_gives_finite_figures_or_a_reason(task, seed):
    rng, width = np.random.default_rng(seed), seed % 4

    def sample(rows):
        features = rng.choice([np.nan, np.inf, -1e308, 1e308, 0, 1][seed % 6 :], (width, rows))
        prediction = rng.choice([np.nan, 0.0, 1.0, 1.0][seed % 3 :], rows)
        return WindowSample(features, prediction, rng.choice([np.nan, 0, 1], rows), rows)

    samples = [sample(rows) for rows in [*rng.choice([0, 1, 2, 150], 40), 3]]
    with np.errstate(all="raise", under="ignore"):
        found = estimate(task, samples[:-3], samples[-3:], np.arange(width) == 1, range(seed % 2))
    assert len(found.metrics) + len(found.withheld) == (3 if task == BINARY else 2)
    assert all(np.isfinite([each.low, each.value, each.high]).all() for each in found.metrics.values())


@pytest.mark.parametrize(
    ("task", "change", "part"),
    [
        (BINARY, {"select": lambda x: abs(x[0] - 0.4) < 0.4}, "harder_rows"),
        (BINARY, {"relation": 0.4}, "changed_relation"),
        (BINARY, {"fault": PERMUTED}, "broken_inputs"),
        (REGRESSION, {"select": lambda x: x[2] > 0.6}, "harder_rows"),
        (REGRESSION, {"relation": 0.7}, "changed_relation"),
    ],
)
def test_a_rise_in_the_loss_is_put_down_to_its_cause(task, change, part):
    before, after = windows(task, 24, 0), windows(task, 12, 1, **change)
    split = split_loss(task, before, after, CATEGORICAL)
    rise = realised(task, after)[task.loss] - realised(task, before)[task.loss]
    assert split.harder_rows + split.broken_inputs + split.changed_relation == pytest.approx(rise)
    assert getattr(split, part) == pytest.approx(rise, rel=0.25)
    assert (abs(split.changed_relation) > split.margin) == (part == "changed_relation")
    assert split_loss(task, before[:3], after, CATEGORICAL) is None


def summaries(samples):
    return [summarise(BINARY, each.prediction, each.target) for each in samples]


@pytest.mark.parametrize(("fault", "harmful"), [(PERMUTED, True), ((4, lambda v: v * 100), False)])
def test_a_cost_is_the_same_estimated_or_measured(fault, harmful):
    before, during = windows(BINARY, 24, 0), windows(BINARY, 6, 1, fault=fault)
    fall = realised(BINARY, during)["auc"] - realised(BINARY, before)["auc"]
    for side, estimated in [(summaries(during), False), (run(BINARY, before, during), True)]:
        found = cost(BINARY, summaries(before), side)["auc"]
        assert (found.estimated, found.certain, found.share > 0.2) == (estimated, harmful, harmful)
        assert found.change.low < fall < found.change.high


def test_a_cost_within_the_usual_wander_is_not_certain():
    during = summaries(windows(BINARY, 2, 99, rows=1000, relation=0.6))
    for relations, certain in [([1.0] * 12, True), ([0.5, 2.0] * 6, False)]:
        before = [windows(BINARY, 1, seed, rows=1000, relation=r)[0] for seed, r in enumerate(relations)]
        assert cost(BINARY, summaries(before), during)["auc"].certain == certain
    assert cost(BINARY, [], during) == {}
