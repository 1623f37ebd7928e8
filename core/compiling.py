"""Makes sure that compiled kernels can be kept, and says so when they are being compiled."""

import logging
import os
import tempfile
from functools import cache
from pathlib import Path

import numba
from numba.core import event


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


def _private_folder() -> str:
    """A temporary folder that only this user can write to: what is cached there gets run."""
    folder = Path(tempfile.gettempdir(), f"driftkeel-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid == os.getuid() and not found.st_mode & 0o077:
        return str(folder)
    return tempfile.mkdtemp(prefix="driftkeel-kernels-")
