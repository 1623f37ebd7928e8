import numpy as np
import pandas as pd
from alibi_detect.cd import TabularDrift

from peers.frames import Judge, categorical, coder, windows


def fit(reference: pd.DataFrame, window: int) -> Judge:
    coded, names = coder(reference), reference.columns
    categories = dict.fromkeys(map(names.get_loc, categorical(reference)))
    detector = TabularDrift(coded(reference).to_numpy(float), categories_per_feature=categories)

    def flagged(rows: pd.DataFrame) -> list[str]:
        result = detector.predict(rows.to_numpy(float))["data"]
        p_values = result["p_val"]
        return [names[column] for column in np.argsort(p_values) if p_values[column] < result["threshold"]]

    return lambda rows: [flagged(part) for part in windows(coded(rows), window)]
