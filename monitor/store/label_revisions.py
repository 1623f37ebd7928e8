"""Decides when corrected labels call for analysing their windows again."""

from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.steps import log_step

NOTABLE_SHARE = 0.01  # of the rows in the latest judged windows
# A revision waits while earlier ones have analysed this many rows more than the stream has.
SPARE_ROWS = 1_000_000


def revise_if_due(catalogue: Catalogue, rows_sealed: int) -> None:
    """Log a "revise" step if enough labels have been corrected. Call it inside a transaction."""
    if not (
        corrections := catalogue.value("SELECT value FROM counters WHERE name = 'unanalysed_corrections'")
    ):
        return
    judged = catalogue.value("SELECT total(row_count) FROM coverage WHERE waiting = 0")
    if (
        corrections >= NOTABLE_SHARE * judged
        and catalogue.count("revised_rows", 0) <= rows_sealed + SPARE_ROWS
    ):
        catalogue.count("unanalysed_corrections", -corrections)
        catalogue.count("revised_rows", rows_sealed)
        log_step(catalogue, "revise", rows_sealed)
