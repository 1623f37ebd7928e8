"""The paper's eight filters, and its way to score a table."""

from driftkeel.core.dataset import Dataset
from driftkeel.core.report import DEFINITIONS, Definition
from driftkeel.core.selectors.registry import get_selector
from driftkeel.core.similarity import get_similarity
from driftkeel.core.stability.increasing import increasing_score
from driftkeel.core.stability.trial import Trial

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


def jaccard_trial(data: Dataset, selector: str, k: int, shuffles: int = 0) -> Trial:
    return Trial(data, get_selector(selector), k, get_similarity("jaccard"), shuffles=shuffles)


def three_scores(data: Dataset, selector: str, k: int) -> dict[str, float | None]:
    trial = jaccard_trial(data, selector, k)
    return {definition: increasing_score(trial, definition).value for definition in DEFINITIONS}


def shown_p(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"
