"""What the paper lacks: how well its scores, raw and calibrated, tell drift from none."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, roc_curve

from driftkeel.core.columns.summary import Summary
from driftkeel.core.dataset import Dataset
from driftkeel.core.history import MOST_BLOCKS, History
from driftkeel.core.selectors.registry import get_filter
from driftkeel.core.stability.chains import SHUFFLES
from driftkeel.core.stability.departure import departure
from driftkeel.core.stability.increasing import increasing_score
from driftkeel.core.stability.streaming import read_stability
from driftkeel.dashboards.figures.lyapunov import roc_panels
from driftkeel.monitor.studies.findings import PaperComparison, ResultFigure, ResultTable, StudyResult, shown
from driftkeel.monitor.studies.lyapunov import PAPER, generators
from driftkeel.monitor.studies.lyapunov.properties import BATCH, DATA_SETS, QUICK_DATA_SETS, ExperimentTask, K
from driftkeel.monitor.studies.lyapunov.scoring import jaccard_trial, three_scores
from driftkeel.monitor.studies.run import Study, StudyContext

SELECTORS = ("variance", "pearson", "contingency")
DRIFTS, CONTROL = ("shifted drift", "moving drift"), "no drift"
# Each detector's sign: a low raw score should mean drift, and a high calibrated one.
DETECTORS = {"record": -1, "feature": -1, "lyapunov": -1, "calibrated_lyapunov": 1, "departure": 1}
ALARM = 3.0


NOTES = [
    generators.NOTE,
    f"Record, feature and lyapunov are the raw scores at k = {K}, read as the paper proposes: low means "
    "drift. An area of 0.5 is a coin toss, and below that the score points the wrong way.",
    f"calibrated_lyapunov is |z| of the Lyapunov score among {SHUFFLES} shuffled orders of the same blocks. "
    "departure is |z| of the daemon's statistic on growing data: how far the record chain's weights lie "
    f"from their final values. For it, each data set is fed in as at most {MOST_BLOCKS} equal windows.",
    "The spread of an area is its standard error, after DeLong. The paper's claim agrees if the raw "
    "Lyapunov score's area is over two standard errors above both 0.5 and the other raw scores' areas.",
]


def detect_batch(batch: ExperimentTask) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for index in batch.indices:
        data = generators.generate(batch.experiment, batch.seed, index)
        for selector in SELECTORS:
            about = {"experiment": batch.experiment, "data_set": index, "selector": selector}
            rows.append(
                {
                    **about,
                    **three_scores(data, selector, batch.k),
                    **_calibrated(data, selector, batch.k, index),
                }
            )
    return rows


def _calibrated(data: Dataset, selector: str, k: int, seed: int) -> dict[str, float]:
    trial = jaccard_trial(data, selector, k, SHUFFLES)
    lyapunov = increasing_score(trial, "lyapunov")
    stack = trial.tally.blocks(np.arange(0, data.rows + 1, -(-data.rows // MOST_BLOCKS)), slice(None))
    history = History()
    for window in zip(stack.counts, stack.moments, stack.cross, strict=True):
        history.add(Summary(*window))
    present = np.ones(data.width, bool)
    stream = read_stability(
        history, get_filter(selector), data.categorical, data.task, k, "jaccard", present, seed
    )
    assert stream.departure is not None
    z = departure(np.append(lyapunov.steps.mean(), lyapunov.shuffled))
    return {"calibrated_lyapunov": abs(z), "departure": abs(stream.departure)}


def conduct(run: StudyContext) -> StudyResult:
    starts = range(0, QUICK_DATA_SETS if run.quick else DATA_SETS, BATCH)
    batches = [
        ExperimentTask(name, run.seed, range(at, at + BATCH), K)
        for name in (*DRIFTS, CONTROL)
        for at in starts
    ]
    scores = pd.DataFrame([row for rows in run.map(detect_batch, batches) for row in rows])
    areas, curves = _roc(scores)
    alarms = scores.assign(share=scores.departure > ALARM).pivot_table(
        "share", "selector", "experiment", sort=False
    )
    table = areas.pivot_table("area", ["drift", "selector"], "detector", sort=False).reset_index()
    return StudyResult(
        comparisons=[_claim(rows) for _, rows in areas.groupby(["drift", "selector"], sort=False)],
        sheets=[
            ResultTable("areas", "Area under the ROC curve, for drift against no drift", table),
            ResultTable(
                "alarms", f"Share of data sets whose departure is over {ALARM:g}", alarms.reset_index()
            ),
            ResultTable("area_errors", "Areas with their standard errors", areas, on_page=False),
            ResultTable("curves", "ROC curves", curves, on_page=False),
            ResultTable("scores", "Every data set", scores, on_page=False),
        ],
        plates=[
            ResultFigure(
                "roc",
                "ROC curves of the raw and the calibrated scores as drift detectors.",
                roc_panels(curves),
            )
        ],
        notes=NOTES,
        conclusion=f"As a drift detector, the raw Lyapunov score has an area under the ROC curve of "
        f"{_span(areas, 'lyapunov')}, where 0.5 is a coin toss. "
        f"The calibrated departure has {_span(areas, 'departure')}.",
    )


def _span(areas: pd.DataFrame, detector: str) -> str:
    own = areas.area[areas.detector == detector]
    return f"{own.min():.2f} to {own.max():.2f}"


def _roc(scores: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    areas, curves = [], []
    for drift in DRIFTS:
        for selector, rows in scores[scores.experiment.isin([drift, CONTROL])].groupby(
            "selector", sort=False
        ):
            drifting = (rows.experiment == drift).to_numpy()
            for detector, sign in DETECTORS.items():
                about = {"drift": drift, "selector": selector, "detector": detector}
                evidence = sign * rows[detector].to_numpy().round(12)
                false, caught, _ = roc_curve(drifting, evidence)
                curves.append(pd.DataFrame({**about, "false_alarms": false, "caught": caught}))
                area = roc_auc_score(drifting, evidence)
                areas.append(
                    {**about, "area": area, "error": _error(evidence[drifting], evidence[~drifting])}
                )
    return pd.DataFrame(areas), pd.concat(curves, ignore_index=True)


def _error(drifting: np.ndarray, quiet: np.ndarray) -> float:
    """DeLong's standard error of the area."""
    wins = (np.sign(drifting[:, None] - quiet) + 1) / 2
    return float(
        np.sqrt(wins.mean(axis=1).var(ddof=1) / len(drifting) + wins.mean(axis=0).var(ddof=1) / len(quiet))
    )


def _claim(rows: pd.DataFrame) -> PaperComparison:
    areas = rows.set_index("detector")
    area, error = areas.area["lyapunov"], areas.error["lyapunov"]
    best = bool(area - 2 * error > max(0.5, areas.area["record"], areas.area["feature"]))
    quantity = f"{rows.drift.iloc[0]}, {rows.selector.iloc[0]}: area of the raw Lyapunov score"
    note = f"Record {areas.area['record']:.3f}, feature {areas.area['feature']:.3f}."
    return PaperComparison("Section 5.1", quantity, shown(area, error), "the best of the three", best, note)


STUDY = Study("The scores as drift detectors", PAPER, conduct)
