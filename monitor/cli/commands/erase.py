"""`driftkeel erase`: removes rows for good."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from driftkeel.core.errors import InputError
from driftkeel.monitor.cli.daemon_options import Stopped, StreamName, Url, connect
from driftkeel.monitor.cli.options import Json
from driftkeel.monitor.defaults import LISTEN


def command(
    stream: StreamName,
    more: Annotated[list[str] | None, Argument(hidden=True)] = None,
    ids: Annotated[list[str] | None, Option("--id", metavar="ID...", help="The ids of the rows.")] = None,
    file: Annotated[
        Path | None, Option("--ids-from", metavar="FILE", help="A text file with one id on each line.")
    ] = None,
    url: Url = LISTEN,
    config: Stopped = None,
    json: Json = False,
) -> None:
    """Remove the rows and labels with these ids from the data folder, for good."""
    from driftkeel.core.wording import count
    from driftkeel.monitor.cli.output import print_json, say

    if not (ids or file) or (more and not ids):
        raise InputError("Name the rows with --id, or with --ids-from.")
    try:
        listed = file.read_text("utf-8-sig").splitlines() if file else []
    except UnicodeError:
        raise InputError(f"--ids-from: {file} is not text in UTF-8.") from None
    erased = connect(url, config).erase(
        stream, [*(ids or ()), *(more or ()), *filter(None, map(str.strip, listed))]
    )
    if json:
        print_json(erased)
    else:
        rows, labels = count(erased.rows, "row"), count(erased.labels, "late label")
        say(f"Erased {rows}, {labels} and {count(erased.rejected_rows, 'quarantined row')} from {stream}.")
