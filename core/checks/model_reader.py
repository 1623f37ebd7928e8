"""Reads a window's predictions, labels and model versions into its summary."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Codes, Floats, Ints, Mask
from driftkeel.core.columns.coding import MISSING
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.values import Column, as_text
from driftkeel.core.names import find
from driftkeel.core.performance.model import Model, ModelWindow, SampledRows, Scored
from driftkeel.core.performance.samples import SAMPLE_ROWS, sampled_rows
from driftkeel.core.performance.summary import summarise, summarise_segments

MOST_VERSIONS = 8  # in one window
SEGMENTED_ROWS = 20_000  # of one window
SAMPLED_CELLS = 24_000


@dataclass(frozen=True)
class RowVersions:
    rows: dict[str, int]  # of the commonest, the commonest first
    places: Ints  # each row's version among those; -1 if it has none, and MOST_VERSIONS if it is rarer

    def other_than(self, name: str | None) -> Mask:
        """A row that names no version counts as this one's."""
        own = list(self.rows).index(name) if name in self.rows else -1
        return np.asarray((self.places != own) & (self.places >= 0) & (name is not None))


def read_versions(table: pa.Table, column: str | None) -> RowVersions:
    if not (name := column and find(column, table.schema.names)):
        return RowVersions({}, np.full(table.num_rows, -1))
    coded = as_text(table[name]).dictionary_encode()
    codes = coded.indices.fill_null(len(coded.dictionary)).to_numpy()
    counts = np.bincount(codes, minlength=len(coded.dictionary) + 1)[:-1]
    common = np.argsort(-counts, kind="stable")[:MOST_VERSIONS]
    places = np.append(np.full(len(counts), MOST_VERSIONS), -1)
    places[common] = np.arange(len(common))
    names = coded.dictionary.take(common).to_pylist()
    return RowVersions(dict(zip(names, counts[common].tolist(), strict=True)), places[codes])


def commonest_version(table: pa.Table, column: str | None) -> str | None:
    return next(iter(read_versions(table, column).rows), None)


def of_version(table: pa.Table, column: str | None, version: str | None) -> pa.Table:
    others = read_versions(table, column).other_than(version)
    return table.filter(pa.array(~others)) if others.any() else table


@dataclass(frozen=True)
class ModelReader:
    layout: Layout
    predictions: tuple[str, ...]
    target: str | None
    version: str | None

    def column(self, table: pa.Table, name: str | None) -> Column | None:
        """By the name in the settings, or by the one that it has been given since."""
        index = self.layout.find(name) if name else None
        names = [name] if index is None else [self.layout.codings[index].name, name]
        found = (find(each, table.schema.names) for each in names if each)
        return next((table[each] for each in found if each), None)

    def outputs(self, table: pa.Table) -> dict[str, Column]:
        """The prediction's columns. One that is absent is empty."""
        found = {name: self.column(table, name) for name in self.predictions}
        return {name: pa.nulls(len(table)) if each is None else each for name, each in found.items()}

    def read(self, table: pa.Table, values: Floats, codes: Codes, labelled: bool) -> tuple[ModelWindow, int]:
        """Blanks the predictions of other versions than the baseline's in `values` and `codes`, and returns
        how many rows those are too."""
        layout, outputs, versions = self.layout, self.outputs(table), read_versions(table, self.version)
        target = self.column(table, self.target) if labelled and layout.target is not None else None
        labels = 0 if target is None else int(np.count_nonzero(codes[layout.target] != MISSING))
        others, scored = versions.other_than(layout.model_version), None
        if layout.model and target is not None and labels:
            scored = self.score(layout.model, outputs, target, versions, codes)
        sample = self._sample(outputs, target, values) if outputs and self.target else None
        if masked := int(np.count_nonzero(others)):
            for column in layout.predictions:
                values[column, others], codes[column, others] = np.nan, MISSING
        return ModelWindow(labels, versions.rows, sample, scored), masked

    def score(
        self, model: Model, outputs: dict[str, Column], target: Column, versions: RowVersions, codes: Codes
    ) -> Scored:
        prediction, labels = model.relation.read(outputs, target)
        segments = self.layout.segment_table[: model.most_segments]
        own = np.flatnonzero(~versions.other_than(self.layout.model_version))
        drawn = own[sampled_rows(len(own), SEGMENTED_ROWS)] if len(segments) else own[:0]
        which, inside = np.nonzero(codes[segments[:, :1], drawn] == segments[:, 1:])
        rows = np.concatenate([own, drawn, drawn[inside]])
        parts = np.concatenate([np.repeat([0, 1], [len(own), len(drawn)]), which + 2])
        by_version = {}
        if versions.rows:
            each = summarise_segments(model.coarse, prediction, labels, versions.places, len(versions.rows))
            by_version = {name: each[at] for at, name in enumerate(versions.rows) if each.rows[at]}
        return Scored(
            model.number,
            summarise(model.task, prediction, labels),
            summarise_segments(model.coarse, prediction[rows], labels[rows], parts, len(segments) + 2),
            segments,
            by_version,
        )

    def _sample(self, outputs: dict[str, Column], target: Column | None, values: Floats) -> SampledRows:
        columns = np.array(self.layout.model_inputs, np.int64)
        width = len(columns) + max(len(outputs), self.layout.model.relation.width if self.layout.model else 0)
        kept = sampled_rows(values.shape[1], min(SAMPLED_CELLS // width, SAMPLE_ROWS))
        with np.errstate(over="ignore"):
            features = values[columns[:, None], kept].astype(np.float32)
        places = pa.array(kept)  # taking copies, so that no sample keeps its whole batch in memory
        labels = pa.table({"target": pa.nulls(len(kept)) if target is None else target.take(places)})
        return SampledRows(columns, features, pa.table(outputs).take(places), labels)
