"""The dead-letter table: rows that could not be used, each with its reason and origin."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from driftkeel.connectors.source import Reject
from driftkeel.connectors.values.cells import encodable
from driftkeel.monitor.store.catalogue import Catalogue


@dataclass(frozen=True)
class QuarantinedRow:
    received: str
    origin: str
    reason: str
    text: str


def quarantine(catalogue: Catalogue, rejects: Sequence[Reject], age: float) -> None:
    """Store and count `rejects`, inside a transaction."""
    if not rejects:
        return
    received = datetime.now(UTC).isoformat(timespec="seconds")
    catalogue.run_many(
        "INSERT INTO quarantine (age, received, origin, reason, text) VALUES (?, ?, ?, ?, ?)",
        ((age, received, *map(encodable, (each.origin, each.reason, each.text))) for each in rejects),
    )
    catalogue.count("rejected_rows", len(rejects))


def read_quarantine(catalogue: Catalogue, limit: int | None) -> list[QuarantinedRow]:
    """The latest `limit` entries, oldest first."""
    query = "SELECT received, origin, reason, text FROM quarantine ORDER BY number DESC LIMIT ?"
    return [QuarantinedRow(*row) for row in reversed(catalogue.run(query, -1 if limit is None else limit))]


def count_reasons(catalogue: Catalogue) -> dict[str, int]:
    return dict(catalogue.run("SELECT reason, count(*) FROM quarantine GROUP BY reason ORDER BY 2 DESC"))
