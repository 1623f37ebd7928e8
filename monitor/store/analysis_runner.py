"""Applies the step log to the analysis, records its incidents in the incident log, and saves checkpoints."""

import time
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

import msgspec
import pyarrow as pa

from driftkeel.core.incident import Incident
from driftkeel.core.names import fold
from driftkeel.core.report import Rebaseline, StreamReport
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.analysis.roles import Roles
from driftkeel.monitor.analysis.state import dump_state, erase_values
from driftkeel.monitor.pipeline.baselines import StreamProgress
from driftkeel.monitor.pipeline.dropping import as_configured
from driftkeel.monitor.pipeline.incidents import choose_open
from driftkeel.monitor.pipeline.rare_columns import RARE
from driftkeel.monitor.pipeline.windows.reference import FEWEST_ROWS, reference_windows
from driftkeel.monitor.settings import StreamSettings, is_within
from driftkeel.monitor.store.archive import Archive
from driftkeel.monitor.store.baselines import BaselineStore
from driftkeel.monitor.store.catalogue_backup import back_up
from driftkeel.monitor.store.checkpoints import (
    Checkpoint,
    delete_checkpoints,
    write_checkpoint,
    write_summaries,
)
from driftkeel.monitor.store.incidents import IncidentLog
from driftkeel.monitor.store.labels import LabelStore
from driftkeel.monitor.store.mutes import StoredMutes
from driftkeel.monitor.store.recovery import AnalysisRun, Recovery, detector_of, lacks_windows
from driftkeel.monitor.store.steps import AnalysisStep, last_step, log_step, read_steps

STEPS_PER_READ = 256
UNSAVED_SECONDS = 1.0  # of analysis, which is what a restart has to repeat
SAVING_SHARE = 0.05  # of the time, at most

Accepted = list[tuple[int, tuple[str, str]]]  # the analysis's id for each incident, its kind and first column


class AnalysisRunner:
    """Owns a durable stream's Analysis. After a failure it reloads that from disk. Not thread-safe."""

    def __init__(
        self,
        archive: Archive,
        settings: StreamSettings,
        generation: str,
        baselines: BaselineStore,
        mutes: StoredMutes,
    ) -> None:
        self._catalogue = catalogue = archive.catalogue
        self._archive, self._settings, self._generation = archive, settings, generation
        self._baselines, self._mutes, self._labels = baselines, mutes, LabelStore(catalogue, settings)
        left_out = Roles(settings).left_out
        self.log = IncidentLog(
            catalogue, lambda name: not (fold(name) in left_out or is_within(name, settings.drop))
        )
        self._consistent = False  # whether memory agrees with the disk
        self._recorded = False  # whether the log has seen this analysis
        self._saved: dict[Path, int] = {}  # the step of each checkpoint
        self._summarised = self._recomputed_at = 0  # steps
        self._saving_seconds = self._unsaved_seconds = 0.0
        self._load()

    @property
    def analysis(self) -> Analysis:
        if not self._consistent:
            self._load()
        return self._run.analysis

    @property
    def step(self) -> int:
        return self._run.step

    @property
    def rows(self) -> int:
        """How many rows were sealed as of the last step applied."""
        return self._run.rows

    @property
    def progress(self) -> StreamProgress:
        run = self._run
        return StreamProgress(run.rows, run.offset + run.analysis.windows + len(run.skipped), run.time)

    @property
    def idle(self) -> bool:
        return self._consistent and self._recorded and self.step >= last_step(self._catalogue)

    @property
    def failed(self) -> bool:
        return not self._consistent

    @property
    def safe_step(self) -> int:
        """The last step that both checkpoints and the stored summaries include. Retention may delete up to
        it."""
        return min(*self._saved.values(), self._summarised)

    def report(self) -> StreamReport:
        report = self._baselines.current.whole_report(self.analysis.report(), self._run.offset)
        return replace(
            report, windows=self.progress.window, incidents=self.log.incidents, noticed_at=self.log.noticed_at
        )

    def offer(self, windows: Sequence[Window]) -> None:
        """Cache windows that were just sealed, so that they need not be read back."""
        self._fresh |= {window.number: window for window in windows}

    def advance(self, seconds: float, until: int | None = None) -> None:
        """Apply steps for about `seconds`, up to step `until` at most."""
        began = time.monotonic()
        if not self._consistent:
            self._load()
        if not self._recorded:
            self._record()
        most = STEPS_PER_READ if until is None else min(STEPS_PER_READ, until - self.step)
        for step in read_steps(self._catalogue, self.step, most):
            window = None if step.window is None else self._window(step)
            if mark := self._due(step, window):
                return self.rebaseline(mark)
            if step.kind == "revise" and self._can_revise(step):
                return self._revise(step.label_batches)
            self._consistent = False  # a step that fails may be half done
            self._take(step, window)
            self._run.step, self._run.rows = step.number, step.rows_sealed
            self._record()
            if time.monotonic() - began > seconds:
                break
        self._unsaved_seconds += time.monotonic() - began
        if self._unsaved_seconds > max(UNSAVED_SECONDS, self._saving_seconds / SAVING_SHARE):
            self.save()
        return None

    def preview(self, windows: Sequence[Window]) -> tuple[list[Incident], str | None]:
        """See `DurableStream.preview_open_windows`."""
        trial, mutes = Analysis.load(self._settings, self.analysis.dump()), copy(self._mutes.mutes)
        known = {(each.id, each.severity) for each in trial.incidents}
        for window in filter(None, map(self._baselines.current.own_part, map(self._as_judged, windows))):
            trial.observe(replace(mutes.apply(window), number=trial.windows), self._settings.joins_labels)
        news = [each for each in trial.incidents if (each.id, each.severity) not in known]
        return self.log.preview(news, self._run.offset), trial.report().unjudged

    def recompute(self) -> bool:
        """Refresh the stabilities. False if they were up to date."""
        analysis = self.analysis
        if self._recomputed_at == self.step:
            return False
        analysis.recompute()
        self._recomputed_at = self.step
        return True

    def accept(self, incident_id: int | None) -> list[Incident]:
        """Accept one open incident or all, and log that as a step. Call it only when `idle`."""
        chosen = choose_open(self.log.incidents, incident_id)
        followed = {each.id: self.log.followed(each.id) for each in chosen}
        found = [each for each in self.analysis.incidents if each.id in followed.values()]
        self._consistent = False
        if found:
            detail = msgspec.json.encode(
                [(each.id, (each.kind, "".join(each.features[:1]))) for each in found]
            )
            log_step(self._catalogue, "accept", self._run.rows, detail=detail)
            self._accept_again(detail)
            self._run.step += 1
        for number in (number for number, own in followed.items() if own is None):
            self.log.close(number, "accepted", self.progress)
        self._record()
        return [self.log.entries[number].incident for number in followed]

    def rebaseline(self, mark: Rebaseline) -> None:
        """Start a new analysis at `mark`. It goes over any windows since then before it opens an incident."""
        self.recompute()
        report, self._consistent = self.report(), False
        self.log.save(self.step)
        self._mutes.save()
        self._baselines.begin(mark, report)
        self._load()

    def forget(self, values: Mapping[str, Collection[str] | None]) -> None:
        """Delete the checkpoints, which may hold erased values. The analysis starts again when next needed.

        If windows have expired, the summaries cannot be rebuilt, so they are kept without `values`.
        """
        summaries = None
        if lacks_windows(self._catalogue, self._baselines.current):
            summaries = self._summaries(self._catch_up_with_summaries(), values)
        self._consistent, self._summarised = False, 0
        self.log.save(self.step)
        write_summaries(self._catalogue, summaries)
        delete_checkpoints(self._archive.folder)

    def save(self) -> None:
        """Replace the older checkpoint, unless it is up to date."""
        path = min(self._saved, key=self._saved.__getitem__)
        if not self._is_whole or self._saved[path] == self.step:
            return
        began = time.monotonic()
        self.log.save(self.step)
        self._mutes.save()
        checkpoint = self._checkpoint(self._run.analysis.dump())
        checkpoint.detector, checkpoint.backup = detector_of(self._settings), back_up(self._catalogue)
        write_checkpoint(path, checkpoint)
        self._saved[path] = self.step
        self._saving_seconds, self._unsaved_seconds = time.monotonic() - began, 0.0

    def save_summaries(self) -> None:
        """Store the summaries in the catalogue. Retention deletes only the windows that they include."""
        if self._is_whole and self._summarised != self.step:
            write_summaries(self._catalogue, self._summaries(self._run.analysis))
            self._summarised = self.step

    @property
    def _is_whole(self) -> bool:
        """Whether the analysis can be saved. It cannot while it relearns from windows that its summaries
        hold."""
        return self._consistent and self.step >= self._run.counted

    def _catch_up_with_summaries(self) -> Analysis:
        while not self._is_whole:
            self.advance(UNSAVED_SECONDS, until=max(self._run.counted, self.step))
        return self._run.analysis

    def _summaries(
        self, analysis: Analysis, without: Mapping[str, Collection[str] | None] | None = None
    ) -> Checkpoint:
        summaries = analysis.summaries()
        return self._checkpoint(
            dump_state(summaries if without is None else erase_values(summaries, without))
        )

    def _checkpoint(self, dump: bytes) -> Checkpoint:
        run = self._run
        return Checkpoint(
            self._generation, run.step, run.rows, run.skipped, dump,
            baseline=self._baselines.current.number, offset=run.offset, first=run.first, time=run.time,
        )  # fmt: skip

    def _load(self) -> None:
        self._consistent = self._recorded = False
        self._fresh: dict[int, Window] = {}
        self.log.reload()
        self._revised = self._catalogue.get("revised labels", int) or 0  # no step sees fewer batches
        recovery = Recovery(self._catalogue, self._settings, self._generation, self._baselines.current)
        self._run: AnalysisRun = recovery.start(self._reference)
        self._saved, self._summarised = recovery.saved, recovery.summaries.step if recovery.summaries else 0
        self._baselines.prune()
        self._unsaved_seconds, self._recomputed_at, self._consistent = 0.0, -1, True

    def _reference(self, relearning: bool) -> list[Window]:
        table = self._baselines.reference()
        if table is None or len(table) < FEWEST_ROWS:  # rows may have been erased from it
            return []
        windows = self._mutes.mutes.apply_to_reference(reference_windows(table, self._settings))
        began = self._baselines.current.start.row
        lasting = [each for each in self.log.incidents if each.state not in ("open", "resolved")]
        changed = tuple(name for each in lasting if each.opened_at_row > began for name in each.features)
        return [replace(window, muted_columns=changed) for window in windows] if relearning else windows

    def _record(self) -> None:
        run, self._consistent = self._run, False
        if run.step >= run.counted:
            for incident_id in self.log.record(run.step, run.analysis.incidents, self.progress, run.offset):
                run.analysis.accept(incident_id)
        self._consistent = self._recorded = True

    def _window(self, step: AnalysisStep) -> Window | None:
        window = self._fresh.pop(step.window, None) or self._archive.window(step.window)
        if window is None or not len(window.table):
            return None
        window = self._mutes.apply(self._as_judged(window))
        if step.number <= self._run.counted:
            window = _without_known_faults(window, self.log.incidents)
        batches = max(step.label_batches, self._revised)
        return window if step.kind == "pending" else self._labels.fill(window, batches)

    def _as_judged(self, window: Window) -> Window:
        table = window.table.drop(RARE) if RARE in window.table.column_names else window.table
        return replace(window, table=as_configured(table, self._settings))

    def _can_revise(self, step: AnalysisStep) -> bool:
        """Whether to analyse again with corrected labels. Not if windows have expired: the baseline needs
        them."""
        is_new = step.label_batches > self._revised
        return is_new and not lacks_windows(self._catalogue, self._baselines.current)

    def _revise(self, label_batches: int) -> None:
        self.forget({})
        self._catalogue.put("revised labels", label_batches)
        self._load()

    def _due(self, step: AnalysisStep, window: Window | None) -> Rebaseline | None:
        pending = self._baselines.pending
        if pending is None or window is None or step.kind == "release" or self.log.is_ahead_of(self.step):
            return None
        return pending.start_in(window, self._settings)

    def _take(self, step: AnalysisStep, window: Window | None) -> None:
        run = self._run
        if step.kind == "accept":
            if step.number > run.counted:  # or else the time before the change was muted
                self._accept_again(step.detail)
        elif step.kind == "rebuilt":
            if self.log.end_rebuild(step.detail.decode()) and self._baselines.current.marks:
                self._baselines.recut(run.offset)
        elif step.kind == "release":
            self._release(step.window, window)
        elif step.kind != "revise":
            self._observe(step, window)

    def _observe(self, step: AnalysisStep, window: Window | None) -> None:
        run = self._run
        run.time = run.time if window is None else window.end
        window = window and self._baselines.current.own_part(window)
        if not (run.analysis.windows or run.counted):
            run.offset = run.first = step.window + (window is None)
            if window is None:
                return
        if window is None:
            run.skipped.append(step.window)
        else:
            numbered = replace(window, number=run.analysis.windows)
            run.analysis.observe(numbered, labels_pending=step.kind == "pending")

    def _release(self, number: int, window: Window | None) -> None:
        run = self._run
        gaps = bisect_left(run.skipped, number)
        if number >= run.first and run.skipped[gaps : gaps + 1] != [number]:
            window = window and self._baselines.current.own_part(window)
            # A window that was damaged as it waited is released without a label.
            window = window or Window(number, run.rows, pa.table({self._settings.target: pa.nulls(1)}))
            run.analysis.observe_labels(replace(window, number=number - run.offset - gaps))

    def _accept_again(self, detail: bytes) -> None:
        """Repeat a logged accept. The incident is found by its column, since its id and kind may have
        changed."""
        analysis = self._run.analysis
        for number, (kind, column) in msgspec.json.decode(detail, type=Accepted):
            alike = [
                ((each.kind == kind, each.id == number), each.id)
                for each in analysis.incidents
                if each.state == "open"
                and "".join(each.features[:1]) == column
                and (column or each.kind == kind)
            ]
            if alike:
                analysis.accept(max(alike)[1])


def _without_known_faults(window: Window, incidents: Sequence[Incident]) -> Window:
    """Mute what is not normal now: a fault that has ended, or the time before a change that stays."""
    columns = [
        column
        for each in incidents
        if window.first_row < (each.closed_at_row or 0)
        and (each.state != "resolved" or window.first_row + len(window.table) > each.onset_row)
        for column in each.features
    ]
    return replace(window, muted_columns=(*window.muted_columns, *columns))
