import nannyml
import pandas as pd

from peers.frames import Judge, categorical, strongest


def fit(reference: pd.DataFrame, window: int) -> Judge:
    names = list(reference)
    calculator = nannyml.UnivariateDriftCalculator(
        names, treat_as_categorical=categorical(reference), chunk_size=window
    ).fit(reference)

    def judge(rows: pd.DataFrame) -> list[list[str]]:
        results = calculator.calculate(rows).data.tail(len(rows) // window)
        alert, value, threshold = (
            results.xs(("jensen_shannon", part), level=(1, 2), axis=1)
            for part in ("alert", "value", "upper_threshold")
        )
        strengths = (value / threshold).where(alert.astype(bool))
        return [strongest(chunk.dropna().to_dict()) for _, chunk in strengths.iterrows()]

    return judge


def estimate(known: pd.DataFrame, late: pd.DataFrame, metric: str) -> dict[str, float]:
    """CBPE's AUC or DLE's MAE for the `late` rows as one chunk, with its confidence band."""
    shared = {"y_true": "y", "chunk_size": len(late)}
    if metric == "auc":
        name = "roc_auc"
        estimator = nannyml.CBPE([name], y_pred_proba="score", problem_type="classification_binary", **shared)
    else:
        name = "mae"
        estimator = nannyml.DLE(list(known.columns.drop(["y", "score"])), "score", metrics=[name], **shared)
    last = estimator.fit(known).estimate(late.drop(columns="y")).to_df()[name].iloc[-1]
    edges = {"value": "value", "low": "lower_confidence_boundary", "high": "upper_confidence_boundary"}
    return {edge: float(last[column]) for edge, column in edges.items()}
