"""The locks of a data folder: one between processes, and one between threads."""

import fcntl
import threading
from pathlib import Path
from typing import BinaryIO

from driftkeel.core.errors import InputError


def lock_folder(folder: Path) -> BinaryIO:
    """Create and lock `folder`. The lock ends when the returned file is closed, or the process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    file = (folder / ".lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise InputError(
            f"{folder} is in use by another Driftkeel. Stop that one, or choose another data folder."
        ) from None
    return file


class FairLock:
    """A lock that a thread cannot win again while another waits, as one that loops would a plain lock."""

    def __init__(self) -> None:
        self._held, self._next = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._next:
            self._held.acquire()

    def __exit__(self, *_: object) -> None:
        self._held.release()
