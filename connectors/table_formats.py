"""Table formats, whose folders hold data files that are no longer part of the table."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from posixpath import basename, dirname
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import fs

from driftkeel.connectors.locations import File
from driftkeel.connectors.s3 import endpoint_url
from driftkeel.core.errors import InputError

DELTA = "Delta Lake"
# The folders that a table has at its root
MARKERS = {
    DELTA: ["_delta_log"],
    "Hudi": [".hoodie"],
    "Paimon": ["snapshot", "manifest", "schema"],
    "Iceberg": ["metadata"],
}
PHYSICAL_NAME = "delta.columnMapping.physicalName"


@dataclass(frozen=True)
class DeltaFile(File):
    """A data file of a Delta table, with what the table's log says about it."""

    values: dict[str, str | None] = field(default_factory=dict, compare=False)  # of the partition columns
    names: dict[str, str] = field(default_factory=dict, compare=False)  # by the name in the file, if mapped
    deleted: tuple[int, ...] = ()  # rows

    @property
    def partition(self) -> dict[str, str | None]:
        return self.values

    def current(self, table: pa.Table, first_row: int) -> pa.Table:
        """Rows of the file as the table has them now."""
        if self.deleted:
            table = table.filter(~np.isin(np.arange(first_row, first_row + len(table)), self.deleted))
        if not self.names:
            return table
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        kept = [name for name in table.column_names if name in self.names]
        return table.select(kept).rename_columns([self.names[name] for name in kept])


def current_files(files: Iterable[File]) -> list[File]:
    """The files, less those that a Delta table has removed. A table of another format is refused.

    A Delta table's files come together, in the order in which they were written.
    """
    roots: dict[str, str | None] = {}
    groups: dict[str, list[File]] = {}
    for file in files:
        groups.setdefault(_table_of(file, roots) or file.path, []).append(file)
    return [
        file
        for key, group in groups.items()
        for file in (_delta_files(key, group) if key in roots else group)
    ]


def refuse_tables(files: Iterable[File]) -> None:
    """Raise if a file belongs to a Delta, Iceberg, Hudi or Paimon table, in which new files repeat old
    rows."""
    roots: dict[str, str | None] = {}
    for root in filter(None, (_table_of(file, roots) for file in files)):
        raise InputError(
            f"{root} is a Delta table, which writes old rows to new files when it is changed or compacted. "
            "It cannot be followed as a folder. Use `compare` or `replay`, or write new rows to plain files."
        )


def _table_of(file: File, roots: dict[str, str | None]) -> str | None:
    of_table = file.format == "Parquet" or file.path.endswith(".metadata.json")
    return _delta_root(file.filesystem, dirname(file.path), roots) if of_table else None


def _delta_root(filesystem: fs.FileSystem, folder: str, roots: dict[str, str | None]) -> str | None:
    """The Delta table that the folder is part of. `roots` holds the answers so far."""
    if folder not in roots:
        form = None if "=" in basename(folder) else _format_at(filesystem, folder)
        if form not in (None, DELTA):
            raise InputError(
                f"{folder} is an Apache {form} table, whose files hold rows that were changed or deleted. "
                "That format is not read. Export the table to Parquet, or give Python an Arrow table."
            )
        above = dirname(folder)
        at_top = above in ("", "/", folder)
        roots[folder] = folder if form else None if at_top else _delta_root(filesystem, above, roots)
    return roots[folder]


def _format_at(filesystem: fs.FileSystem, folder: str) -> str | None:
    for form, markers in MARKERS.items():
        with suppress(OSError, UnicodeError):  # access may be granted to the files alone
            paths = (f"{folder}/{marker}" for marker in markers)
            if all(filesystem.get_file_info(path).type == fs.FileType.Directory for path in paths) and (
                form != "Iceberg" or _has_iceberg_metadata(filesystem, folder)
            ):
                return form
    return None


def _has_iceberg_metadata(filesystem: fs.FileSystem, folder: str) -> bool:
    return any(
        ".metadata.json" in info.base_name
        for info in filesystem.get_file_info(fs.FileSelector(f"{folder}/metadata"))
    )


def _delta_files(root: str, listed: list[File]) -> Iterator[File]:
    filesystem, by_path = listed[0].filesystem, {file.path: file for file in listed}
    actions, names, deleted = _read_log(root, remote=not isinstance(filesystem, fs.LocalFileSystem))
    for action in sorted(actions, key=lambda action: (action["modification_time"], action["path"])):
        path = f"{root}/{unquote(action['path'])}"
        if file := by_path.get(path):
            values = {
                names.get(name := key.removeprefix("partition."), name): None if value is None else str(value)
                for key, value in action.items()
                if key.startswith("partition.")
            }
            plain = {each.name: getattr(file, each.name) for each in fields(File)}
            yield DeltaFile(**plain, values=values, names=names, deleted=deleted.get(basename(path), ()))
        elif "://" in path or not filesystem.get_file_info(path).is_file:
            raise InputError(
                f"The Delta table {root} lists a file that is not in its folder: {action['path']}"
            )


def _read_log(root: str, *, remote: bool) -> tuple[list[Any], dict[str, str], dict[str, tuple[int, ...]]]:
    """The table's files, its columns' names where they are mapped, and each file's deleted rows."""
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise InputError(f"{root} is a Delta table. To read it: pip install 'driftkeel[delta]'") from None
    endpoint = endpoint_url()
    storage = {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true"} if remote and endpoint else None
    try:
        table = DeltaTable(f"s3://{root}" if remote else root, storage_options=storage)
        actions = pa.table(table.get_add_actions(flatten=True))
        wanted = [
            name
            for name in actions.column_names
            if name in ("path", "modification_time") or name.startswith("partition.")
        ]
        names = dict(_mapped_names(json.loads(table.schema().to_json()), "", ""))
        has_vectors = "deletionVectors" in (table.protocol().reader_features or [])
        deleted = dict(_deleted_rows(pa.table(table.deletion_vectors()))) if has_vectors else {}
    except (DeltaError, OSError) as error:
        raise InputError(
            f"The Delta table {root} cannot be read: {str(error).partition(chr(10))[0][:200]}"
        ) from None
    return actions.select(wanted).to_pylist(), names, deleted


def _mapped_names(struct: Any, physical: str, logical: str) -> Iterator[tuple[str, str]]:
    for column in struct["fields"]:
        if name := column["metadata"].get(PHYSICAL_NAME):
            yield physical + name, logical + column["name"]
            if isinstance(column["type"], dict) and column["type"]["type"] == "struct":
                yield from _mapped_names(column["type"], f"{physical}{name}.", f"{logical}{column['name']}.")


def _deleted_rows(vectors: pa.Table) -> Iterator[tuple[str, tuple[int, ...]]]:
    for path, kept in zip(vectors["filepath"].to_pylist(), vectors["selection_vector"], strict=True):
        rows = np.flatnonzero(~kept.values.to_numpy(zero_copy_only=False))
        yield basename(unquote(path)), tuple(rows.tolist())
