"""Finds the commands, and turns whatever stops one into a message and an exit status."""

import os
import pkgutil
import sys
import traceback
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from driftkeel.core.errors import InputError
from driftkeel.monitor.cli import commands

# Status 1 is kept for --fail-on, so that no failure passes for drift.
BAD_INPUT, CRASHED, INTERRUPTED, PIPE_CLOSED = 2, 70, 130, 141

PANELS = {
    "Get started": ("demo", "init"),
    "Analyse files": ("replay", "compare", "stability", "profile", "study"),
    "Run the daemon": ("serve", "check", "status", "dashboards"),
    "Act on a stream": ("accept", "rebaseline", "mute", "export", "erase"),
    "Look into a data folder": ("verify", "backup", "quarantine"),
}


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
            sys.exit(PIPE_CLOSED)
        except InputError as error:
            _fail(str(error))
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))


def _fail(message: str) -> NoReturn:
    from driftkeel.monitor.cli.output import printable

    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(BAD_INPUT)


def _print_version(wanted: bool) -> None:
    if wanted:
        import driftkeel

        print("driftkeel", driftkeel.__version__)
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Watches a stream of table rows, and says which features changed and since when."""


def application(wanted: str | None = None) -> typer.Typer:
    """The program, with only the command `wanted` if there is one of that name."""
    app = typer.Typer(
        cls=_Commands,
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        # Rich would wrap a usage error in a box, even in a log.
        rich_markup_mode="rich" if wanted is None or sys.stderr.isatty() or "--help" in sys.argv else None,
    )
    found = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    panels = {name: panel for panel, names in PANELS.items() for name in names if name in found}
    # Command modules import their machinery inside `command`, which keeps --help quick.
    for name in [wanted] if wanted in found else panels | dict.fromkeys(found):
        module = import_module(f"{commands.__name__}.{name}")
        app.command(name, rich_help_panel=panels.get(str(name)))(module.command)
    return app


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and ours use the cores
    try:
        application(next(iter(sys.argv[1:]), None))(prog_name="driftkeel")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception:
        traceback.print_exc()
        sys.exit(CRASHED)
