"""`replay`, as the command and Python both call it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from driftkeel.connectors.options import ReadOptions
from driftkeel.core.errors import InputError
from driftkeel.monitor.cluster import executor
from driftkeel.monitor.inputs import with_target
from driftkeel.monitor.progress import Progress, no_progress
from driftkeel.monitor.replay.inputs import Feed, Files, as_paths, open_input, settle_times
from driftkeel.monitor.replay.job import ReplayJob
from driftkeel.monitor.replay.ordering import OutOfOrderError, check_order, sort_by_time
from driftkeel.monitor.replay.result import ReplayResult
from driftkeel.monitor.replay.setup import (
    configure,
    named_columns,
    read_reference,
    stated,
    stream_folder,
    write_config,
)
from driftkeel.monitor.replay.sizing import choose_window
from driftkeel.monitor.validation import parse


def replay(
    data: Any,
    target: Any = None,
    *,
    time: str | Sequence[str] | None = None,
    window: int | str | None = None,
    reference: Any = None,
    config: str | os.PathLike[str] | None = None,
    stream: str | None = None,
    keep_order: bool = False,
    flush: bool = False,
    profile: bool = False,
    store: str | os.PathLike[str] | None = None,
    cluster: str | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> ReplayResult:
    """Run history through the pipeline, and return what a daemon would have reported at its end.

    `data` and `reference` are paths, a data frame, an Arrow table, records or a river stream. `target` is a
    column's name or the labels. With `time`, rows are taken in event-time order unless `keep_order` is set.
    Without `window` or `config`, a window is chosen. Other keywords are a stream's settings, and override
    those of `stream` in `config`. `flush` judges an unfinished last window too.
    `profile` adds the resampling profile. `store` is a data folder to write,
    from which a daemon carries on. `cluster` is the address of a Dask scheduler.
    """
    if np.ndim(target) or isinstance(data, np.ndarray):
        reading = parse(
            ReadOptions, {key: settings[key] for key in settings.keys() & ReadOptions.model_fields}
        )
        batch, target = with_target(data, target, reading)
        data = batch.table
    given = stated(target=target, time=time, window=window, reference=reference, **settings)
    name, chosen = configure(as_paths(data), given, config, stream)
    if cluster and (store or not as_paths(data)):
        raise InputError("--cluster reads files and keeps no rows: give it paths, and no --store.")
    folder = stream_folder(Path(store), name, config is None) if store else None
    source = open_input(data, chosen)
    training = read_reference(reference, chosen)
    feed = Feed(source, source.rows, named_columns(chosen, given, training), progress)
    if source.keeps_columns:
        feed.require(next(iter(source)).table.column_names)
    chosen = settle_times(source, chosen)
    with executor(cluster) as pool:
        job = ReplayJob(name, chosen, training, profile, pool, folder, flush)
        if cluster and isinstance(source, Files):
            from driftkeel.monitor.replay.remote import Index

            job.index = feed.source = Index(source.files, chosen, pool)
        if window is None and config is None:
            job.settings = chosen.model_copy(update={"window": choose_window(feed, job.feed_settings)})
        result = _in_order(job, feed) if chosen.time and not keep_order else job.run(feed)
    if folder and config is None:
        write_config(folder, job.settings)
    return result


def _in_order(job: ReplayJob, feed: Feed) -> ReplayResult:
    """Most inputs are in order, so the sort is paid for only once a row shows that it is needed."""
    with suppress(OutOfOrderError):
        return job.run(check_order(feed, job.feed_settings))
    return replace(job.run(feed.counted(sort_by_time(feed, job.feed_settings))), reordered=True)
