"""The callback through which long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int | None], None]  # the work done, and the total if it is known


def no_progress(done: int, total: int | None) -> None:
    """For a caller that shows none."""
