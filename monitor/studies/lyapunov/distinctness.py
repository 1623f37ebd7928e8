"""Whether the three stabilities differ on real tables (Section 4 and Table 2)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import ttest_rel
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from driftkeel.core.columns.kinds import to_dataset, understand
from driftkeel.core.dataset import Dataset
from driftkeel.core.errors import InputError
from driftkeel.core.names import find
from driftkeel.core.report import DEFINITIONS
from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.registry import get_selector
from driftkeel.dashboards.figures.lyapunov import selector_bars
from driftkeel.monitor.studies.findings import (
    PaperComparison,
    ResultFigure,
    ResultTable,
    StudyResult,
    agreeing,
    shown,
)
from driftkeel.monitor.studies.lyapunov import PAPER
from driftkeel.monitor.studies.lyapunov.real_tables import find_tables
from driftkeel.monitor.studies.lyapunov.scoring import FILTERS, PAIRS, for_selector, shown_p, three_scores
from driftkeel.monitor.studies.run import NoDataError, Study, StudyContext

GRID = (1, 2, 3, 5, 8, 12, 20, 30)
FOLDS, DEPTH, SEARCH_ROWS = 5, 5, 2000
MOST_MISSING = 0.2
FEWEST_ROWS, FEWEST_FEATURES, FEWEST_TABLES = 30, 3, 3
QUICK_TABLES = 4
SIGNIFICANT = 0.05
POOLED = "all eight"

# Record and feature, record and Lyapunov, feature and Lyapunov. "=" marks what is not significant.
TABLE_2 = {
    "chi_square": ("p < 0.05", "p = 0.062", "p < 0.05"),
    "symmetrical_uncertainty": ("p < 0.01", "p < 0.01", "p < 0.01"),
    "information_gain": ("p < 0.01", "p < 0.05", "p < 0.05"),
    "pearson": ("p < 0.0005", "p < 0.01", "p < 0.001"),
    "spearman": ("p < 0.01", "p < 0.01", "p < 0.05"),
    "variance": ("p < 0.01", "p < 0.05", "p = 0.081"),
    "missing_ratio": ("p < 0.05", "p < 0.01", "p = 0.143"),
    "fisher": ("p < 0.01", "p < 0.05", "p < 0.05"),
    POOLED: ("p < 0.001", "p < 0.005", "p < 0.005"),
}

NOTES = [
    "A table's target is its column named target, or else its last usable column. Rows stay in their order.",
    "The paper removes missing values, except for the missing ratio. We drop the columns that lack over "
    f"{MOST_MISSING:.0%} of their values, and then the incomplete rows.",
    f"The paper picks k by a grid search on accuracy, with no model or grid named. We try {GRID}, "
    f"below the width, with a tree of depth {DEPTH} in {FOLDS} folds of at most {SEARCH_ROWS:,} rows, "
    "selecting within each fold. A numeric target is cut at its quartiles for this. The smaller k wins ties.",
    f"A two-sided paired t-test agrees if it falls on the same side of {SIGNIFICANT} as the paper's. The "
    "test on all eight takes each table's mean over the selectors.",
]


class TableTask(NamedTuple):
    name: str
    data: Dataset
    seed: int


def score_table(table: TableTask) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for selector in FILTERS:
        data = table.data if selector == "missing_ratio" else _complete(table.data)
        k, accuracy = _search(data, selector, table.seed)
        about = {"table": table.name, "rows": data.rows, "features": data.width, "selector": selector}
        rows.append({**about, "k": k, "accuracy": accuracy, **three_scores(data, selector, k)})
    return rows


def _complete(data: Dataset) -> Dataset:
    data = data.take_features(np.flatnonzero(np.isnan(data.x).mean(axis=0) <= MOST_MISSING))
    return data.take_rows(np.flatnonzero(~np.isnan(data.x).any(axis=1)))


def _search(data: Dataset, selector: str, seed: int) -> tuple[int, float]:
    """The k whose selection predicts best, and its accuracy."""
    data = data.take_rows(np.random.default_rng(seed).permutation(data.rows)[:SEARCH_ROWS])
    classes = (
        np.searchsorted(np.quantile(data.y, [0.25, 0.5, 0.75]), data.y) if data.task == "numeric" else data.y
    )
    # Trees work in single precision, in which ranks lose nothing.
    x = pd.DataFrame(data.x).rank().fillna(0).to_numpy(np.float32)
    grid = [k for k in GRID if k < data.width]
    right = np.zeros(len(grid))
    for train, test in KFold(FOLDS).split(x):
        ranking = top(
            get_selector(selector).weigh(for_selector(data.take_rows(train), selector), data.width, seed),
            grid[-1],
        )
        for place, k in enumerate(grid):
            tree = DecisionTreeClassifier(max_depth=DEPTH, random_state=0)
            tree.fit(x[np.ix_(train, ranking[:k])], classes[train])
            right[place] += np.sum(tree.predict(x[np.ix_(test, ranking[:k])]) == classes[test])
    return grid[right.argmax()], right.max() / data.rows


def conduct(run: StudyContext) -> StudyResult:
    loaders, source = find_tables(run.data, run.quick)
    tables, unused = [], []
    for name, load in loaders.items():
        try:
            tables.append(TableTask(name, _prepare(load()), run.seed))
        except InputError as error:
            unused.append({"table": name, "reason": str(error)})
        if run.quick and len(tables) == QUICK_TABLES:
            break
    if len(tables) < FEWEST_TABLES:
        why = "".join(f" {each['table']}: {each['reason']}" for each in unused[:3])
        raise NoDataError(
            f"--data: the t-tests need {FEWEST_TABLES} usable tables, and there are {len(tables)}.{why}"
        )
    scores = pd.DataFrame([row for rows in run.map(score_table, tables) for row in rows])
    tests = pd.DataFrame(_t_tests(scores))
    caption = f"The mean and standard deviation of each stability over {len(tables)} real tables."
    comparisons = [_compare(test) for test in tests.to_dict("records")]
    return StudyResult(
        comparisons=comparisons,
        sheets=[
            ResultTable("table_2", "The paired t-tests", tests, on_page=False),
            ResultTable("scores", "Every table", scores, on_page=False),
            ResultTable(
                "unused",
                "Tables left out",
                pd.DataFrame(unused, columns=["table", "reason"]),
                on_page=bool(unused),
            ),
        ],
        plates=[ResultFigure("stabilities", caption, selector_bars(scores, "Real tables"))],
        notes=[
            f"The paper's list of 90 Kaggle tables is not available. We use {len(tables)}. {source}",
            *NOTES,
        ],
        conclusion=f"On {len(tables)} real tables, {agreeing(comparisons)} tests of whether the three scores "
        "differ come out as in the paper.",
    )


def _prepare(table: pa.Table) -> Dataset:
    names = table.column_names
    usable = (name for name in reversed(names) if understand(name, table[name]).kind != "ignored")
    if (target := find("target", names) or next(usable, None)) is None:
        raise InputError("No column could be the target.")
    data, _ = to_dataset(table, target)
    data = data.take_rows(~np.isnan(data.y))
    complete = _complete(data)
    if complete.rows < FEWEST_ROWS or complete.width < FEWEST_FEATURES:
        raise InputError(f"It has under {FEWEST_ROWS} complete rows or {FEWEST_FEATURES} usable features.")
    if not 2 <= len(np.unique(complete.y)) <= (np.inf if data.task == "numeric" else complete.rows // 3):
        raise InputError(f"Its target, {target}, has one value or too many classes.")
    return data


def _t_tests(scores: pd.DataFrame) -> Iterator[dict[str, object]]:
    pooled = scores.groupby("table")[list(DEFINITIONS)].mean()
    for selector, published in TABLE_2.items():
        rows = pooled if selector == POOLED else scores[scores.selector == selector]
        for (first, second), theirs in zip(PAIRS, published, strict=True):
            gaps = (rows[first] - rows[second]).round(12)
            p = ttest_rel(rows[first], rows[second]).pvalue if gaps.nunique() > 1 else float(not gaps.any())
            about = {"selector": selector, "first": first, "second": second, "tables": len(rows)}
            yield {**about, "difference": gaps.mean(), "error": gaps.sem(), "p": p, "published": theirs}


def _compare(test: dict[str, Any]) -> PaperComparison:
    quantity = f"{test['selector']}: {test['first']} less {test['second']}"
    ours = f"{shown_p(test['p'])} ({shown(test['difference'], test['error'])})"
    agrees = (test["p"] < SIGNIFICANT) == ("<" in test["published"])
    return PaperComparison(
        "Section 4" if test["selector"] == POOLED else "Table 2", quantity, ours, test["published"], agrees
    )


STUDY = Study("The three stabilities on real tables", PAPER, conduct)
