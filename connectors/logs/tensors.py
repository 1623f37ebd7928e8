"""The tensors of the Open Inference Protocol (KServe v2, Triton, MLServer), as rows.

https://kserve.github.io/website/docs/concepts/architecture/data-plane/v2-protocol
"""

import re
from itertools import chain
from math import prod
from typing import Any

from driftkeel.core.errors import InputError

SIZE = re.compile(r"(-1|\d{1,18})(\.0)?", re.ASCII)  # protobuf's JSON writes 64-bit integers as text


def are_tensors(value: object) -> bool:
    """A request's `outputs` only name the tensors that it asks for, and have no shape."""
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and "shape" in first and "datatype" in first and "name" in first


def tensor_rows(tensors: list[Any]) -> list[Any]:
    """The first dimension counts the rows.

    A tensor of one row beside longer ones holds for all rows.
    """
    columns = dict(map(_column, tensors))
    rows = max(map(len, columns.values()))
    if any(len(column) not in (1, rows) for column in columns.values()):
        raise InputError("the tensors differ in their first dimension")
    cells = zip(*(column * rows if len(column) == 1 else column for column in columns.values()), strict=True)
    return [Tensors(zip(columns, row, strict=True)) for row in cells]


class Tensors(dict[str, Any]):
    """One row of each tensor, by its name."""


def _column(tensor: object) -> tuple[str, list[Any]]:
    match tensor:
        case {"name": str(name), "shape": list(sizes), "data": list(data)} if all(
            SIZE.fullmatch(str(size)) for size in sizes
        ):
            shape, values = [int(float(size)) for size in sizes], _flat(data)
        case _:
            raise InputError("a tensor lacks its name, shape or data; the binary extension is not read")
    width = prod(shape[1:])
    rows = len(values) // max(width, 1) if shape[:1] == [-1] else prod(shape[:1])
    if not values or width < 1 or rows * width != len(values):
        raise InputError("a tensor's data do not fill its shape")
    return name, values if width == 1 else [values[at : at + width] for at in range(0, len(values), width)]


def _flat(data: list[Any]) -> list[Any]:
    """Data may be nested or flat, in row-major order."""
    while data and isinstance(data[0], list):
        data = list(chain.from_iterable(part if isinstance(part, list) else [part] for part in data))
    return data
