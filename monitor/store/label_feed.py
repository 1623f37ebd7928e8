"""Counts arriving labels, to tell when they stop, come later than usual, or match no row."""

from collections.abc import Mapping
from statistics import median

from driftkeel.core.report import LabelFeed
from driftkeel.monitor.store.catalogue import Catalogue

KEPT_ARRIVALS = 10_000
RECENT_ARRIVALS, USUAL_ARRIVALS = 3, 100
RECENT_LABELS = 1000


def note_arrival(catalogue: Catalogue, newest: int, labelled: Mapping[int, int]) -> None:
    """Record that labels came while `newest` was the last sealed window. `labelled` counts them by window."""
    if not (rows := sum(labelled.values())):
        return
    delay = sum((newest - window) * count for window, count in labelled.items())
    catalogue.run(
        "INSERT INTO label_arrivals "
        "VALUES (NULL, ?1, ?2, ?3, ?1 - (SELECT max(window_number) FROM label_arrivals)) "
        "ON CONFLICT DO UPDATE SET row_count = row_count + ?2, delay = delay + ?3",
        newest, rows, delay,
    )  # fmt: skip
    last = "(SELECT max(number) FROM label_arrivals)"
    catalogue.run(f"DELETE FROM label_arrivals WHERE number <= {last} - ?", KEPT_ARRIVALS)


def recent_delay(catalogue: Catalogue) -> float | None:
    """The mean number of windows by which the latest labels followed their rows."""
    recent = f"SELECT * FROM label_arrivals ORDER BY number DESC LIMIT {RECENT_ARRIVALS}"
    delay: float | None = catalogue.value(f"SELECT 1.0 * sum(delay) / sum(row_count) FROM ({recent})")
    return delay


def describe_feed(catalogue: Catalogue) -> LabelFeed:
    counters, value = catalogue.counters, catalogue.value
    latest = f"SELECT matched FROM labels ORDER BY number DESC LIMIT {RECENT_LABELS}"
    earlier = "SELECT 1.0 * delay / row_count FROM label_arrivals ORDER BY number DESC LIMIT ? OFFSET ?"
    delays = [delay for (delay,) in catalogue.run(earlier, USUAL_ARRIVALS, RECENT_ARRIVALS)]
    # The second longest, so that one outage does not become what is usual.
    pauses = "SELECT pause FROM label_arrivals WHERE pause IS NOT NULL ORDER BY pause DESC LIMIT 2"
    newest = value("SELECT max(window_number) FROM coverage")
    first_waiting = value("SELECT min(window_number) FROM coverage WHERE waiting = 1")
    heard = value("SELECT max(window_number) FROM label_arrivals")
    waiting = 0 if first_waiting is None else newest - first_waiting + 1
    return LabelFeed(
        received=counters["received_labels"],
        unmatched=counters["unmatched_labels"],
        corrected=counters["corrected_labels"],
        late=counters["late_labels"],
        recent_unmatched=value(f"SELECT 1 - avg(matched) FROM ({latest})"),
        waiting_windows=waiting,
        silence=None if heard is None else newest - heard,
        usual_silence=value(f"SELECT min(pause) FROM ({pauses})"),
        delay=recent_delay(catalogue),
        usual_delay=median(delays) if delays else None,
    )
