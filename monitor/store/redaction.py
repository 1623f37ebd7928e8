"""Takes erased values out of the incident log. It is the one change that a closed incident can undergo."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from driftkeel.core.incident import Incident
from driftkeel.core.names import fold
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.incidents import read_entries, write_entries
from driftkeel.monitor.store.outbox import read_events

ERASED = "(erased)"
NAMES = frozenset({"kind", "severity", "state", "features", "column"})  # fields that hold no row's value
SENTENCES = frozenset({"summary", "impact", "outcome"})
QUOTED = re.compile(r'"(.*?)(\.\.\.)?"(?!\w)', re.DOTALL)

Values = Mapping[str, Collection[str] | None]  # by folded column name. None stands for all of a column's


def redact_log(catalogue: Catalogue, values: Values) -> None:
    with catalogue.transaction():
        entries = read_entries(catalogue)
        write_entries(
            catalogue, [replace(entry, incident=redact(entry.incident, values)) for entry in entries]
        )
        events = [
            (msgspec.msgpack.encode(redact(each.incident, values)), each.id)
            for each in read_events(catalogue)
        ]
        catalogue.run_many("UPDATE events SET incident = ? WHERE id = ?", events)


def redact(incident: Incident, values: Values) -> Incident:
    document = msgspec.to_builtins(incident)
    named = {fold(name) for name in _columns(document)}
    if any(values.get(name, ()) is None for name in named):
        about = ", ".join(incident.features) or "the stream"
        summary = f"{about} changed (the details went with a dropped column)"
        blank: dict[str, Any] = {
            "summary": summary,
            "impact": "",
            "symptoms": [],
            "comparison": None,
            "segment": None,
        }
        document |= {name: value for name, value in blank.items() if name in document}
    erased = {value for own in values.values() for value in own or ()}
    labels = {value for name in named for value in values.get(name) or ()}
    return msgspec.convert(_redacted(document, "", labels, erased), Incident)


def _columns(part: Any) -> list[str]:
    """Every column that an incident, its symptoms, its comparison or its segment names."""
    if isinstance(part, dict):
        own = [*part.get("features", ()), *filter(None, [part.get("column")])]
        return own + _columns(list(part.values()))
    return [name for each in part for name in _columns(each)] if isinstance(part, list) else []


def _redacted(part: Any, field: str, labels: set[str], erased: set[str]) -> Any:
    """`labels` are values of the incident's own columns, and `erased` those of any column."""
    if isinstance(part, dict):
        return {name: _redacted(value, name, labels, erased) for name, value in part.items()}
    if isinstance(part, list):
        return [_redacted(each, field, labels, erased) for each in part]
    if not isinstance(part, str) or field in NAMES:
        return part
    if field not in SENTENCES:
        return ERASED if part in labels or _is_cut_from(part.removesuffix("..."), part, labels) else part
    return _in_sentence(part, labels, erased)


def _is_cut_from(start: str, shown: str, values: set[str]) -> bool:
    return start != shown and any(value.startswith(start) for value in values)


def _in_sentence(sentence: str, labels: set[str], erased: set[str]) -> str:
    """A short value without quotes is left, since it cannot be told from the sentence's own figures."""
    for value in sorted(
        (value for value in erased if len(value) > 5 and value in sentence), key=len, reverse=True
    ):
        sentence = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", ERASED, sentence)

    def quoted(match: re.Match[str]) -> str:
        gone = match[1] in labels or _is_cut_from(match[1], match[1] + (match[2] or ""), erased)
        return ERASED if gone else match[0]

    return QUOTED.sub(quoted, sentence)
