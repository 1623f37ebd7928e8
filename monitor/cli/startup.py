"""Halves a command's start-up. It changes the whole process, so the Python API does without it."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# pyarrow and numba import these only to see whether they are installed.
PROBED = {"pandas", "scipy.linalg", "cffi"}
YOUNG_OBJECTS = 10_000  # between collections. At Python's 700, they take a twelfth of compiling


class _Hide:
    def find_spec(self, name: str, *_: object) -> None:
        if name in PROBED:
            raise ModuleNotFoundError(name)


@contextmanager
def lean_imports() -> Iterator[None]:
    """Import the command's machinery inside this. Afterwards, everything can be imported as usual."""
    if "numba" in sys.modules:  # called inside another program
        yield
        return
    gc.disable()
    sys.meta_path.insert(0, hide := _Hide())
    try:
        import pyarrow
        from numba.core.registry import cpu_target

        pyarrow.array([])
        cpu_target.target_context.refresh()
    finally:
        sys.meta_path.remove(hide)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        gc.enable()
