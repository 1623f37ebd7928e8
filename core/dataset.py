"""A table as numbers: what selectors, stability chains and the profile work on."""

from dataclasses import dataclass, replace
from typing import Literal

from driftkeel.core.arrays import Floats, Ints, Mask

Task = Literal["binary", "multiclass", "numeric", "none"]


@dataclass(frozen=True)
class Dataset:
    """Features and an optional target.

    `x` is rows by features, with NaN for a missing value and no infinities. A categorical feature holds
    codes from 0. `y` holds class codes from 0 or numbers, and NaN where a row has no label, which is every
    row when `task` is "none".
    """

    names: tuple[str, ...]
    x: Floats
    categorical: Mask
    y: Floats
    task: Task

    @property
    def rows(self) -> int:
        return len(self.x)

    @property
    def width(self) -> int:
        return len(self.names)

    def take_rows(self, rows: Ints | Mask | slice) -> "Dataset":
        return replace(self, x=self.x[rows], y=self.y[rows])

    def take_features(self, features: Ints) -> "Dataset":
        names = tuple(self.names[feature] for feature in features)
        return replace(self, names=names, x=self.x[:, features], categorical=self.categorical[features])
