"""The readings of the paper's selectors that the real-data study tries."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftkeel.core.dataset import Dataset
from driftkeel.core.profile.paper import PAPER_LASSO, SELECTORS, as_in_paper
from driftkeel.core.profile.protocol import RESAMPLES, run_profile
from driftkeel.core.profile.splits import draw_resamples
from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.etree import ETREE
from driftkeel.core.selectors.lasso import Lasso
from driftkeel.core.selectors.registry import get_selector
from driftkeel.core.selectors.relieff import relieff
from driftkeel.core.wording import count

REPEATS = range(1, 9)


@dataclass(frozen=True)
class Variant:
    """`repeat` numbers the runs of a variant that differ only by chance."""

    selector: Selector
    label: str
    repeat: int = 0
    shuffled_columns: bool = False
    fixed_seed: bool = True


AS_STATED = "as with --paper"
TWO_NEIGHBOURS = Variant(relieff(2), "2 neighbours, as in the authors' code")
MAIN = [*(Variant(as_in_paper(get_selector(name)), AS_STATED) for name in SELECTORS), TWO_NEIGHBOURS]

SEARCH = [
    *(Variant(ETREE, "another seed for all resamples", repeat) for repeat in REPEATS),
    Variant(ETREE, "a new seed for each resample", fixed_seed=False),
    *(Variant(PAPER_LASSO, "columns in another order", repeat, shuffled_columns=True) for repeat in REPEATS),
    Variant(Lasso(c=0.1).selector(), "ties settled by strength"),
    Variant(Lasso(c=0.1, standardised=False, sorted_ties=True).selector(), "columns centred but not scaled"),
    Variant(PAPER_LASSO, "a new seed for each resample", fixed_seed=False),
    *(Variant(relieff(number), count(number, "neighbour")) for number in (1, 3, 5)),
]


@dataclass(frozen=True)
class VariantTask:
    table: str
    data: Dataset
    variant: Variant
    budgets: list[int]
    seed: int


def run_trial(trial: VariantTask) -> list[dict[str, Any]]:
    data, variant = trial.data, trial.variant
    drawn = draw_resamples(data, RESAMPLES, trial.seed, variant.fixed_seed)
    if variant.shuffled_columns:
        data = data.take_features(np.random.default_rng(variant.repeat).permutation(data.width))
    elif variant.repeat:
        drawn = [replace(resample, seed=trial.seed + variant.repeat) for resample in drawn]
    return [
        {
            "table": trial.table,
            "variant": variant.label,
            **each.headline(),
            "tied": each.tied,
            "frequency": each.frequency,
        }
        for each in run_profile(data, variant.selector, trial.budgets, drawn)
    ]
