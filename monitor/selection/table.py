"""What the stabilities and the profile both need: a user's table as numbers, and a selector that suits it."""

import pkgutil
from typing import Any, NamedTuple

from pydantic import Field

from driftkeel.connectors.options import ReadOptions
from driftkeel.core.columns import to_dataset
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


def load_table(data: Any, target: Any, settings: TableSettings) -> Loaded:
    batch, name = with_target(data, target, settings)
    dataset, ignored = to_dataset(batch.table, name, ignore=settings.ignore, columns=settings.columns)
    notes = [
        f"Rows that cannot be read: {len(batch.rejects):,}. The first is {first.origin}: {first.reason}."
        for first in batch.rejects[:1]
    ]
    return Loaded(dataset, name, ignored, notes)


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
