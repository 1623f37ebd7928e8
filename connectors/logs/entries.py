"""Finds the request and the response in a log's entry, and makes a row of each instance in them."""

import re
from base64 import b64decode
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from driftkeel.connectors import limits
from driftkeel.connectors.formats.json_value import parse
from driftkeel.connectors.logs.bodies import (
    BATCHES,
    Row,
    is_request,
    is_response,
    request_rows,
    response_rows,
)
from driftkeel.connectors.logs.sagemaker import captured_body
from driftkeel.core.errors import InputError

SUFFIXES = ("", "_body", "_json", "_payload", "Body")
SPELLINGS: tuple[Callable[[str], str], ...] = (str, str.upper, str.title, lambda s: s[0].upper() + s[1:])
REQUESTS, RESPONSES = (
    list(dict.fromkeys(spell(side + suffix) for suffix in SUFFIXES for spell in SPELLINGS))
    for side in ("request", "response")
)
# An entry has at least one of these keys.
KEYS = frozenset(
    ["captureData", "groundTruthData", "specversion", "inputs", "outputs", *BATCHES, *REQUESTS, *RESPONSES]
)
OBJECT_START = re.compile(r'\s*\{\s*"')
INFERENCE_ID = "inferenceId"


@dataclass(frozen=True)
class LogEntry:
    fields: Row  # which hold for each of its rows
    request: Callable[[], Any]  # gives the body, or None if there is none
    response: Callable[[], Any]
    logged: Any = None  # the response as it was logged


def may_hold_entries(keys: Collection[Any]) -> bool:
    return not KEYS.isdisjoint(keys)


def entry_rows(record: Mapping[Any, Any], names: Sequence[str]) -> list[Row] | None:
    """The rows of a log's entry, or None for any other record. An unreadable request is an InputError.

    A request whose response is an error, or does not fit it, keeps that in the column `response`.
    """
    entry = find_entry(record)
    if entry is None:
        return None
    request = entry.request()
    features = None if request is None else request_rows(request, names)
    predictions, fields = None, entry.fields
    with suppress(InputError):
        if entry.logged is not None:
            predictions = response_rows(entry.response(), len(features) if features else None)
    if predictions is None and entry.logged is not None:
        fields = fields | {"response": entry.logged if isinstance(entry.logged, str) else str(entry.logged)}
    count = len(features or predictions or [None])
    limits.check_repeated(fields, count)
    pairs = zip(features or [{}] * count, predictions or [{}] * count, strict=True)
    return [_joined(fields, given, predicted) for given, predicted in pairs]


def _joined(fields: Row, features: Row, predictions: Row) -> Row:
    """Where names clash, the feature is `request.<name>` and the prediction `response.<name>`."""
    row = fields | features | predictions
    if len(row) < len(fields) + len(features) + len(predictions):
        row = fields | {f"response.{name}" if name in fields else name: v for name, v in predictions.items()}
        row |= {f"request.{name}" if name in row else name: value for name, value in features.items()}
    return row


def find_entry(record: Mapping[Any, Any]) -> LogEntry | None:
    if not may_hold_entries(record):
        return None
    if isinstance(record.get("captureData") or record.get("groundTruthData"), dict):
        return _sagemaker_entry(record)
    if "specversion" in record and (event := _cloud_event(record)):
        return event
    return _bare_entry(record) or _table_entry(record)


def _sagemaker_entry(record: Mapping[Any, Any]) -> LogEntry:
    """Ground truth names a request by its `inferenceId` or else its `eventId`, and calls either `eventId`."""
    fields = {key: value for key, value in record.items() if key not in ("captureData", "eventVersion")}
    if isinstance(event := fields.get("eventMetadata"), dict):
        fields["eventMetadata"] = event | {INFERENCE_ID: event.get(INFERENCE_ID) or event.get("eventId")}
    capture = record.get("captureData") or {}
    request, response = capture.get("endpointInput"), capture.get("endpointOutput")
    logged = response.get("data") if isinstance(response, dict) else None
    return LogEntry(fields, partial(captured_body, request), partial(captured_body, response), logged)


def _cloud_event(record: Mapping[Any, Any]) -> LogEntry | None:
    """As KServe's logger sends them, one for a request and another for its response."""
    body = record.get("data")
    with suppress(ValueError, TypeError):
        body = _body(b64decode(record["data_base64"]).decode() if record.get("data_base64") else body)
    fields = {"request_id": record.get("id"), "time": record.get("time")}
    if str(record.get("type")).endswith(".inference.response"):
        return LogEntry(fields, _nothing, lambda: body, body)
    if str(record.get("type")).endswith(".inference.request"):
        return LogEntry(fields, partial(_body, body), _nothing)
    return None


def _bare_entry(record: Mapping[Any, Any]) -> LogEntry | None:
    """A request, a response, or one object that has both `inputs` and `outputs`."""
    request, response = is_request(record), is_response(record)
    if not (request or response):
        return None
    fields = {"request_id" if key == "id" else key: value for key, value in record.items() if key not in KEYS}
    outputs = {"outputs": record["outputs"]} if response else None
    return LogEntry(fields, lambda: record if request else None, lambda: outputs, outputs)


def _table_entry(record: Mapping[Any, Any]) -> LogEntry | None:
    """A row with the request and the response as JSON text, or as objects in a protocol's layout."""
    asked = next((key for key in REQUESTS if key in record), None)
    answered = next((key for key in RESPONSES if key in record), None)
    request, response = record.get(asked), record.get(answered)
    if not _is_body(request) and not (asked and request is None and _is_body(response)):
        return None
    fields = {key: value for key, value in record.items() if key not in (asked, answered)}
    return LogEntry(fields, partial(_body, request), partial(_body, response), response)


def _is_body(value: object) -> bool:
    """Text that starts as an object is one, if perhaps cut short. Prose can start with a bracket."""
    if not isinstance(value, str):
        return is_request(value) or is_response(value)
    if value.lstrip().startswith("["):
        with suppress(InputError):
            return bool(_body(value))
    return bool(OBJECT_START.match(value))


def _body(value: Any) -> Any:
    return parse(value.encode(errors="backslashreplace")) if isinstance(value, str) else value


def _nothing() -> None:
    return None
