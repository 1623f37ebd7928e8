"""Judges one batch against a reference, with the layout, checks and incidents of a stream's analysis."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from driftkeel.core.checks.panel import TESTS_PER_SERIES
from driftkeel.core.columns.kinds import COUNTER
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.incident import Incident, Kind, RowRange
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.names import find
from driftkeel.core.performance.summary import total
from driftkeel.core.report import StreamReport
from driftkeel.core.window import Moment, Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.analysis.coverage import no_watched_column
from driftkeel.monitor.analysis.model_history import Stretch
from driftkeel.monitor.analysis.reporting import NEED_LABELS
from driftkeel.monitor.analysis.warm_up import WarmUp, clocks_among, learn_features, learn_target
from driftkeel.monitor.compare import resampling
from driftkeel.monitor.compare.duplicates import find_duplicates
from driftkeel.monitor.compare.resampling import DRAWS, MOST_TESTED, Partition
from driftkeel.monitor.compare.screening import BatchScreening
from driftkeel.monitor.compare.selection import Selections, compare_selections
from driftkeel.monitor.compare.side import Side
from driftkeel.monitor.compare.two_sample import Measures, Null
from driftkeel.monitor.settings import StreamSettings

FEWEST_ROWS = 30
CLOCK_ROWS = 2000


class BatchAnalysis(Analysis):
    """The reference's windows are numbered below 0, and the batch counts as window 0."""

    def __init__(self, settings: StreamSettings, reference: Side, batch: Side) -> None:
        # A stream's budget allows for many overlapping tests of each statistic. Here there is one, two-sided.
        super().__init__(
            settings.model_copy(update={"false_alarms": settings.false_alarms * TESTS_PER_SERIES / 2})
        )
        self._reference, self._batch, self._random = reference, batch, np.random.default_rng(settings.seed)
        self._size = resampling.window_rows(len(reference.table), len(batch.table))
        self._screenings: dict[bool, BatchScreening] = {}
        self.in_blocks = False
        self.selections: Selections | None = None
        self._learn_layout()
        self._sides: tuple[bool, ...] = (False,) if self._state.layout.target is None else (False, True)
        self._labelled = True in self._sides and self._has_labels(Window(0, 0, batch.table))
        self._state.now = Moment(1, len(batch.table), batch.end)
        self._rules.check(Window(0, 0, batch.table, batch.start, batch.end), self._state.now)
        if self._unjudged is None:
            self._judge()

    def report(self) -> StreamReport:
        report, layout, selections = super().report(), self._state.layout, self.selections
        evidence: dict[str, float] = {}
        for screening in self._screenings.values():
            for column, share in screening.evidence().items():
                name = layout.codings[column].column
                evidence[name] = round(max(share, evidence.get(name, 0.0)), 3)
        if selections:
            report = replace(
                report,
                selector=selections.selector,
                k=selections.k,
                selected=selections.current,
                relevance=selections.relevance,
            )
        return replace(
            report,
            state="learning" if self._unjudged else "watching",
            unjudged=self._unjudged,
            task=self._evaluator.selection.task,
            columns=report.columns or dict.fromkeys(self._state.ignored, "ignored"),
            ignored=self._state.ignored,
            evidence={name: share for name, share in evidence.items() if name in report.columns},
            cannot_judge=self._not_run(report.cannot_judge),
            incidents=list(map(self._with_rows, report.incidents)),
        )

    @property
    def _unjudged(self) -> str | None:
        if not self._state.layout.watched(labelled=False):
            return no_watched_column(self._state.ignored)
        if len(self._batch.table) < FEWEST_ROWS:
            return f"the current table has too few rows to judge: it needs {FEWEST_ROWS}"
        return None

    def _not_run(self, reasons: dict[Kind, str]) -> dict[Kind, str]:
        found: dict[Kind, str] = dict.fromkeys(("stability", "volume"), "it needs a stream")
        if not self._labelled:
            side = "current table" if True in self._sides else "reference"
            reason = f"the {side} has no labels" if self._settings.target else "no target is set"
            found |= dict.fromkeys(
                NEED_LABELS if self._state.layout.prediction is None else ("performance",), reason
            )
        elif self._state.layout.model is None:
            found["performance"] = reasons["performance"]
        return found

    def _with_rows(self, incident: Incident) -> Incident:
        reference, batch = self._reference, self._batch
        before = RowRange(0, len(reference.table), reference.start, reference.end, reference=True)
        after = RowRange(0, len(batch.table), batch.start, batch.end)
        if incident.kind == "rule":
            return incident
        symptoms = [replace(symptom, before=before, after=after) for symptom in incident.symptoms]
        return replace(incident, before=before, after=after, symptoms=symptoms, onset_time=batch.start)

    def _learn_layout(self) -> None:
        state, roles, head = self._state, self._roles, self._batch.table[:CLOCK_ROWS]
        clocks = {
            name: reason
            for name, reason in clocks_among(head, roles).items()
            if reason != COUNTER.reason or pa.types.is_integer(head[name].type)  # or else it is only sorted
        }
        whole = Window(-1, 0, self._reference.table)
        table = WarmUp([whole]).table()
        names = [name for name in table.column_names if not (roles.is_target(name) or find(name, clocks))]
        layout, ignored = learn_features(
            Layout(window_rows=self._size), table, names, roles, self._reference.start is not None
        )
        # Random windows have no runs, and blocks show theirs by themselves.
        layout = replace(layout, codings=[replace(coding, design_effect=1.0) for coding in layout.codings])
        state.layout = (
            learn_target(layout, table, roles) if layout.codings and self._has_labels(whole) else layout
        )
        if state.layout.target is not None and roles.predictions:
            reader = self._reader(state.layout)
            state.layout = state.model.learn(reader, WarmUp([whole]), self._settings.threshold)
        state.ignored, state.schema.order = clocks | ignored, table.column_names
        self._equip()

    def _judge(self) -> None:
        reference, batch, state = self._reference.table, self._batch.table, self._state
        first = resampling.partition(reference, self._size, DRAWS, self._random)
        current = resampling.partition(batch, self._size, MOST_TESTED, self._random)
        before = self._summaries(first.windows, -len(first.windows))
        after = self._summaries(current.windows)
        for labelled in self._sides:
            own = self._evaluator.screenings[labelled]
            self._screenings[labelled] = BatchScreening(
                own.panel, own.state, before, after if self._labelled or not labelled else []
            )
        self._evaluator.screenings.update(self._screenings)
        # The largest window tells best which columns are gone or new.
        largest = replace(max(after, key=lambda window: window.rows), start=Moment(0, 0, self._batch.start))
        findings = state.schema.step(
            largest, state.layout, None if self._labelled else state.layout.target, []
        )
        findings += self._test(first, before, after[: current.sized]) + self._duplicates()
        self._evaluator.file(findings)
        if scored := [window.model.scored.whole for window in after if window.model and window.model.scored]:
            state.model.history.extend(Stretch(largest.start, state.now, total(scored)))
        self.selections = compare_selections(self._evaluator.selection, before, after, self._labelled)

    def _summaries(self, windows: Sequence[Window], first: int = 0) -> list[WindowSummary]:
        return list(
            self._summarise.ahead([replace(window, number=first + window.number) for window in windows])
        )

    def _test(
        self, first: Partition, before: list[WindowSummary], after: list[WindowSummary]
    ) -> list[Finding]:
        tested = {side: self._screenings[side] for side in self._sides if self._labelled or not side}
        batch = {side: screening.measures(after) for side, screening in tested.items()}
        rounds = [(before[: first.sized], before[first.sized :]), *self._more_rounds(first.sized)]
        nulls = {side: [self._null(screening, rounds, self._size)] for side, screening in tested.items()}
        if self._reference.ordered and tested[False].differs(batch[False], nulls[False][0]):
            length = resampling.block_rows(len(self._reference.table), len(self._batch.table), self._size)
            draws = self._summaries(
                resampling.blocks(self._reference.table, self._size, length, self._random)
            )
            blocks = {
                side: replace(self._null(each, [(draws, [])], length), in_blocks=True)
                for side, each in tested.items()
            }
            self.in_blocks = self._batch.is_stretch_of(self._reference) or not tested[False].is_sample(
                batch[False], nulls[False][0], blocks[False]
            )
            nulls = {side: own + [blocks[side]] * self.in_blocks for side, own in nulls.items()}
        return [
            found for side, screening in tested.items() for found in screening.test(batch[side], nulls[side])
        ]

    def _more_rounds(self, sized: int) -> list[tuple[list[WindowSummary], list[WindowSummary]]]:
        """A small reference is shuffled and cut again, until there are enough draws."""
        again = (
            resampling.partition(self._reference.table, self._size, DRAWS, self._random)
            for _ in range(1, math.ceil(DRAWS / sized))
        )
        return [(self._summaries(each.windows[: each.sized]), []) for each in again]

    def _null(
        self,
        screening: BatchScreening,
        rounds: list[tuple[list[WindowSummary], list[WindowSummary]]],
        rows: int,
    ) -> Null:
        draws = Measures.of([each for round_ in rounds for each in screening.held_out(*round_)])
        return Null(draws, min(len(self._reference.table) / rows, len(draws.values)))

    def _duplicates(self) -> list[Finding]:
        layout, away = self._state.layout, self._state.schema.away
        tables = self._reference.table, self._batch.table
        keys = {
            "an earlier row": [layout.codings[c].name for c in layout.features.tolist() if c not in away],
            "an id": [self._settings.id] if self._settings.id else [],
        }
        findings = []
        for what, names in keys.items():
            spelt = [[find(name, table.column_names) for name in names] for table in tables]
            if names and all(spelt[0] + spelt[1]):
                reference, batch = (table.select(own) for table, own in zip(tables, spelt, strict=True))
                findings += find_duplicates(reference, batch, what, self._settings.min_effect, self.in_blocks)
        return findings
