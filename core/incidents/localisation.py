"""Says where in the rows an incident is: in one segment, or only in the mix of segments."""

from dataclasses import dataclass, replace

from driftkeel.core.checks.categories import level_text
from driftkeel.core.checks.check import Change, Precedence, Sentence, Specificity
from driftkeel.core.checks.segments import describe_within
from driftkeel.core.columns.layout import Layout, Segment
from driftkeel.core.incident import Condition, IncidentSegment
from driftkeel.core.incidents import segmentation
from driftkeel.core.incidents.finding_text import FindingText, FindingWriter
from driftkeel.core.incidents.grouping import Group
from driftkeel.core.wording import listed, percent


@dataclass(frozen=True)
class Localiser:
    layout: Layout
    writer: FindingWriter
    columns: list[int]  # whose values may be segments

    def localise(self, group: Group, lead: FindingText) -> tuple[FindingText, IncidentSegment | None]:
        """The account to lead with, and its segment."""
        change = lead.change
        gone = lead.finding.precedence == Precedence.MIX and not lead.finding.rose  # such rows are nowhere
        if change is None or change.statistic.column < 0 or gone:
            return lead, lead.finding.segment
        own = [f for f in group.breaks or group.findings if f.columns[:1] == [change.statistic.column]]
        texts = [*self.writer.write_all(own, lead.finding.onset.window), lead]
        changes = [(each.change, each.check) for each in texts if each.change and each.check]
        whole = [each for each in texts if not each.of_segment]
        suspects = [] if whole else [self.layout.segments[each.statistic.segment] for each, _ in changes]
        signature = lead.check if lead.sentence.kind in ("quality", "missing") else None
        location = segmentation.locate(change, changes, suspects, self.columns, signature)
        if (
            location and lead.of_segment and lead.finding.kind == "performance"
        ):  # its figures are its segment's
            own_segment = [self.layout.segments[change.statistic.segment]]
            confined = location.confined and location.conditions == own_segment
            location = replace(location, conditions=own_segment, confined=confined)
        if location:
            first, *second = map(self._condition, location.conditions)
            sentence = self._within(lead, change, location)
            return replace(lead, sentence=sentence), IncidentSegment(first.column, first.value, *second)
        lead = max(whole, key=lambda written: written.rank) if lead.of_segment and whole else lead
        return self._by_mix(group, lead), None

    def _condition(self, segment: Segment) -> Condition:
        coding = self.layout.codings[segment.column]
        return Condition(coding.name, level_text(coding, segment.code))

    def _within(self, lead: FindingText, change: Change, location: segmentation.Location) -> Sentence:
        segment, sentence, figures = location.conditions[0], lead.sentence, []
        where = " and ".join(
            f"{each.column} is {each.value}" for each in map(self._condition, location.conditions)
        )
        if len(location.conditions) == 1:
            rows = change.after.column(segment.column, self.layout.codings[segment.column])
            figures.append(f"{percent(rows.counts[segment.code] / rows.rows)} of rows")
            within = lead.finding.kind != "performance" and describe_within(change, segment)
            if within and (within.specificity == Specificity.CAUSE or lead.of_segment):
                sentence, figures = within, [*figures, within.figures]
        own = lead.of_segment or sentence is not lead.sentence
        claim = f"{sentence.claim} where {where}" if own else f"{sentence.text}; the change is where {where}"
        claim += (
            f" ({', '.join(figures)})" * bool(figures) + "; elsewhere it is unchanged" * location.confined
        )
        return Sentence(sentence.kind, claim, sentence.specificity)

    def _by_mix(self, group: Group, lead: FindingText) -> FindingText:
        """A column that moved only because other rows came is no culprit: the column of the mix is."""
        if lead.change is None or lead.finding.kind != "distribution":
            return lead
        if lead.change.statistic.column in self.columns:
            return self._with_followers(group, lead)
        if (column := segmentation.mix_behind(lead.change, self.columns)) is None:
            return lead
        name = self.layout.codings[column].name
        shares = self.writer.write_all(
            [f for f in group.findings if f.columns == [column] and f.kind == "distribution"]
        )
        if not shares:
            return lead.adding(f"the mix of {name} changed, and within each {name} it is as it was")
        group.culprits = [column]
        return self._with_followers(group, shares[0])

    def _with_followers(self, group: Group, lead: FindingText) -> FindingText:
        column = lead.finding.columns[0]
        moved = {
            f.columns[0]: f
            for f in group.findings
            if f.kind == "distribution" and f.key and f.columns[0] != column
        }
        followers = [
            each.change.statistic.column
            for each in self.writer.write_all(list(moved.values()))
            if each.change and segmentation.mix_behind(each.change, [column]) is not None
        ]
        if not followers:
            return lead
        group.culprits = [culprit for culprit in group.culprits if culprit not in followers]
        names, name = listed([self.layout.codings[each].name for each in followers]), lead.finding.names[0]
        return lead.adding(f"only this change of mix moved {names}, which within each {name} did not change")
