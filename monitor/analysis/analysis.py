"""A stream's analysis. It is deterministic and does no I/O, so a replay gives what a live run gave."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import fields, replace

import numpy as np

from driftkeel.core.checks.model_reader import ModelReader, commonest_version
from driftkeel.core.checks.summariser import Summariser
from driftkeel.core.columns.kinds import EMPTY
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.values import as_text
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.incident import Incident
from driftkeel.core.names import find, fold
from driftkeel.core.report import StreamReport
from driftkeel.core.stream_history import StreamHistory
from driftkeel.core.window import Moment, Window
from driftkeel.monitor.analysis.evaluation import Evaluator
from driftkeel.monitor.analysis.model_reporting import ModelReporter
from driftkeel.monitor.analysis.model_warm_up import ModelWarmUp
from driftkeel.monitor.analysis.renames import Matcher
from driftkeel.monitor.analysis.reporting import describe_progress, describe_selection
from driftkeel.monitor.analysis.roles import Roles
from driftkeel.monitor.analysis.rule_incidents import RuleTracker
from driftkeel.monitor.analysis.sampling import ProfileInput, Samples
from driftkeel.monitor.analysis.schema import end_findings
from driftkeel.monitor.analysis.selection import Growth
from driftkeel.monitor.analysis.state import State, Summaries, dump_state, load_state, load_summaries
from driftkeel.monitor.analysis.warm_up import WarmUp, clocks_among, learn_features, learn_target
from driftkeel.monitor.settings import StreamSettings


class Analysis:
    """Takes sealed windows in order. Not thread-safe, but its summariser is."""

    def __init__(self, settings: StreamSettings, state: State | None = None) -> None:
        self._settings, self._roles, self._state = settings, Roles(settings), state or State()
        self._recomputed, self._reporter = StreamReport(), ModelReporter()
        self._equip()

    def dump(self) -> bytes:
        return dump_state(self._state)

    def summaries(self) -> Summaries:
        return Summaries(**{each.name: getattr(self._state, each.name) for each in fields(Summaries)})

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
            for screening in analysis._evaluator.screenings.values():
                screening.arrange([], first, [])
            for number, window in enumerate(reference, first):
                sides = (False, True) if analysis._has_labels(window) else (False,)
                analysis._evaluator.learn(analysis._summarise(replace(window, number=number), sides))
        return analysis

    @property
    def windows(self) -> int:
        return self._state.now.window

    @property
    def incidents(self) -> list[Incident]:
        return list(self._state.tracker.incidents)

    def learn_reference(self, windows: Sequence[Window]) -> None:
        """Take the baseline from training data. It is learnt once the first window has shown its clocks."""
        state = self._state
        state.features_warm_up.windows = [
            replace(window, number=number) for number, window in enumerate(windows, -len(windows))
        ]
        state.target_warm_up.windows = [w for w in state.features_warm_up.windows if self._has_labels(w)]

    def observe(self, window: Window, labels_pending: bool = False) -> None:
        """Take the next window. If its labels are pending, `observe_labels` must follow for it."""
        state = self._state
        if state.features_warm_up.windows and not state.now.window:
            state.ignored = clocks_among(window.table, self._roles)
            self._finish_warm_up(force=True)
        state.now = Moment(window.number + 1, window.first_row + window.table.num_rows, window.end)
        state.awaiting_labels += labels_pending
        if state.layout.codings and state.layout.model_version is None:
            self._adopt_version(window)
        relearning = bool(state.features_warm_up.relearn)  # if this window asks for new bins, they start next
        sides = (False,) if labels_pending else (False, True)
        self._rules.check(window, state.now, sides)
        summary = self._summarise(window, sides) if state.layout.codings else None
        if summary is not None:
            self._evaluator.evaluate(summary, awaited=state.layout.target if labels_pending else None)
            if window.number < state.counted[0] and not relearning:
                if not labels_pending:
                    self._hold_for_model(window)
                self._finish_model_warm_up()
                return
        if summary is None or summary.unknown_columns or state.features_warm_up.windows or relearning:
            state.features_warm_up.windows.append(window)
        if not labels_pending:
            self._hold_for_target(window)
        self._finish_warm_up()

    def observe_labels(self, window: Window) -> None:
        """Take the oldest pending window again, now with its labels."""
        self._state.awaiting_labels -= 1
        self._rules.check(window, self._state.now, (True,))
        if self._state.layout.target is not None and self._has_labels(window):
            self._evaluator.evaluate(self._summarise(window, (True,)))
        self._hold_for_target(window)
        self._finish_warm_up()

    def summariser(self) -> Summariser | None:
        """What makes summaries for `absorb`, or None while whole windows are needed."""
        return None if self._needs_rows else self._summarise

    def absorb(self, summary: WindowSummary) -> bool:
        """The same as `observe` on the summary's window. False means that the window itself is needed."""
        if self._needs_rows or summary.version != self._state.layout.version or summary.unknown_columns:
            return False
        self._state.now = summary.end
        self._evaluator.evaluate(summary)
        return True

    def accept(self, incident_id: int | None = None) -> list[Incident]:
        """Make an open incident's change the new normal or, without a number, that of every open one."""
        tracker = self._state.tracker
        of_rules = self._rules.accept(incident_id, self._state.now)
        groups = () if of_rules and incident_id else tracker.choose(incident_id)
        for group in groups:
            self._evaluator.accept(group)
        return of_rules + [tracker.incidents[group.id - 1] for group in groups]

    def recompute(self) -> None:
        """Read the three stabilities and the model's figures from the summaries of all windows so far."""
        analysis = self
        if not self._state.growth.history.windows and (
            self._state.features_warm_up.windows or self._state.target_warm_up.windows
        ):
            # Too young to have fixed its bins, so a copy does that on what has come.
            held = self._state.features_warm_up.windows + self._state.target_warm_up.windows
            analysis = Analysis(self._settings, deepcopy(self._state, {id(each): each for each in held}))
            analysis._finish_warm_up(force=True)
        model, reporter = analysis._evaluator.model, self._reporter if analysis is self else ModelReporter()
        self._recomputed = replace(
            describe_selection(analysis._evaluator),
            model=reporter.model(model),
            estimate=reporter.estimate(model),
        )

    def report(self) -> StreamReport:
        return describe_progress(self._evaluator, self._recomputed)

    def history(self) -> StreamHistory:
        state = self._state
        screenings = {False: state.unlabelled, True: state.labelled}
        return StreamHistory.of(state.layout, state.recording, screenings, self._settings.window)

    def samples(self) -> ProfileInput:
        state, selection = self._state, self._evaluator.selection
        shift, layout = selection.shift(state.growth), state.layout
        moved = [layout.feature_names[feature] for feature in (shift.moved if shift else ())]
        return state.samples.for_profile(
            layout, layout.features[selection.present], state.growth.horizon, moved
        )

    @property
    def _needs_rows(self) -> bool:
        state = self._state
        warming = any(n.windows or n.relearn for n in (state.features_warm_up, state.target_warm_up))
        return (
            warming
            or any(rule.has_limits for rule in self._settings.rules)
            or not state.layout.codings
            or self._lacks_model
            or (state.layout.model_version is None) != (self._roles.version is None)
            or (state.layout.target is None) != (self._roles.target is None)
        )

    @property
    def _lacks_model(self) -> bool:
        layout, warm_up = self._state.layout, self._state.model.warm_up
        comparable = layout.target is not None and bool(self._roles.predictions) and not warm_up.given_up
        return comparable and (layout.model is None or warm_up.outdated)

    def _reader(self, layout: Layout) -> ModelReader:
        return ModelReader(layout, self._roles.predictions, self._roles.target, self._roles.version)

    def _adopt_version(self, window: Window) -> None:
        """The baseline named no version, as training data seldom does, so it is that of the first to run."""
        if version := commonest_version(window.table, self._roles.version):
            layout = self._state.layout
            self._state.layout = replace(layout, version=layout.version + 1, model_version=version)
            self._equip()

    def _equip(self) -> None:
        state = self._state
        self._evaluator = Evaluator(self._settings, state)
        self._rules = RuleTracker(
            self._settings, state.rules, state.tracker.incidents, self._reader(state.layout)
        )
        left_out = [name for name, reason in state.ignored.items() if reason != EMPTY.reason]
        self._summarise = Summariser(
            state.layout,
            {labelled: each.panel for labelled, each in self._evaluator.screenings.items()},
            frozenset(fold(name) for name in [*left_out, *state.layout.derivations, self._roles.target or ""])
            | self._roles.left_out,
            self._settings.id,
            self._settings.seed,
            self._reader(state.layout),
        )

    def _has_labels(self, window: Window) -> bool:
        name = self._roles.target and find(self._roles.target, window.table.schema.names)
        return bool(name) and as_text(window.table[name][:100_000]).null_count < min(
            window.table.num_rows, 100_000
        )

    def _hold_for_target(self, window: Window) -> None:
        warm_up = self._state.target_warm_up
        if (self._state.layout.target is None or warm_up.relearn) and self._has_labels(window):
            warm_up.windows.append(window)
        self._hold_for_model(window)

    def _hold_for_model(self, window: Window) -> None:
        if self._lacks_model and self._has_labels(window):
            self._state.model.warm_up.hold(window, self._summarise.model)

    def _finish_warm_up(self, force: bool = False) -> None:
        state = self._state
        if state.features_warm_up.windows and (
            force or state.features_warm_up.ready(not state.layout.codings)
        ):
            self._learn_features()
        ready = state.target_warm_up.windows and (force or state.target_warm_up.ready(first=True))
        if ready and (state.layout.codings or not state.features_warm_up.windows):
            self._learn_target()
        self._finish_model_warm_up()

    def _finish_model_warm_up(self) -> None:
        state, warm_up = self._state, self._state.model.warm_up
        if not (warm_up.windows and warm_up.due):
            return
        windows, was = warm_up.windows, state.layout
        reader = self._reader(replace(was, version=was.version + 1))
        layout = state.model.learn(reader, warm_up, self._settings.threshold)
        if layout.model is not was.model:
            self._change_layout(layout, [], warm_up, replay=())
            if layout.model and not was.model:
                state.model.history.extend_with(windows, self._summarise.model, layout.model)

    def _learn_features(self) -> None:
        state, warm_up, first = self._state, self._state.features_warm_up, not self._state.layout.codings
        state.features_warm_up, table, active = WarmUp(), warm_up.table(), state.tracker.active
        present = warm_up.windows[-1].table.schema.names
        matcher = Matcher(state.layout, table, state.schema.places, self._evaluator.screenings.get(True))
        layout, renames = state.schema.recognise_renames(matcher, present, active)
        if first:
            layout = replace(layout, window_rows=int(np.median([len(w.table) for w in warm_up.windows])))
        wanted = {fold(name) for name in [*state.schema.arrived, *warm_up.relearn]}
        if first or any(map(self._roles.is_prediction, warm_up.relearn)):
            layout = replace(layout, model_version=commonest_version(table, self._roles.version))
            state.model.warm_up = ModelWarmUp(outdated=not first)
        names = [
            n
            for n in table.column_names
            if (n not in state.ignored if first else fold(n) in wanted) and not self._roles.is_target(n)
        ]
        layout, ignored = learn_features(layout, table, names, self._roles, warm_up.in_time_order)
        for name in state.schema.arrived:
            end_findings(active, ("added",), name)
        state.schema.arrived, state.schema.order = {}, present
        state.ignored = {
            n: why for n, why in (state.ignored | ignored).items() if n in ignored or n not in names
        }
        learnt = [index for name in names if name not in ignored for index in layout.columns_of(name)]
        self._change_layout(layout, learnt, warm_up, replay=(False,) if first else ())
        self._evaluator.file(renames)

    def _learn_target(self) -> None:
        state, warm_up = self._state, self._state.target_warm_up
        state.target_warm_up, state.growth, state.samples = (
            WarmUp(),
            Growth(points=state.growth.points),
            Samples(),
        )
        state.labelled.forget_windows()
        layout = learn_target(state.layout, warm_up.table(), self._roles)
        if self._roles.predictions:
            layout = state.model.learn(self._reader(layout), warm_up, self._settings.threshold)
        learnt = [] if layout.target is None else [layout.target]
        self._change_layout(layout, learnt, warm_up, replay=() if warm_up.relearn else (True,))

    def _change_layout(
        self, layout: Layout, learnt: list[int], warm_up: WarmUp, replay: tuple[bool, ...]
    ) -> None:
        """Switch to `layout`, where the `learnt` columns have new bins. The warm_up's windows become the
        baseline of the screenings in `replay`."""
        state, was = self._state, self._state.layout
        state.layout = layout
        self._equip()
        state.growth.follow(was, layout, learnt)
        state.recording.recode(was, layout, learnt)
        if layout.prediction in learnt:
            state.unlabelled.forget_windows()
        state.model.history.forget(learnt)
        for column in learnt:
            state.schema.away.pop(column, None)
            state.samples.forget(column)
        for labelled, screening in self._evaluator.screenings.items():
            start = (
                warm_up.windows[0].number if labelled in replay else screening.next_window(state.now.window)
            )
            screening.arrange(learnt, start, state.tracker.active)
        for window in warm_up.windows if replay and layout.codings else ():
            self._evaluator.learn(self._summarise(window, replay))
