"""What watching a model adds to a stream: processor time for a window and an estimate, and checkpoint size.

python benchmarks/model_cost.py

Each stream has LABELLED windows and then some that await their labels. It is analysed with its prediction,
and with that column ignored. With 64 of each kind, as many rows are kept as ever are.
"""

from dataclasses import dataclass
from time import process_time

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.settings import StreamSettings

ROWS, LABELLED, WARM_UP = 1000, 64, 32


@dataclass(frozen=True)
class Stream:
    columns: int
    classes: int  # 0 for a number
    unlabelled: int

    def window(self, number: int) -> Window:
        random = np.random.default_rng(number)
        x = random.standard_normal((self.columns, ROWS))
        signals = x[:5].T @ np.random.default_rng(0).standard_normal((5, max(self.classes, 1)))
        noisy = signals + random.gumbel(size=signals.shape)
        target = noisy.argmax(axis=1) if self.classes else noisy[:, 0]
        score = softmax(signals, axis=1) if self.classes else signals
        table = {f"x{at}": values for at, values in enumerate(x)}
        table["score"] = pa.array(list(score)) if self.classes > 2 else score[:, -1].copy()
        table["y"] = pa.array(target, mask=np.full(ROWS, number >= LABELLED))
        return Window(number, number * ROWS, pa.table(table))


def watch(stream: Stream, **role: object) -> tuple[Analysis, float]:
    """The analysis, and its median time for a labelled window."""
    kind = "categorical" if stream.classes else "numeric"
    settings = StreamSettings.model_validate({"target": "y", "window": ROWS, "columns": {"y": kind}} | role)
    analysis, times = Analysis(settings), []
    for window in map(stream.window, range(LABELLED + stream.unlabelled)):
        began = process_time()
        analysis.observe(window)
        times.append(process_time() - began)
    return analysis, float(np.median(times[WARM_UP:LABELLED]))


def measure(stream: Stream, **role: object) -> list[float]:
    analysis, window = watch(stream, **role)
    began = process_time()
    analysis.recompute()
    return [window, process_time() - began, len(analysis.dump())]


def main() -> None:
    measure(Stream(8, 2, 1), prediction="score")  # loads the kernels
    print("| Columns | Task | Unlabelled windows | A window | A refresh | Checkpoint |")
    print("|--:|---|--:|--:|--:|--:|")
    for stream in (Stream(8, 2, 8), Stream(8, 0, 8), Stream(8, 10, 8), Stream(200, 2, 64)):
        without, watched = measure(stream, ignore=["score"]), measure(stream, prediction="score")
        styles = zip((1e3, 1, 1e-6), ("ms", "s", "MB"), without, watched, strict=True)
        cells = [f"{a * factor:.1f} → {b * factor:.1f} {unit}" for factor, unit, a, b in styles]
        task = f"{stream.classes} classes" if stream.classes else "A number"
        print("| " + " | ".join([str(stream.columns), task, str(stream.unlabelled), *cells]) + " |")


if __name__ == "__main__":
    main()
