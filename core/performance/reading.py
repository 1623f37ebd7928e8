"""Reads class names and lists of probabilities from columns."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.values import Column, as_finite, as_text, is_list

TRUTHS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "positive", "pos"], True),
    **dict.fromkeys(["0", "-1", "false", "f", "no", "n", "negative", "neg"], False),
}
LIST = r"^\s*[\[({].*[\])}]\s*$"


def spellings(column: Column) -> pa.Array:
    """Class names, whatever their case and the spaces around them. An empty one is missing."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(column)))
    return pc.if_else(pc.equal(text, ""), None, text)


def filled(column: Column) -> int:
    """How many cells hold something."""
    return int(len(column) - (column if is_list(column.type) else spellings(column)).null_count)


def commonest_first(text: pa.Array) -> list[str]:
    counts = pc.value_counts(text.drop_null()).to_pylist()
    return [each["values"] for each in sorted(counts, key=lambda each: (-each["counts"], each["values"]))]


def places(text: pa.Array, levels: Sequence[str]) -> Floats:
    """Each name's place among `levels`, or NaN."""
    return as_finite(pc.index_in(text, pa.array(levels, pa.string())))


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z\d])", r"\1 \2", name).lower())


def list_width(column: Column) -> int:
    """The usual length of the lists in a column, or 0 if it holds none."""
    if not (
        is_list(column.type) or (pc.mean(pc.match_substring_regex(as_text(column), LIST)).as_py() or 0) > 0.5
    ):
        return 0
    lengths = pc.mode(pc.list_value_length(_as_lists(column)))
    return int(lengths[0]["mode"].as_py()) if len(lengths) else 0


def list_numbers(column: Column, width: int) -> Floats:
    """Rows by `width`. A list of another length is missing."""
    lists = _as_lists(column)
    whole = as_finite(pc.list_value_length(lists)) == width
    numbers = np.full((len(column), width), np.nan)
    numbers[whole] = as_finite(pc.list_flatten(lists.filter(pa.array(whole)))).reshape(-1, width)
    return numbers


def _as_lists(column: Column) -> Column:
    """Text may spell a list as JSON, numpy or PostgreSQL does."""
    if is_list(column.type):
        return column
    return pc.split_pattern_regex(pc.utf8_trim(as_text(column), "[](){} \t\n"), r"[,;\s]+")
