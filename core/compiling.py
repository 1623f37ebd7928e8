"""Makes sure that compiled kernels can be kept, and says so when they are being compiled."""

import logging
import os
import sys
import tempfile
import zlib
from functools import cache
from pathlib import Path
from types import ModuleType

import numba
from numba.core import event
from numba.core.dispatcher import Dispatcher


class _Announcer(event.Listener):
    said = False

    def on_start(self, event: event.Event) -> None:
        if not self.said and event.data["dispatcher"].py_func.__module__.startswith("driftkeel."):
            self.said = True
            logging.getLogger("driftkeel").warning("Compiling kernels. This is paid once per install.")

    def on_end(self, event: event.Event) -> None:
        pass


@cache
def prepare() -> None:
    """Call before a kernel is defined."""
    event.register("numba:compile", _Announcer())
    try:
        numba.njit(cache=True)(_private_folder)  # looks for a cache folder, and compiles nothing
    except RuntimeError:  # the package and the home folder are both read-only
        os.environ["NUMBA_CACHE_DIR"] = _private_folder()
        numba.config.reload_config()


@cache
def imported_kernels_stamp(name: str) -> int:
    """A checksum of the files whose kernels a module can call. numba compiles them into their callers, but
    notices only a change in the caller's own file, so an upgrade would leave old code running."""
    homes = {
        each.__name__ if isinstance(each, ModuleType) else each.__module__
        for each in vars(sys.modules[name]).values()
        if isinstance(each, ModuleType | Dispatcher)
    }
    stamp = 0
    for home in sorted(home for home in homes - {name} if home.startswith("driftkeel.")):
        source = Path(sys.modules[home].__file__ or "").read_bytes()
        stamp = zlib.crc32(source, stamp ^ imported_kernels_stamp(home))
    return stamp


def _private_folder() -> str:
    """A temporary folder that only this user can write to: what is cached there gets run."""
    folder = Path(tempfile.gettempdir(), f"driftkeel-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid == os.getuid() and not found.st_mode & 0o077:
        return str(folder)
    return tempfile.mkdtemp(prefix="driftkeel-kernels-")
