"""The columns that a stream is watched on, and the part that each plays."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, Mask
from driftkeel.core.columns.binning import TARGET_BINS, target_classes
from driftkeel.core.columns.coding import MISSING, RARE, Coding
from driftkeel.core.columns.derived import Derivation
from driftkeel.core.columns.kinds import sort_levels
from driftkeel.core.columns.summary import BINS
from driftkeel.core.dataset import Task
from driftkeel.core.names import fold
from driftkeel.core.performance.model import Model

MOST_CONTRASTS = 12
FEWEST_OFF_MODE = 16  # rows


@dataclass(frozen=True)
class Contrast:
    """A score for each class of an outcome. Relevance is a feature's correlation with it."""

    label: str  # such as "y = 1"
    weights: Floats


@dataclass(frozen=True)
class Outcome:
    """The target or the prediction, with its bins grouped into the classes of a summary."""

    index: int
    coding: Coding
    commonest_is_positive: bool  # of two classes

    @cached_property
    def class_count(self) -> int:
        return min(len(self.coding.levels), RARE) + 1 if self.coding.categorical else TARGET_BINS

    @cached_property
    def class_of_bin(self) -> Codes:
        ranks = np.arange(BINS) if self.coding.categorical else target_classes(self.coding.shares)
        return np.append(np.minimum(ranks, self.class_count - 1), self.class_count).astype(np.uint8)

    @cached_property
    def shares(self) -> Floats:
        return self._by_class(self.coding.shares)

    @property
    def task(self) -> Task:
        if not self.coding.categorical:
            return "numeric"
        return "binary" if len(self.coding.levels) <= 2 else "multiclass"

    @cached_property
    def contrasts(self) -> list[Contrast]:
        name, levels, classes = self.coding.name, self.coding.levels, np.eye(self.class_count)
        if not self.coding.categorical:
            sums = self._by_class(self.coding.shares * self.coding.scores)
            return [Contrast(name, sums / np.maximum(self.shares, 1e-12))]
        if len(levels) > 2:
            return [
                Contrast(f"{name} = {level}", classes[at]) for at, level in enumerate(levels[:MOST_CONTRASTS])
            ]
        if self.commonest_is_positive:
            return [Contrast(f"{name} = {levels[0]}", classes[0])]
        return [
            Contrast(
                f"{name} = {levels[1]}" if levels[1:] else f"{name} other than {levels[0]}", 1 - classes[0]
            )
        ]

    @cached_property
    def contrast_weights(self) -> Floats:
        return np.array([contrast.weights for contrast in self.contrasts])

    def _by_class(self, by_bin: Floats) -> Floats:
        return np.bincount(self.class_of_bin[:MISSING], by_bin, self.class_count).astype(np.float64)


@dataclass(frozen=True)
class Segment:
    """The rows in which a column has one value."""

    column: int
    code: int


@dataclass(frozen=True)
class Layout:
    """Columns keep their index for life. One that is dropped stays, so that it is known if it returns."""

    version: int = 0
    codings: list[Coding] = field(default_factory=list)
    target: int | None = None
    prediction: int | None = None
    loss: int | None = None  # a derived column of format 1. It keeps its place, and is never filled
    commonest_is_positive: bool = False  # of a binary target: which class a probability is that of
    pairs: list[tuple[int, int]] = field(default_factory=list)  # whose dependence is watched
    affinities: dict[int, Floats] = field(default_factory=dict)  # by feature: its levels' mean target score
    aliases: dict[str, int] = field(default_factory=dict)  # earlier names of renamed columns
    partners: dict[int, list[int]] = field(default_factory=dict)  # by feature: those that say most about it
    window_rows: int = 1000  # in the first windows
    unique_rows: bool = False  # whether most rows differ, so that equal ones are copies, not chance
    segments: list[Segment] = field(default_factory=list)
    segmented: list[int] = field(default_factory=list)  # the numeric columns that are watched by segment
    other_predictions: list[int] = field(default_factory=list)  # where there is a column for each class
    model: Model | None = None
    model_version: str | None = None  # the one whose predictions and performance are the baseline
    model_inputs: list[int] = field(default_factory=list)  # the features that performance is estimated from
    derivations: dict[str, Derivation] = field(default_factory=dict)  # by source column

    @property
    def predictions(self) -> list[int]:
        return [] if self.prediction is None else [self.prediction, *self.other_predictions]

    @cached_property
    def features(self) -> Ints:
        roles = {self.target, self.loss, *self.predictions, *self.parts}
        return np.array([index for index in range(len(self.codings)) if index not in roles], np.int64)

    @cached_property
    def parts(self) -> list[int]:
        """The derived columns. They are watched, but are no features."""
        return [index for index, coding in enumerate(self.codings) if coding.source]

    def columns_of(self, name: str) -> list[int]:
        """The column of this name, or its parts."""
        parts = [index for index in self.parts if fold(self.codings[index].source) == fold(name)]
        return parts + ([] if (index := self.find(name)) is None else [index])

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self.codings[index].name for index in self.features)

    @cached_property
    def categorical(self) -> Mask:
        """By feature."""
        return np.array([self.codings[index].categorical for index in self.features], np.bool_)

    @cached_property
    def _spellings(self) -> dict[str, int]:
        names = self.aliases | {c.name: index for index, c in enumerate(self.codings) if index != self.loss}
        return {fold(name): index for name, index in names.items()} | names

    def find(self, name: str) -> int | None:
        return self._spellings.get(name, self._spellings.get(fold(name)))

    def locate(self, names: Sequence[str]) -> dict[int, int]:
        """Each column's position among `names`, if it has one. An exact name wins over other spellings."""
        found = [(index, at) for at, name in enumerate(names) if (index := self.find(name)) is not None]
        return dict(found) | {index: at for index, at in found if names[at] == self.codings[index].name}

    @cached_property
    def edges(self) -> Floats:
        return np.array([coding.edges for coding in self.codings])

    @cached_property
    def origins(self) -> Floats:
        return np.array([coding.origin for coding in self.codings])

    @cached_property
    def is_categorical(self) -> Mask:
        return np.array([coding.categorical for coding in self.codings], np.bool_)

    @cached_property
    def compression(self) -> Floats:
        """By column: the `scale` and `unit` of its coding."""
        return np.array([(coding.scale, coding.unit) for coding in self.codings])

    @cached_property
    def segment_key(self) -> int:
        """Tells one choice of segments and their columns from another."""
        return zlib.crc32(repr((self.segments, self.segmented)).encode())

    @cached_property
    def segment_table(self) -> Ints:
        """By segment: its column and code."""
        return np.array([(each.column, each.code) for each in self.segments], np.int64).reshape(-1, 2)

    @cached_property
    def _outcomes(self) -> dict[bool, Outcome]:
        outcomes = {}
        if self.prediction is not None:
            coding = self.codings[self.prediction]
            outcomes[False] = Outcome(self.prediction, coding, greater_is_commonest(coding))
        if self.target is not None:
            outcomes[True] = Outcome(self.target, self.codings[self.target], self.commonest_is_positive)
        return outcomes

    def outcome(self, labelled: bool) -> Outcome | None:
        """What relevance is measured against: the target, or without labels the prediction."""
        return self._outcomes.get(labelled)

    def is_sparse(self, column: int, share: float = 1.0) -> bool:
        """Whether, in this share of a window's rows, a column is nearly all one value: too few others are
        left to have a spread."""
        coding = self.codings[column]
        others = 1 - float(coding.shares.max())
        return others < 0.25 and others * share * self.window_rows < FEWEST_OFF_MODE

    def numeric(self, labelled: bool) -> list[int]:
        return [column for column in self.watched(labelled) if self.codings[column].kind == "numeric"]

    def watched(self, labelled: bool) -> list[int]:
        """The columns whose own distribution can be judged with labels only, or else without."""
        if labelled:
            return [] if self.target is None else [self.target]
        return [*self.features.tolist(), *self.parts, *self.predictions]


def greater_is_commonest(coding: Coding) -> bool:
    """By convention 1 and true are the positive class. Of two words, the rarer is."""
    if coding.has_only_words or len(coding.levels) == 1:
        return coding.levels in (["1"], ["true"])
    return sort_levels(coding.levels)[-1] == coding.levels[0]
