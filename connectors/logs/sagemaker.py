"""The payloads in SageMaker's data capture, which are text or base64 in any content type.

https://docs.aws.amazon.com/sagemaker/latest/dg/model-monitor-data-capture-endpoint.html
"""

import csv
import io
import re
from base64 import b64decode
from math import prod
from typing import Any

import numpy as np

from driftkeel.connectors.formats.json_value import parse
from driftkeel.core.errors import InputError

INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,17})", re.ASCII)
FLOAT = re.compile(r"[-+]?(((0|[1-9]\d*)\.\d*|\.\d+)(e[-+]?\d+)?|\de[-+]\d+)", re.ASCII | re.IGNORECASE)


def captured_body(payload: object) -> Any:
    """An `endpointInput` or `endpointOutput` as JSON values, or None if it was not captured."""
    if not isinstance(payload, dict) or payload.get("data") is None:
        return None
    data, encoding = payload["data"], payload.get("encoding")
    if isinstance(data, list | dict):
        return data
    media = str(payload.get("observedContentType")).lower()
    try:
        raw = b64decode(str(data), validate=True) if encoding == "BASE64" else str(data).encode()
        if raw.startswith(np.lib.format.MAGIC_PREFIX):
            return _from_npy(raw)
        if "json" in media or encoding == "JSON" or raw.lstrip().startswith((b"{", b"[")):
            return _from_json(raw, lines="jsonl" in media)
        if "csv" in media or encoding == "CSV":
            return _from_csv(raw.decode("utf-8-sig"))
        if media.startswith(("text/plain", "text/html", "application/x-text")):
            return [_cell(raw.decode("utf-8-sig"))]
    except InputError:
        raise
    except (ValueError, csv.Error):
        raise InputError("the captured data do not match their encoding or content type") from None
    raise InputError("the captured content type is not CSV, JSON, JSON Lines, NPY or plain text")


def _from_json(raw: bytes, *, lines: bool) -> Any:
    return [parse(line) for line in raw.splitlines() if line.strip()] if lines else parse(raw)


def _from_csv(text: str) -> list[Any]:
    """Endpoints take CSV without a header. One that is there shows as words above numbers."""
    rows = [list(map(_cell, row)) for row in csv.reader(io.StringIO(text, newline="")) if row]
    words = [all(isinstance(cell, str) for cell in row) for row in rows[:2]]
    if words == [True, False] and any(isinstance(cell, int | float) for cell in rows[1]):
        return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    return rows


def _cell(text: str) -> str | float | None:
    text = text.strip()
    return float(text) if FLOAT.fullmatch(text) else int(text) if INTEGER.fullmatch(text) else text or None


def _from_npy(raw: bytes) -> Any:
    """`np.load` would set aside as much memory as the header asks for."""
    stream = io.BytesIO(raw)
    np.lib.format.read_magic(stream)
    shape, by_columns, kind = np.lib.format.read_array_header_1_0(stream)
    if kind.kind not in "biufU" or prod(shape) < 1:
        raise ValueError
    values = np.frombuffer(raw, kind, offset=stream.tell())
    return values.reshape(shape, order="F" if by_columns else "C").tolist()
