"""Event times from one column, or from a date and a time of day."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors.options import ReadOptions, TimeNumbers
from driftkeel.connectors.values.dates import DAY, MINUTE, read_clock, read_date
from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.columns.values import as_numbers, as_text
from driftkeel.core.errors import InputError
from driftkeel.core.names import find

Options = TypeVar("Options", bound=ReadOptions)

ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?P<zone>Z|[+-][\d:]+)?)?")
DATE_AND_CLOCK = (
    r"^(?P<date>.{4,40}?)(?:(?:[ ,_]+|T|:)(?P<clock>\d\d?[:.]\d\d.{0,50}?|\d\d? ?[AaPp][Mm])"
    r"|T(?P<compact>\d\d.{0,30}))?(?P<year> \d{4})?$"
)
SERIAL_EPOCH = 25_569  # 1970-01-01, as a spreadsheet counts days
SERIAL_RANGE = (30_000, 60_000)  # 1982 to 2064
YEARS_1_TO_9999 = (-62_135_510_400e6, 253_402_214_400e6)


@dataclass(frozen=True)
class ParsedTimes:
    """Microseconds on the clock as written, read with the day first and with the month first."""

    day_first: Floats
    month_first: Floats
    offset: Floats  # from UTC; NaN where the stream's time zone applies


def event_times(table: pa.Table, columns: Sequence[str], options: ReadOptions) -> Floats:
    """Seconds since the epoch for each row, NaN where there is no usable time.

    `columns` is one column, a date and a time of day (or hour), or the parts from the year on.
    An hour that daylight saving repeats is read as its first pass. Raises InputError where neither `options`
    nor the table settles how the times are to be read.
    """
    arrays = _find_columns(table, columns)
    if not arrays:
        return np.full(table.num_rows, np.nan)
    moments = _read(arrays, options.time_numbers, columns[0])
    local = _choose_order(moments, options.day_first, columns[0])
    local = np.where((local > YEARS_1_TO_9999[0]) & (local < YEARS_1_TO_9999[1]), local, np.nan)
    return _to_utc(local, moments.offset, options.timezone) / 1e6


def settle(table: pa.Table, columns: Sequence[str], options: Options) -> Options:
    """`options`, with `day_first` and `time_numbers` filled in where `table` proves them."""
    if options.day_first is not None or options.time_numbers is not None:
        return options
    arrays = _find_columns(table, columns)
    if not 0 < len(arrays) < 3 or pa.types.is_temporal(arrays[0].type) or _is_iso(arrays[0]):
        return options
    numbers = as_numbers(arrays[0], bare=True)
    if 2 * np.isfinite(numbers).sum() > len(numbers) - arrays[0].null_count:
        return options.model_copy(update={"time_numbers": _kind_of_numbers(numbers)})
    return options.model_copy(update={"day_first": _proven_order(_read_spelled(arrays[0].cast(pa.string())))})


def is_settled(table: pa.Table, columns: Sequence[str], options: ReadOptions) -> bool:
    """Whether `table` has usable times, and leaves no doubt about how to read them."""
    try:
        return bool(np.isfinite(event_times(table, columns, options)).any())
    except InputError:
        return False


def _find_columns(table: pa.Table, columns: Sequence[str]) -> list[pa.Array]:
    names = [find(column, table.column_names) for column in columns]
    if None in names or not table.num_rows:
        return []
    arrays = [table[name].combine_chunks() for name in names]
    return [array.dictionary_decode() if pa.types.is_dictionary(array.type) else array for array in arrays]


def _read(arrays: list[pa.Array], kind: TimeNumbers | None, name: str) -> ParsedTimes:
    if len(arrays) > 2:
        return _unambiguous(_from_parts([as_numbers(array) for array in arrays]), np.nan)
    moments = _read_column(arrays[0], kind, name)
    if len(arrays) == 1:
        return moments
    clock, offset = _read_time_of_day(arrays[1])
    return ParsedTimes(_midnight(moments.day_first) + clock, _midnight(moments.month_first) + clock, offset)


def _midnight(local: Floats) -> Floats:
    return np.floor(local / DAY) * DAY


def _unambiguous(local: Floats, offset: float) -> ParsedTimes:
    return ParsedTimes(local, local, np.full(len(local), offset))


def _read_column(array: pa.Array, kind: TimeNumbers | None, name: str) -> ParsedTimes:
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    elif _is_iso(array):
        with suppress(pa.ArrowInvalid):
            zoned = ISO.fullmatch(array[0].as_py())["zone"]  # type: ignore[index]
            array = array.cast(pa.timestamp("ns", "UTC" if zoned else None))
    if pa.types.is_timestamp(array.type):
        micros = array.cast(pa.timestamp("us", array.type.tz), safe=False).cast(pa.int64())
        return _unambiguous(as_numbers(micros), 0 if array.type.tz else np.nan)
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return _read_numbers(as_numbers(array), kind, name)
    spelled = _read_spelled(array.cast(pa.string()))
    numbers = as_numbers(array, bare=True)
    numeric = np.isfinite(numbers)
    if not numeric.any():
        return spelled
    if kind is None and 2 * numeric.sum() <= len(array) - array.null_count:
        kind = _kind_of_numbers(numbers)
        if kind is None:  # a stray number among dates should cost one row, not the batch
            return spelled
    return _merge(numeric, _read_numbers(numbers, kind, name), spelled)


def _is_iso(array: pa.Array) -> bool:
    first = array[0].as_py() if array.type in (pa.string(), pa.large_string()) else None
    return bool(first and ISO.fullmatch(first))


def _merge(chosen: Mask, these: ParsedTimes, others: ParsedTimes) -> ParsedTimes:
    return ParsedTimes(
        np.where(chosen, these.day_first, others.day_first),
        np.where(chosen, these.month_first, others.month_first),
        np.where(chosen, these.offset, others.offset),
    )


def _read_spelled(text: pa.Array) -> ParsedTimes:
    date, clock, compact, year = pc.extract_regex(pc.utf8_trim_whitespace(text), DATE_AND_CLOCK).flatten()
    day_first, month_first = _read_distinct(pc.binary_join_element_wise(date, year, ""), read_date)
    micros, offset = _read_distinct(pc.binary_join_element_wise(clock, compact, ""), read_clock)
    return ParsedTimes(day_first * DAY + micros, month_first * DAY + micros, offset)


def _read_distinct(text: pa.Array, read: Callable[[str], tuple[float, float]]) -> Floats:
    """Both results of `read` for each cell, calling it once for each distinct text."""
    encoded = text.dictionary_encode()
    results = np.array([*map(read, encoded.dictionary.to_pylist()), (np.nan, np.nan)], np.float64)
    return results.T.take(np.asarray(encoded.indices.fill_null(-1)), axis=1)


def _read_time_of_day(array: pa.Array) -> Floats:
    def read(text: str) -> tuple[float, float]:
        if text.isdecimal() and len(text) in (3, 5):  # 930 is 09:30
            return read_clock("0" + text)
        return read_clock(re.sub(r"^\d{4}-\d\d-\d\d[T ]", "", text.strip())[:60])

    return _read_distinct(
        array.cast(pa.string()) if pa.types.is_temporal(array.type) else as_text(array), read
    )


def _kind_of_numbers(numbers: Floats) -> TimeNumbers | None:
    """None for numbers that could be seconds as well as a spreadsheet's days."""
    numbers = numbers[np.isfinite(numbers)]
    if np.mean((numbers > SERIAL_RANGE[0]) & (numbers < SERIAL_RANGE[1])) > 0.9:
        return None
    return "digits" if np.isfinite(_from_digits(numbers[:1000])).mean() > 0.9 else "epoch"


def _read_numbers(numbers: Floats, kind: TimeNumbers | None, name: str) -> ParsedTimes:
    numbers = np.where(np.abs(numbers) < 1e20, numbers, np.nan)
    if kind is None and np.isfinite(numbers).any() and (kind := _kind_of_numbers(numbers)) is None:
        raise InputError(
            f"The times in {name!r} could be a spreadsheet's day numbers or seconds. "
            'Set time_numbers = "excel" or "epoch" (--time-numbers).'
        )
    if kind == "excel":
        return _unambiguous(np.round((numbers - SERIAL_EPOCH) * (DAY / 1000)) * 1000, np.nan)
    if kind == "digits":
        return _unambiguous(_from_digits(numbers), np.nan)
    # Seconds, milliseconds, microseconds and nanoseconds since 1973 do not overlap.
    scale = np.array([1e6, 1e3, 1, 1e-3, np.nan])[np.searchsorted([1e11, 1e14, 1e17, 1e20], np.abs(numbers))]
    return _unambiguous(np.round(numbers * scale), 0)


def _from_digits(numbers: Floats) -> Floats:
    """Times written as 20240131, with or without the digits of hour, minute and second."""
    padding = np.array([1e6, 1e4, 1e2, 1])[np.searchsorted([1e8, 1e10, 1e12], numbers)]
    digits = np.where((numbers == np.floor(numbers)) & (np.abs(numbers) < 1e14), numbers, np.nan) * padding
    year = np.where((digits >= 1900e10) & (digits < 2100e10), digits // 1e10, np.nan)
    return _from_parts([year, *(digits // 10.0**power % 100 for power in (8, 6, 4, 2, 0))])


def _from_parts(parts: list[Floats]) -> Floats:
    year, month, day, hour, minute, second = [*parts, *[np.zeros(len(parts[0]))] * 3][:6]
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1)
    for part, most in (hour, 24), (minute, 59), (second, 60):
        valid &= (part >= 0) & (part <= most)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    start, end = np.array([months, months + 1]).astype("M8[M]").astype("M8[D]").astype(np.float64)
    micros = (start + day - 1) * DAY + (hour * 60 + minute) * MINUTE + np.round(second * 1e6)
    return np.where(valid & (day <= end - start), micros, np.nan)


def _proven_order(moments: ParsedTimes) -> bool | None:
    """Whether the day comes first, if some dates can be read in only one way and none in only the other."""
    by_day, by_month = np.isfinite(moments.day_first), np.isfinite(moments.month_first)
    day_first, month_first = (by_day & ~by_month).any(), (by_month & ~by_day).any()
    return None if day_first == month_first else bool(day_first)


def _choose_order(moments: ParsedTimes, day_first: bool | None, name: str) -> Floats:
    if moments.day_first is moments.month_first:
        return moments.day_first
    if day_first is None:
        day_first = _proven_order(moments)
    if day_first is not None:
        return moments.day_first if day_first else moments.month_first
    if (np.abs(moments.day_first - moments.month_first) > 0).any():
        raise InputError(
            f"The dates in {name!r} do not show whether the day or the month comes first. "
            "Set day_first to true or false (--day-first or --month-first)."
        )
    return np.fmax(moments.day_first, moments.month_first)


def _to_utc(local: Floats, offset: Floats, zone: str) -> Floats:
    unzoned = np.isnan(offset) & np.isfinite(local)
    utc = local - np.nan_to_num(offset)
    if zone != "UTC" and unzoned.any():
        stamps = pa.array(local[unzoned].astype(np.int64), pa.timestamp("us"))
        zoned = pc.assume_timezone(stamps, zone, ambiguous="earliest", nonexistent="latest")
        utc[unzoned] = as_numbers(zoned.cast(pa.int64()))
    return utc
