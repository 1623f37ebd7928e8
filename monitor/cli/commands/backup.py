"""`driftkeel backup`: a consistent copy of a data folder."""

from pathlib import Path
from typing import Annotated

import typer

from driftkeel.monitor.cli.commands import verify
from driftkeel.monitor.cli.options import DataFolder, Json

Target = Annotated[Path, typer.Argument(metavar="COPY", help="A new or empty folder.", show_default=False)]


def command(folder: DataFolder, target: Target, json: Json = False) -> None:
    """Copy a data folder, and verify the copy.

    The daemon may be running: each stream is copied as it was at one moment. Exits with 1 on damage.
    """
    from driftkeel.monitor.cli.output import progress_bar
    from driftkeel.monitor.store.backup import back_up
    from driftkeel.monitor.store.catalogue import stream_folders

    with progress_bar("Copying") as progress:
        back_up(stream_folders(folder), target, progress)
    verify.command(target, json)
