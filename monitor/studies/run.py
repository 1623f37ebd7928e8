"""What a study is, and what it is given: its options, and a way to do tasks that survives interruption."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import joblib
import msgspec

from driftkeel import __version__
from driftkeel.core.errors import InputError
from driftkeel.monitor.progress import Progress
from driftkeel.monitor.studies.findings import StudyResult

Task = TypeVar("Task")


class NoDataError(InputError):
    """A study has no tables to run on. `study all` says why, and carries on."""


@dataclass(frozen=True)
class StudyContext:
    """A study's options, and the pool that runs its tasks."""

    quick: bool
    data: Path | None
    seed: int
    pool: Executor
    saved: Path  # the folder of finished tasks
    progress: Progress

    def map(self, function: Callable[[Task], Any], tasks: Sequence[Task]) -> list[Any]:
        """Each task's result, in order, from an earlier run or from the pool.

        `function` is defined at a module's top level. A task is picklable and holds all that its result
        depends on, seed and data included. A result comes back as plain lists, dicts, text and numbers.
        """
        self.saved.mkdir(parents=True, exist_ok=True)
        code = (__version__, function.__module__, function.__qualname__)
        paths = [self.saved / f"{joblib.hash((code, task))}.msgpack" for task in tasks]
        results = _load(paths)
        due = {path: task for path, task in zip(paths, tasks, strict=True) if path not in results}
        futures = {self.pool.submit(function, task): path for path, task in due.items()}
        self.progress(len(tasks) - len(due), len(tasks))
        for done, future in enumerate(as_completed(futures), len(tasks) - len(due) + 1):
            encoded = msgspec.msgpack.encode(future.result(), enc_hook=lambda array: array.tolist())
            futures[future].write_bytes(encoded)
            results[futures[future]] = msgspec.msgpack.decode(encoded)
            self.progress(done, len(tasks))
        return [results[path] for path in paths]


def _load(paths: Sequence[Path]) -> dict[Path, Any]:
    """A file that an interruption cut short does not decode, so its task is done again."""
    results = {}
    for path in paths:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            results[path] = msgspec.msgpack.decode(path.read_bytes())
    return results


@dataclass(frozen=True)
class Study:
    """One experiment of a paper. `conduct` runs it."""

    title: str
    paper: str
    conduct: Callable[[StudyContext], StudyResult]


@dataclass(frozen=True)
class FinishedStudy:
    name: str
    study: Study
    findings: StudyResult
    seconds: float

    def count(self, agrees: bool | None) -> int:
        return sum(comparison.agrees == agrees for comparison in self.findings.comparisons)
