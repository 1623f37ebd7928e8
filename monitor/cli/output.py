"""Results go to standard output, progress to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec
from rich.console import Console

from driftkeel.monitor.progress import Progress, no_progress

if TYPE_CHECKING:
    from driftkeel.connectors.source import Reject

REJECTS_SHOWN = 3
UNWRAPPED = 100_000  # only a terminal has a width. In a pipe or a file, no message is broken over lines


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def _console(stderr: bool) -> Console:
    console = _Console(
        markup=False, highlight=False, emoji=False, stderr=stderr
    )  # users' text is never markup
    if not console.is_terminal:
        console.width = UNWRAPPED
    return console


out, err = _console(stderr=False), _console(stderr=True)


def printable(text: object) -> str:
    """Users' text with its control characters spelt out, so that it cannot steer the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in str(text))


def say(text: str) -> None:
    out.print(printable(text))


def note(text: str) -> None:
    """A remark on standard error. It is not wrapped, so a command in it can be copied."""
    err.print(printable(text), soft_wrap=True)


def note_rejects(rejects: "list[Reject]") -> None:
    first_origins = {reject.reason: reject.origin for reject in reversed(rejects)}
    for reason, origin in list(first_origins.items())[-REJECTS_SHOWN:]:
        note(f"Rejected {origin}: {reason}")


def fail_for(reasons: list[str]) -> None:
    """Exit with 1 if there is any reason to, as --fail-on does."""
    for reason in reasons:
        note(f"Failed: {reason}.")
    if reasons:
        sys.exit(1)


def print_json(document: object) -> None:
    """Write one strict JSON document. NaN and infinities become null."""
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    sys.stdout.flush()


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Yield a function that takes the work done and the total, if known."""
    if not err.is_terminal:
        yield no_progress
        return
    from rich import progress

    with progress.Progress(console=err, transient=True) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
