"""Runs the baseline model and the sequential test on many series at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, Records
from driftkeel.core.detection import sequential
from driftkeel.core.detection.baseline import CLIP, SEASONS, SMOOTHERS
from driftkeel.core.detection.envelope import LENGTHS
from driftkeel.core.detection.state import KEPT, REGIME_CHANGE, SERIES, STEADY

MENDED = 2  # of the observations that end an alarm, those that are surely sound


@dataclass(frozen=True)
class Alarm:
    """A series has left its baseline."""

    series: int
    is_break: bool
    is_regime_change: bool  # a break that may be a new regime of a series that wanders
    span: int  # steps since the likeliest onset, this one included
    longest_span: int  # since the earliest onset that is plausible
    before: float  # the series' level
    after: float
    overdispersion: float  # the share of the series' usual variance that sampling does not explain
    precedented: bool  # whether the series has gone this far for this long before


@dataclass
class Detector:
    """The state of every series. Their specifications (`series.SPEC`) come with each call.

    `baseline` forecasts each series, `sequential` tests the errors, and `breaks` tells the kind of an alarm.

    >>> from driftkeel.core.detection.series import SPEC
    >>> specs, detector = np.zeros(1, SPEC), Detector()
    >>> specs["variance"], specs["threshold"], specs["gross"], specs["null"] = 1, 5, 8, np.nan
    >>> detector.arrange(["mean"], fresh=np.array([True]))
    >>> series = np.random.default_rng(0).normal(size=60) + 20 * (np.arange(60) >= 50)
    >>> for step, value in enumerate(series):
    ...     for alarm in detector.update(specs, np.array([value]), np.ones(1), np.nan, 0.0):
    ...         print(step, alarm.is_break, round(alarm.after - alarm.before))
    50 True 20
    """

    keys: list[str] = field(default_factory=list)
    states: Records = field(default_factory=lambda: np.zeros(0, SERIES))
    hours: Floats = field(default_factory=lambda: np.full(KEPT, np.nan))
    step: int = -1

    def arrange(self, keys: list[str], fresh: Mask) -> None:
        """Watch these series from now on. Known ones keep their past, unless they are `fresh`."""
        if keys == self.keys and not fresh.any():
            return
        places = {key: at for at, key in enumerate(self.keys)}
        old = np.array([places.get(key, -1) for key in keys], np.int64)
        kept = (old >= 0) & ~fresh
        states = np.zeros(len(keys), SERIES)
        states["score"] = np.nan
        whole = f"V{SERIES.itemsize}"  # numpy would copy field by field
        states.view(whole)[kept] = self.states.view(whole)[old[kept]]
        self.keys, self.states = keys, states

    def update(
        self,
        specs: Records,
        values: Floats,
        rows: Floats,
        hour: float,
        overdispersion: float,
        testing: bool = True,
    ) -> list[Alarm]:
        """Take one value of each series, with the rows behind it: 0 if there is none, and negative if the
        value is to be learnt but not tested.

        `hour` counts local hours since the epoch, or is NaN. `overdispersion` is the least overdispersion to
        allow for.
        """
        self.step += 1
        self.hours[self.step % KEPT] = np.floor(hour)
        sequential.observe(self.states, specs, values, rows, self.hours, self.step, overdispersion, testing)
        return [self._alarm(index) for index in np.flatnonzero(self.states["raised"]).tolist()]

    def adopt(self, specs: Records, series: Sequence[int]) -> None:
        """Make the present level of these series their baseline."""
        for index in series:
            sequential.adopt(self.states, specs, index, self.hours, self.step)

    def withhold(self, series: Sequence[int]) -> None:
        """Keep these series from their baseline while their alarms last."""
        chosen = [index for index in series if self.states["alarm"][index]]
        self.states["withholding"][chosen] = True

    def demote(self, alarm: Alarm) -> Alarm:
        """Take a break that has just been raised for a shift."""
        sequential.demote(self.states, alarm.series, self.step)
        return replace(alarm, is_break=False, is_regime_change=False)

    def mark_contaminated(self, contaminated: Mask) -> None:
        """Say which series rest on broken rows. They are not learnt, and their noise is measured anew."""
        self.states["testable"][contaminated & ~self.states["contaminated"]] = 0
        self.states["contaminated"] = contaminated

    def resume(self, specs: Records, series: Mask) -> None:
        """The rows behind these series are sound again. One that wanders has moved on if they were broken for
        long, so it starts from where it is."""
        states = self.states
        moving = (states["overdispersion"] >= STEADY) & (states["baseline"]["best"] % len(SMOOTHERS) > 0)
        for index in np.flatnonzero(series & moving & (states["alarm"] == 0)).tolist():
            latest = self.values(index, MENDED - 1, 0)
            if len(latest) and states["withheld"][index, self._last(LENGTHS)].all():
                sequential.rejoin(states, specs, index, self.hours, self.step, float(np.mean(latest)))

    def pause(self, paused: Mask) -> None:
        """Say which series are to be tested without being learnt."""
        self.states["paused"] = paused

    def release(self, series: Sequence[int]) -> None:
        """End the alarms of these series, and test them against their old baseline again."""
        for field_name in ("alarm", "withholding", "testable"):
            self.states[field_name][list(series)] = 0

    def restart(self, series: Mask, steps: int) -> None:
        """Forget these series' baselines, and learn new ones from their last steps on."""
        for field_name in ("baseline", "envelope", "withheld", "testable", "evidence"):
            self.states[field_name][series] = np.zeros((), SERIES[field_name].base)
        self.states["unlearnt"][series] = min(steps, KEPT - 1)

    @property
    def judged(self) -> Mask:
        """Which series have a baseline."""
        return np.asarray(self.states["baseline"]["count"][:, 0] > 0)

    def evidence(self, specs: Records) -> Floats:
        """Each series' evidence of a change, as a share of its threshold. It is at least 1 during an alarm
        only."""
        share = np.abs(self.states["evidence"]) / specs["threshold"]
        return np.asarray(np.where(self.states["alarm"], np.maximum(share, 1.0), np.minimum(share, 0.99)))

    def clear_seasons(self) -> set[int]:
        """The seasons (1 is daily, 2 weekly) that halve the error of some series."""
        baselines = self.states["baseline"]
        errors = baselines["error"].reshape(len(baselines), SEASONS, len(SMOOTHERS))[:, :, 0]
        errors = np.where(baselines["count"] >= KEPT, errors, np.inf)
        daily = errors[:, 1] < errors[:, 0] / 2
        weekly = errors[:, 2] < errors[:, :2].min(axis=1) / 2
        return {season for season, found in ((1, daily), (2, weekly)) if found[self.judged].any()}

    def withheld(self, series: int) -> set[int]:
        """How many steps ago each observation came that a break keeps from the baseline."""
        return set(np.flatnonzero(self.states["withheld"][series, self._last(KEPT)]).tolist())

    def observed(self, steps: int) -> Mask:
        """Which series had a value in the last steps."""
        return np.asarray(self.states["rows"][:, self._last(steps)].any(axis=1))

    def values(self, series: int, oldest: int, newest: int) -> Floats:
        """A series' observations from `oldest` to `newest` steps ago, as far as they are kept."""
        state, places = self.states[series], self._last(oldest + 1)[newest:]
        return np.asarray(state["value"][places][state["rows"][places] > 0])

    def surprised(self, steps: int) -> Mask:
        """Which series had a forecast error of over CLIP standard deviations in the last steps."""
        return np.asarray((np.abs(self.states["score"][:, self._last(steps)]) > CLIP).any(axis=1))

    def departures(self, steps: int) -> Floats:
        """How far each series has been from normal over the last steps, in standard errors."""
        states, last = self.states, self._last(steps)
        seen = (states["rows"][:, last] > 0) & (
            ~np.isnan(states["score"][:, last]) | (states["alarm"][:, None] > 0)
        )
        normal = np.where(states["alarm"][:, None], states["normal"][:, None], states["forecast"][:, last])
        errors = (states["value"][:, last] - states["season"][:, last] - normal) * seen
        errors[(states["alarm"] > 0) & (states["began"] < self.step - steps)] = 0  # an older change
        spread = states["deviation"] * np.sqrt(seen.sum(axis=1))
        return np.asarray(errors.sum(axis=1) / np.where(spread > 0, spread, np.inf))

    def _last(self, steps: int) -> Ints:
        return (self.step - np.arange(min(steps, KEPT))) % KEPT

    def _alarm(self, index: int) -> Alarm:
        state = self.states[index]
        before, after = float(state["before"]), float(state["after"])
        season = float(state["season"][self.step % KEPT])
        return Alarm(
            index,
            bool(state["raised"] >= REGIME_CHANGE),
            bool(state["raised"] == REGIME_CHANGE),
            int(state["span"]),
            int(state["longest_span"]),
            before + season,
            after + season,
            float(state["overdispersion"]),
            bool(state["precedented"]),
        )
