"""Keeps the note that comes with an accept, a mute or a rebaseline."""

import time
from collections.abc import Callable
from typing import Literal, TypeVar

from driftkeel.core.errors import InputError
from driftkeel.core.report import MutedPeriod, Note
from driftkeel.monitor.store.stream import DurableStream

Result = TypeVar("Result")

LONGEST = 1000  # characters


def noted(
    action: Literal["accept", "mute", "rebaseline"], text: object, work: Callable[[DurableStream], Result]
) -> Callable[[DurableStream], Result]:
    """Wrap the command `work` so that it also stores the note `text`. A bad note is refused before it
    runs."""
    if not isinstance(text, str | None) or len(text or "") > LONGEST:
        raise InputError(f"note: it should be text of at most {LONGEST:,} characters.")
    words = (text or "").strip()

    def run(stream: DurableStream) -> Result:
        was_open = {each.id for each in stream.report().incidents if each.state == "open"}
        result, report = work(stream), stream.report()
        closed = [each.id for each in report.incidents if each.id in was_open and each.state == "accepted"]
        column = result.column if isinstance(result, MutedPeriod) else None
        stream.add_note(Note(action, words, time.time(), report.rows, closed, column))
        return result

    return run if words else work
