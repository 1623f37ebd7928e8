"""The four synthetic experiments (Figures 2 to 5, Table 3 and its ANOVA), and a control with no drift."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from scipy.stats import f_oneway, tukey_hsd

from driftkeel.core.report import DEFINITIONS
from driftkeel.dashboards.figures.lyapunov import selector_bars
from driftkeel.monitor.studies.findings import (
    PaperComparison,
    ResultFigure,
    ResultTable,
    StudyResult,
    agreeing,
    compare,
)
from driftkeel.monitor.studies.lyapunov import PAPER, generators
from driftkeel.monitor.studies.lyapunov.scoring import FILTERS, PAIRS, shown_p, three_scores
from driftkeel.monitor.studies.run import Study, StudyContext

DATA_SETS, QUICK_DATA_SETS, BATCH = 1000, 10, 10
K, OTHER_KS = 5, (1, 2, 3, 8)
SCORES = list(DEFINITIONS)
SIGNIFICANT = 0.01

FIGURES = {"shifted drift": 2, "moving drift": 3, "missing values": 4, "supervised": 5}
TABLE_3 = {  # the mean and standard deviation of the record, feature and Lyapunov scores
    "shifted drift": ((0.806, 0.060), (0.891, 0.028), (0.585, 0.067)),
    "moving drift": ((0.708, 0.056), (0.842, 0.039), (0.488, 0.093)),
    "missing values": ((0.407, 0.065), (0.882, 0.025), (0.392, 0.120)),
    "supervised": ((0.677, 0.134), (0.721, 0.218), (0.674, 0.031)),
}
ALIKE = {("missing values", "record", "lyapunov"), ("supervised", "record", "lyapunov")}  # by its ANOVA
ORDERS = {"chi_square": "record > lyapunov > feature", "variance": "feature > lyapunov > record"}  # Figure 5

NOTES = [
    generators.NOTE,
    "With missing values, each row lacks 2% to 10% of its values, at random places. No row is then complete, "
    "so each feature is judged on the values that it has.",
    "In the supervised experiment, the 2 to 20 classes are equal slices of a linear score with coefficients "
    "from -10 to 10. Noise of mean 1 and standard deviation 3 is then added to the features.",
    f"The paper gives no k, and speaks of both six and eight selectors. We use k = {K} and all eight. As in "
    "Table 3, a spread is the standard deviation between selectors, and we say that a mean agrees if it is "
    "within the published spread.",
    "The ANOVA and Tukey's test between pairs take each data set's mean over the selectors as one "
    f"observation, and p < {SIGNIFICANT} as significant.",
]


class ExperimentTask(NamedTuple):
    experiment: str
    seed: int
    indices: range
    k: int


def score_batch(batch: ExperimentTask) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for index in batch.indices:
        data = generators.generate(batch.experiment, batch.seed, index)
        about = {"experiment": batch.experiment, "data_set": index, "rows": data.rows, "features": data.width}
        for selector in ORDERS if batch.experiment == "supervised" else FILTERS:
            rows.append(
                {**about, "k": batch.k, "selector": selector, **three_scores(data, selector, batch.k)}
            )
    return rows


def conduct(run: StudyContext) -> StudyResult:
    count = QUICK_DATA_SETS if run.quick else DATA_SETS
    sizes = {K: count} | dict.fromkeys(OTHER_KS, count // 10)
    batches = [
        ExperimentTask(experiment, run.seed, range(start, min(start + BATCH, size)), k)
        for k, size in sizes.items()
        for experiment in generators.EXPERIMENTS
        for start in range(0, size, BATCH)
    ]
    every = pd.DataFrame([row for rows in run.map(score_batch, batches) for row in rows])
    scores = every[every.k == K]
    experiments = dict(list(scores.groupby("experiment", sort=False)))
    by_k = every[every.data_set < count // 10].groupby(["experiment", "k"])[SCORES].mean().reset_index()
    means, claims, tests = (
        [comparison for name in TABLE_3 for comparison in check(name, experiments[name])]
        for check in (_table_3, _figure_claim, _anova)
    )
    return StudyResult(
        comparisons=means + claims + tests,
        sheets=[
            ResultTable(
                "table_3", "Table 3, with the control", _summary(_selector_means(scores), ["experiment"])
            ),
            ResultTable(
                "by_k", "How the scores depend on k", by_k, f"On the first {count // 10} of the data sets."
            ),
            ResultTable(
                "by_selector", "By selector", _summary(scores, ["experiment", "selector"]), on_page=False
            ),
            ResultTable("scores", "Every data set", every, on_page=False),
        ],
        plates=[_plate(name, rows, count) for name, rows in experiments.items()],
        notes=NOTES,
        conclusion=f"On its synthetic data, {agreeing(means)} means are within the published spread, and "
        f"{agreeing(claims)} claims on which score is the highest or lowest hold.",
    )


def _selector_means(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.groupby(["experiment", "selector"], sort=False)[SCORES].mean().reset_index()


def _summary(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    summary = scores.groupby(keys, sort=False)[SCORES].agg(["mean", "std"])
    return summary.set_axis(["_".join(column) for column in summary.columns], axis=1).reset_index()


def _plate(name: str, scores: pd.DataFrame, count: int) -> ResultFigure:
    title = f"Figure {FIGURES[name]}" if name in FIGURES else "Control"
    caption = f"{title}: {name}. The mean and standard deviation over {count:,} data sets."
    return ResultFigure(title.lower().replace(" ", "_"), caption, selector_bars(scores, name.capitalize()))


def _table_3(name: str, scores: pd.DataFrame) -> Iterator[PaperComparison]:
    means = _selector_means(scores)
    for definition, (published, spread) in zip(SCORES, TABLE_3[name], strict=True):
        ours, quantity = means[definition], f"{name}: {definition}"
        yield compare(
            "Table 3",
            quantity,
            ours.mean(),
            published,
            tolerance=spread,
            spread=ours.std(),
            published_spread=spread,
        )


def _figure_claim(name: str, scores: pd.DataFrame) -> Iterator[PaperComparison]:
    """The figures print no values, so what the text says of them is checked."""
    source, means = f"Figure {FIGURES[name]}", scores.groupby("selector")[SCORES].mean()
    if name == "supervised":
        for selector, published in ORDERS.items():
            ours = " > ".join(means.loc[selector].sort_values(ascending=False).index)
            yield PaperComparison(
                source, f"{name}: order with {selector}", ours, published, ours == published
            )
        return
    if name == "missing values":
        claim, holds = "feature is highest", means.feature > means[["record", "lyapunov"]].max(axis=1)
    else:
        claim, holds = "lyapunov is lowest", means.lyapunov < means[["record", "feature"]].min(axis=1)
    ours = f"{holds.sum()} of {len(holds)} selectors"
    note = "" if holds.all() else f"Not with {', '.join(holds.index[~holds])}."
    yield PaperComparison(source, f"{name}: {claim}", ours, "all", bool(holds.all()), note)


def _anova(name: str, scores: pd.DataFrame) -> Iterator[PaperComparison]:
    groups = scores.groupby("data_set")[SCORES].mean().to_numpy().T
    p = f_oneway(*groups).pvalue
    differ = f"p < {SIGNIFICANT}"
    yield PaperComparison("ANOVA", f"{name}: all three", shown_p(p), differ, bool(p < SIGNIFICANT))
    pairs = tukey_hsd(*groups).pvalue
    for first, second in PAIRS:
        p, alike = pairs[DEFINITIONS.index(first), DEFINITIONS.index(second)], (name, first, second) in ALIKE
        quantity, published = f"{name}: {first} and {second}", "not significant" if alike else differ
        yield PaperComparison("ANOVA", quantity, shown_p(p), published, bool(p >= SIGNIFICANT) == alike)


STUDY = Study("Drift, missing values and supervised selection", PAPER, conduct)
