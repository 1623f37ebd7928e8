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
