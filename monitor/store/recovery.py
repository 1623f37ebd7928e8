"""Chooses the state from which the analysis starts: a checkpoint, its summaries, or nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from driftkeel.core.checks.registry import CHECKS
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.analysis.state import DETECTOR_VERSION
from driftkeel.monitor.pipeline.baselines import Baseline
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.baselines import has_expired
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.checkpoints import Checkpoint, checkpoint_paths, read_checkpoint, read_summaries
from driftkeel.monitor.store.errors import DamageError, log
from driftkeel.monitor.store.steps import last_step, last_window_within, step_of
from driftkeel.monitor.store.stored_settings import TUNING


@dataclass
class AnalysisRun:
    """An analysis, and its position in the step log. The fields are as in a Checkpoint."""

    analysis: Analysis
    step: int = 0
    rows: int = 0
    skipped: list[int] = field(default_factory=list)
    offset: int = 0
    first: int = 0
    time: float | None = None
    counted: int = 0  # the last step that was in its summaries before it began


def detector_of(settings: StreamSettings) -> str:
    """What a checkpoint must have been made with. Its series are in the order of the checks."""
    checks = ",".join(check.name for check in CHECKS)
    return f"{DETECTOR_VERSION} {checks} {settings.model_dump_json(include=TUNING)}"


def lacks_windows(catalogue: Catalogue, baseline: Baseline) -> bool:
    damaged = "SELECT 1 FROM files WHERE damaged AND last_window >= ?"
    return has_expired(catalogue, baseline) or bool(catalogue.value(damaged, baseline.start.window))


class Recovery:
    """Reads a folder's checkpoints, and deletes those that are damaged or obsolete."""

    def __init__(
        self, catalogue: Catalogue, settings: StreamSettings, generation: str, baseline: Baseline
    ) -> None:
        self._catalogue, self._settings = catalogue, settings
        self._generation, self._baseline = generation, baseline
        self._files = {
            path: found for path in checkpoint_paths(catalogue.folder) if (found := self._read(path))
        }
        self.summaries = self._read_summaries()

    @property
    def saved(self) -> dict[Path, int]:
        """The step from which each file lets this detector resume."""
        steps = {
            path: each.step
            for path, each in self._files.items()
            if each.detector == detector_of(self._settings)
        }
        return dict.fromkeys(checkpoint_paths(self._catalogue.folder), 0) | steps

    def start(self, reference: Callable[[bool], Sequence[Window]]) -> AnalysisRun:
        """Resume from a checkpoint, or else relearn from saved summaries, or else begin afresh.

        `reference` gives the training windows. It is told whether the baseline is relearnt from summaries.
        """
        if run := self._resume():
            return run
        if self._files:
            log.warning("%s: the detector has changed, so its baseline is relearnt", self._catalogue.folder)
        if lacks_windows(self._catalogue, self._baseline):
            for checkpoint in self._with_summaries():
                with suppress(msgspec.DecodeError):
                    return self._relearn(checkpoint, reference(True))
        return self._begin(reference(False))

    def _resume(self) -> AnalysisRun | None:
        for path, saved in sorted(self._files.items(), key=lambda pair: -pair[1].step):
            if saved.detector != detector_of(self._settings):
                continue
            with suppress(msgspec.DecodeError):
                analysis = Analysis.load(self._settings, saved.analysis)
                # Decoding passes over an unknown field, and takes a default for an absent one.
                if _field_names(analysis.dump()) == _field_names(saved.analysis):
                    return AnalysisRun(
                        analysis, saved.step, saved.rows, saved.skipped, saved.offset, saved.first, saved.time
                    )
            saved.detector = "unreadable"
            log.warning("%s is not of this version. The summaries are rebuilt from the windows", path)
        return None

    def _with_summaries(self) -> list[Checkpoint]:
        found = [*self._files.values(), *filter(None, [self.summaries])]
        return sorted(found, key=lambda checkpoint: (checkpoint.detector == "unreadable", -checkpoint.step))

    def _relearn(self, saved: Checkpoint, reference: Sequence[Window]) -> AnalysisRun:
        """Keep the saved summaries, and learn the detector's baseline again from the windows that remain."""
        first = max(self._catalogue.counters["expired_windows"], saved.offset)
        skipped = [number for number in saved.skipped if number < first]
        analysis = Analysis.relearning(
            self._settings, saved.analysis, first - saved.offset - len(skipped), reference
        )
        step = min((step_of(self._catalogue, first) or saved.step + 1) - 1, saved.step)
        return AnalysisRun(
            analysis, step, saved.rows, skipped, saved.offset, first, saved.time, counted=saved.step
        )

    def _begin(self, reference: Sequence[Window]) -> AnalysisRun:
        analysis = Analysis(self._settings)
        if reference:
            analysis.learn_reference(reference)
        if before := last_window_within(self._catalogue, self._baseline.start.row):
            offset = before.window + 1
            return AnalysisRun(
                analysis, before.number, before.rows_sealed, [], offset, offset, self._baseline.start.time
            )
        return AnalysisRun(analysis)

    def _read(self, path: Path) -> Checkpoint | None:
        if not path.exists():
            return None
        try:
            if self._belongs(checkpoint := read_checkpoint(path)):
                return checkpoint
        except DamageError as error:
            log.warning("%s cannot be used: %s. The summaries are rebuilt from the windows", path, error)
        path.unlink()
        return None

    def _read_summaries(self) -> Checkpoint | None:
        with suppress(DamageError):
            if (checkpoint := read_summaries(self._catalogue)) and self._belongs(checkpoint):
                return checkpoint
        return None

    def _belongs(self, checkpoint: Checkpoint) -> bool:
        """False for a checkpoint from before a rebuild or rebaseline, or one newer than a restored
        catalogue."""
        ours = (checkpoint.generation, checkpoint.baseline) == (self._generation, self._baseline.number)
        return ours and checkpoint.step <= last_step(self._catalogue)


def _field_names(dump: bytes) -> set[object]:
    return set(_keys(msgspec.msgpack.decode(dump)))


def _keys(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        if isinstance(each, dict | list):
            yield from _keys(each)
