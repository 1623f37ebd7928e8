import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from driftkeel.monitor.cli.main import application
from driftkeel.monitor.studies.findings import PaperComparison, ResultTable, StudyResult, compare
from driftkeel.monitor.studies.output import write_findings, write_page
from driftkeel.monitor.studies.run import FinishedStudy, Study, StudyContext

calls = []


def double(task):
    calls.append(task)
    if task < 0:
        raise RuntimeError("interrupted")
    return np.array([2 * task, np.inf])


def study(*arguments):
    return CliRunner().invoke(application(), ["study", *map(str, arguments)])


def test_a_run_resumes_and_redoes_only_what_is_missing_or_cut_short(tmp_path):
    told = []
    with ThreadPoolExecutor(1) as pool:
        run = StudyContext(False, None, 0, pool, tmp_path, lambda *step: told.append(step))
        run.map(double, [1])
        (first,) = tmp_path.iterdir()
        first.write_bytes(first.read_bytes()[:-3])
        run.map(double, [2])
        with pytest.raises(RuntimeError):
            run.map(double, [-1])
        calls.clear()
        assert run.map(double, [3, 2, 1]) == [[6, np.inf], [4, np.inf], [2, np.inf]]
    assert calls == [3, 1]
    assert told[-3:] == [(1, 3), (2, 3), (3, 3)]


def test_names_stay_text_in_tables_and_on_the_page(tmp_path):
    frame = pd.DataFrame({"table": ["=1+1", "<script>x"], "score": [-0.5, np.nan]})
    rows = [
        compare("Table 9", "near", 0.52, 0.5, tolerance=0.05),
        compare("Table 9", "far", 0.6, 0.5, tolerance=0.05),
    ]
    findings = StudyResult(rows, [ResultTable("scores", "Scores", frame)])
    write_findings(findings, tmp_path)
    assert (tmp_path / "scores.csv").read_text().splitlines()[1] == "'=1+1,-0.5"
    assert json.loads((tmp_path / "scores.json").read_text())[1] == {"table": "<script>x", "score": None}
    assert pd.read_csv(tmp_path / "comparison.csv").agrees.tolist() == [True, False]
    write_page(
        tmp_path / "p.html", [FinishedStudy("s", Study("T", "P", None), findings, 0)], {}, quick=False, seed=0
    )
    assert "&lt;script&gt;x" in (tmp_path / "p.html").read_text()


@pytest.mark.parametrize(
    ("agreeing", "verdict"),
    [
        ((True, True), "It reproduces."),
        ((True, False), "It reproduces in part."),
        ((False, None), "It does not reproduce, as far as it could be judged: this leaves out roster."),
        ((None, None), "No verdict"),
    ],
)
def test_the_page_opens_with_a_verdict_on_the_paper(tmp_path, agreeing, verdict):
    findings = (
        StudyResult([PaperComparison("Table 9", "x", "1", "1", each)], conclusion="So it goes.")
        for each in agreeing
    )
    outcomes = [
        FinishedStudy(name, Study("T", "P", None), each, 0)
        for name, each in zip(("planted", "roster"), findings, strict=True)
    ]
    write_page(tmp_path / "p.html", outcomes, {}, quick=False, seed=0)
    page = (tmp_path / "p.html").read_text()
    assert page.index(f"<h2>{verdict}") < page.index("So it goes.") < page.index("<table>")


def test_mistakes_are_explained(tmp_path):
    for arguments, message in [
        (["exampel"], "Did you mean 'example'"),
        (["example", "--data", tmp_path / "nowhere"], "no folder"),
        (["distinctness", "--data", tmp_path], str(tmp_path)),
    ]:
        result = study(*arguments, "--quick", "--out", tmp_path / ".out")
        assert result.exit_code == 2
        assert message in result.stderr
