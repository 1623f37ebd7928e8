"""Selectors that do part of their work once for many subsets of one table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.columns.summary import LARGEST
from driftkeel.core.dataset import Dataset
from driftkeel.core.selectors.base import Selector

Ranker = Callable[[Ints, int, int], Floats]  # (rows, k, seed) -> weights, from those rows alone; picklable
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or an executor's
Share = Callable[[Dataset, Sequence[Ints], Spread], Ranker]


@dataclass(frozen=True, kw_only=True)
class SharingSelector(Selector):
    """`share(data, subsets, spread)` prepares to weigh any of `subsets`, the rows of a labelled table."""

    share: Share

    @classmethod
    def of(cls, name: str, share: Share) -> "SharingSelector":
        return cls(name, partial(_weigh_whole, share), share=share)


@dataclass(frozen=True, kw_only=True)
class UserSelector(Selector):
    """One from outside, which may weigh many features alike, such as all that it does not keep."""

    refitted: bool  # it gives a set and no order, so it is run again for each budget
    own_size: Callable[[Dataset, int], int] | None  # how many features it keeps as it stands, given a seed


def prepare(selector: Selector, data: Dataset, subsets: Sequence[Ints], spread: Spread = map) -> Ranker:
    if isinstance(selector, SharingSelector):
        return selector.share(data, subsets, spread)
    return partial(_weigh_rows, selector, data)


def labelled(data: Dataset) -> Dataset:
    """The rows that have a label, or all where there is no target, with each column contiguous."""
    unlabelled = np.isnan(data.y)
    if data.task != "none" and unlabelled.any():
        data = data.take_rows(~unlabelled)
    x = np.clip(data.x, -LARGEST, LARGEST, out=np.empty(data.x.shape, order="F"))
    return replace(data, x=x, y=np.clip(data.y, -LARGEST, LARGEST))


def _weigh_rows(selector: Selector, data: Dataset, rows: Ints, k: int, seed: int) -> Floats:
    return selector.weigh(data.take_rows(rows), k, seed)


def _weigh_whole(share: Share, data: Dataset, k: int, seed: int) -> Floats:
    data = labelled(data)
    if data.task == "none" or len(np.unique(data.y)) < 2:
        return np.zeros(data.width)
    rows = np.arange(data.rows)
    return share(data, [rows], map)(rows, k, seed)
