"""Every selector by name, and the defaults. A new selector takes one file and one line here."""

from importlib import import_module
from math import ceil, sqrt

from driftkeel.core.dataset import Task
from driftkeel.core.errors import InputError
from driftkeel.core.names import require
from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.filter import Filter

# Each name's module. It is imported on first use, and holds the selector under the name in capitals.
MODULES = {
    "variance": "variance",
    "missing_ratio": "missing_ratio",
    "pearson": "correlation",
    "spearman": "correlation",
    "chi_square": "chi_square",
    "information_gain": "information",
    "symmetrical_uncertainty": "information",
    "fisher": "fisher",
    "contingency": "chi_square",
    "etree": "etree",
    "mrmr": "mrmr",
    "lasso_stability": "lasso",
    "relieff": "relieff",
}
NAMES = tuple(MODULES)
LARGEST_DEFAULT_K = 30


def get_selector(name: str) -> Selector:
    name = require(name.replace("-", "_"), NAMES, "selector", "selector")
    selector: Selector = getattr(import_module(f"{__package__}.{MODULES[name]}"), name.upper())
    return selector


def get_filter(name: str) -> Filter:
    """A selector that works on summaries, as a stream needs."""
    if isinstance(selector := get_selector(name), Filter):
        return selector
    filters = ", ".join(other for other in NAMES if isinstance(get_selector(other), Filter))
    raise InputError(f"selector: {name!r} needs rows, and a stream keeps summaries. Choose from: {filters}")


def default_selector(task: Task) -> str:
    return "variance" if task == "none" else "contingency"


def default_k(width: int) -> int:
    """The square root of the width, but never over half: a selection must be free to change."""
    return max(1, min(ceil(sqrt(width)), width // 2, LARGEST_DEFAULT_K))
