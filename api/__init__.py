"""Driftkeel: drift monitoring that names the feature. docs/api.md describes what is exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftkeel.core.errors import InputError
    from driftkeel.core.incident import Incident
    from driftkeel.monitor.compare.run import CompareResult, compare
    from driftkeel.monitor.embedded import Monitor
    from driftkeel.monitor.replay.result import ReplayResult
    from driftkeel.monitor.replay.run import replay
    from driftkeel.monitor.selection.profile_result import ProfileResult
    from driftkeel.monitor.selection.profiling import profile
    from driftkeel.monitor.selection.stabilities import StabilityResult, stability

__version__ = "0.2.0.dev0"

# Each is imported on first use, because the command line imports this package too.
_MODULES = {
    "CompareResult": "monitor.compare.run",
    "Incident": "core.incident",
    "InputError": "core.errors",
    "Monitor": "monitor.embedded",
    "ProfileResult": "monitor.selection.profile_result",
    "ReplayResult": "monitor.replay.result",
    "StabilityResult": "monitor.selection.stabilities",
    "compare": "monitor.compare.run",
    "profile": "monitor.selection.profiling",
    "replay": "monitor.replay.run",
    "stability": "monitor.selection.stabilities",
}
__all__ = [
    "CompareResult",
    "Incident",
    "InputError",
    "Monitor",
    "ProfileResult",
    "ReplayResult",
    "StabilityResult",
    "compare",
    "profile",
    "replay",
    "stability",
]

if not TYPE_CHECKING:  # or a type checker would take any name for one of ours

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'driftkeel' has no attribute {name!r}")
        return getattr(import_module(f"driftkeel.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
