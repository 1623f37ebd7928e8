"""What the stabilities and the profile both need: a user's table as numbers, and a selector that suits it."""

import os
import pkgutil
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, NamedTuple

from pydantic import Field

from driftkeel.connectors.options import ReadOptions
from driftkeel.core.columns.kinds import CALENDAR, TIMESTAMP, Reading, to_dataset, understand
from driftkeel.core.columns.values import Column
from driftkeel.core.dataset import Dataset
from driftkeel.core.errors import InputError
from driftkeel.core.report import ColumnKind
from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.registry import get_selector
from driftkeel.monitor.inputs import with_target
from driftkeel.monitor.settings import Names


class TableSettings(ReadOptions):
    ignore: Names = ()
    columns: dict[str, ColumnKind] = Field(default_factory=dict)


class Loaded(NamedTuple):
    dataset: Dataset
    target: str | None
    ignored: dict[str, str]  # why each ignored column is left out
    notes: list[str]  # on rows that are left out
    source: str | None  # the name of the file or folder


def in_time_order(name: str, column: Column) -> Reading:
    """What a column is to a stream that is given these rows."""
    return understand(name, column, in_time_order=True)


def in_any_order(name: str, column: Column) -> Reading:
    """The same, except that a column which the table is merely sorted by is no counter or identifier."""
    reading = in_time_order(name, column)
    return (
        reading if reading.kind != "ignored" or reading in (CALENDAR, TIMESTAMP) else understand(name, column)
    )


def load_table(
    data: Any, target: Any, settings: TableSettings, read: Callable[[str, Column], Reading]
) -> Loaded:
    batch, name = with_target(data, target, settings)
    dataset, ignored = to_dataset(
        batch.table, name, ignore=settings.ignore, columns=settings.columns, read=read
    )
    notes = [
        f"Rows that cannot be read: {len(batch.rejects):,}. The first is {first.origin}: {first.reason}."
        for first in batch.rejects[:1]
    ]
    source = PurePath(data).name if isinstance(data, str | os.PathLike) else None
    return Loaded(dataset, name, ignored, notes, source)


def check_target(selector: Selector, has_target: bool) -> None:
    if selector.supervised and not has_target:
        raise InputError(
            f"selector: {selector.name} needs a target. Give one, or choose variance or missing_ratio."
        )


def as_selector(given: Any) -> Selector:
    """From a selector's name, a scikit-learn estimator, or the dotted path of an estimator or its class."""
    if isinstance(given, Selector):
        return given
    if isinstance(given, str) and "." not in given:
        return get_selector(given)
    from driftkeel.core.selectors.estimator import from_estimator

    if isinstance(given, str):
        try:
            given = pkgutil.resolve_name(given)
            given = given() if isinstance(given, type) and hasattr(given, "fit") else given
        except (ImportError, AttributeError, ValueError, TypeError) as error:
            raise InputError(f"selector: {given!r} cannot be made into an estimator: {error}") from None
    return from_estimator(given)
