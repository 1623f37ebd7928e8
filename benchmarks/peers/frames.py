"""What the peers' modules share."""

from collections.abc import Callable, Iterator

import pandas as pd

Judge = Callable[[pd.DataFrame], list[list[str]]]


def windows(rows: pd.DataFrame, window: int) -> Iterator[pd.DataFrame]:
    return (rows.iloc[start : start + window] for start in range(0, len(rows), window))


def categorical(rows: pd.DataFrame) -> list[str]:
    """Text columns, and those with two values."""
    return [name for name in rows if rows[name].dtype.kind not in "fi" or rows[name].nunique() <= 2]


def coder(reference: pd.DataFrame) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """For peers that take only numbers: replaces text by its code in `reference`, or -1."""
    levels = {name: pd.Index(reference[name].unique()) for name in reference.select_dtypes(exclude="number")}
    return lambda rows: rows.assign(**{name: index.get_indexer(rows[name]) for name, index in levels.items()})


def strongest(strengths: dict[str, float]) -> list[str]:
    return sorted(strengths, key=strengths.__getitem__, reverse=True)
