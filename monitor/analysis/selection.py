"""Feature selection on a stream's growing data and recent windows, and a change in what is selected."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.association import association
from driftkeel.core.checks.registry import STABILITY_BUDGET
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.summary import Summary, stack
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.dataset import Task
from driftkeel.core.history import History
from driftkeel.core.report import RecentStability, StabilityPoint
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.selectors.registry import default_k, default_selector, get_filter
from driftkeel.core.similarity import get_similarity
from driftkeel.core.stability.chains import SHUFFLES
from driftkeel.core.stability.departure import Shift
from driftkeel.core.stability.horizon import HORIZON, Block, Horizon
from driftkeel.core.stability.recent import RecentReader
from driftkeel.core.stability.streaming import StabilityReading, Turn, movers, read_stability, select
from driftkeel.core.window import Moment, row_range
from driftkeel.core.wording import listed
from driftkeel.monitor.analysis.settings import AnalysisSettings

SHORTEST_INTERVAL = 8
FEWEST_BLOCKS = 4  # on each side of a turn
WANDERING = 0.4  # the serial correlation from which a feature's weight is not steady
CLEAR = 6.0  # standard errors between blocks, by which a feature's weight must have moved


@dataclass
class Growth:
    """The stream's summaries, and what has been read from them at fixed window numbers."""

    history: History = field(default_factory=History)
    starts: list[Moment] = field(default_factory=list)  # of the history's blocks
    end: Moment | None = None
    points: list[StabilityPoint] = field(default_factory=list)
    due: int = SHORTEST_INTERVAL
    reported: list[int] = field(default_factory=list)  # features whose move has had its incident
    horizon: Horizon = field(default_factory=Horizon)

    def add(self, window: WindowSummary, summary: Summary, layout: Layout) -> None:
        features, span = layout.features, self.history.span
        summary = summary.unlabelled() if layout.target is None else summary
        self.history.add(summary.take(features))
        self.starts = self.starts if self.history.span == span else self.starts[::2]
        self.starts += [window.start] * (len(self.history.blocks) - len(self.starts))
        self.end = window.end
        self.horizon.newest.append(Block(window.start, window.end, summary, window.unobserved))

    def follow(self, was: Layout, layout: Layout, learnt: list[int]) -> None:
        """Change to a layout in which the `learnt` columns are new, or have new bins."""
        self.history.widen(len(layout.features))
        self.horizon.forget(learnt)
        for feature, column in enumerate(layout.features.tolist()):
            if column in learnt and column < len(was.codings):
                self.history.recode(feature, was.codings[column], layout.codings[column])

    @property
    def interval(self) -> int:
        """Growing data changes ever more slowly, so it is read ever less often."""
        return max(SHORTEST_INTERVAL, self.history.windows // 3)


@dataclass(frozen=True)
class SelectionChange:
    features: list[int]  # those that moved, the furthest first
    summary: str
    onset: Moment
    earliest: int  # the first window in which it may have begun
    effect: float  # as a multiple of the least that is reported
    steady: bool  # whether those features' weights had varied little more than sampling makes them


@dataclass(frozen=True)
class Selection:
    """A stream's selector and budget, as set or as chosen from its target and width."""

    settings: AnalysisSettings
    layout: Layout
    present: Mask  # by feature

    @property
    def task(self) -> Task:
        outcome = self.layout.outcome(labelled=True)
        return outcome.task if outcome else "none"

    @property
    def filter(self) -> Filter:
        return get_filter(self.settings.selector or default_selector(self.task))

    @property
    def k(self) -> int:
        return self.settings.k or default_k(len(self.present))

    def read(self, growth: Growth, shuffles: int = SHUFFLES) -> StabilityReading:
        categorical, settings = self.layout.categorical, self.settings
        return read_stability(
            growth.history,
            self.filter,
            categorical,
            self.task,
            self.k,
            settings.similarity,
            self.present,
            settings.seed,
            shuffles,
        )

    @cached_property
    def _reader(self) -> RecentReader:
        return RecentReader(self.filter, self.layout.features, self.layout.categorical, self.task, self.k)

    def shift(self, growth: Growth) -> Shift | None:
        return self._reader.shift(growth.horizon, self.settings.min_effect)

    def read_recent(self, growth: Growth, shift: Shift | None) -> RecentStability:
        recent, names, settings = growth.horizon.recent, self.layout.feature_names, self.settings
        if not recent or not self.present.any():
            return RecentStability()
        similarity = get_similarity(settings.similarity)
        scores, bands = self._reader.scores(growth.horizon, self.present, similarity, settings.seed)
        return RecentStability(
            scores.get("record"),
            scores.get("feature"),
            scores.get("lyapunov"),
            departed=bool(shift.moved) if shift else None,
            departure=float(shift.evidence.max()) if shift else None,
            bands=bands,
            covers=row_range(recent[0].start, recent[-1].end),
            selected=[names[f] for f in select(self._reader.pooled_weights(recent), self.present, self.k)],
            moved=[names[feature] for feature in (shift.moved if shift else ())],
        )

    def recent_change(self, growth: Growth, shift: Shift) -> SelectionChange | None:
        """The change, if a feature whose weight has departed has entered or left the selection."""
        horizon = growth.horizon
        before, after = map(self._reader.pooled_weights, (horizon.baseline, horizon.recent))
        entered, left = movers(before, after, self.present & shift.judged, self.k)
        if not (features := [feature for feature in shift.moved if feature in entered + left]):
            return None
        onset, first = horizon.onset or horizon.recent[0].start, features[0]
        summary = (
            f"{self._moves(entered, left)} in the last {HORIZON} windows "
            f"(weight of {self.layout.feature_names[first]} {before[first]:.3g} -> {after[first]:.3g})"
        )
        steady = bool(shift.serial[first] < WANDERING)
        return SelectionChange(
            features, summary, onset, onset.window - HORIZON, float(shift.effect[first]), steady
        )

    def growing_change(self, growth: Growth, reading: StabilityReading) -> SelectionChange | None:
        """The features that entered and left the selection, if the weights have left their shuffled band.

        Shuffling takes windows to be exchangeable, which real ones are not. So a feature counts only if its
        weight has also moved by more than it wanders between blocks, and by enough to matter. The shuffles
        cost the most, so a reading that has none gets them last.
        """
        turn = reading.turn
        if turn is None or not (moved := self._moved(growth.history, turn, turn.entered + turn.left)):
            return None
        if set(self.layout.features[list(moved)].tolist()) <= set(growth.reported):
            return None
        reading = self.read(growth) if reading.departure is None else reading
        chance = min(self.settings.false_alarms / 1000 * STABILITY_BUDGET * growth.interval, 0.01)
        if abs(reading.departure or 0) < -NormalDist().inv_cdf(chance / 2):
            return None
        entered, left = ([f for f in side if f in moved] for side in (turn.entered, turn.left))
        features = sorted(moved, key=lambda feature: -abs(turn.after[feature] - turn.before[feature]))
        onset = growth.starts[turn.window // growth.history.span]
        summary = self._moves(entered, left) + _outside_band(reading)
        return SelectionChange(
            features, summary, onset, onset.window - growth.history.span, 1.0, steady=False
        )

    def _moved(self, history: History, turn: Turn, features: list[int]) -> set[int]:
        cut, blocks = turn.window // history.span, history.blocks[: history.full_blocks]
        if not features or min(cut, len(blocks) - cut) < FEWEST_BLOCKS:
            return set()
        stacked = stack(blocks, np.array(features))
        weights = self.filter.score(stacked, self.layout.categorical[features], self.task)
        weights = weights / np.maximum(weights.max(axis=0), 1e-300)
        early, late = weights[:cut], weights[cut:]
        error = np.sqrt(early.var(axis=0, ddof=1) / len(early) + late.var(axis=0, ddof=1) / len(late))
        before, after = turn.before[features], turn.after[features]
        clear = np.abs(late.mean(axis=0) - early.mean(axis=0)) > CLEAR * error
        clear &= np.abs(after - before) > 2 * self.settings.min_effect * np.maximum(after, before)
        if self.task != "none":
            was, now = (
                association(side.sum(axis=0)) for side in (stacked.counts[:cut], stacked.counts[cut:])
            )
            clear &= np.abs(now - was) > self.settings.min_effect / 2
        return {feature for feature, moved in zip(features, clear, strict=True) if moved}

    def _moves(self, entered: list[int], left: list[int]) -> str:
        names, sides = self.layout.feature_names, ((entered, "entered"), (left, "left"))
        clauses = [f"{listed([names[feature] for feature in side])} {verb}" for side, verb in sides if side]
        return f"{' and '.join(clauses)} the top {self.k} by {self.filter.name.replace('_', ' ')}"

    def relevance(self, tables: Floats) -> Floats:
        """Each feature's association with the target, or NaN."""
        return np.where(self.present, association(tables), np.nan)


def _outside_band(reading: StabilityReading) -> str:
    for name in ("lyapunov", "record"):
        score, (low, high) = reading.scores[name], reading.bands.get(name, (0, 1))
        if score is not None and not low - 0.01 <= score <= high + 0.01:
            return f" ({name.title()}-stability {score:.2f}, against {low:.2f} to {high:.2f} when shuffled)"
    return ""
