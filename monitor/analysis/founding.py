"""Learns columns' kinds and bins from the first windows in which they have values."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from driftkeel.connectors.tables import concat
from driftkeel.core.arrays import Codes, Floats
from driftkeel.core.coding import Coding, learn_coding
from driftkeel.core.columns import EMPTY, Reading, understand, understand_target
from driftkeel.core.detection.baseline import FEWEST_WINDOWS
from driftkeel.core.detection.checks.dependence import choose_pairs
from driftkeel.core.detection.checks.performance import loss_name, row_losses
from driftkeel.core.detection.checks.relevance import fit_affinities
from driftkeel.core.detection.digest import encode
from driftkeel.core.detection.layout import Layout
from driftkeel.core.names import find
from driftkeel.core.report import ColumnKind
from driftkeel.core.summary import BINS
from driftkeel.core.values import Column
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.roles import Roles

FEWEST_ROWS, MOST_WINDOWS, MOST_CELLS = 200, 64, 16_000_000
MOST_ROWS = 40_000


@dataclass
class Nursery:
    """Windows that are held until there are enough to learn from."""

    windows: list[Window] = field(default_factory=list)
    relearn: list[str] = field(default_factory=list)  # known columns that are to get new bins

    def ready(self, first: bool) -> bool:
        """A later column does not hold up the others, so it makes do with fewer windows."""
        rows = sum(window.table.num_rows for window in self.windows)
        cells = rows * self.windows[-1].table.num_columns
        enough = len(self.windows) >= (FEWEST_WINDOWS if first else 3) and rows >= FEWEST_ROWS
        return enough or len(self.windows) >= MOST_WINDOWS or cells >= MOST_CELLS

    def table(self) -> pa.Table:
        table = concat(window.table for window in self.windows)
        if table.num_rows > MOST_ROWS:
            table = table.take(np.linspace(0, table.num_rows - 1, MOST_ROWS).astype(np.int64))
        return table


def found_features(
    layout: Layout, table: pa.Table, names: list[str], roles: Roles
) -> tuple[Layout, dict[str, str]]:
    """`layout` with these columns learnt, the prediction among them; and why any is left out."""
    ignored, newcomers, codings = {}, [], list(layout.codings)
    prediction, cells = layout.prediction, dict(zip(table.column_names, table.columns, strict=True))
    order = list(cells)
    known = {order[at]: index for index, at in layout.locate(order).items()}
    for name in names:
        reading = _read_outcome(cells[name], roles.kind(name)) if roles.is_prediction(name) else None
        reading = reading or roles.reading(name) or understand(name, cells[name], in_time_order=True)
        if reading.kind == "ignored" or cells[name].null_count == table.num_rows:
            ignored[name] = reading.reason or EMPTY.reason
            continue
        index = _place(codings, known.get(name), learn_coding(name, reading.kind, cells[name]))
        if roles.is_prediction(name):
            prediction = index
        else:
            newcomers.append(index)
    layout = replace(layout, version=layout.version + 1, codings=codings, prediction=prediction)
    if newcomers:
        codes = _encode(layout, table[:: max(table.num_rows // 4000, 1)])
        layout = replace(layout, pairs=sorted({*layout.pairs, *choose_pairs(layout, codes, newcomers)}))
    affinities = {index: value for index, value in layout.affinities.items() if index not in newcomers}
    return replace(layout, affinities=affinities), ignored


def found_target(layout: Layout, table: pa.Table, roles: Roles) -> Layout:
    """`layout` with the target learnt, and what hangs on it: the loss, and categories' affinities."""
    name = find(roles.target or "", table.column_names)
    assert name is not None
    codings = list(layout.codings)
    coding = learn_coding(name, _read_outcome(table[name], roles.kind(name)).kind, table[name])
    target, loss = _place(codings, layout.target, coding), layout.loss
    at = layout.locate(table.column_names).get(-1 if layout.prediction is None else layout.prediction)
    if (
        at is not None
        and layout.prediction is not None
        and (measure := loss_name(coding, codings[layout.prediction]))
    ):
        losses = pa.array(row_losses(measure, coding, table[name], table.column(at)))
        loss = _place(codings, loss, learn_coding(measure, "numeric", losses))
    layout = replace(layout, version=layout.version + 1, codings=codings, target=target, loss=loss)
    return replace(layout, affinities=_affinities(layout, table))


def _read_outcome(column: Column, kind: ColumnKind | None) -> Reading:
    task = understand_target(column, kind)
    return EMPTY if task == "none" else Reading("numeric" if task == "numeric" else "categorical")


def _place(codings: list[Coding], index: int | None, coding: Coding) -> int:
    index = len(codings) if index is None else index
    codings[index : index + 1] = [coding]
    return index


def _encode(layout: Layout, table: pa.Table) -> Codes:
    cells = table.columns
    columns = {index: cells[at] for index, at in layout.locate(table.column_names).items()}
    return encode(layout, columns, table.num_rows)[1]


def _affinities(layout: Layout, table: pa.Table) -> dict[int, Floats]:
    outcome = layout.outcome(labelled=True)
    if outcome is None or not layout.categorical.any():
        return {}
    codes, width = _encode(layout, table).astype(np.int64), outcome.class_count + 1
    classes = outcome.class_of_bin[codes[outcome.index]]
    affinities: dict[int, Floats] = {}
    for index in layout.features[layout.categorical].tolist():
        joint = np.bincount(codes[index] * width + classes, minlength=(BINS + 1) * width).reshape(-1, width)
        fitted = fit_affinities(layout.codings[index], joint[:BINS, :-1].astype(np.float64), outcome)
        affinities |= {} if fitted is None else {index: fitted}
    return affinities
