"""Finds the commands, and turns a user's mistake into a message and exit status 2."""

import pkgutil
import sys
from importlib import import_module

import typer

from driftkeel.core.errors import InputError
from driftkeel.monitor.cli import commands

app = typer.Typer(
    help="Watches a stream of table rows, and says which features changed and since when.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

# Command modules import their machinery inside `command`, which keeps --help quick.
for module in pkgutil.iter_modules(commands.__path__):
    app.command(module.name)(import_module(f"{commands.__name__}.{module.name}").command)


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="driftkeel")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
