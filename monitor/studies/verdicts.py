"""A plain verdict on each paper, from the studies of it that were run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driftkeel.monitor.studies.registry import PAPERS
from driftkeel.monitor.studies.run import FinishedStudy

MOST, FEW = 0.8, 0.2  # shares of a study's comparisons that agree
QUICK = "No verdict: a quick run has too little data for one. Run it without --quick."


@dataclass(frozen=True)
class PaperVerdict:
    paper: str
    summary: str
    conclusions: dict[str, str]  # by study


def judge_papers(outcomes: Sequence[FinishedStudy], quick: bool) -> Iterator[PaperVerdict]:
    for names in PAPERS.values():
        if own := [outcome for outcome in outcomes if outcome.name in names]:
            conclusions = {each.name: each.findings.conclusion for each in own if each.findings.conclusion}
            judged = [each for each in own if each.count(True) + each.count(False)]
            absent = [name for name in names if name not in [each.name for each in judged]]
            yield PaperVerdict(own[0].study.paper, QUICK if quick else _summary(judged, absent), conclusions)


def _summary(outcomes: Sequence[FinishedStudy], absent: Sequence[str]) -> str:
    """Each study counts once, however many values it compares."""
    shares = [each.count(True) / (each.count(True) + each.count(False)) for each in outcomes]
    if not shares:
        return "No verdict: none of its values could be compared."
    word = "It reproduces" if min(shares) >= MOST else "It reproduces in part"
    word = "It does not reproduce" if max(shares) <= FEW else word
    return (
        f"{word}, as far as it could be judged: this leaves out {', '.join(absent)}."
        if absent
        else f"{word}."
    )
