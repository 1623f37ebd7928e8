"""A replay's name, settings, reference and data folder, from what the user gave."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from driftkeel.connectors.files import read_table
from driftkeel.connectors.tables import concat
from driftkeel.core.errors import InputError
from driftkeel.core.names import find, require
from driftkeel.monitor.replay.inputs import as_paths, to_batches
from driftkeel.monitor.scaffold import config_text
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.stream_names import stream_name
from driftkeel.monitor.validation import parse


def stated(reference: Any, **settings: Any) -> dict[str, Any]:
    """The settings that were given. A reference is one only if it is paths."""
    settings["reference"] = as_paths(reference) or None
    return {key: value for key, value in settings.items() if value is not None}


def configure(
    paths: Sequence[str], given: Mapping[str, Any], config: str | os.PathLike[str] | None, stream: str | None
) -> tuple[str, StreamSettings]:
    """The stream's name, and the config's settings for it with those `given` laid over them."""
    if config is None:
        return stream_name(paths, stream), parse(StreamSettings, given)
    from driftkeel.monitor.config import load_config

    streams = load_config(Path(config)).streams
    if stream is None and len(streams) > 1:
        raise InputError(f"{config} has several streams. Choose one with --stream: {', '.join(streams)}")
    name = require(stream or next(iter(streams)), streams, "stream", "stream")
    written = {key: getattr(streams[name], key) for key in streams[name].model_fields_set}
    merged = written | dict(given) | {"columns": streams[name].columns | dict(given.get("columns", {}))}
    return name, parse(StreamSettings, merged)


def named_columns(
    settings: StreamSettings, given: Mapping[str, Any], reference: pa.Table | None = None
) -> dict[str, str]:
    """The columns that must exist. A config may also name some that only the live stream has, and the target
    and what is ignored may be in the reference alone."""
    trained = [] if reference is None else reference.column_names
    named: dict[str, Iterable[str | None]] = {
        "target": [settings.target],
        "prediction": settings.predictions,
        "version": [settings.version],
        "segments": settings.segments or (),
        "id": [settings.id],
        "ignore": settings.ignore,
        "columns": given.get("columns", ()),
    }
    required = {*given} if settings.joins_labels else {*given, "target"}
    return {
        name: setting
        for setting, names in named.items()
        if setting in required
        for name in names
        if name and not (setting in ("target", "ignore") and find(name, trained))
    }


def read_reference(reference: Any, settings: StreamSettings) -> pa.Table | None:
    """`reference` if it is rows, or else the files that the settings name."""
    if reference is not None and not as_paths(reference):
        return concat(batch.table for batch in to_batches(reference, settings))
    return read_table(settings.reference, settings).table if settings.reference else None


def stream_folder(store: Path, name: str, with_config: bool) -> Path:
    folder = store / name
    for taken in filter(Path.exists, [folder, *[folder.with_suffix(".toml")] * with_config]):
        raise InputError(
            f"--store: {taken} exists already. Choose another folder, or another name with --stream."
        )
    store.mkdir(parents=True, exist_ok=True)
    return folder


def write_config(folder: Path, settings: StreamSettings) -> None:
    """Beside the stream's folder, a config that carries on from it."""
    folder.with_suffix(".toml").write_text(config_text(folder.name, settings, data_dir="."), encoding="utf-8")
