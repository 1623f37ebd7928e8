"""Learns columns' kinds and bins from the first windows in which they have values."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from driftkeel.connectors.tables import concat
from driftkeel.core.arrays import Codes, Floats
from driftkeel.core.association import association
from driftkeel.core.checks.dependence import choose_links
from driftkeel.core.checks.model_reader import of_version
from driftkeel.core.checks.relevance import fit_affinities
from driftkeel.core.checks.segments import choose_segments
from driftkeel.core.columns.coding import Coding, learn_coding
from driftkeel.core.columns.derived import Derivation, learn_derivation
from driftkeel.core.columns.encoding import encode
from driftkeel.core.columns.kinds import (
    CALENDAR,
    COUNTER,
    EMPTY,
    TIMESTAMP,
    Reading,
    understand,
    understand_target,
)
from driftkeel.core.columns.layout import Layout, Outcome, greater_is_commonest
from driftkeel.core.columns.sample import Sample
from driftkeel.core.columns.sketches import hash_rows, take_rows
from driftkeel.core.columns.summary import BINS
from driftkeel.core.columns.values import Column
from driftkeel.core.detection.baseline import WARM_UP
from driftkeel.core.names import find, fold
from driftkeel.core.performance.reading import list_width
from driftkeel.core.report import ColumnKind
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.roles import Roles

FEWEST_ROWS, MOST_WINDOWS, MOST_CELLS = 200, 64, 16_000_000
MOST_ROWS, DERIVED_ROWS = 40_000, 8_000
MOST_INPUTS = 32
LISTED = Reading("ignored", "a list of predictions, which is judged by the model's performance")
MOST_WATCHED = 2_000
MOST_WITH_RARE, RARE_SHARE = 200, 0.01  # columns that are filled in fewer rows are taken only up to this many
TOO_MANY = f"past the limit of {MOST_WATCHED:,} watched columns"
TOO_RARE = f"filled in under {RARE_SHARE:.0%} of rows, in a stream of over {MOST_WITH_RARE} columns"


@dataclass
class WarmUp:
    """Windows that are held until there are enough to learn from."""

    windows: list[Window] = field(default_factory=list)
    relearn: list[str] = field(default_factory=list)  # known columns that are to get new bins

    def ready(self, first: bool) -> bool:
        """A later column does not hold up the others, so it makes do with fewer windows."""
        rows = sum(window.table.num_rows for window in self.windows)
        cells = rows * self.windows[-1].table.num_columns
        enough = len(self.windows) >= (WARM_UP if first else 3) and rows >= FEWEST_ROWS
        return enough or len(self.windows) >= MOST_WINDOWS or cells >= MOST_CELLS

    @property
    def in_time_order(self) -> bool:
        """The order of a reference without event times proves nothing."""
        return self.windows[0].number >= 0 or self.windows[0].start is not None

    def table(self) -> pa.Table:
        table = concat(window.table for window in self.windows)
        if table.num_rows > MOST_ROWS:
            table = table.take(np.linspace(0, table.num_rows - 1, MOST_ROWS).astype(np.int64))
        return table


def clocks_among(table: pa.Table, roles: Roles) -> dict[str, str]:
    """The columns of a live window that only tell the time, which a shuffled reference cannot show."""
    named = (
        name
        for name in table.column_names
        if not (roles.reading(name) or roles.is_target(name) or roles.is_prediction(name))
    )
    readings = {name: understand(name, table[name], in_time_order=True) for name in named}
    return {
        name: reading.reason
        for name, reading in readings.items()
        if reading in (COUNTER, TIMESTAMP, CALENDAR)
    }


def learn_features(
    layout: Layout, table: pa.Table, names: list[str], roles: Roles, in_time_order: bool
) -> tuple[Layout, dict[str, str]]:
    """`layout` with these columns learnt, the prediction among them; and why any is left out."""
    new_columns, codings = [], list(layout.codings)
    derivations = {name: each for name, each in layout.derivations.items() if not find(name, names)}
    predictions, cells = layout.predictions, dict(zip(table.column_names, table.columns, strict=True))
    order = list(cells)
    known = {order[at]: index for index, at in layout.locate(order).items()}
    new = {name: cells[name] for name in names if name not in known}
    ignored = _beyond_limit(new, len(layout.features), roles)
    for name in [name for name in names if name not in ignored]:
        reading = None
        if roles.is_prediction(name):
            cells[name] = of_version(table, roles.version, layout.model_version)[name]
            listed = list_width(cells[name][:1000])
            reading = LISTED if listed else _read_outcome(cells[name], roles.kind(name))
        reading = reading or roles.reading(name) or understand(name, cells[name], in_time_order=in_time_order)
        if reading.kind == "ignored" and (derivation := learn_derivation(cells[name], reading)):
            derivations[name] = derivation
            _place_parts(codings, name, derivation, cells[name])
            continue
        if reading.kind == "ignored" or cells[name].null_count == table.num_rows:
            ignored[name] = reading.reason or EMPTY.reason
            continue
        index = _place(codings, known.get(name), learn_coding(name, reading.kind, cells[name]))
        if roles.is_prediction(name):
            predictions = list(dict.fromkeys([*predictions, index]))
        else:
            new_columns.append(index)
    layout = replace(layout, version=layout.version + 1, codings=codings, derivations=derivations)
    if predictions:  # of two classes, the second is by convention the positive one
        *others, last = predictions if layout.prediction is None else [*predictions[1:], layout.prediction]
        layout = replace(layout, prediction=last, other_predictions=others)
    if new_columns:
        values = _encode(layout, table[:: max(table.num_rows // 4000, 1)])[0]
        hashes = hash_rows(values, layout.features)[:1000]
        pairs, partners = choose_links(
            layout, Sample(layout, take_rows(values, np.arange(values.shape[1]))), new_columns
        )
        layout = replace(
            layout,
            pairs=sorted({*layout.pairs, *pairs}),
            partners=layout.partners | partners,
            unique_rows=bool(len(np.unique(hashes)) > len(hashes) / 2),
        )
    segments, segmented = choose_segments(layout, roles.segment_columns(layout))
    layout = replace(
        layout, segments=segments, segmented=segmented, model_inputs=_model_inputs(layout, table)
    )
    affinities = {index: value for index, value in layout.affinities.items() if index not in new_columns}
    return replace(layout, affinities=affinities), ignored


def learn_target(layout: Layout, table: pa.Table, roles: Roles) -> Layout:
    """`layout` with the target learnt, and its categories' affinities."""
    name = find(roles.target or "", table.column_names)
    assert name is not None
    codings = list(layout.codings)
    coding = learn_coding(name, _read_outcome(table[name], roles.kind(name)).kind, table[name])
    target = _place(codings, layout.target, coding)
    layout = replace(
        layout,
        version=layout.version + 1,
        codings=codings,
        target=target,
        commonest_is_positive=greater_is_commonest(coding),
    )
    return replace(layout, affinities=_affinities(layout, table))


def _beyond_limit(new: dict[str, Column], watched: int, roles: Roles) -> dict[str, str]:
    """The new columns that there is no room for, and why. The fullest get it; named ones need none."""
    left_out = {}
    for name in sorted(new, key=lambda name: new[name].null_count):
        filled = 1 - new[name].null_count / len(new[name])
        if roles.is_named(name) or not filled:
            continue
        if watched >= (MOST_WITH_RARE if filled < RARE_SHARE else MOST_WATCHED):
            left_out[name] = TOO_RARE if filled < RARE_SHARE else TOO_MANY
        watched += name not in left_out
    return left_out


def _read_outcome(column: Column, kind: ColumnKind | None) -> Reading:
    task = understand_target(column, kind)
    return EMPTY if task == "none" else Reading("numeric" if task == "numeric" else "categorical")


def _place(codings: list[Coding], index: int | None, coding: Coding) -> int:
    index = len(codings) if index is None else index
    codings[index : index + 1] = [coding]
    return index


def _place_parts(codings: list[Coding], source: str, derivation: Derivation, column: Column) -> None:
    known = {
        coding.part: index for index, coding in enumerate(codings) if fold(coding.source) == fold(source)
    }
    values = derivation.derive(column[:: max(len(column) // DERIVED_ROWS, 1)])
    for place, (part, own) in enumerate(zip(derivation.parts, values, strict=True)):
        coding = learn_coding(part.name(source), part.kind, own)
        _place(codings, known.get(place), replace(coding, source=source, part=place))


def _encode(layout: Layout, table: pa.Table) -> tuple[Floats, Codes]:
    return encode(layout, table, layout.locate(table.column_names), [table.num_rows])[0]


def _joint_counts(codes: Codes, outcome: Outcome, column: int) -> Floats:
    """By the column's bin and the outcome's class, each with the missing last."""
    width = outcome.class_count + 1
    cells = codes[column].astype(np.int64) * width + outcome.class_of_bin[codes[outcome.index]]
    return np.bincount(cells, minlength=(BINS + 1) * width).reshape(-1, width).astype(np.float64)


def _model_inputs(layout: Layout, table: pa.Table) -> list[int]:
    """The features that say most about the prediction."""
    features, outcome = layout.features, layout.outcome(labelled=False)
    if outcome is not None and len(features) > MOST_INPUTS:
        codes = _encode(layout, table[:: max(table.num_rows // 4000, 1)])[1]
        links = association(np.array([_joint_counts(codes, outcome, column) for column in features]))
        features = features[np.argsort(-np.nan_to_num(links), kind="stable")]
    return sorted(features[:MOST_INPUTS].tolist())


def _affinities(layout: Layout, table: pa.Table) -> dict[int, Floats]:
    outcome = layout.outcome(labelled=True)
    if outcome is None:
        return {}
    codes = _encode(layout, table)[1]
    affinities: dict[int, Floats] = {}
    for index in layout.features.tolist():
        fitted = fit_affinities(
            layout.codings[index], _joint_counts(codes, outcome, index)[:BINS, :-1], outcome
        )
        affinities |= {} if fitted is None else {index: fitted}
    return affinities
