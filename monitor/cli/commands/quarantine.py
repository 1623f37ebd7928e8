"""`driftkeel quarantine`: the rows that could not be used."""

from pathlib import Path
from typing import Annotated

import typer

from driftkeel.monitor.cli.options import DataFolder, Json

SHOWN_ROWS, SHOWN_CHARACTERS, SHOWN_REASONS = 20, 200, 10

Last = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=0, help=f"How many rows for each stream. Default: {SHOWN_ROWS}, or all with --json."
    ),
]


def command(folder: DataFolder = Path("data"), last: Last = None, json: Json = False) -> None:
    """Show the rows that could not be used, and why."""
    from contextlib import closing

    from driftkeel.monitor.cli.output import out, print_json
    from driftkeel.monitor.cli.tables import plain, table
    from driftkeel.monitor.store.catalogue import Catalogue, stream_folders
    from driftkeel.monitor.store.quarantine import count_reasons, read_quarantine

    streams = {}
    for path in stream_folders(folder):
        with closing(Catalogue(path, read_only=True)) as catalogue:
            rows = read_quarantine(catalogue, SHOWN_ROWS if last is None and not json else last)
            streams[path.resolve().name] = count_reasons(catalogue), rows
    if json:
        return print_json(
            {name: {"reasons": reasons, "rows": rows} for name, (reasons, rows) in streams.items()}
        )
    for name, (reasons, rows) in streams.items():
        out.print(plain(f"{name}: {sum(reasons.values()):,} in quarantine", "bold"))
        counts, latest = table("Rows", "Reason"), table("Received", "Origin", "Reason", "Row")
        for reason, count in list(reasons.items())[:SHOWN_REASONS]:
            counts.add_row(f"{count:,}", plain(reason))
        for row in rows:
            latest.add_row(*map(plain, (row.received, row.origin, row.reason, row.text[:SHOWN_CHARACTERS])))
        out.print(*(each for each in (counts, latest) if each.row_count))
    return None
