"""Puts a group's findings into words: the sentence that leads, the symptoms, and the rows behind their
figures."""

from dataclasses import dataclass, field, replace

from driftkeel.core.checks.check import Change, Check, Precedence, Sentence
from driftkeel.core.checks.registry import CHECKS
from driftkeel.core.columns.window_summary import Period
from driftkeel.core.incident import RowRange, Symptom
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.incidents.grouping import Group
from driftkeel.core.incidents.screening import Screening
from driftkeel.core.window import row_range

MOST_SYMPTOMS = 5
MOST_TRIED = 8  # of a column's findings, for the most specific sentence
OWN_SYMPTOMS = ("relevance", "stability", "schema", "performance")  # worth telling of the culprit too


@dataclass(frozen=True)
class FindingText:
    """A finding in words. That of a statistic has the change that they describe."""

    finding: Finding
    sentence: Sentence
    change: Change | None = None
    check: Check | None = None

    @property
    def ranges(self) -> tuple[RowRange | None, RowRange | None]:
        return (_range(self.change.before), _range(self.change.after)) if self.change else (None, None)

    @property
    def of_segment(self) -> bool:
        return self.change is not None and self.change.statistic.segment >= 0

    def adding(self, clause: str) -> "FindingText":
        return replace(self, sentence=Sentence(self.sentence.kind, f"{self.sentence.text}; {clause}"))

    @property
    def rank(self) -> tuple[bool, int, int]:
        place = CHECKS.index(self.check) if self.check else 0
        return self.finding.is_break or not self.of_segment, self.sentence.specificity, -place


def _range(period: Period) -> RowRange:
    first, last = period.windows[0].start, period.windows[-1].end
    return replace(row_range(first, last), reference=first.window < 0)


@dataclass(frozen=True)
class FindingWriter:
    screenings: dict[bool, Screening]
    _periods: dict[tuple[int, ...], Period] = field(default_factory=dict)

    def write(self, finding: Finding, since: int | None = None) -> FindingText | None:
        """From window `since`, or else from the finding's onset. None if those windows are gone."""
        if not finding.key:
            return FindingText(finding, Sentence(finding.kind, finding.summary)) if finding.summary else None
        screening = self.screenings.get(finding.labelled)
        first = finding.onset.window if since is None else since
        if screening is None or (change := screening.change(finding, first, finding.lasted)) is None:
            return None
        check = screening.panel.checks[change.index]
        change = replace(change, before=self._shared(change.before), after=self._shared(change.after))
        return FindingText(finding, check.describe(change), change, check)

    def _shared(self, period: Period) -> Period:
        """An incident's findings mostly have the same windows, whose figures are then added up once."""
        return self._periods.setdefault((period.labelled, *map(id, period.windows)), period)

    def write_all(self, findings: list[Finding], since: int | None = None) -> list[FindingText]:
        return [written for finding in findings[:MOST_TRIED] if (written := self.write(finding, since))]

    def lead(self, group: Group) -> FindingText | None:
        """The most specific sentence on the culprit. Any of its findings may put the same change best."""
        culprit = group.culprits[:1]
        first = max(
            group.causes, key=lambda f: (f.columns[:1] == culprit, not {*culprit}.isdisjoint(f.columns))
        )
        least = min(first.precedence, Precedence.VALUES)
        alike = [f for f in group.findings if f.columns[:1] == first.columns[:1] and f.precedence >= least]
        alike = [f for f in alike if f.is_break or not first.is_break or least == Precedence.LINKS]
        alike.sort(key=lambda f: (f is not first, not f.is_break, -f.effect))
        candidates = alike if first.key and first.columns else group.causes
        return max(self.write_all(candidates), key=lambda written: written.rank, default=None)

    def symptoms(self, group: Group, lead: FindingText) -> list[Symptom]:
        """The strongest finding of each other column and kind."""
        strongest: dict[tuple[str, ...], Finding] = {}
        for finding in sorted(group.findings, key=_urgency):
            if finding.names[:1] != lead.finding.names[:1] or finding.kind in OWN_SYMPTOMS:
                strongest.setdefault((finding.kind, *finding.names[:1]), finding)
        strongest.pop((lead.finding.kind, *lead.finding.names[:1]), None)
        texts = self.write_all(list(strongest.values())[:MOST_SYMPTOMS])
        return [
            Symptom(
                each.sentence.kind,
                each.finding.names * (each.finding.kind != "performance"),
                text,
                *each.ranges,
            )
            for text, each in {each.sentence.text: each for each in texts if not each.of_segment}.items()
        ]


def _urgency(finding: Finding) -> tuple[bool, bool, int, float]:
    return finding.kind != "performance", not finding.is_break, -finding.precedence, -finding.effect
