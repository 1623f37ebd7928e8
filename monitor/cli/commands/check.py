"""`driftkeel check`: validates a config."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from driftkeel.monitor.cli.options import Json


def command(config: Annotated[Path, Argument(help="The config file.")], json: Json = False) -> None:
    """Check a config file without starting the daemon."""
    from driftkeel.monitor.cli.daemon_tables import print_config
    from driftkeel.monitor.cli.output import note, print_json
    from driftkeel.monitor.config import is_absent, load_config
    from driftkeel.monitor.daemon.preflight import preflight, under

    loaded = load_config(config)
    preflight(loaded)
    for name, stream in loaded.streams.items():
        if stream.reference:
            from driftkeel.monitor.pipeline.windows.reference import reference_windows
            from driftkeel.monitor.replay.setup import read_reference

            with under(f"streams.{name}"):
                reference_windows(read_reference(None, stream), stream)
        for source in stream.source, stream.labels:
            if source and source.kind == "folder" and is_absent(source.path):
                note(f"streams.{name}: there is no folder {source.path} yet. The daemon would wait for it.")
    # A webhook's address is often a secret, even where it is written out.
    settings = loaded.model_dump(mode="json", exclude={"webhooks": {"__all__": {"url"}}})
    if json:
        print_json({"valid": True, **settings})
    else:
        print_config(str(config), settings)
