import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.linear_model import Lasso
from typer.testing import CliRunner

from driftkeel.core.errors import InputError
from driftkeel.monitor.cli.main import application
from driftkeel.monitor.selection.profiling import profile
from tests.core.profile.naive import table

HOSTILE = "<script>[bold]$a$\x1b"


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 12))).add_prefix("n").assign(order_id=np.arange(200))
    frame[HOSTILE], frame["shop"] = random.normal(size=200), random.choice(list("abcd"), 200)
    frame["y"] = np.where(frame[HOSTILE] + 2 * frame["shop"].isin(["a", "c"]) > 1, "bought", "left")
    return frame


@pytest.fixture
def run(frame, tmp_path):
    frame.to_csv(tmp_path / "orders.csv", index=False)
    return lambda *options: CliRunner().invoke(
        application(), ["profile", str(tmp_path / "orders.csv"), *options]
    )


@pytest.mark.slow
def test_the_command_prints_what_the_function_returns(run, frame):
    printed = run(
        "--target",
        "y",
        "--selector",
        "etree",
        "--selector",
        "fisher",
        "-k",
        "2",
        "-k",
        "14",
        "-k",
        "30",
        "--json",
    )
    document = json.loads(printed.stdout, parse_constant=pytest.fail)
    result = profile(frame, "y", selector=["etree", "fisher"], k=[2, 14, 30])
    assert document == json.loads(json.dumps(result.to_dict()))
    first = document["profiles"][0]
    assert (first["selector"], first["k"], first["kuncheva"], first["score"] > 0.95) == ("etree", 2, 1, True)
    assert set(first["recurrent"]["1.0"]) == set(first["frequency"]) == {HOSTILE, "shop"}
    assert document["skipped"] == [{"k": 30, "reason": "more than the 14 features"}]
    assert list(document["ignored"]) == ["order_id"]


def test_names_stay_text_in_the_terminal_and_in_a_page_that_needs_no_other_file(run, tmp_path):
    done = run(
        "--target", "y", "--resamples", "4", "-k", "2", "-k", "30", "--report", str(tmp_path / "page.html")
    )
    assert "<script>[bold]$a$" in done.stdout
    assert "\x1b" not in done.stdout
    assert "k = 30 is skipped" in done.stdout
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "&lt;script&gt;[bold]" in page
    assert page.count("<script>") == 1
    assert page.count(' src="') == page.count(' src="data:') == 2 + 4  # and a panel for each selector


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "shoop"], "Did you mean 'shop'?"),
        (["--target", "y", "--selector", "relief"], "Did you mean 'relieff'?"),
        (["--target", "y", "--selector", "sklearn.svm.Nothing"], "cannot be made into an estimator"),
        (["--selector", "etree"], "etree needs a target"),
        (["--target", "y", "-k", "15"], "15 is more than the 14 features"),
        (["--target", "y", "-k", "0"], "greater than 0"),
        (["--target", "y", "--resamples", "1"], "resamples"),
        (["--target", "n0", "--categorical", "n0"], "200 classes, and the limit is 100"),
        (["--target", "y", "--report", "nowhere/page.html"], "no folder nowhere"),
    ],
)
def test_a_mistake_is_named(run, options, message):
    done = run(*options)
    assert done.exit_code == 2
    assert message in " ".join(done.stderr.split())


def test_labels_may_come_apart_from_the_features_and_never_count_as_one(frame):
    options = {"selector": "mrmr", "k": 2, "resamples": 4}
    by_name = profile(frame, "y", **options).profiles
    assert profile(frame.drop(columns="y"), frame["y"].to_numpy(), **options).profiles == by_name
    assert profile(frame, frame["y"], **options).profiles == by_name
    data = table(0)
    assert profile(data.x, data.y, **options).profiles[0].recurrent(1)[0] == "x0"
    with pytest.raises(InputError, match="200 rows, but the labels have shape"):
        profile(frame, [0, 1], **options)


def test_a_result_has_frames_a_plot_and_a_notebook_view(frame):
    result = profile(
        frame, "y", selector=[SelectKBest(), SelectKBest(k=2), "etree", "etree"], k=[2, 14], resamples=4
    )
    figures = result.to_frame()
    assert figures["selector"].unique().tolist() == ["SelectKBest", "SelectKBest 2", "etree"]
    assert figures["kuncheva"].isna().tolist() == [False, True] * 3
    assert result.frequencies().sum().tolist() == pytest.approx([2, 14] * 3)
    assert len(result.plot().axes) == 2 + 3
    assert "&lt;script&gt;" in result._repr_html_()
    assert "SelectKBest 2  2 0.9" in repr(result)
    with pytest.raises(InputError, match="Choose from: 2, 14"):
        result.plot(3)


def test_a_selector_is_profiled_at_its_own_size_and_is_never_padded_with_the_first_columns():
    data = table(0, rows=200, width=40)
    x, sparse = data.x[:, ::-1], SelectFromModel(Lasso(alpha=0.1))
    own = profile(x, data.y, selector=[sparse, SelectKBest(k=7)], resamples=4)
    assert own.budgets == [3, 7]
    padded = profile(x, data.y, selector=sparse, k=8, resamples=20)
    assert set(padded.profiles[0].recurrent(0.6)) == {"x37", "x38", "x39"}
    assert "features tie" in padded.notes[0]


def test_rows_left_out_ties_and_unscored_resamples_are_remarked_on():
    data = table(0, rows=400, width=4)
    y = np.r_[[np.nan] * 100, np.arange(300) < 2]
    result = profile(data.x, y, selector={"gaps": "missing_ratio"}, k=2, max_rows=200, resamples=3)
    assert (result.rows, result.profiles[0].score) == (200, None)
    for words in (
        "no label: 100",
        "random 200 of the 300",
        "gaps at k = 2: features tie",
        "3 of 3 resamples",
    ):
        assert any(words in remark for remark in result.remarks)


def test_without_a_target_there_is_stability_but_no_score():
    result = profile(table(0).x * np.arange(12), k=[1, 3], resamples=4)
    assert [(each.selector, each.score) for each in result.profiles] == [("variance", None)] * 2
    assert (result.notes, "x11" in result.to_html()) == ([], True)


@pytest.mark.parametrize(
    ("rows", "y", "message"), [(6, [0, 1] * 3, "at least 10"), (12, [1] * 12, "only one value")]
)
def test_a_table_that_cannot_be_profiled_says_why(rows, y, message):
    with pytest.raises(InputError, match=message):
        profile(table(0, rows).x, y)
