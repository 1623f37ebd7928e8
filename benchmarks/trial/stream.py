"""A table in its real order, cut into windows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Stream:
    """The columns are the features, the target `y`, and the event time `ts` if there is one."""

    table: pd.DataFrame
    window: int | str  # a number of rows, or "1d"
    onset: int = 0  # the windows before this one are as they were recorded

    @property
    def timed(self) -> bool:
        return isinstance(self.window, str)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each row's window. Days without rows are not counted."""
        if self.timed:
            return pd.factorize(self.table.ts.dt.date)[0]
        return np.arange(len(self.table)) // int(self.window)

    @property
    def windows(self) -> int:
        """The number of finished windows, which leaves out the last."""
        return int(self.numbers[-1])

    def first_row(self, window: int) -> int:
        return int(np.searchsorted(self.numbers, window))
