"""Reads a table and its target from any of the forms that the Python API accepts."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from driftkeel.connectors.files import read_table
from driftkeel.connectors.frames import as_labels, to_batch, to_table
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch
from driftkeel.core.errors import InputError


def with_target(data: Any, target: Any, options: ReadOptions) -> tuple[Batch, str | None]:
    """The rows of a path, frame or array, and the target's name.

    `target` is a column's name or, as in scikit-learn, the labels in the order of the rows.
    """
    batch, target = _rows(data, options), as_labels(target)
    if target is None or np.ndim(target) == 0:
        return batch, None if target is None else str(target)
    table, name = batch.table, str(getattr(target, "name", None) or "target")
    if np.shape(target) not in ((table.num_rows,), (table.num_rows, 1)):
        raise InputError(
            f"target: there are {table.num_rows:,} rows, but the labels have shape {np.shape(target)}."
        )
    labels = to_table({name: target if np.ndim(target) == 1 else np.ravel(target)}, options)
    name = labels.column_names[0]
    kept = [column for column in table.column_names if column != name]  # never its own feature
    return replace(batch, table=table.select(kept).append_column(name, labels[0])), name


def _rows(data: Any, options: ReadOptions) -> Batch:
    if isinstance(data, str | os.PathLike):
        return read_table([os.fspath(data)], options)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        data = {f"x{index}": column for index, column in enumerate(data.T)}
    return to_batch(data, options)
