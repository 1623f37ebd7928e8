"""Tests each statistic of a batch against the reference, and turns the significant differences into
findings."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.checks.check import Change, KnownValues, Past, Precedence, Specificity
from driftkeel.core.checks.panel import Panel
from driftkeel.core.columns.coding import FAR
from driftkeel.core.columns.window_summary import Period, WindowSummary
from driftkeel.core.detection.breaks import COLLAPSED, COMMON, VANISHED
from driftkeel.core.detection.series import effect_size
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.incidents.screening import Screening
from driftkeel.core.incidents.screening_state import ScreeningState
from driftkeel.core.window import Moment
from driftkeel.monitor.compare.two_sample import Measures, Null, share_deviates

WILD = math.log(100)  # how much further than the reference's a single value must reach
WANDERING = 3.0  # times the variance of random windows, in blocks
UNUSUAL = 4.0  # standard errors
MOST_AT_FAULT = 2  # columns
CONFIRMED = 3.0  # a normal score
# A stream lets a fault's signature wander a little. A random sample does not, so less of it counts.
SIGNATURE_EFFECT = 0.5
SPARSE = 0.9
REACHES = {"low": FAR[:2], "high": FAR[2:]}  # and the bins that are far out on that side

Summaries = Sequence[WindowSummary]


def _wandering(random: Null, blocks: Null) -> Mask:
    """Which statistics vary clearly more between blocks of rows than between random windows."""
    return blocks.row_variance > WANDERING * (1 + 8 / (blocks.independent - 1)) * random.row_variance


class BatchScreening(Screening):
    """`before` and `after` hold all rows of the two tables, so every figure is of a whole table."""

    def __init__(self, panel: Panel, state: ScreeningState, before: Summaries, after: Summaries) -> None:
        super().__init__(panel, state)
        self.arrange([], 0, [])
        self._before, self._after = Period(before, self.labelled), Period(after, self.labelled)
        self._scores = np.zeros(len(panel.statistics))
        state.memory, state.recent = self._memory_of(before), [*before, *after]
        for window in state.recent:
            panel.complete(window, Past(state.memory, []))

    def measures(self, windows: Summaries) -> Measures:
        return Measures.of([window.measured[self.labelled] for window in windows])

    def held_out(self, draws: Summaries, others: Summaries = ()) -> list[Floats]:
        """The draws' statistics, each against a memory of other rows only, as a batch's are."""
        memories = [self._memory_of([*draws[half::2], *others]) for half in (1, 0)]
        return [
            self.panel.complete(draw, Past(memories[number % 2], [])).copy()
            for number, draw in enumerate(draws)
        ]

    def differs(self, batch: Measures, random: Null) -> bool:
        return bool((np.abs(random.scores(batch, self.panel.specs)) >= self.panel.specs["threshold"]).any())

    def is_sample(self, batch: Measures, random: Null, blocks: Null) -> bool:
        """Whether the batch looks like rows from all over an ordered reference, and not like one stretch.

        It does if the columns that wander are as in a random sample, but for the few that a fault may hit;
        or if they are nearer to their overall level than in any block, as when a segment's rows are lost.
        """
        panel = self.panel
        wandering = panel.of_check("distribution", "categories") & _wandering(random, blocks)
        unusual = set(panel.columns[wandering & (random.distances(batch) > UNUSUAL)])
        columns = sorted(set(panel.columns[wandering]))
        if len(unusual) <= min(len(columns) // 3, MOST_AT_FAULT):
            return True
        by_column = [wandering & (panel.columns == column) for column in columns]
        return len(columns) > MOST_AT_FAULT and blocks.is_central(batch, by_column)

    def test(self, batch: Measures, nulls: Sequence[Null]) -> list[Finding]:
        """A statistic has changed if it is beyond every one of the nulls, on the same side."""
        specs, before = self.panel.specs, nulls[0].draws.mean
        scores = np.array([null.scores(batch, specs) for null in nulls])
        self._scores = np.where(np.ptp(np.sign(scores), axis=0), 0, np.abs(scores).min(axis=0)) * self._tested
        steady, found = ~_wandering(nulls[0], nulls[-1]), []
        for index in np.flatnonzero(self._scores >= specs["threshold"]).tolist():
            spec, was, now = specs[index], float(before[index]), float(batch.mean[index])
            size = abs(effect_size(spec, was, now))
            least = spec["least"][int(now > was)]
            if len(nulls) == 1 and spec["gross"][int(now > was)] == 0:
                least *= SIGNATURE_EFFECT
            if size * (1 - min(2 / self._scores[index], 0.25)) >= least and self._is_confirmed(index):
                found.append(
                    self._found(index, now > was, size, self._is_break(index, was, now), steady[index])
                )
        return found + self._outliers()

    def evidence(self) -> dict[int, float]:
        """By column: its largest score, as a share of the threshold."""
        shares, columns = self._scores / self.panel.specs["threshold"], self.panel.columns
        return {column: float(shares[columns == column].max()) for column in set(columns.tolist()) - {-1}}

    def change(self, finding: Finding, first: int, last: int) -> Change | None:
        return self._change(self.panel.index[finding.key], finding.rose)

    def departures(self, since: int) -> Floats:
        panel, found = self.panel, np.zeros(len(self.panel.scope.layout.codings) + 2)
        counted = (panel.involved[:, 2] < 0) | (self._scores >= panel.specs["threshold"])
        squares = np.maximum(self._scores**2 - 4, 0) * counted
        np.add.at(found, panel.columns, squares)
        np.add.at(found, panel.involved[:, 1], squares * panel.pairs)
        return found[:-2]

    def _memory_of(self, windows: Summaries) -> KnownValues:
        memory, width = KnownValues(), len(self.panel.scope.layout.codings)
        memory.widen(width)
        for window in windows:
            self.panel.remember(memory, window, np.arange(width))
        return memory

    @cached_property
    def _reaches(self) -> Mask:
        return self.panel.of_check("outliers") & [each.aspect in REACHES for each in self.panel.statistics]

    @cached_property
    def _tested(self) -> Mask:
        """Shuffled windows have no order, and repeated rows and extremes are sought in the whole batch.

        In a column that nearly always has one value, a segment's figures rest on the same few rows each time.
        """
        panel = self.panel
        sparse = [at for at, coding in enumerate(panel.scope.layout.codings) if coding.shares.max() > SPARSE]
        untested = panel.of_check("segments") & np.isin(panel.columns, sparse)
        return ~(untested | panel.of_check("serial", "duplicates", "replays", "volume") | self._reaches)

    def _change(self, index: int, rose: bool) -> Change:
        panel = self.panel
        return Change(
            panel.scope, panel.statistics[index], index, rose, self._before, self._after, self.state.memory
        )

    def _is_confirmed(self, index: int) -> bool:
        """Which value is a window's extreme or commonest is partly luck, so that value must gain rows."""
        check = self.panel.checks[index]
        if check.name not in ("caps", "repeats") or check.classify is None:
            return True
        change = self._change(index, True)
        was, now = (check.classify(change, side.sample) for side in (self._before, self._after))
        return bool(share_deviates(*np.array([was.mean(), len(was), now.mean(), len(now)])) >= CONFIRMED)

    def _is_break(self, index: int, was: float, now: float) -> bool:
        """Whether the change is gross, a collapse, or one whose sentence names a fault such as a new unit."""
        spec, rose = self.panel.specs[index], now > was
        size, left = abs(effect_size(spec, was, now)), (now - spec["null"]) / (was - spec["null"] or 1)
        if spec["share"]:
            collapsed = left < VANISHED and was >= COMMON
        else:
            collapsed = left < COLLAPSED and size >= 2 * spec["least"][int(rose)]
        if collapsed or size >= spec["gross"][int(rose)]:
            return True
        return self.panel.checks[index].describe(self._change(index, rose)).specificity == Specificity.CAUSE

    def _outliers(self) -> list[Finding]:
        """Real tables hold a few far values by chance. So there must be clearly more, or one that is wild."""
        was, now = (self.measures(period.windows) for period in (self._before, self._after))
        further = np.where(now.rows > 0, now.values, -np.inf).max(axis=0) - np.where(
            was.rows > 0, was.values, -np.inf
        ).max(axis=0, initial=-1e300)
        found = []
        for index in np.flatnonzero(self._reaches & (further >= self.panel.specs["least"][:, 1])).tolist():
            change = self._change(index, True)
            bins = list(REACHES[change.statistic.aspect])
            sides = [(side.counts[bins].sum() / side.rows, side.rows) for side in (change.was, change.now)]
            score = float(share_deviates(*np.ravel(sides)))
            if was.count[index] and (further[index] >= WILD or score >= self.panel.specs["threshold"][index]):
                found.append(self._found(index, True, float(further[index]), True, True))
        return found

    def _found(self, index: int, rose: bool, size: float, is_break: bool, steady: bool) -> Finding:
        panel = self.panel
        statistic, check = panel.statistics[index], panel.checks[index]
        columns = [statistic.column, statistic.partner][: 1 + panel.pairs[index]]
        return Finding(
            check.kind,
            columns,
            [panel.scope.layout.codings[column].column for column in columns],
            Moment(0, 0, self._after.windows[0].start.time),
            0,
            0,
            is_break,
            size / max(float(panel.specs["least"][index, int(rose)]), 0.01),
            precedence=check.precedence if is_break else min(check.precedence, Precedence.VALUES),
            key=panel.keys[index],
            labelled=self.labelled,
            rose=rose,
            steady=bool(steady) and statistic.segment < 0,
        )
