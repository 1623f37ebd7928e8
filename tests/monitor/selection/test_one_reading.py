"""A table means the same to `stability`, `profile` and `replay`, and their reports say what they read."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from driftkeel import profile, replay, stability
from driftkeel.monitor.cli.main import application
from tests.core.stability import naive

EXACT = ("variance", "missing_ratio", "pearson", "fisher")


def shop(rows=2000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, rows))
    late = np.where(np.arange(rows) < rows // 3, 0.5, 3 * x[2])  # its bins are learnt again
    columns = {"day": np.arange(rows) // 50 % 7, "<b>a": x[0], "b": x[1], "late": late, "d": 2 * x[3]}
    return pd.DataFrame(columns | {"y": x[0] + x[1] * np.linspace(0, 3, rows) + late + rng.normal(size=rows)})


def assert_same_scores(table, target, selector):
    found = stability(table, target, selector=selector, shuffles=0)
    report = replay(table, target, window=len(table) // 40, selector=selector).report
    assert found.ignored == report.ignored
    assert (found.record, found.feature) == pytest.approx(
        (report.stability["record"], report.stability["feature"])
    )


@pytest.mark.parametrize("selector", EXACT)
def test_a_file_scores_as_its_replay_in_40_windows(selector):
    assert_same_scores(shop(), "y", selector)


@pytest.mark.parametrize("selector", EXACT)
@pytest.mark.parametrize(("name", "target"), [("elec2", "class"), ("bike_sharing_hourly", "cnt")])
def test_so_does_a_real_stream(shared, name, target, selector):
    table = pq.read_table(shared / "data" / "streams" / f"{name}.parquet")
    assert_same_scores(table[: len(table) // 40 * 40], target, selector)


def test_a_profile_leaves_out_the_date_but_not_what_a_table_is_sorted_by():
    options = {"selector": "pearson", "k": 2, "resamples": 2}
    assert list(profile(shop(), "y", **options).ignored) == ["day"]
    assert profile(shop().drop(columns="day").sort_values("b"), "y", **options).ignored == {}


@pytest.mark.parametrize("selector", ["pearson", "spearman", "mrmr"])
def test_each_step_names_the_features_that_enter_and_leave(selector):
    frame = shop(400).drop(columns="day")
    result, names = stability(frame, "y", selector=selector, k=2), np.array(frame.columns)
    for definition in result.scores:
        chosen = set()
        for step in result.steps(definition):
            before, chosen = chosen, chosen - set(step.left) | set(step.entered)
            if before:
                assert step.similarity == pytest.approx(len(before & chosen) / len(before | chosen))
            if selector != "mrmr":
                part = frame[: step.rows].corr(selector)["y"].abs().fillna(0).tolist()[: step.features]
                assert chosen == set(names[list(naive.select(dict(enumerate(part)), 2))])
        assert len(chosen) == 2


def test_the_reports_name_their_file_and_any_sample(tmp_path):
    shop().to_csv(path := tmp_path / "shop.csv", index=False)
    pages = {}
    for command, options in {
        "stability": [],
        "profile": ["--max-rows", "300", "--resamples", "2", "-k", "3"],
    }.items():
        arguments = [command, str(path), "--target", "y", "--report", str(page := tmp_path / "page.html")]
        assert CliRunner().invoke(application(), arguments + options).exit_code == 0
        pages[command] = page.read_text()
    assert all(
        "of shop.csv" in page and "&lt;b&gt;a" in page and "<b>a" not in page for page in pages.values()
    )
    assert all(f"The {name} chain" in pages["stability"] for name in ("record", "feature", "Lyapunov"))
    assert "300, a sample of 2,000" in pages["profile"]
