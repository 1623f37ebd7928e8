"""The paper's selectors, where they differ from the defaults."""

from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.lasso import LASSO_STABILITY, Lasso

SELECTORS = ("etree", "mrmr", "lasso_stability", "relieff")

# The paper states C. Scaling and the order of ties are not in its text, and follow its authors' code.
PAPER_LASSO = Lasso(c=0.1, sorted_ties=True).selector()


def as_in_paper(selector: Selector) -> Selector:
    return PAPER_LASSO if selector is LASSO_STABILITY else selector
