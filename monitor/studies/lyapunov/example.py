"""The worked example of Table 1: ten rows, five features, and the two that vary most."""

import numpy as np
import pandas as pd

from driftkeel.core.dataset import Dataset
from driftkeel.core.selectors.base import top
from driftkeel.core.similarity import ABSENT
from driftkeel.core.stability.chains import increasing
from driftkeel.core.stability.increasing import increasing_score
from driftkeel.core.stability.partial import partial_score
from driftkeel.core.stability.trial import StabilityTask
from driftkeel.monitor.studies.findings import ResultTable, StudyResult, compare
from driftkeel.monitor.studies.lyapunov import PAPER
from driftkeel.monitor.studies.lyapunov.scoring import jaccard_trial
from driftkeel.monitor.studies.run import Study, StudyContext

NAMES = ("F1", "F2", "F3", "F4", "F5")
TABLE_1 = np.array(
    [
        [-1.51, -1.39, -0.47, 0.96, -2.88],
        [0.42, -0.72, 0.49, 0.10, 0.77],
        [0.09, 1.72, -1.46, 1.55, 0.25],
        [-0.54, 0.00, -0.28, 0.43, -0.97],
        [1.38, -0.62, 1.29, -0.44, 2.63],
        [0.29, 0.41, 1.17, 0.09, 0.52],
        [0.75, 1.43, 0.73, 0.98, 1.58],
        [0.87, 1.11, 0.91, 1.69, 1.60],
        [-0.10, 0.68, 1.09, 1.82, -0.23],
        [0.73, 2.11, 1.19, 1.24, 1.37],
    ]
)
ROUNDING = 0.05  # the paper gives one decimal

NOTES = [
    "Variance selects the top two features. A value agrees if it rounds to the paper's single decimal.",
    "The paper says that the last three tables without a feature select the same pair, but the last one "
    "lacks F5, which varies most. It also gives 0.5 as the Jaccard similarity of two pairs that share a "
    "feature, which is 1/3.",
]


def conduct(run: StudyContext) -> StudyResult:
    rows, width = TABLE_1.shape
    data = Dataset(NAMES, TABLE_1, np.zeros(width, bool), np.full(rows, np.nan), "none")
    trial = jaccard_trial(data, "variance", 2)
    left_out, diagonal = partial_score(trial, "feature").steps, increasing_score(trial, "lyapunov").steps
    features, chain = np.arange(width), increasing("lyapunov", rows, width)
    tables = [_selection(trial, "feature", rows, np.delete(features, absent)) for absent in features]
    tables += [
        _selection(trial, "lyapunov", n, features[:m]) for n, m in zip(chain.rows, chain.widths, strict=True)
    ]
    selections = pd.DataFrame(tables).assign(jaccard_with_previous=[np.nan, *left_out, np.nan, *diagonal])
    return StudyResult(
        comparisons=[
            compare(
                "Table 1", "Feature-stability, leaving one out", left_out.mean(), 0.8, tolerance=ROUNDING
            ),
            compare(
                "Table 1", "Lyapunov-stability, on the diagonal", diagonal.mean(), 0.5, tolerance=ROUNDING
            ),
        ],
        sheets=[ResultTable("selections", "What each table selects", selections)],
        notes=NOTES,
        conclusion=f"By its own definitions, the worked example has a feature-stability of "
        f"{left_out.mean():.3f} and a Lyapunov-stability of {diagonal.mean():.3f}. "
        "The paper states 0.8 and 0.5.",
    )


def _selection(trial: StabilityTask, definition: str, rows: int, features: np.ndarray) -> dict[str, object]:
    weights = trial.weigh_part(slice(rows), features, 0)
    selected = [NAMES[feature] for feature in sorted(top(weights, trial.k)) if weights[feature] > ABSENT]
    offered = " ".join(NAMES[feature] for feature in features)
    return {"stability": definition, "rows": rows, "features": offered, "selected": " ".join(selected)}


STUDY = Study("The worked example", PAPER, conduct)
