"""The statistics of all checks for one layout, side by side, as the detector takes them."""

from collections.abc import Collection, Mapping
from functools import cached_property
from statistics import NormalDist

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, Records
from driftkeel.core.checks.check import Check, KnownValues, Past, Plan, Rows, Scope, Statistic
from driftkeel.core.checks.registry import CHECKS, STABILITY_BUDGET
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.detection.series import SPEC

TESTS_PER_SERIES = 8  # two sides, and spans that overlap so much that they count as four


class Panel:
    def __init__(
        self, scope: Scope, false_alarms: float, min_effect: float, own_effects: Mapping[int, float] = {}
    ) -> None:
        self._own_effects = own_effects  # by column, in place of `min_effect`
        self.scope, self._false_alarms, self._min_effect = scope, false_alarms, min_effect
        self.statistics: list[Statistic] = []
        self.checks: list[Check] = []  # by statistic
        self._plans: list[tuple[Check, Plan, slice]] = []
        for check in CHECKS:
            if planned := list(check.plan(scope)):
                places = slice(len(self.statistics), len(self.statistics) + len(planned))
                self._plans.append((check, Plan(scope, planned, check.aspects), places))
                self.statistics += planned
                self.checks += [check] * len(planned)

    @cached_property
    def keys(self) -> list[str]:
        """What tells a statistic from all others, in any layout."""
        segments = [f"{each.column}={each.code}" for each in self.scope.layout.segments] + [""]
        return [
            f"{check.name} {s.aspect} {s.column} {s.partner} {s.level} {s.contrast} {segments[s.segment]}"
            + f" of model {s.model}" * (s.model >= 0)
            for check, s in zip(self.checks, self.statistics, strict=True)
        ]

    @cached_property
    def index(self) -> dict[str, int]:
        return {key: at for at, key in enumerate(self.keys)}

    @cached_property
    def involved(self) -> Ints:
        """By statistic: its column, then its partner and its segment's column, which are -2 if it has
        none."""
        segments = [each.column for each in self.scope.layout.segments] + [-2]
        found = [
            (s.column, s.partner if s.partner >= 0 else -2, segments[s.segment]) for s in self.statistics
        ]
        return np.array(found, np.int64).reshape(-1, 3)

    @property
    def columns(self) -> Ints:
        return self.involved[:, 0]

    @cached_property
    def kinds(self) -> np.ndarray:
        return np.array([check.kind for check in self.checks])

    @cached_property
    def pairs(self) -> Mask:
        """The statistics that either of their two columns may have changed."""
        return np.asarray((self.kinds == "dependence") & (self.involved[:, 1] >= 0))

    @cached_property
    def fitted(self) -> Mask:
        return np.array([statistic.tolerance.fitted for statistic in self.statistics], np.bool_)

    def touching(self, columns: Collection[int]) -> Mask:
        return np.asarray(np.isin(self.involved, list(columns)).any(axis=1))

    def of_check(self, *names: str) -> Mask:
        return np.array([check.name in names for check in self.checks], np.bool_)

    @cached_property
    def specs(self) -> Records:
        """The budget is divided among the checks by their weights, and within a check evenly (Bonferroni)."""
        specs, tolerances = np.zeros(len(self.statistics), SPEC), [s.tolerance for s in self.statistics]
        if not tolerances:
            return specs
        specs["variance"] = [each.variance for each in tolerances]
        specs["share"], specs["null"] = specs["variance"] == 0, [each.null for each in tolerances]
        least = np.array([each.least for each in tolerances])
        specs["least"] = least * np.maximum(
            [[self._own_effects.get(s.column, self._min_effect)] for s in self.statistics], 1e-12
        )
        specs["gross"] = [each.gross for each in tolerances]
        specs["needs_confirmation"] = [each.needs_confirmation for each in tolerances]
        specs["learnable"] = [each.learnable for each in tolerances]
        budget = (
            self._false_alarms / 1000 * (1 - STABILITY_BUDGET) / 2 / sum(check.budget for check in CHECKS)
        )
        for check, plan, places in self._plans:
            chance = budget * check.budget / len(plan.statistics) / TESTS_PER_SERIES
            specs["threshold"][places] = -NormalDist().inv_cdf(chance)
        return specs

    def measure(self, window: Rows) -> Floats:
        """The values, and the rows behind them, of the statistics that need only the window's rows."""
        measured = np.zeros((2, len(self.statistics)))
        with np.errstate(all="ignore"):  # what comes out as NaN or infinite counts as not observed
            for check, plan, places in self._plans:
                if check.measure:
                    measured[0, places], measured[1, places] = check.measure(plan, window)
        return measured

    def complete(self, window: WindowSummary, past: Past) -> Floats:
        """Add the statistics that need the past to the window's own, and blank those that were not
        observed."""
        measured = window.measured[self.scope.labelled]
        for check, plan, places in self._plans:
            if check.compare:
                measured[0, places], measured[1, places] = check.compare(plan, window, past)
        if window.unobserved:
            measured[1, self.touching(window.unobserved)] = 0
        return measured

    def exempted(self, window: WindowSummary, past: Past) -> Mask:
        exempted = np.zeros(len(self.statistics), np.bool_)
        for check, plan, places in self._plans:
            if check.exempt:
                exempted[places] = check.exempt(plan, window, past)
        return exempted

    def remember(self, memory: KnownValues, window: WindowSummary, columns: Ints) -> None:
        for check, _, _ in self._plans:
            if check.remember:
                check.remember(memory, window, columns)
