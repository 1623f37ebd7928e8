"""What all derivations share."""

from typing import Literal

import msgspec
import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.values import Column

SAMPLE_ROWS = 4_000


class Part(msgspec.Struct, frozen=True):
    """One derived column. The phrase completes "the ... of <column>"."""

    phrase: str
    kind: Literal["numeric", "categorical"] = "numeric"

    def name(self, source: str) -> str:
        return f"the {self.phrase} of {source}"


def sample(column: Column) -> Column:
    """Evenly spaced values to learn from."""
    column = column.drop_null()
    return column.take(np.linspace(0, len(column) - 1, min(len(column), SAMPLE_ROWS)).astype(np.int64))


def numeric(values: Floats) -> pa.Array:
    """With NaN as null."""
    return pa.array(values, pa.float64(), mask=np.isnan(values))
