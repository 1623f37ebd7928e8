"""Runs studies, and writes their tables, figures and page."""

import os
import shutil
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread
from time import perf_counter

from threadpoolctl import threadpool_limits

from driftkeel.core.errors import InputError, MissingExtraError
from driftkeel.monitor.cluster import cores, executor
from driftkeel.monitor.progress import Progress
from driftkeel.monitor.studies.findings import StudyResult
from driftkeel.monitor.studies.output import write_findings, write_page
from driftkeel.monitor.studies.registry import GROUPS, get_study, resolve
from driftkeel.monitor.studies.run import FinishedStudy, NoDataError, StudyContext

ProgressBar = Callable[[str], AbstractContextManager[Progress]]


@dataclass(frozen=True)
class StudyReport:
    page: Path
    quick: bool
    outcomes: list[FinishedStudy] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # why each study could not run


def run_studies(
    name: str,
    out: Path,
    *,
    data: Path | None,
    quick: bool,
    seed: int,
    fresh: bool,
    cluster: str | None,
    progress: ProgressBar,
) -> StudyReport:
    """Run a study, a paper's studies or all. In a group, one that has no data is skipped."""
    name = resolve(name)
    if data is not None and not data.is_dir():
        raise InputError(f"--data: there is no folder {data}.")
    # A quick run must not overwrite the results of a full one.
    folder = out / "quick" if quick else out
    folder.mkdir(parents=True, exist_ok=True)
    results = StudyReport(folder / f"{name}.html", quick)
    with executor(cluster) if cluster or quick else _processes() as pool:
        for member in GROUPS[name]:
            study, saved, started = get_study(member), folder / member / ".tasks", perf_counter()
            if fresh and saved.exists():
                shutil.rmtree(saved)
            try:
                with progress(member) as advance:
                    findings: StudyResult = study.conduct(
                        StudyContext(quick, data, seed, pool, saved, advance)
                    )
            except (NoDataError, MissingExtraError) as error:
                if member == name:
                    raise
                results.skipped[member] = str(error)
                continue
            findings = findings.unjudged() if quick else findings
            write_findings(findings, folder / member)
            results.outcomes.append(FinishedStudy(member, study, findings, perf_counter() - started))
    write_page(results.page, results.outcomes, results.skipped, quick=quick, seed=seed)
    return results


@contextmanager
def _processes() -> Iterator[Executor]:
    """A pool of processes. Threads would not help, since a study is many small steps in Python."""
    pool = ProcessPoolExecutor(cores(), get_context("spawn"), _start_worker)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback
    threadpool_limits(1)
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
