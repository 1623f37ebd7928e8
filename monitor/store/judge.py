"""Takes the analysis through the logged steps, and saves its state now and then."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import pyarrow as pa

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.values.cells import tidy
from driftkeel.core.incident import Incident
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.archive import Archive
from driftkeel.monitor.store.checkpoints import (
    Checkpoint,
    checkpoint_paths,
    read_checkpoint,
    write_checkpoint,
)
from driftkeel.monitor.store.errors import DamageError, log
from driftkeel.monitor.store.labels import Labels
from driftkeel.monitor.store.outbox import Outbox, subject
from driftkeel.monitor.store.steps import Step, last_step, log_step, read_steps

STEPS_PER_READ = 256
UNSAVED_SECONDS = 1.0  # of analysis, which is what a restart has to repeat
SAVING_SHARE = 0.05  # of the time, at most

Accepted = list[tuple[int, tuple[str, str]]]  # each incident's id and subject


class Judge:
    """Used by one thread at a time."""

    def __init__(
        self,
        archive: Archive,
        settings: StreamSettings,
        generation: str,
        reference: list[Window],
        outbox: Outbox,
    ) -> None:
        self._catalogue = catalogue = archive.catalogue
        self._archive, self._settings, self._outbox = archive, settings, outbox
        self._generation, self._reference = generation, reference
        self._labels = Labels(catalogue, settings)
        self.step = self.rows = 0  # the last step taken, and the rows sealed by then
        self._skipped: list[int] = []
        self._recomputed_at = 0
        self._saving_seconds = self._unsaved_seconds = 0.0
        self._load()

    @property
    def analysis(self) -> Analysis:
        if not self._sound:
            self._load()
        return self._analysis

    @property
    def idle(self) -> bool:
        return self._sound and self.step >= last_step(self._catalogue)

    @property
    def failed(self) -> bool:
        return not self._sound

    @property
    def skipped(self) -> int:
        return len(self._skipped)

    @property
    def safe_step(self) -> int:
        """No step up to this one is ever repeated, even if one checkpoint is lost."""
        return min(self._saved.values())

    def offer(self, windows: Sequence[Window]) -> None:
        """Spare reading back the windows that were just sealed."""
        self._fresh |= {window.number: window for window in windows}

    def advance(self, seconds: float, until: int | None = None) -> None:
        """Take steps for about `seconds`, up to step `until` at most."""
        analysis, began = self.analysis, time.monotonic()
        most = STEPS_PER_READ if until is None else min(STEPS_PER_READ, until - self.step)
        for step in read_steps(self._catalogue, self.step, most):
            window = None if step.window is None else self._window(step)
            self._sound = False  # a step that fails may be half done
            self._take(step, window)
            self._outbox.record(step.number, analysis.incidents)
            self.step, self.rows, self._sound = step.number, step.rows_sealed, True
            if time.monotonic() - began > seconds:
                break
        self._unsaved_seconds += time.monotonic() - began
        if self._unsaved_seconds > max(UNSAVED_SECONDS, self._saving_seconds / SAVING_SHARE):
            self.save()

    def recompute(self) -> bool:
        """Refresh the stabilities. False if they were up to date."""
        analysis = self.analysis
        if self._recomputed_at == self.step:
            return False
        analysis.recompute()
        self._recomputed_at = self.step
        return True

    def accept(self, incident_id: int | None) -> list[Incident]:
        """Call it only when idle."""
        accepted = self.analysis.accept(incident_id)
        if accepted:
            self._sound = False
            detail = msgspec.json.encode([(each.id, subject(each)) for each in accepted])
            log_step(self._catalogue, "accept", self.rows, detail=detail)
            self.step += 1
            self._outbox.record(self.step, self._analysis.incidents)
            self._sound = True
        return accepted

    def save(self) -> None:
        """Replace the older checkpoint, unless it is up to date."""
        path = min(self._saved, key=self._saved.__getitem__)
        if not self._sound or self._saved[path] == self.step:
            return
        began = time.monotonic()
        dump = self._analysis.dump()
        write_checkpoint(path, Checkpoint(self._generation, self.step, self.rows, self._skipped, dump))
        self._saved[path] = self.step
        self._saving_seconds, self._unsaved_seconds = time.monotonic() - began, 0.0

    def _load(self) -> None:
        self._fresh: dict[int, Window] = {}
        self._saved = dict.fromkeys(checkpoint_paths(self._archive.folder), 0)
        found = {path: checkpoint for path in self._saved if (checkpoint := self._read(path))}
        self._saved |= {path: checkpoint.step for path, checkpoint in found.items()}
        for path, checkpoint in sorted(found.items(), key=lambda pair: -pair[1].step):
            try:
                self._analysis = Analysis.load(self._settings, checkpoint.analysis)
            except msgspec.DecodeError:
                self._discard(path, "it is not of this version")
            else:
                self.step, self.rows, self._skipped = checkpoint.step, checkpoint.rows, checkpoint.skipped
                break
        else:
            self._analysis, self.step, self.rows, self._skipped = self._begin(), 0, 0, []
        self._unsaved_seconds, self._recomputed_at, self._sound = 0.0, 0, True

    def _read(self, path: Path) -> Checkpoint | None:
        if not path.exists():
            return None
        try:
            checkpoint = read_checkpoint(path)
        except DamageError as error:
            self._discard(path, str(error))
            return None
        if checkpoint.generation == self._generation and checkpoint.step <= last_step(self._catalogue):
            return checkpoint
        path.unlink()  # from before a rebuild, or newer than a catalogue that was restored
        return None

    def _discard(self, path: Path, cause: str) -> None:
        log.warning("%s cannot be used: %s. The summaries are rebuilt from the windows", path, cause)
        path.unlink()
        self._saved[path] = 0

    def _begin(self) -> Analysis:
        analysis = Analysis(self._settings)
        if self._reference:
            analysis.learn_reference(self._reference)
        return analysis

    def _window(self, step: Step) -> Window | None:
        window = self._fresh.pop(step.window, None) or self._archive.window(step.window)
        if window is None:
            return None
        window = replace(window, table=self._recode(window.table))
        return window if step.kind == "pending" else self._labels.fill(window, step.label_batches)

    def _recode(self, table: pa.Table) -> pa.Table:
        """Rows may have been stored before a missing-value code was declared."""
        codes = ReadOptions(missing=self._settings.missing, not_missing=self._settings.not_missing)
        return tidy(table, codes) if codes.missing else table

    def _take(self, step: Step, window: Window | None) -> None:
        analysis = self._analysis
        if step.kind == "accept":
            self._accept_again(msgspec.json.decode(step.detail, type=Accepted))
        elif step.kind == "rebuilt":
            self._outbox.end_rebuild(step.number, step.detail.decode(), analysis.incidents)
        elif step.kind == "release":
            self._release(step.window, window)
        elif window is None:
            self._skipped.append(step.window)
        else:
            analysis.observe(replace(window, number=analysis.windows), labels_pending=step.kind == "pending")

    def _release(self, number: int, window: Window | None) -> None:
        gaps = bisect_left(self._skipped, number)
        if self._skipped[gaps : gaps + 1] != [number]:
            # A window that was damaged as it waited is released without a label.
            window = window or Window(number, self.rows, pa.table({self._settings.target: pa.nulls(1)}))
            self._analysis.observe_labels(replace(window, number=number - gaps))

    def _accept_again(self, accepted: Accepted) -> None:
        for number, about in accepted:
            alike = [
                each.id
                for each in self._analysis.incidents
                if each.state == "open" and subject(each) == about
            ]
            if alike:
                self._analysis.accept(number if number in alike else alike[0])
