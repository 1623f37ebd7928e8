"""The paper's selectors, where they differ from the defaults."""

from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.lasso import Lasso
from driftkeel.core.selectors.registry import get_selector

SELECTORS = ("etree", "mrmr", "lasso_stability", "relieff")

# The paper states C. Scaling and the order of ties are not in its text, and follow its authors' code.
PAPER_LASSO = Lasso(c=0.1, sorted_ties=True).selector()


def paper_selector(name: str) -> Selector:
    selector = get_selector(name)
    return PAPER_LASSO if selector.name == PAPER_LASSO.name else selector
