import pandas as pd
import whylogs as why
from whylogs.viz.drift.column_drift_algorithms import calculate_drift_scores

from peers.frames import Judge, strongest, windows


def fit(reference: pd.DataFrame, window: int) -> Judge:
    baseline = why.log(reference).view()

    def flagged(rows: pd.DataFrame) -> list[str]:
        scores = calculate_drift_scores(why.log(rows).view(), baseline, with_thresholds=True)
        drifted = {
            name: score for name, score in scores.items() if score and score["drift_category"] == "DRIFT"
        }
        return strongest({name: -score["pvalue"] for name, score in drifted.items()})

    return lambda rows: [flagged(part) for part in windows(rows, window)]
