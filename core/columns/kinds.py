"""Decides what each column is: a number, a truth value, a category, or something to leave out."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.quantities import read_quantities, split_quantities
from driftkeel.core.columns.values import (
    TRUTHS,
    Column,
    as_finite,
    as_numbers,
    as_text,
    holds_numbers,
    is_list,
    is_text,
    one_array,
)
from driftkeel.core.dataset import Dataset, Task
from driftkeel.core.errors import InputError
from driftkeel.core.names import require
from driftkeel.core.report import ColumnKind

SAMPLE_ROWS = 20_000
FEWEST_TO_TELL = 30  # with fewer values, all being different says little
MOSTLY = 0.95
IN_RUNS = 0.1  # the most rows that differ from the one before
FEWEST_MEASURED = 12  # distinct values, up to which text is as well watched as categories
MOST_INTEGER_CLASSES = 20

DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d{2,4}|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
MONTH = r"(19|20)\d\d-[01]\d|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}|[A-Za-z]{3,9} \d\d?, \d{4}"
DATE = rf"^({DAY}|{MONTH}|\d\d?:\d\d)([ T:].*)?$"
LIST_TEXT = r"^\[\s*([-\d\"'\[{][\s\S]*)?\]$|^\{[-\d][-+\d.eE, ]*\}$"  # JSON, Python, numpy and PostgreSQL
PROSE = r"(\S+\s+){3}\S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{6}"  # some scripts have no spaces
REQUEST_ID = re.compile(r"(request|event|inference|trace)[ _.]?id$", re.IGNORECASE)  # one may hold many rows
ID_WORDS = {"id", "uuid", "guid", "key", "index", "idx", "seq", "sequence", "rownames", "unnamed"}
TIME_WORDS = {"date", "time", "timestamp", "datetime", "ts", "epoch", "at"}
CALENDAR_NAMES = {"year", "yr", "quarter", "season", "month", "mnth", "week", "day", "weekday", "dow"}
DAYS_AND_MONTHS = (
    "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
    " January February March April May June July August September October November December"
)
CALENDAR_TEXT = f"(?i)^({'|'.join(f'{name}|{name[:3]}' for name in DAYS_AND_MONTHS.split())})$"
CLOCK_WORDS = {"hour": 24, "hr": 24, "hod": 24, "minute": 1440, "second": 86_400}  # and how high each runs
# What pandas, Spark, R and our own readers call a saved index
ROW_LABEL = re.compile(r"column 1|Unnamed: 0(\.\d+|_level_\d)?|index|level_0|_c0|\.\.\.1")


@dataclass(frozen=True)
class Reading:
    kind: ColumnKind
    reason: str = ""  # why the column is left out


EMPTY = Reading("ignored", "no values")
CHOSEN = Reading("ignored", "left out by a setting")
IDENTIFIER = Reading("ignored", "an identifier")
COUNTER = Reading("ignored", "a counter")
TIMESTAMP = Reading("ignored", "a timestamp")
CALENDAR = Reading("ignored", "a part of the date")
FREE_TEXT = Reading("ignored", "free text")
LIST = Reading("ignored", "a list")
MIXED_UNITS = Reading("ignored", "numbers in several units")
DOUBTFUL_COMMAS = Reading("ignored", "numbers such as 1,234, which need the setting decimal")


def understand(name: str, column: Column, *, in_time_order: bool = False) -> Reading:
    """What the column is. In time order, one that only tells the time is left out too."""
    if pa.types.is_temporal(column.type) and not pa.types.is_duration(column.type):
        return TIMESTAMP
    if pa.types.is_boolean(column.type):
        return Reading("boolean") if column.null_count < len(column) else EMPTY
    if column.null_count < len(column) and is_list(column.type):
        return LIST
    if column.null_count < len(column) and is_text(column.type) and REQUEST_ID.search(name):
        return IDENTIFIER
    if len(column) - column.null_count > SAMPLE_ROWS:
        column = column.drop_null()
        column = column.take(np.linspace(0, len(column) - 1, SAMPLE_ROWS).astype(np.int64))
    if not holds_numbers(column.type) and (reading := _read_text(as_text(column).drop_null(), in_time_order)):
        return reading
    numbers = as_finite(column)
    return _read_numbers(name, numbers[~np.isnan(numbers)], in_time_order)


def _read_text(text: pa.Array, in_time_order: bool) -> Reading | None:
    """None if the text spells numbers."""
    if not len(text):
        return EMPTY
    share = partial(_share, text)
    levels = text.unique()
    if len(levels) <= 2 and set(levels.to_pylist()) <= set(TRUTHS):
        return Reading("boolean")
    if share(DATE) >= MOSTLY:
        return TIMESTAMP
    if in_time_order and len(levels) <= 12 and share(CALENDAR_TEXT) >= MOSTLY and _in_runs(text):
        return CALENDAR
    if _spells_numbers(text):
        return None
    if len(levels) > MOST_INTEGER_CLASSES and share(LIST_TEXT) >= MOSTLY:
        return LIST
    if len(levels) > MOST_INTEGER_CLASSES and _share(levels, r"\d") and (reading := _read_quantities(text)):
        return reading
    distinct = len(levels) / len(text)
    if len(levels) >= FEWEST_TO_TELL and distinct > 0.2 and share(PROSE) > 0.5:
        return FREE_TEXT
    if len(levels) >= FEWEST_TO_TELL and distinct > (0.5 if len(levels) > 5000 else 0.9):
        return FREE_TEXT if share(r"\pL\pL \pL\pL") > 0.5 else IDENTIFIER  # such as searches
    return IDENTIFIER if in_time_order and len(levels) >= 8 and _passing(text) else Reading("categorical")


def _share(text: pa.Array, pattern: str) -> float:
    levels, counts = text.value_counts().flatten()
    return float(
        (pc.sum(counts.filter(pc.match_substring_regex(levels, pattern))).as_py() or 0) / max(len(text), 1)
    )


def _spells_numbers(text: pa.Array) -> bool:
    """Whether the cells are numbers, in one unit at most, among which words such as "unknown" may stand.

    A few values with text around or among them are better watched as categories, and 01234 is a code.
    """
    if _share(text, r"^0\d") >= 0.01:
        return False
    numbers = as_numbers(text)
    read = ~np.isnan(numbers)
    if (~np.isnan(as_numbers(text, bare=True))).mean() >= MOSTLY:
        return not _share(text.filter(~read), r"^[1-9]\d{0,2},\d{3}$")
    distinct, words = len(np.unique(numbers[read])), text.filter(~read)
    if distinct <= FEWEST_MEASURED:
        return False
    units = read_quantities(text)[1].drop_null()
    units = pc.utf8_rtrim(pc.utf8_lower(units.filter(pc.not_equal(units, ""))), "s.")  # 1 year, 2 years
    commonest = pc.max(units.value_counts().field("counts")).as_py() or 0
    codes = words.filter(pc.match_substring_regex(words, r"\d"))
    return (
        len(units) - commonest <= 0.01 * len(text)
        and (len(codes.unique()) <= 3 or len(codes) <= (1 - MOSTLY) * read.sum())
        and len(words.unique()) < distinct / 2
    )


def _read_quantities(text: pa.Array) -> Reading | None:
    """Tells measurements that `as_numbers` cannot put on one scale from codes such as 12A and "store 17"."""
    numbers, units = read_quantities(text)
    unread = text.filter(pc.and_(numbers.is_null(), units.is_valid()))
    if units.null_count < len(text) / 2 and _share(unread, r"^\D*\d{1,3},\d{3}\D*$") > 0.5:
        return DOUBTFUL_COMMAS
    numerals, forms = (part.drop_null() for part in split_quantities(text))
    coded = _share(numerals, r"^0\d") >= 0.01 or _share(forms, r"\pL#") >= 0.01
    if coded or len(numerals) < len(text) / 2 or len(forms.unique()) > FEWEST_MEASURED:
        return None
    measured = _share(numerals, r"^-?[\d,]+[.,]\d+$") > 0.05 or _share(forms, r"#( \S|\S\S)") > 0.5
    return MIXED_UNITS if measured else None


def _in_runs(text: pa.Array) -> bool:
    return bool(pc.not_equal(text[1:], text[:-1]).true_count < IN_RUNS * len(text))


def _passing(text: pa.Array) -> bool:
    """Whether values come for a while and never again, as those of sessions, orders and batches do."""
    early, late = text[: len(text) // 2], text[len(text) * 3 // 4 :]
    return bool(pc.is_in(late, early.unique()).true_count < 0.02 * len(late))


def _read_numbers(name: str, numbers: Floats, in_time_order: bool) -> Reading:
    if not len(numbers):
        return EMPTY
    words = re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower().replace("_", " ").replace(":", " ").split()
    whole = bool((numbers == np.floor(numbers)).all())
    rises, falls = np.count_nonzero(numbers[1:] > numbers[:-1]), np.count_nonzero(numbers[1:] < numbers[:-1])
    one_way = min(rises, falls) <= 0.01 * max(rises, falls)
    if whole and ROW_LABEL.fullmatch(name) and _labels_rows(numbers):
        return IDENTIFIER
    if _tells_the_hour(words, numbers) or (one_way and _cycles(words, numbers, bool(rises >= falls))):
        return Reading("numeric")
    if TIME_WORDS.intersection(words) and (_like_epoch(numbers) or (one_way and rises >= 3)):
        return TIMESTAMP
    if whole and _like_dates(numbers):
        return TIMESTAMP
    calendar = " ".join(words) in CALENDAR_NAMES or ("date" in words and CALENDAR_NAMES.intersection(words))
    if in_time_order and whole and calendar and rises + falls < IN_RUNS * len(numbers):
        return CALENDAR
    if len(numbers) < FEWEST_TO_TELL:
        return Reading("numeric")
    if one_way and rises + falls >= FEWEST_TO_TELL - 1 and _counts(numbers, whole, in_time_order):
        return TIMESTAMP if _like_epoch(numbers) else COUNTER
    if in_time_order and whole and _climbs(numbers) and not _cycles(words, numbers, True):
        return TIMESTAMP if _like_epoch(numbers) else COUNTER
    if whole and (reading := _read_codes(words, numbers)):
        return reading
    return Reading("numeric")


def _labels_rows(numbers: Floats) -> bool:
    """A saved index may be sampled, with or without replacement, or start again in each file."""
    distinct = len(np.unique(numbers))
    return bool(numbers.min() >= 0) and distinct >= min(len(numbers), max(FEWEST_TO_TELL, len(numbers) // 50))


def _tells_the_hour(words: list[str], numbers: Floats) -> bool:
    """Known by its name, because the first rows may end before it first starts again."""
    highest = max((CLOCK_WORDS.get(word, 0) for word in words), default=0)
    highest = 86_400 if words[-3:] == ["time", "of", "day"] else highest
    return bool(highest and numbers.min() >= 0 and numbers.max() <= highest)


def _cycles(words: list[str], numbers: Floats, rising: bool) -> bool:
    """Whether values that run one way jump back, and pass through the same range again."""
    if len(numbers) < 6 or ID_WORDS.intersection(words[-1:]) or _like_epoch(numbers) or _like_dates(numbers):
        return False
    values = numbers if rising else -numbers
    runs = np.lib.stride_tricks.sliding_window_view(values, 3)  # so that one stray value is no restart
    falls = runs[:-3].min(axis=1) - runs[3:].max(axis=1)
    restart = int(falls.argmax()) + 3
    return bool(falls.max() > np.ptp(values) / 2 and values[restart:].max() >= values[:restart].min())


def _like_epoch(numbers: Floats) -> bool:
    """Whether these are seconds, or milli-, micro- or nanoseconds, between 1995 and 2096."""
    low, middle, high = np.percentile(numbers, [5, 50, 95], method="nearest") / 1e9
    return bool(high - low < 0.3 * middle) and any(0.8 <= middle / 1000**power <= 4 for power in range(4))


def _like_dates(numbers: Floats) -> bool:
    """Such as 20260131."""
    if not 19_700_101 <= numbers.min() <= numbers.max() <= 20_991_231:
        return False
    return bool(((numbers // 100 - 1) % 100 < 12).all() and ((numbers - 1) % 100 < 31).all())


def _climbs(numbers: Floats) -> bool:
    """Whether the values follow the row number, as a batch number or a counter a little out of order does."""
    ordered = np.sort(numbers)
    distinct = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    if distinct >= 3 and np.array_equal(ordered, numbers):
        return True
    if distinct < FEWEST_TO_TELL:
        return False
    ranks = np.unique(numbers, return_inverse=True)[1]
    return bool(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] > 0.995)


def _counts(numbers: Floats, whole: bool, in_time_order: bool) -> bool:
    """Tells a counter from a measurement that a table was merely sorted by."""
    steps = np.diff(numbers)
    even = np.isclose(steps, np.median(steps), rtol=0.01, atol=0).mean() > 0.5
    return in_time_order or (bool(steps.all()) and (whole or bool(even)))


def _read_codes(words: list[str], numbers: Floats) -> Reading | None:
    named = not words or words[-1] in ID_WORDS or words[0] == "unnamed"
    span = float(numbers.max()) - float(numbers.min()) + 1
    if not named and span != len(numbers) and span < 2.0**53:
        return None
    distinct = len(np.unique(numbers))
    if distinct == len(numbers):
        return IDENTIFIER
    if words and words[-1] == "id":
        return IDENTIFIER if distinct > 100 else Reading("categorical")
    return None


def understand_target(column: Column, kind: ColumnKind | None = None) -> Task:
    """The task that the target sets, or "none" if it has no values. `kind` overrides the guess."""
    numbers = as_finite(column)
    numbers = numbers[~np.isnan(numbers)]
    text = None if holds_numbers(column.type) else as_text(column).drop_null()
    if text is not None and len(text) and kind != "numeric" and not _numeric_labels(text):
        return "binary" if len(text.unique()) <= 2 else "multiclass"
    values, counts = np.unique(numbers, return_counts=True)
    if not len(values):
        return "none"
    if kind == "numeric":
        return "numeric"
    if len(values) <= 2:
        return "binary"
    # Many integers with a thin tail are counts, not classes.
    few = len(values) <= 10 or (len(values) <= MOST_INTEGER_CLASSES and counts.min() >= 0.01 * len(numbers))
    classes = few and bool((values == np.floor(values)).all()) and len(numbers) >= 2 * len(values)
    return "multiclass" if classes or kind == "categorical" else "numeric"


def _numeric_labels(text: pa.Array) -> bool:
    return bool(np.isfinite(as_numbers(text, bare=True)).mean() >= MOSTLY) or _spells_numbers(text)


def sort_levels(levels: list[str]) -> list[str]:
    """Numbers by value, then text."""
    numbers = np.nan_to_num(as_numbers(pa.array(levels, pa.string()), bare=True), nan=np.inf)
    return [level for _, level in sorted(zip(numbers.tolist(), levels, strict=True))]


def to_dataset(
    table: pa.Table,
    target: str | None,
    *,
    ignore: Collection[str] = (),
    columns: Mapping[str, ColumnKind] | None = None,
    read: Callable[[str, Column], Reading] = understand,
) -> tuple[Dataset, dict[str, str]]:
    """The table as numbers, and why each ignored column was left out."""
    names = table.column_names
    target = require(target, names, "target") if target is not None else None
    kinds = {require(name, names, "columns"): kind for name, kind in (columns or {}).items()}
    kinds |= {require(name, names, "ignore"): "ignored" for name in ignore}
    cells = dict(zip(names, table.columns, strict=True))
    readings = {
        name: chosen_reading(kinds[name]) if name in kinds else read(name, column)
        for name, column in cells.items()
        if name != target
    }
    ignored = {name: reading.reason for name, reading in readings.items() if reading.kind == "ignored"}
    features = tuple(name for name in readings if name not in ignored)
    if not features or not table.num_rows:
        reasons = "; ".join(f"{name} is {reason}" for name, reason in list(ignored.items())[:5])
        raise InputError(f"There are no rows with a usable feature. {reasons}".strip())
    categorical = np.array([readings[name].kind == "categorical" for name in features])
    x = np.empty((table.num_rows, len(features)), order="F")
    for index, name in enumerate(features):
        x[:, index] = _codes(cells[name]) if categorical[index] else as_finite(cells[name])
    if target is None:
        return Dataset(features, x, categorical, np.full(len(x), np.nan), "none"), ignored
    task = understand_target(cells[target], kinds.get(target))
    if task == "none":
        raise InputError(f"target: the column {target!r} has no usable values.")
    y = as_finite(cells[target]) if task == "numeric" else _codes(cells[target])
    return Dataset(features, x, categorical, y, task), ignored


def chosen_reading(kind: ColumnKind) -> Reading:
    return CHOSEN if kind == "ignored" else Reading(kind)


def _codes(column: Column) -> Floats:
    coded = one_array(column if holds_numbers(column.type) else as_text(column)).dictionary_encode()
    text = as_text(coded.dictionary) if holds_numbers(column.type) else coded.dictionary
    levels = sort_levels(text.drop_null().unique().to_pylist())
    return as_finite(pc.index_in(text, pa.array(levels, pa.string())).take(coded.indices))
