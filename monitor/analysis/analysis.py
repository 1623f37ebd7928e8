"""A stream's analysis. It is deterministic and does no I/O, so a replay gives what a live run gave."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from driftkeel.core.columns import EMPTY
from driftkeel.core.dataset import Dataset
from driftkeel.core.detection.digest import Digest, Moment, Summariser
from driftkeel.core.detection.layout import Layout
from driftkeel.core.incident import Incident
from driftkeel.core.names import find, fold
from driftkeel.core.report import StreamReport
from driftkeel.core.values import as_text
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.founding import Nursery, clocks_among, found_features, found_target
from driftkeel.monitor.analysis.judge import Judge
from driftkeel.monitor.analysis.renames import Matcher
from driftkeel.monitor.analysis.reporting import describe_progress, describe_selection
from driftkeel.monitor.analysis.roles import Roles
from driftkeel.monitor.analysis.sampling import SampleName, Samples
from driftkeel.monitor.analysis.schema import end_findings
from driftkeel.monitor.analysis.selection import Growth
from driftkeel.monitor.analysis.state import State, dump_state, load_state, load_summaries
from driftkeel.monitor.settings import StreamSettings


class Analysis:
    """Takes sealed windows in order. Not thread-safe, but its summariser is."""

    def __init__(self, settings: StreamSettings, state: State | None = None) -> None:
        self._settings, self._roles, self._state = settings, Roles(settings), state or State()
        self._state.unlabelled.watch.timed = self._state.labelled.watch.timed = bool(settings.time)
        self._recomputed = StreamReport()
        self._equip()

    def dump(self) -> bytes:
        return dump_state(self._state)

    @classmethod
    def load(cls, settings: StreamSettings, data: bytes) -> "Analysis":
        return cls(settings, load_state(data))

    @classmethod
    def relearning(
        cls, settings: StreamSettings, data: bytes, start: int, reference: Sequence[Window] = ()
    ) -> "Analysis":
        """Keep only the `Summaries` in a dump of any detector version, and go back to window `start`.

        The baseline is then `reference`, or empty, and there is no incident. The windows from `start` on
        are to be given to `observe` and `observe_labels` again. They are judged as any others, but those
        that the summaries hold already add nothing to the stabilities, the schema changes or the columns.
        """
        state = State(**vars(load_summaries(data)))
        labelled = state.now.window - state.awaiting_labels
        state.counted = max(state.counted[0], state.now.window), max(state.counted[1], labelled)
        state.now, state.awaiting_labels = replace(state.now, window=start), 0
        analysis = cls(settings, state)
        if state.layout.codings:
            first = -len(reference) if reference else start
            for lane in analysis._judge.lanes.values():
                lane.adopt(list(range(len(state.layout.codings))), first, first, [])
            for number, window in enumerate(reference, first):
                lanes = (False, True) if analysis._has_labels(window) else (False,)
                analysis._judge.learn(analysis._summarise(replace(window, number=number, first_row=0), lanes))
            analysis._judge.settle(analysis._judge.lanes if reference else ())
        return analysis

    @property
    def windows(self) -> int:
        return self._state.now.window

    @property
    def incidents(self) -> list[Incident]:
        return list(self._state.casebook.incidents)

    def learn_reference(self, windows: Sequence[Window]) -> None:
        """Take the baseline from training data. It is learnt once the first window has shown its clocks."""
        state = self._state
        state.features_nursery.windows = [
            replace(window, number=number, first_row=0)
            for number, window in enumerate(windows, -len(windows))
        ]
        state.target_nursery.windows = [w for w in state.features_nursery.windows if self._has_labels(w)]

    def observe(self, window: Window, labels_pending: bool = False) -> None:
        """Take the next window. If its labels are pending, `observe_labels` must follow for it."""
        state = self._state
        if state.features_nursery.windows and not state.now.window:
            state.ignored = clocks_among(window.table, self._roles)
            self._found(force=True)
        state.now = Moment(window.number + 1, window.first_row + window.table.num_rows, window.end)
        state.awaiting_labels += labels_pending
        lanes = (False,) if labels_pending else (False, True)
        digest = self._summarise(window, lanes) if state.layout.codings else None
        if digest is not None:
            self._judge.judge(digest, excused=state.layout.target if labels_pending else None)
            if window.number < state.counted[0]:
                return
        if (
            digest is None
            or digest.strangers
            or state.features_nursery.windows
            or state.features_nursery.relearn
        ):
            state.features_nursery.windows.append(window)
        if not labels_pending:
            self._nurse_target(window)
        self._found()

    def observe_labels(self, window: Window) -> None:
        """Take the oldest pending window again, now with its labels."""
        self._state.awaiting_labels -= 1
        if self._state.layout.target is not None and self._has_labels(window):
            digest = self._summarise(window, (True,))
            panel = self._judge.lanes[True].panel
            # How many labels had come by now says nothing about the data. Coverage is reported apart.
            digest.glimpses[True].measured[1, [check.kind == "missing" for check in panel.checks]] = 0
            self._judge.judge(digest)
        self._nurse_target(window)
        self._found()

    def summariser(self) -> Summariser | None:
        """What makes digests for `absorb`, or None while whole windows are needed."""
        return None if self._needs_rows else self._summarise

    def absorb(self, digest: Digest) -> bool:
        """The same as `observe` on the digest's window. False means that the window itself is needed."""
        if self._needs_rows or digest.version != self._state.layout.version or digest.strangers:
            return False
        self._state.now = digest.end
        self._judge.judge(digest)
        return True

    def accept(self, incident_id: int | None = None) -> list[Incident]:
        """Make an open incident's change the new normal or, without a number, that of every open one."""
        state = self._state
        cases = state.casebook.choose(incident_id)
        for name in [name for case in cases for name in self._judge.accept(case)]:
            nursery = state.target_nursery if self._roles.is_target(name) else state.features_nursery
            nursery.relearn.append(name)
        return [state.casebook.incident(case) for case in cases]

    def recompute(self) -> None:
        """Read the three stabilities from the summaries of all windows so far."""
        analysis = self
        if not self._state.growth.history.windows and (
            self._state.features_nursery.windows or self._state.target_nursery.windows
        ):
            # Too young to have fixed its bins, so a copy does that on what has come.
            analysis = Analysis(self._settings, deepcopy(self._state))
            analysis._found(force=True)
        self._recomputed = describe_selection(analysis._judge)

    def report(self) -> StreamReport:
        return describe_progress(self._judge, self._recomputed)

    def samples(self) -> dict[SampleName, Dataset]:
        layout = self._state.layout
        return self._state.samples.datasets(
            layout, layout.features[self._judge.selection.present], labelled=True
        )

    @property
    def _needs_rows(self) -> bool:
        state = self._state
        nursing = any(n.windows or n.relearn for n in (state.features_nursery, state.target_nursery))
        return (
            nursing
            or not state.layout.codings
            or (state.layout.target is None) != (self._roles.target is None)
        )

    def _equip(self) -> None:
        state = self._state
        self._judge = Judge(self._settings, state)
        left_out = [name for name, reason in state.ignored.items() if reason != EMPTY.reason]
        self._summarise = Summariser(
            state.layout,
            {labelled: lane.panel for labelled, lane in self._judge.lanes.items()},
            frozenset(fold(name) for name in [*left_out, self._roles.target or ""]) | self._roles.left_out,
            self._settings.seed,
        )

    def _has_labels(self, window: Window) -> bool:
        name = self._roles.target and find(self._roles.target, window.table.schema.names)
        return bool(name) and as_text(window.table[name][:100_000]).null_count < min(
            window.table.num_rows, 100_000
        )

    def _nurse_target(self, window: Window) -> None:
        nursery = self._state.target_nursery
        if (self._state.layout.target is None or nursery.relearn) and self._has_labels(window):
            nursery.windows.append(window)

    def _found(self, force: bool = False) -> None:
        state = self._state
        if state.features_nursery.windows and (
            force or state.features_nursery.ready(not state.layout.codings)
        ):
            self._found_features()
        ready = state.target_nursery.windows and (force or state.target_nursery.ready(first=True))
        if ready and (state.layout.codings or not state.features_nursery.windows):
            self._found_target()

    def _found_features(self) -> None:
        state, nursery, first = self._state, self._state.features_nursery, not self._state.layout.codings
        state.features_nursery, table, active = Nursery(), nursery.table(), state.casebook.active
        present = nursery.windows[-1].table.schema.names
        matcher = Matcher(state.layout, table, state.schema.places, self._judge.lanes.get(True))
        layout, renames = state.schema.recognise_renames(matcher, present, active)
        wanted = {fold(name) for name in [*state.schema.arrived, *nursery.relearn]}
        names = [
            n
            for n in table.column_names
            if (n not in state.ignored if first else fold(n) in wanted) and not self._roles.is_target(n)
        ]
        layout, ignored = found_features(layout, table, names, self._roles, nursery.in_time_order)
        for name in state.schema.arrived:
            end_findings(active, ("added",), name)
        state.schema.arrived, state.schema.order = {}, present
        state.ignored = {
            n: why for n, why in (state.ignored | ignored).items() if n in ignored or n not in names
        }
        learnt = [index for name in names if name not in ignored and (index := layout.find(name)) is not None]
        self._change_layout(layout, learnt, nursery, replay=(False,) if first else ())
        self._judge.file(renames)
        self._judge.settle(())

    def _found_target(self) -> None:
        state, nursery = self._state, self._state.target_nursery
        state.target_nursery, state.growth, state.samples = (
            Nursery(),
            Growth(points=state.growth.points),
            Samples(),
        )
        state.labelled.glimpses.kept = []
        layout = found_target(state.layout, nursery.table(), self._roles)
        learnt = [index for index in (layout.target, layout.loss) if index is not None]
        self._change_layout(layout, learnt, nursery, replay=() if nursery.relearn else (True,))

    def _change_layout(
        self, layout: Layout, learnt: list[int], nursery: Nursery, replay: tuple[bool, ...]
    ) -> None:
        """Switch to `layout`, where the `learnt` columns have new bins. The nursery's windows become the
        baseline of the lanes in `replay`."""
        state, was = self._state, self._state.layout
        state.layout = layout
        self._equip()
        state.growth.history.widen(len(layout.features))
        if layout.prediction in learnt:
            state.unlabelled.glimpses.kept = []
            if layout.target is not None:  # the loss is learnt with the target
                state.target_nursery.relearn.append(layout.codings[layout.target].name)
        for column in learnt:
            state.schema.away.pop(column, None)
            if column < len(was.codings) and column in layout.features:
                state.growth.history.forget(int(np.searchsorted(layout.features, column)))
            state.samples.forget(column)
        for labelled, lane in self._judge.lanes.items():
            following = nursery.windows[-1].number + 1
            start = nursery.windows[0].number if labelled in replay else lane.next_window(following)
            lane.adopt(learnt, start, max(following, start), state.casebook.findings)
        for window in nursery.windows if replay and layout.codings else ():
            self._judge.learn(self._summarise(window, replay))
        self._judge.settle(replay if layout.codings else ())
