"""Feature selection on the growing data: the three stabilities, and a change in what is selected."""

from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.association import association
from driftkeel.core.checks.check import Precedence
from driftkeel.core.checks.registry import STABILITY_BUDGET
from driftkeel.core.dataset import Task
from driftkeel.core.history import History
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.layout import Layout
from driftkeel.core.phrases import listed
from driftkeel.core.report import StabilityPoint
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.selectors.registry import default_k, default_selector, get_filter
from driftkeel.core.stability.streaming import StabilityReading, Turn, read_stability
from driftkeel.core.summary import Summary
from driftkeel.core.window import Moment
from driftkeel.core.window_summary import WindowSummary
from driftkeel.monitor.analysis.settings import AnalysisSettings

SHORTEST_INTERVAL = 8
FEWEST_BLOCKS = 4  # on each side of a turn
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

    def add(self, window: WindowSummary, summary: Summary, layout: Layout) -> None:
        features, span = layout.features, self.history.span
        summary = summary.unlabelled() if layout.target is None else summary
        self.history.add(
            Summary(summary.counts[features], summary.moments[features], summary.cross[features])
        )
        self.starts = self.starts if self.history.span == span else self.starts[::2]
        self.starts += [window.start] * (len(self.history.blocks) - len(self.starts))
        self.end = window.end

    @property
    def interval(self) -> int:
        """Growing data changes ever more slowly, so it is read ever less often."""
        return max(SHORTEST_INTERVAL, self.history.windows // 6)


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

    def read(self, growth: Growth) -> StabilityReading:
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
        )

    def movers(self, growth: Growth, reading: StabilityReading) -> tuple[list[int], list[int]]:
        """The features that entered and left the selection, if the scores have left their shuffled band.

        Shuffling takes windows to be exchangeable, which real ones are not. So a feature counts only if its
        weight has also moved by more than it wanders between blocks, and by enough to matter.
        """
        chance = min(self.settings.false_alarms / 1000 * STABILITY_BUDGET * growth.interval, 0.01)
        turn = reading.turn
        if turn is None or abs(reading.departure or 0) < -NormalDist().inv_cdf(chance / 2):
            return [], []
        moved = self._moved(growth.history, turn, turn.entered + turn.left)
        return [f for f in turn.entered if f in moved], [f for f in turn.left if f in moved]

    def _moved(self, history: History, turn: Turn, features: list[int]) -> set[int]:
        cut, blocks = turn.window // history.span, history.blocks[: history.full_blocks]
        if not features or min(cut, len(blocks) - cut) < FEWEST_BLOCKS:
            return set()
        parts = ((b.counts[features], b.moments[features], b.cross[features]) for b in blocks)
        stack = Summary(*map(np.array, zip(*parts, strict=True)))
        weights = self.filter.score(stack, self.layout.categorical[features], self.task)
        weights = weights / np.maximum(weights.max(axis=0), 1e-300)
        early, late = weights[:cut], weights[cut:]
        error = np.sqrt(early.var(axis=0, ddof=1) / len(early) + late.var(axis=0, ddof=1) / len(late))
        before, after = turn.before[features], turn.after[features]
        clear = np.abs(late.mean(axis=0) - early.mean(axis=0)) > CLEAR * error
        clear &= np.abs(after - before) > 2 * self.settings.min_effect * np.maximum(after, before)
        if self.task != "none":
            was, now = (association(side.sum(axis=0)) for side in (stack.counts[:cut], stack.counts[cut:]))
            clear &= np.abs(now - was) > self.settings.min_effect / 2
        return {feature for feature, moved in zip(features, clear, strict=True) if moved}

    def finding(
        self, growth: Growth, reading: StabilityReading, entered: list[int], left: list[int]
    ) -> Finding:
        assert reading.turn is not None
        names, span = self.layout.feature_names, growth.history.span
        onset = growth.starts[reading.turn.window // span]
        clauses = [
            f"{listed([names[f] for f in side])} {verb}"
            for side, verb in ((entered, "entered"), (left, "left"))
            if side
        ]
        summary = f"{' and '.join(clauses)} the top {self.k} by {self.filter.name.replace('_', ' ')}"
        for name in ("lyapunov", "record"):
            score, (low, high) = reading.scores[name], reading.bands.get(name, (0, 1))
            if score is not None and not low - 0.01 <= score <= high + 0.01:
                summary += (
                    f" ({name.title()}-stability {score:.2f}, against {low:.2f} to {high:.2f} when shuffled)"
                )
                break
        weights = np.abs(reading.turn.after - reading.turn.before)
        movers = sorted(entered + left, key=lambda feature: -weights[feature])
        columns, found = self.layout.features[movers].tolist(), growth.end.window - 1 if growth.end else 0
        movers_named = [names[feature] for feature in movers]
        return Finding(
            "stability",
            columns,
            movers_named,
            onset,
            onset.window - span,
            found,
            False,
            1.0,
            "selection",
            summary,
            Precedence.MODEL,
        )

    def relevance(self, tables: Floats) -> Floats:
        """Each feature's association with the target, or NaN."""
        return np.where(self.present, association(tables), np.nan)
