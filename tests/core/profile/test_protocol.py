import pickle
from dataclasses import replace

import numpy as np
import pytest

from driftkeel.core.profile.paper import SELECTORS
from driftkeel.core.profile.protocol import gate, run_profile
from driftkeel.core.profile.recurrence import selections
from driftkeel.core.profile.splits import draw_resamples
from driftkeel.core.selectors.registry import NAMES, get_selector
from driftkeel.core.selectors.sharing import labelled, prepare
from driftkeel.monitor.studies.resampling.roster_tables import PUBLISHED, load
from tests.core.profile.naive import dataset, table

TASKS = ["binary", "multiclass", "numeric"]


def profiles(data, name, budgets, resamples=10):
    data = labelled(data)
    return run_profile(data, get_selector(name), budgets, draw_resamples(data, resamples, 0))


def mixed(task, rows=300):
    """Signal in f0, f1 and the scrambled categories of f2. f3 has many rare categories, and f4 is empty."""
    data, random = table(0, rows, 10, task, missing=0.03), np.random.default_rng(0)
    present = ~np.isnan(data.x[:, 2])
    data.x[present, 2] = np.array([3, 0, 5, 2, 1, 4])[np.digitize(data.x[present, 2], [-1, -0.5, 0, 0.5, 1])]
    data.x[:, 3], data.x[:, 4], data.x[:, 5] = random.integers(0, rows // 2, rows), np.nan, 0.1
    return dataset(data.x, data.y, task, categorical=[2, 3])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", SELECTORS)
def test_the_signal_recurs_among_categories_and_missing_values(name, task):
    (found,) = profiles(mixed(task, rows=600), name, [3])
    assert set(found.recurrent(0.8)) == {"f0", "f1", "f2"}
    assert found.score > (0.4 if task == "numeric" else 0.8)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_learned_from_the_held_out_rows(name, task):
    data = labelled(mixed(task))
    drawn = draw_resamples(data, 3, 0)
    train, test = drawn[0].train, drawn[0].test
    x, y = data.x.copy(order="F"), data.y.copy()
    x[test], y[test] = np.nan_to_num(x[test]) * 9 + 1, y[test][::-1]
    before, after = (
        prepare(get_selector(name), each, [resample.train for resample in drawn])(train, 5, 0)
        for each in (data, replace(data, x=x, y=y))
    )
    np.testing.assert_allclose(after, before, atol=1e-12)


@pytest.mark.parametrize("name", [*SELECTORS, "information_gain"])
def test_held_out_auc_is_near_a_half_on_pure_noise(name):
    scores = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        x = np.c_[random.normal(size=(100, 300)), random.integers(0, 30, (100, 5))]
        data = dataset(x, np.arange(100) % 2, categorical=range(300, 305))
        scores.append(profiles(data, name, [10], resamples=4)[0].score)
    # One table's mean has a standard deviation of about 0.08. Selecting before the split gives over 0.75.
    assert np.mean(scores) == pytest.approx(0.5, abs=3 * 0.08 / np.sqrt(12))


@pytest.mark.parametrize("name", SELECTORS)
def test_a_budget_does_not_depend_on_the_others_or_on_where_tasks_run(name):
    def elsewhere(function, tasks):
        return [pickle.loads(pickle.dumps(function))(task) for task in list(tasks)[::-1]][::-1]

    data = labelled(mixed("binary"))
    together = run_profile(data, get_selector(name), [2, 4, 8], draw_resamples(data, 10, 0), elsewhere)
    assert together[1] == profiles(data, name, [4])[0]


def test_swapping_proxies_is_told_from_real_instability():
    random = np.random.default_rng(0)
    causes = random.normal(size=(300, 2))
    proxies = np.repeat(causes, 6, axis=1) + 0.05 * random.normal(size=(300, 12))
    noise, y = random.normal(size=(300, 40)), causes.sum(axis=1) > 0
    (swapping,) = profiles(dataset(np.c_[noise, proxies], y), "mrmr", [2], resamples=50)
    assert swapping.kuncheva < 0.6
    assert swapping.adjusted > 0.95
    assert [group.frequency for group in swapping.groups] == [1, 1]
    (lost,) = profiles(dataset(noise, y), "mrmr", [2], resamples=50)
    assert (lost.adjusted, lost.groups) == (pytest.approx(lost.kuncheva), [])


def test_budgets_are_gated_by_features_and_by_rows():
    kept, skipped = gate(dataset(np.zeros((72, 50)), np.zeros(72)), [60, 47, 46, 1, 1])
    assert kept == [1, 46]
    assert [(each.k, each.reason) for each in skipped] == [
        (47, "more than 46, which is 64% of the 72 rows"),
        (60, "more than the 50 features"),
    ]


def test_selecting_every_feature_has_no_chance_corrected_figure():
    (found,) = profiles(table(0, width=4), "etree", [4])
    assert (found.jaccard, found.kuncheva, found.nogueira_interval, found.adjusted) == (1, None, None, None)


def test_selections_alone_have_the_frequencies_of_the_full_profile():
    data = table(0, rows=60)
    (found,) = profiles(data, "pearson", [5], resamples=20)
    shares = selections(data, get_selector("pearson"), 5, 0).mean(axis=0)
    assert {name: share for name, share in zip(data.names, shares, strict=True) if share} == found.frequency


@pytest.mark.parametrize("name", ["etree", "mrmr"])
@pytest.mark.parametrize("source", ["colon", "PeriodChanger"])
def test_the_papers_protocol_gives_its_table_2(shared, source, name):
    data, published = load(shared / "data" / "roster" / f"{source}.parquet"), PUBLISHED.loc[source, name]
    (found,) = run_profile(data, get_selector(name), [10], draw_resamples(data, 50, 0, fixed_seed=True))
    assert (found.jaccard, found.kuncheva) == pytest.approx(
        (published.jaccard, published.kuncheva), abs=0.005
    )
    assert found.score == pytest.approx(published.score, abs=0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_awkward_tables_give_finite_weights_and_figures_in_range(seed):
    random = np.random.default_rng(seed)
    rows, task = random.choice([10, 13, 40, 260]), TASKS[seed % 3]
    normal, one_row = random.normal(size=rows), np.arange(rows) == 0
    columns = [
        random.integers(0, 5, rows),
        *(normal * unit for unit in (1, -1, 1e-200, 1e300)),
        *(
            np.where(one_row, value, rest)
            for value, rest in [(1e300, normal), (1, np.nan), (1, 0), (np.nan, 2)]
        ),
        np.where(random.random(rows) < 0.7, np.nan, normal + 1e15),
    ]
    y = {"binary": one_row if seed % 2 else normal > 0, "multiclass": np.r_[7, np.arange(rows - 1) % 3]}
    kept = random.permutation(len(columns))[: random.integers(1, len(columns) + 1)]
    x = np.column_stack(columns)[:, kept]
    data = dataset(x, y.get(task, one_row * 1e300 if seed % 2 else normal), task, np.flatnonzero(kept == 0))
    for name in SELECTORS:
        assert np.isfinite(get_selector(name).weigh(data, 1, 0)).all()
        for found in profiles(data, name, gate(data, [1, 3])[0], resamples=4):
            assert sum(found.frequency.values()) == pytest.approx(found.k)
            assert all(
                value is None or -np.inf < value <= 1
                for value in (found.score, found.kuncheva, found.adjusted)
            )
