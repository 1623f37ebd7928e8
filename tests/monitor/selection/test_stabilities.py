import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_classif
from typer.testing import CliRunner

from driftkeel.core.errors import InputError
from driftkeel.core.report import DEFINITIONS
from driftkeel.core.selectors.registry import NAMES
from driftkeel.monitor.cli.main import application
from driftkeel.monitor.selection.stabilities import stability
from tests.core.stability import naive
from tests.core.stability.tables import dataset

MARKUP = "[red]<b>$x$"


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 6)), columns=["age", MARKUP, "c", "d", "e", "f"])
    return table.assign(y=(2 * table[MARKUP] + table.d + rng.normal(size=150) > 0).astype(int))


def run(path, *arguments):
    return CliRunner().invoke(application(), ["stability", str(path), *arguments])


@pytest.mark.parametrize("name", naive.FILTERS)
def test_the_command_equals_the_naive_definitions(frame, tmp_path, name):
    frame.assign(order_id=np.arange(150)).to_csv(tmp_path / "t.csv", index=False)
    found = json.loads(
        run(tmp_path / "t.csv", "--target", "y", "--selector", name, "-k", "2", "--json").stdout
    )
    expected = naive.increasing(naive.weigher(name, dataset(frame.drop(columns="y"), frame.y)), 150, 6, 2)
    assert {definition: found[definition] for definition in DEFINITIONS} == pytest.approx(expected)
    assert list(found["ignored"]) == ["order_id"]


@pytest.mark.parametrize("file", ["MASS_Boston", "MASS_biopsy", "psych_bfi"])
@pytest.mark.parametrize("name", ["variance", "missing_ratio", "pearson", "spearman", "fisher"])
def test_real_tables_equal_the_naive_definitions(shared, file, name):
    table = pd.read_parquet(shared / "data" / "tabular" / f"{file}.parquet")
    x, many = table.drop(columns="target").select_dtypes("number").iloc[:, -12:], table.target.nunique() > 2
    y = table.target if many else pd.factorize(table.target)[0]
    found = stability(x, y, selector=name, k=3, shuffles=0, columns=dict.fromkeys(x, "numeric"))
    data = dataset(x, y, "numeric" if many else "binary")
    assert found.to_frame().score.to_dict() == pytest.approx(
        naive.increasing(naive.weigher(name, data), *x.shape, 3)
    )


def test_the_table_shows_names_as_text(frame, tmp_path):
    frame.to_parquet(tmp_path / "t.parquet")
    printed = run(tmp_path / "t.parquet", "--target", "y").stdout
    assert "Selector contingency, k = 3" in printed
    assert MARKUP in printed
    assert "within the band" in printed


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("variant", ["increasing", "partial", "noisy"])
def test_every_selector_serves_every_variant(frame, name, variant):
    frame = frame.assign(shop=list("abc") * 50, c=frame.c.mask(frame.e > 1), y=frame.y.mask(frame.f > 1.5))
    result = stability(frame, "y", selector=name, k=2, variant=variant, shuffles=0)
    assert result.to_frame().score.between(0.05, 1).all()
    assert name in ("variance", "missing_ratio") or MARKUP in result.selected


def test_a_scikit_learn_selector_matches_its_filter(frame):
    theirs = stability(frame.drop(columns="y"), frame.y, selector=SelectKBest(f_classif, k=1), k=2)
    ours = stability(frame, "y", selector="fisher", k=2)
    assert (theirs.record, theirs.feature, theirs.lyapunov) == (ours.record, ours.feature, ours.lyapunov)
    assert "--shuffles 39" in theirs.notes[0]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_first_tiny_tables_of_a_wide_one_raise_no_warnings():
    wide = np.random.default_rng(0).normal(size=(40, 60))
    assert stability(wide, np.arange(40) % 2, selector=SelectKBest(k=1), k=1).lyapunov > 0


def test_views_and_progress(frame):
    told = []
    result = stability(frame, "y", progress=lambda done, total: told.append(done / total))
    assert (told[-1], told) == (1, sorted(told))
    assert result.to_frame().loc["record"].tolist() == [result.record, *result.scores["record"].band]
    assert result.plot().axes[2].get_title("left") == f"Lyapunov {result.lyapunov:.3f}"
    assert "[red]&lt;b&gt;$x$" in result._repr_html_()
    assert f"{result.feature:.3f}" in repr(result)


def test_scores_that_say_nothing_are_pointed_out(frame):
    assert "every feature is always selected" in stability(frame, k=50).notes[0]
    assert "weigh the same" in stability(frame, selector="missing_ratio").notes[0]
    alone = stability(frame[["age"]])
    assert alone.lyapunov is None
    assert "Lyapunov" in alone._repr_html_()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "agee"}, "Did you mean 'age'"),
        ({"selector": "fisher"}, "fisher needs a target"),
        ({"k": 0}, "k.*0"),
        ({"variant": "parts"}, "variant.*partial"),
        ({"similarity": "jacard"}, "Did you mean 'jaccard'"),
        ({"noise": 2}, "noise.*2"),
    ],
)
def test_wrong_settings_are_explained(frame, settings, message):
    with pytest.raises(InputError, match=message):
        stability(frame, **settings)


def test_too_few_rows_is_bad_input(frame, tmp_path):
    frame.head(9).to_csv(tmp_path / "t.csv", index=False)
    result = run(tmp_path / "t.csv")
    assert result.exit_code == 2
    assert "at least 10 rows" in result.stderr
