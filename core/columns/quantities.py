"""Reads numbers that are written with text around them: $1,234.50, 12,5 kg, <0.1, 3.4k."""

import pyarrow as pa
import pyarrow.compute as pc

NUMERAL = r"(?:\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d+)?"  # noqa: RUF001
CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|Rs\.?|kr\.?|"
    "USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|ZAR|KRW|SGD|HKD|AED"
)
QUALIFIER = r"[<>]=?|[~≈≤≥]|(?i:about|approx\.?|ca\.|circa|under|over)"
UNIT = r"(?:sq\.? ?)?[\pL\p{Sc}%‰°\"][\pL°/²³]{0,11}[23.]?(?: old| ago| per \pL+)?"
QUANTITY = (
    rf"^(?:{QUALIFIER})? ?(?P<sign>[-+−(]?)(?P<currency>{CURRENCY})? ?(?P<minus>-?)"  # noqa: RUF001
    rf"(?P<numeral>{NUMERAL})(?P<scale>(?:[kKMB]|bn)\b)?\+? ?(?P<unit>{UNIT})?(?P<last>[-)]?)$"
)
# Unicode's classes take 12 ms to compile, in every call.
ASCII_QUANTITY = QUANTITY.replace(r"\pL+", "[A-Za-z]+").replace(r"\pL", "A-Za-z").replace(r"\p{Sc}", r"\$")
ANY_QUANTITY = rf"^(?P<before>\D{{0,30}}?)(?P<numeral>-?{NUMERAL})(?P<after>\D{{0,30}})$"
SCALES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9}

WITH_POINT = r"^-?([1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d*)(\.\d+)?([eE].*)?$"
WITH_COMMA = r"^-?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?([eE].*)?$"


def read_quantities(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell's number, and its currency or unit. Both are null where it is no such cell."""
    pattern = QUANTITY if pc.string_is_ascii(text).false_count else ASCII_QUANTITY
    sign, currency, minus, numeral, scale, unit, last = pc.extract_regex(text, pattern).flatten()
    numeral = pc.if_else(pc.equal(pc.equal(sign, "("), pc.equal(last, ")")), numeral, None)
    numbers = read_numerals(numeral, pc.is_in(currency, pa.array(["$", "US$", "USD", "£", "GBP", "¥", "₹"])))
    negative = pc.or_(
        pc.invert(pc.is_in(sign, pa.array(["", "+"]))), pc.or_(pc.equal(minus, "-"), pc.equal(last, "-"))
    )
    factor = pa.array(SCALES.values()).take(pc.index_in(scale, pa.array(SCALES.keys())))
    units = pc.if_else(numeral.is_valid(), pc.binary_join_element_wise(currency, unit, ""), None)
    return pc.multiply(numbers, pc.if_else(negative, pc.negate(factor), factor)), units


def split_quantities(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell's only numeral, and the cell with # in its place. Both are null unless it has just one."""
    before, numeral, after = pc.extract_regex(text, ANY_QUANTITY).flatten()
    return numeral, pc.binary_join_element_wise(before, after, "#")


def read_numerals(numerals: pa.Array, uses_point: pa.Array | bool = False) -> pa.Array:
    """Numerals with either decimal mark. The others decide 1,234 and 1.234: without them, 1,234 is null.

    `uses_point` marks the cells that are known to have a decimal point, as amounts in dollars do.
    """
    numerals = pc.replace_substring_regex(numerals, "[ '’]", "")  # noqa: RUF001
    by_point = _read(numerals, WITH_POINT, ",", ".")
    by_comma = _read(numerals, WITH_COMMA, ".", ",")
    point = pc.and_(by_point.is_valid(), by_comma.is_null()).true_count
    comma = pc.and_(by_comma.is_valid(), by_point.is_null()).true_count
    if point != comma:
        return pc.coalesce(by_point, by_comma) if point > comma else pc.coalesce(by_comma, by_point)
    doubtful = pc.and_(pc.match_substring(numerals, ","), pc.not_equal(by_point, by_comma).fill_null(False))
    return pc.if_else(pc.and_not(doubtful, uses_point), None, pc.coalesce(by_point, by_comma))


def _read(numerals: pa.Array, pattern: str, grouping: str, decimal: str) -> pa.Array:
    fitting = pc.if_else(pc.match_substring_regex(numerals, pattern), numerals, None)
    return pc.replace_substring(pc.replace_substring(fitting, grouping, ""), decimal, ".").cast(pa.float64())
