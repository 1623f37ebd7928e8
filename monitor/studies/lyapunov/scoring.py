"""The paper's eight filters, and its way to score a table."""

from dataclasses import replace

import numpy as np

from driftkeel.core.columns.binning import TARGET_BINS
from driftkeel.core.dataset import Dataset
from driftkeel.core.report import DEFINITIONS, Definition
from driftkeel.core.selectors.registry import get_selector
from driftkeel.core.similarity import get_similarity
from driftkeel.core.stability.increasing import increasing_score
from driftkeel.core.stability.trial import StabilityTask

FILTERS = (
    "chi_square",
    "symmetrical_uncertainty",
    "information_gain",
    "pearson",
    "spearman",
    "variance",
    "missing_ratio",
    "fisher",
)
PAIRS: tuple[tuple[Definition, Definition], ...] = (
    ("record", "feature"),
    ("record", "lyapunov"),
    ("feature", "lyapunov"),
)


def for_selector(data: Dataset, selector: str) -> Dataset:
    """The paper's Fisher score needs classes, so a numeric target is cut at its quantiles."""
    if selector != "fisher" or data.task != "numeric":
        return data
    edges = np.nanquantile(data.y, np.arange(1, TARGET_BINS) / TARGET_BINS)
    return replace(
        data, y=np.where(np.isnan(data.y), np.nan, np.searchsorted(edges, data.y)), task="multiclass"
    )


def jaccard_trial(data: Dataset, selector: str, k: int, shuffles: int = 0) -> StabilityTask:
    return StabilityTask(
        for_selector(data, selector), get_selector(selector), k, get_similarity("jaccard"), shuffles=shuffles
    )


def three_scores(data: Dataset, selector: str, k: int) -> dict[str, float | None]:
    trial = jaccard_trial(data, selector, k)
    return {definition: increasing_score(trial, definition).value for definition in DEFINITIONS}


def shown_p(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"
