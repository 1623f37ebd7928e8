import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.legacy.calculations.stattests import get_stattest
from evidently.metrics import DriftedColumnsCount
from evidently.presets import DataDriftPreset

from peers.frames import Judge, categorical, strongest, windows


def preset(reference: pd.DataFrame, batch: pd.DataFrame) -> dict[str, bool]:
    """Whether the preset finds drift in any column, and in the half of them that makes a data set's drift."""
    definition = _definition(reference.select_dtypes(exclude=["datetime", "datetimetz"]))
    datasets = (Dataset.from_pandas(rows, definition) for rows in (batch, reference))
    drifted = Report([DataDriftPreset()]).run(*datasets).dict()["metrics"][0]["value"]
    return {"any_column": bool(drifted["count"]), "dataset": bool(drifted["share"] >= 0.5)}


def _definition(reference: pd.DataFrame) -> DataDefinition:
    categories = categorical(reference)
    numbers = [name for name in reference if name not in categories]
    return DataDefinition(numerical_columns=numbers, categorical_columns=categories)


def fit_timed(reference: pd.DataFrame, window: int) -> Judge:
    """The quickest documented report. It counts the drifted columns and does not name them."""
    definition = _definition(reference)
    baseline = Dataset.from_pandas(reference, definition)

    def drifted(rows: pd.DataFrame) -> list[str]:
        snapshot = Report([DriftedColumnsCount()]).run(Dataset.from_pandas(rows, definition), baseline)
        return ["?"] * int(snapshot.dict()["metrics"][0]["value"]["count"])

    return lambda rows: [drifted(part) for part in windows(rows, window)]


def fit(reference: pd.DataFrame, window: int) -> Judge:
    """The tests that a report runs, called directly: a report that names columns is ten times slower."""
    categories = categorical(reference)
    columns = {name: (reference[name].dropna(), "cat" if name in categories else "num") for name in reference}

    def flagged(rows: pd.DataFrame) -> list[str]:
        results = {}
        for name, (before, kind) in columns.items():
            after = rows[name].dropna()
            results[name] = get_stattest(before, after, kind, None)(before, after, kind, None)
        return strongest({name: result.drift_score for name, result in results.items() if result.drifted})

    def judge(rows: pd.DataFrame) -> list[list[str]]:
        found = [flagged(part) for part in windows(rows, window)]
        if len(fit_timed(reference, window)(rows.tail(window))[0]) != len(found[-1]):
            raise RuntimeError("Evidently's report and its tests disagree")
        return found

    return judge
