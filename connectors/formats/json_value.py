"""Parses one JSON value."""

import json
from typing import Any

import msgspec

from driftkeel.connectors import limits
from driftkeel.connectors.formats.text import NOT_UTF8
from driftkeel.core.errors import InputError, LimitError

DECODER = msgspec.json.Decoder()


def parse(data: bytes) -> Any:
    """One JSON value. NaN and Infinity are accepted, because Python writes them."""
    try:
        try:
            return DECODER.decode(data)
        except msgspec.DecodeError:
            return json.loads(data.decode("utf-8-sig"), strict=False)
    except RecursionError:
        raise LimitError(limits.NESTED_TOO_DEEP) from None
    except UnicodeDecodeError:
        raise InputError(NOT_UTF8) from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}" if error.lineno > 1 else f"column {error.colno}"
        raise InputError(f"not valid JSON at {where}: {error.msg.removesuffix(' at')}") from None
    except ValueError:
        raise InputError("a number has too many digits") from None
