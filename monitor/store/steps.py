"""The step log: the analysis's inputs, in order. Recovery and rebuilds replay it, and get the same
incidents."""

from typing import Literal, NamedTuple

from driftkeel.monitor.store.catalogue import Catalogue

# "window" is judged whole. "pending" is judged without labels, and gets them at its "release".
# At "revise", the steps before are taken again with the labels that have come since.
Kind = Literal["window", "pending", "release", "revise", "accept", "rebuilt"]


class AnalysisStep(NamedTuple):
    number: int
    kind: Kind
    window: int
    rows_sealed: int
    label_batches: int  # how many had arrived
    detail: bytes


def log_step(
    catalogue: Catalogue, kind: Kind, rows_sealed: int, window: int | None = None, detail: bytes = b""
) -> None:
    batches = "coalesce((SELECT value FROM counters WHERE name = 'label_batches'), 0)"
    catalogue.run(
        f"INSERT INTO steps VALUES (NULL, ?, ?, ?, {batches}, ?)", kind, window, rows_sealed, detail
    )


def read_steps(catalogue: Catalogue, after: int, limit: int) -> list[AnalysisStep]:
    query = "SELECT * FROM steps WHERE number > ? ORDER BY number LIMIT ?"
    return [AnalysisStep(*row) for row in catalogue.run(query, after, limit)]


def last_step(catalogue: Catalogue) -> int:
    return int(catalogue.value("SELECT coalesce(max(number), 0) FROM steps"))


def step_of(catalogue: Catalogue, window: int) -> int | None:
    """The step in which a window was first judged."""
    number: int | None = catalogue.value("SELECT min(number) FROM steps WHERE window_number = ?", window)
    return number


def last_window_within(catalogue: Catalogue, rows: int) -> AnalysisStep | None:
    """The step of the last window that has only the stream's first `rows` rows."""
    query = (
        "SELECT * FROM steps WHERE kind IN ('window', 'pending') AND rows_sealed <= ? ORDER BY number DESC"
    )
    found = catalogue.run(f"{query} LIMIT 1", rows) if rows else []
    return AnalysisStep(*found[0]) if found else None
