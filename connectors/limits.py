"""The limits on input. Each is well above real use, and keeps one batch from exhausting memory."""

from driftkeel.core.errors import LimitError

MIB = 2**20

BODY_BYTES = 64 * MIB  # one request as sent, or one JSON document that is not an array
DECODED_BYTES = 256 * MIB  # one request or workbook, once decompressed
LINE_BYTES = 16 * MIB  # one record of a CSV or JSON file
CELL_BYTES = MIB
NESTING = 32
COLUMNS = 100_000
RARE_AFTER_COLUMNS = 1_000  # past this many in a stream, rare ones are stored together
NAME_LENGTH = 1_000
CELLS = 32_000_000  # rows times columns in one batch
REJECTS = 100_000  # unusable rows in one request

CELL_TOO_LONG = f"a cell is longer than the limit of {CELL_BYTES // MIB} MiB"
NESTED_TOO_DEEP = f"a value is nested deeper than the limit of {NESTING} levels"
ROW_LIMITS = (CELL_TOO_LONG, NESTED_TOO_DEEP)


def check_bytes(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(f"{what} is larger than the limit of {limit // MIB} MiB. Split it into parts.")


def check_repeated(fields: object, rows: int) -> None:
    """Fields that are given once and hold for many rows."""
    if rows > 1:
        check_bytes(
            rows * len(str(fields)), DECODED_BYTES, "A record, with its fields repeated for each row,"
        )


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise LimitError(f"There are {count:,} columns; the limit is {COLUMNS:,}.")


def check_shape(rows: int, columns: int) -> None:
    check_columns(columns)
    if rows * max(columns, 1) > CELLS:
        raise LimitError(
            f"{rows:,} rows of {columns:,} columns are more than the limit of {CELLS:,} cells in one batch. "
            "Split it into parts."
        )


def check_name(name: str) -> None:
    if len(name) > NAME_LENGTH:
        raise LimitError(f"A column's name is longer than the limit of {NAME_LENGTH:,} characters.")
