"""Mistakes that a data pipeline makes. Each returns its rows broken, or None if it does not apply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.random import Generator


@dataclass(frozen=True)
class Broken:
    rows: pd.DataFrame
    columns: tuple[str, ...] = ()  # none, if whole rows are at fault


T = TypeVar("T")
Fault = Callable[[pd.DataFrame, Generator], Broken | None]
Edit = Callable[[pd.Series, Generator], pd.Series]


def _measurements(rows: pd.DataFrame) -> list[str]:
    """Numeric features that are mostly present and have many values."""
    numbers = rows.drop(columns="y").select_dtypes("number")
    return [name for name, values in numbers.items() if values.nunique() > 12 and values.isna().mean() < 0.5]


def _common_values(rows: pd.DataFrame) -> list[tuple[str, str]]:
    """The text columns' values that have a fifth to three fifths of the rows."""
    texts = [name for name in rows if pd.api.types.is_string_dtype(rows[name].dropna())]
    shares = {name: rows[name].value_counts() / len(rows) for name in texts}
    return [(name, value) for name in texts for value, share in shares[name].items() if 0.2 <= share <= 0.6]


def _one_of(choices: list[T], rng: Generator) -> T:
    return choices[rng.integers(len(choices))]


def _in_measurement(edit: Edit) -> Fault:
    def fault(rows: pd.DataFrame, rng: Generator) -> Broken | None:
        if not (names := _measurements(rows)):
            return None
        name = _one_of(names, rng)
        return Broken(rows.assign(**{name: edit(rows[name], rng)}), (name,))

    return fault


def _in_category(replacement: Callable[[str], str | None]) -> Fault:
    def fault(rows: pd.DataFrame, rng: Generator) -> Broken | None:
        if not (values := _common_values(rows)):
            return None
        name, value = _one_of(values, rng)
        return Broken(
            rows.assign(**{name: rows[name].mask(rows[name] == value, replacement(value))}), (name,)
        )

    return fault


def _replacing(share: float, value: Callable[[pd.Series], float]) -> Edit:
    return lambda values, rng: values.mask(rng.random(len(values)) < share, value(values))


def _coarsened(values: pd.Series, _: Generator) -> pd.Series:
    """Rounded to the power of ten that is nearest to the standard deviation."""
    return values.round(-round(np.log10(values.std())))


def unit_in_one_segment(rows: pd.DataFrame, rng: Generator) -> Broken | None:
    """One category's rows give a length in feet, where it was in metres."""
    if not (segments := _common_values(rows)):
        return None
    column, value = _one_of(segments, rng)
    return _in_measurement(lambda values, _: values.mask(rows[column] == value, values * 3.28))(rows, rng)


def columns_swapped(rows: pd.DataFrame, rng: Generator) -> Broken | None:
    if len(names := _measurements(rows)) < 2:
        return None
    first, second = map(str, rng.choice(names, 2, replace=False))
    return Broken(rows.assign(**{first: rows[second], second: rows[first]}), (first, second))


def rows_retried(rows: pd.DataFrame, rng: Generator) -> Broken:
    """A quarter of the rows come twice."""
    return Broken(rows.loc[rows.index.repeat(1 + (rng.random(len(rows)) < 0.25))])


def rows_lost(rows: pd.DataFrame, rng: Generator) -> Broken | None:
    """Two of three partitions stop. Only event time can show it."""
    return Broken(rows[rng.random(len(rows)) < 1 / 3]) if "ts" in rows else None


FAULTS: dict[str, Fault] = {
    "a fifth missing": _in_measurement(_replacing(0.2, lambda _: np.nan)),
    "-9999 in 2% of rows": _in_measurement(_replacing(0.02, lambda _: -9999)),
    "a quarter imputed": _in_measurement(_replacing(0.25, pd.Series.mean)),
    "frozen": _in_measurement(_replacing(1, lambda values: values.dropna().iloc[0])),
    "a hundred times as large": _in_measurement(lambda values, _: values * 100),
    "rounded": _in_measurement(_coarsened),
    "capped": _in_measurement(lambda values, _: values.clip(upper=values.quantile(0.75))),
    "joined to other rows": _in_measurement(
        lambda values, rng: values.sample(frac=1, random_state=rng).array
    ),
    "a new unit in one segment": unit_in_one_segment,
    "two columns swapped": columns_swapped,
    "a category renamed": _in_category(lambda value: f"{value}_v2"),
    "a category missing": _in_category(lambda _: None),
    "rows retried": rows_retried,
    "rows lost": rows_lost,
}
