"""Learns how a stream's prediction relates to its target, from the first labels that can show it."""

from dataclasses import dataclass, replace

import pyarrow as pa

from driftkeel.core.checks.model_reader import ModelReader, of_version
from driftkeel.core.performance.model import Model
from driftkeel.core.performance.relate import Incomparable, relate
from driftkeel.core.performance.summary import summarise
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.warm_up import MOST_WINDOWS, WarmUp

RETRY_WINDOWS = 4
MOST_HELD_CELLS = 1_000_000


@dataclass
class ModelWarmUp(WarmUp):
    reason: str = ""  # why the prediction cannot be compared with the target
    given_up: bool = False  # more labels would not change that
    outdated: bool = False  # the layout's model is that of an earlier prediction or target
    untried: int = 0  # windows

    def hold(self, window: Window, reader: ModelReader) -> None:
        """Only the columns that concern the model are kept."""
        names = filter(None, (*reader.predictions, reader.target, reader.version))
        columns = {name: own for name in names if (own := reader.column(window.table, name)) is not None}
        window = replace(window, table=pa.table(columns))
        self.windows.append(window)
        self.untried += 1
        while len(self.windows) > MOST_WINDOWS or (
            sum(len(w.table) for w in self.windows[1:]) * window.table.num_columns > MOST_HELD_CELLS
        ):
            del self.windows[0]

    @property
    def due(self) -> bool:
        return self.untried >= RETRY_WINDOWS


def learn_model(reader: ModelReader, table: pa.Table, threshold: float | None) -> Model | Incomparable:
    layout = reader.layout
    assert layout.target is not None
    table = of_version(table, reader.version, layout.model_version)
    outputs, target = reader.outputs(table), reader.column(table, reader.target)
    target = pa.nulls(len(table)) if target is None else target
    found = relate(
        outputs, target, numeric=not layout.codings[layout.target].categorical, threshold=threshold
    )
    if isinstance(found, Incomparable):
        return found
    return Model(layout.version, found, summarise(found.task.coarse(), *found.read(outputs, target)))
