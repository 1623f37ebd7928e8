"""A study's findings as files: tables as CSV and JSON, figures as PNG, and one page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from driftkeel.dashboards.figures.style import to_bytes
from driftkeel.dashboards.web.pages import render
from driftkeel.monitor.studies.findings import StudyResult
from driftkeel.monitor.studies.run import FinishedStudy
from driftkeel.monitor.studies.verdicts import judge_papers

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_findings(findings: StudyResult, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    frames = {sheet.name: sheet.frame for sheet in findings.sheets}
    if findings.comparisons:
        frames["comparison"] = pd.DataFrame(findings.comparisons)
    for name, frame in frames.items():
        frame.map(_inert).rename(columns=_inert).to_csv(folder / f"{name}.csv", index=False)
        frame.to_json(folder / f"{name}.json", orient="records", indent=1, double_precision=15)
    for plate in findings.plates:
        (folder / f"{plate.name}.png").write_bytes(to_bytes(plate.panels.figure(), "png"))


def _inert(cell: object) -> object:
    """Names come from users' files, and a spreadsheet must not run one as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def write_page(
    path: Path, outcomes: Sequence[FinishedStudy], skipped: Mapping[str, str], *, quick: bool, seed: int
) -> None:
    helpers = {"cell": _cell, "numeric": pd.api.types.is_numeric_dtype}
    verdicts = list(judge_papers(outcomes, quick))
    page = render(
        "study.html.j2",
        outcomes=outcomes,
        verdicts=verdicts,
        skipped=skipped,
        quick=quick,
        seed=seed,
        **helpers,
    )
    path.write_text(page, encoding="utf-8")


def _cell(value: object) -> str:
    if value is None or value is pd.NA or value != value:
        return "\N{EN DASH}"
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < abs(value) < 0.0005 else f"{value:,.3f}"
    return str(value)
