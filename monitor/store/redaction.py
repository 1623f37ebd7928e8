"""Takes erased values out of the incident log. It is the one change that a closed incident can undergo."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from driftkeel.core.incident import Incident
from driftkeel.core.names import fold
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.incidents import read_entries, write_entries
from driftkeel.monitor.store.outbox import read_events

ERASED = "(erased)"
NAMES = frozenset({"kind", "severity", "state", "features", "column", "statistic"})  # hold no row's value
SENTENCES = frozenset({"summary", "impact", "outcome", "title"})
QUOTED = re.compile(r'"(.*?)"(?!\w)', re.DOTALL)
SHORTEST, LONGEST = 6, 200  # characters of a value that is looked for outside quotes

Values = Mapping[str, Collection[str] | None]  # by folded column name. None stands for all of a column's


def redact_log(catalogue: Catalogue, values: Values) -> None:
    erased = {value for own in values.values() for value in own or ()}
    with catalogue.transaction():
        entries = [
            replace(each, incident=_redact(each.incident, values, erased)) for each in read_entries(catalogue)
        ]
        write_entries(catalogue, entries)
        events = [(_redact(each.incident, values, erased), each.id) for each in read_events(catalogue)]
        rows = ((msgspec.msgpack.encode(incident), number) for incident, number in events)
        catalogue.run_many("UPDATE events SET incident = ? WHERE id = ?", rows)


def phrases(text: str, longest: int) -> Iterator[tuple[int, int]]:
    """The bounds of each part of `text`, of up to `longest` characters, that splits no word or number."""
    ends = [match.end() for match in re.finditer(r"\S(?!\w|[.-]\d)", text)]
    for match in re.finditer(r"(?<!\w)(?<!\d[.-])\S", text):
        start = match.start()
        yield from (
            (start, end) for end in ends[bisect_right(ends, start) : bisect_right(ends, start + longest)]
        )


def _redact(incident: Incident, values: Values, erased: set[str]) -> Incident:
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
            "trace": None,
            "segment": None,
        }
        document |= {name: value for name, value in blank.items() if name in document}
    labels = [own for name in named if (own := values.get(name))]
    return msgspec.convert(_redacted(document, "", labels, erased), Incident)


def _columns(part: Any) -> list[str]:
    """Every column that an incident, its symptoms, its comparison or its segment names."""
    if isinstance(part, dict):
        own = [*part.get("features", ()), *filter(None, [part.get("column")])]
        return own + _columns(list(part.values()))
    return [name for each in part for name in _columns(each)] if isinstance(part, list) else []


def _redacted(part: Any, field: str, labels: list[Collection[str]], erased: set[str]) -> Any:
    """`labels` are the erased values of the incident's own columns, and `erased` those of any column."""
    if isinstance(part, dict):
        return {name: _redacted(value, name, labels, erased) for name, value in part.items()}
    if isinstance(part, list):
        return [_redacted(each, field, labels, erased) for each in part]
    if not isinstance(part, str) or field in NAMES:
        return part
    if field not in SENTENCES:
        return ERASED if _shows(part, labels) else part
    unquoted = QUOTED.sub(lambda match: ERASED if _shows(match[1], labels) else match[0], part)
    return _without(unquoted, erased)


def _shows(text: str, labels: list[Collection[str]]) -> bool:
    """Whether `text` is one of the values, or the start of one that was cut short."""
    start = text.removesuffix("...")
    return any(text in own or (start != text and any(v.startswith(start) for v in own)) for own in labels)


def _without(sentence: str, erased: set[str]) -> str:
    """The sentence with erased values replaced. Short ones stay, as they cannot be told from its figures."""
    found = (sentence[start:end] for start, end in phrases(sentence, LONGEST) if end - start >= SHORTEST)
    for value in sorted({each for each in found if each in erased}, key=len, reverse=True):
        sentence = sentence.replace(value, ERASED)
    return sentence
