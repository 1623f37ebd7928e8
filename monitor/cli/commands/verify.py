"""`driftkeel verify`: checks a data folder."""

from pathlib import Path

import typer

from driftkeel.monitor.cli.options import DataFolder, Json


def command(folder: DataFolder = Path("data"), json: Json = False) -> None:
    """Check a data folder for damage.

    It reads every stored byte and changes nothing, so the daemon may be running. Exits with 1 on damage.
    """
    from driftkeel.monitor.cli.output import out, print_json, progress_bar
    from driftkeel.monitor.cli.tables import plain, table
    from driftkeel.monitor.store.catalogue import stream_folders
    from driftkeel.monitor.store.verify import verify

    with progress_bar("Verifying") as progress:
        verdicts = [verify(each, progress) for each in stream_folders(folder)]
    sound = not any(verdict.problems for verdict in verdicts)
    if json:
        print_json({"sound": sound, "streams": verdicts})
    else:
        streams = table("Stream", "State", "Rows", "Rejected", "Windows", "Files", "MB")
        for each in verdicts:
            state = plain("damaged", "bold red") if each.problems else plain("sound", "green")
            counts = (f"{count:,}" for count in (each.rows, each.rejected_rows, each.windows, each.files))
            streams.add_row(plain(each.stream), state, *counts, f"{each.bytes / 1e6:,.1f}")
        out.print(streams)
        for each in verdicts:
            for line in each.problems + each.notes:
                out.print(plain(f"{each.stream}: {line}"), soft_wrap=True)
    raise typer.Exit(0 if sound else 1)
