"""The planted study: do performance, stability and recovery fall together as the signal weakens?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from driftkeel.core.profile.protocol import BUDGETS, RESAMPLES, run_profile
from driftkeel.core.profile.result import CUTOFFS
from driftkeel.core.profile.splits import draw_resamples
from driftkeel.core.selectors.etree import ETREE
from driftkeel.monitor.studies.findings import (
    PaperComparison,
    ResultFigure,
    ResultTable,
    StudyResult,
    compare,
    shown,
)
from driftkeel.monitor.studies.resampling import PAPER, headline
from driftkeel.monitor.studies.resampling import planted_figures as figures
from driftkeel.monitor.studies.resampling.planting import LEVELS, plant
from driftkeel.monitor.studies.run import Study, StudyContext

SEEDS, QUICK_SEEDS, QUICK_RESAMPLES = 8, 2, 10
HEADLINE_SEEDS, HEADLINE_LEVELS = 200, ("strong", "middle")
K, CUTOFF = 30, 0.8

# By level, from strong to null. For noise the paper says only "0.04 to 0.05" and "approximately 0.10".
PUBLISHED = {
    ("auc", K): ("Figure 3", "held-out AUC, mean over budgets", (0.743, 0.716, 0.641, 0.503)),
    ("kuncheva", K): ("Figure 3", "Kuncheva, k = 30", (0.424, 0.377, 0.301, 0.202)),
    ("recall", K): ("Figure 3", "core recall, k = 30", (0.650, 0.475, 0.375)),
    ("coverage", K): ("Section 4.1", "proxy coverage, k = 30", (0.750, 0.667, 0.375)),
    ("noise", K): ("Figure A2", "noise contamination, k = 30", (0.045, 0.045, 0.045)),
    ("noise", 60): ("Figure A2", "noise contamination, k = 60", (0.10, 0.10, 0.10)),
}

NOTES = [
    "Each table has 200 rows and 2,000 features: 5 core, 12 proxies, 15 weak and the rest noise. ETree "
    "selects, with the same seed in every resample, as in the paper. Recovery is that of the recurrent set "
    f"at {CUTOFF}.",
    "The paper does not fix its random draws, so these are other tables of the same design. A value is the "
    "mean and standard deviation over seeds. It agrees if it is within two standard errors of the "
    f"difference between that mean and one of {SEEDS} seeds with the same spread.",
    f"The paper's {SEEDS} seeds cannot settle its headline, so the strong and middle levels are run on "
    f"{HEADLINE_SEEDS}. The falls are paired by seed, and their 95% intervals are Student's.",
    "The text does not say at which budget its AUC is. Its authors' script plots an overall mean, so "
    "it is the mean over all five here. A seed's three levels share their features and the uniform draws "
    "for their labels, and a parent is no member of its proxy group.",
]


@dataclass(frozen=True)
class Instance:
    level: str
    table_seed: int
    resamples: int
    seed: int


def profile_instance(instance: Instance) -> dict[str, list[dict[str, Any]]]:
    data, support = plant(instance.table_seed, LEVELS[instance.level])
    drawn = draw_resamples(data, instance.resamples, instance.seed, fixed_seed=True)
    profiles = run_profile(data, ETREE, BUDGETS, drawn)
    key = {"level": instance.level, "seed": instance.table_seed}
    cells = [
        key
        | {"k": each.k, "cutoff": cutoff, "recurrent": len(each.recurrent(cutoff))}
        | {name: getattr(each, name) for name in ("score", "jaccard", "kuncheva", "adjusted", "random_ratio")}
        | support.recovery(list(map(int, each.recurrent(cutoff))))
        for each in profiles
        for cutoff in CUTOFFS
    ]
    frequencies = [
        key | {"feature": int(name), "role": support.role(int(name)), "frequency": share}
        for name, share in profiles[BUDGETS.index(K)].frequency.items()
    ]
    return {"cells": cells, "frequencies": frequencies}


def _conduct(run: StudyContext) -> StudyResult:
    seeds, resamples = (QUICK_SEEDS, QUICK_RESAMPLES) if run.quick else (SEEDS, RESAMPLES)
    first_seed = run.seed * HEADLINE_SEEDS
    counts = dict.fromkeys(LEVELS, seeds) | dict.fromkeys(
        HEADLINE_LEVELS, seeds if run.quick else HEADLINE_SEEDS
    )
    results = run.map(
        profile_instance,
        [
            Instance(level, first_seed + own, resamples, run.seed)
            for level in LEVELS
            for own in range(counts[level])
        ],
    )
    cells, frequencies = (
        pd.DataFrame([row for each in results for row in each[part]]) for part in results[0]
    )
    every = cells[cells["cutoff"] == CUTOFF]
    every = every.assign(auc=every.groupby(["level", "seed"])["score"].transform("mean"))
    recurrent, frequencies = (each[each["seed"] < first_seed + seeds] for each in (every, frequencies))
    principal, first = recurrent[recurrent["k"] == K], frequencies[frequencies["seed"] == first_seed]
    falls = headline.falls(every[every["k"] == K])
    return StudyResult(
        headline.claims(falls) + _values(recurrent) + _claims(principal),
        [
            ResultTable(
                "headline",
                "The fall from strong to middle signal, with its 95% interval",
                falls.reset_index(),
            ),
            ResultTable("summary", f"Means over seeds, at the cutoff {CUTOFF}", _means(recurrent)),
            ResultTable("profiles", "Every seed, budget and cutoff", cells, on_page=False),
            ResultTable("frequencies", f"Selection frequencies at k = {K}", frequencies, on_page=False),
        ],
        [
            ResultFigure(
                "figure-2",
                f"Figure 2. Frequency profiles of the first seed at k = {K}: strong signal and the null.",
                figures.profiles(first, ["strong", "null"]),
            ),
            ResultFigure(
                "figure-3",
                f"Figure 3. Performance, recovery and stability at k = {K}. A dot is a seed.",
                figures.divergence(principal),
            ),
            ResultFigure(
                "figure-a1",
                "Figure A1. The same frequency profiles at every level.",
                figures.profiles(first, list(LEVELS)),
            ),
            ResultFigure(
                "figure-a2",
                "Figure A2. The share of noise in the recurrent set, by budget, with its standard error.",
                figures.contamination(recurrent),
            ),
        ],
        NOTES,
        headline.conclusion(falls),
    )


def _means(recurrent: pd.DataFrame) -> pd.DataFrame:
    return (
        recurrent.drop(columns=["seed", "cutoff", "auc"])
        .groupby(["level", "k"], sort=False, as_index=False)
        .mean()
    )


def _values(recurrent: pd.DataFrame) -> list[PaperComparison]:
    comparisons = []
    for (column, k), (source, quantity, published) in PUBLISHED.items():
        for level, theirs in zip(LEVELS, published, strict=False):
            ours = recurrent[column][(recurrent["level"] == level) & (recurrent["k"] == k)]
            tolerance = 2 * ours.std() * np.sqrt(1 / len(ours) + 1 / SEEDS)
            label = f"{level}: {quantity}"
            comparisons.append(
                compare(source, label, ours.mean(), theirs, tolerance=tolerance, spread=ours.std())
            )
    return comparisons


def _claims(principal: pd.DataFrame) -> list[PaperComparison]:
    """The paper's findings in words."""
    means = principal.groupby("level", sort=False).mean()
    lead = (means["coverage"] - means["recall"])[["strong", "middle"]]
    falling = all(means[column].dropna().is_monotonic_decreasing for column in ("auc", "recall", "kuncheva"))
    weak = principal["recall"][principal["level"] == "weak"]
    claims = [
        ("AUC, recall and Kuncheva all fall as the signal does", "yes" if falling else "no", "yes", falling),
        (
            "Proxy coverage exceeds recall at strong and middle",
            "by " + " and ".join(map(shown, lead)),
            "by 0.100 and 0.192",
            (lead > 0).all(),
        ),
        (
            "At weak signal, recall differs between seeds by 0.4 or more",
            f"{weak.min():.1f} to {weak.max():.1f}",
            "0.0 to 0.6",
            round(weak.max() - weak.min(), 6) >= 0.4,
        ),
    ]
    return [
        PaperComparison("Section 4.1", claim, ours, theirs, bool(holds))
        for claim, ours, theirs, holds in claims
    ]


STUDY = Study("Recovery of planted features", PAPER, _conduct)
