"""Drafts a config from a sample, with each column as the pipeline itself understands it."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from driftkeel.connectors.files import no_usable_row
from driftkeel.connectors.tables import concat
from driftkeel.core.columns.kinds import TIMESTAMP
from driftkeel.core.columns.values import Column, as_text
from driftkeel.core.names import find
from driftkeel.core.report import StreamReport
from driftkeel.core.wording import count, whole_percent
from driftkeel.monitor.pipeline.memory import MemoryStream
from driftkeel.monitor.progress import no_progress
from driftkeel.monitor.replay.inputs import HELD_BATCHES, Feed, Files, settle_times
from driftkeel.monitor.replay.ordering import sort_by_time
from driftkeel.monitor.replay.rule_proposals import propose_rules
from driftkeel.monitor.replay.setup import configure, named_columns
from driftkeel.monitor.replay.sizing import choose_window
from driftkeel.monitor.scaffold import config_text
from driftkeel.monitor.settings import StreamSettings


def draft_config(paths: Sequence[str], stream: str | None, **given: Any) -> tuple[str, StreamReport]:
    """The config's text, and the report on the sample."""
    name, settings = configure(paths, given, None, stream)
    source = Files(paths, settings)
    sample = list(islice(source, HELD_BATCHES))
    table = concat(batch.table for batch in sample)
    feed = Feed(source, source.rows, named_columns(settings, given), no_progress)
    feed.require(table.column_names)
    settings = settle_times(source, settings)
    if "window" not in given:
        settings = settings.model_copy(update={"window": choose_window(feed, settings)})
    trial = MemoryStream(name, settings, None)
    for batch in sort_by_time(sample, settings):
        trial.add(batch)
    for window in trial.windower.flush():
        trial.analysis.observe(window)
    trial.recompute()
    report = trial.report()
    if not report.rows:
        raise no_usable_row(trial.rejects)
    columns = {
        column: (kind, _remark(column, table[column], report, settings))
        for column, kind in report.columns.items()
        if kind != "derived" and column in table.column_names and find(column, settings.columns) is None
    }
    return config_text(name, settings, "data", columns, propose_rules(table, report, settings)), report


def _remark(name: str, values: Column, report: StreamReport, settings: StreamSettings) -> str:
    """The comment beside a column in the config. It quotes no value, because configs get shared."""
    if reason := report.ignored.get(name):
        return f"{reason}: is this `time`?" if reason == TIMESTAMP.reason and not settings.time else reason
    text = as_text(values)
    remarks = [count(len(text.drop_null().unique()), "value")]
    if text.null_count:
        remarks.append(f"{whole_percent(text.null_count / len(text))} missing")
    if settings.target and find(settings.target, [name]):
        remarks.insert(0, f"the target ({report.task})")
    return ", ".join(remarks)
