"""Keeps a second process out of a folder."""

import fcntl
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
