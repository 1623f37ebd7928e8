import pandas as pd
from river.drift import ADWIN

from peers.frames import Judge, coder


def fit(reference: pd.DataFrame, window: int) -> Judge:
    coded, detectors = coder(reference), {name: ADWIN() for name in reference}

    def judge(rows: pd.DataFrame) -> list[list[str]]:
        found = []
        for name, column in coded(rows).items():
            detector, present = detectors[name], column.reset_index(drop=True).dropna()
            update = detector.update
            for place, value in enumerate(present.tolist()):
                update(value)
                if detector.drift_detected:
                    found.append((present.index[place], name))
        flagged: list[list[str]] = [[] for _ in range(0, len(rows), window)]
        for row, name in sorted(found):
            flagged[row // window].append(name)
        return flagged

    judge(reference)
    return judge
