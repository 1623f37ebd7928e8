"""Learns cycles. One is kept only if it predicts periods that it was not fitted to."""

from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
PERIODS = (DAY, WEEK, HOUR)
PHASES = 336
BANDWIDTHS = (0.3, 0.7, 1.5, 4.0)  # in windows
FEWEST_PERIODS = 1.7
GAIN = 0.75  # the share of the error that may be left


@dataclass(frozen=True)
class Cycle:
    """What to expect of some statistics at each phase, beyond their level."""

    period: float  # on the stream's clock: seconds of event time or, without one, windows
    statistics: Ints
    table: Floats  # phases by statistics

    def keeping(self, kept: Mask) -> "Cycle":
        return Cycle(self.period, self.statistics[kept], self.table[:, kept])


def phases(clocks: Floats, period: float) -> Ints:
    return np.rint(np.nan_to_num(clocks) % period / period * PHASES).astype(np.int64) % PHASES


def usual_step(clocks: Floats) -> float:
    """The time from one window to the next. A window without event time has NaN for its clock."""
    steps = np.diff(clocks[-64:])
    steps = np.sort(steps[steps >= 0])
    return float(steps[len(steps) // 2]) if len(steps) else 0.0


def expected(cycles: list[Cycle], clocks: Floats, width: int) -> Floats:
    total = np.zeros((len(clocks), width))
    for cycle in cycles:
        total[:, cycle.statistics] += cycle.table[phases(clocks, cycle.period)]
    total[np.isnan(clocks)] = 0
    return total


def learn_cycles(
    statistics: Ints, values: Floats, rows: Floats, clocks: Floats, timed: bool
) -> tuple[list[Cycle], Floats]:
    """The cycles in `values`, and what is left of them when each window is predicted from other periods."""
    step = usual_step(clocks)
    level = (values * rows).sum(axis=0) / rows.sum(axis=0)
    left = (values - level) * (rows > 0)
    cycles = []
    for period in PERIODS if timed else _likely_periods(left, clocks):
        if step > 0 and period >= 1.99 * step:
            cycle, left = _fit(statistics, left, rows, clocks, period, step)
            cycles += [cycle] if len(cycle.statistics) else []
    return cycles, left + level


def _fit(
    statistics: Ints, values: Floats, rows: Floats, clocks: Floats, period: float, step: float
) -> tuple[Cycle, Floats]:
    rows = rows * ~np.isnan(clocks)[:, None]
    used = rows > 0
    table, left = np.zeros((PHASES, len(statistics))), values.copy()
    least = np.where(
        reach(clocks, rows) + step >= FEWEST_PERIODS * period, GAIN * (values**2 * rows).sum(axis=0), 0
    )
    found = np.zeros(len(statistics), np.bool_)
    if least.any():
        phase = phases(clocks, period)
        offsets = np.abs(np.arange(PHASES)[:, None] - phase)
        offsets = np.minimum(offsets, PHASES - offsets)
        elsewhere = np.abs(clocks[:, None] - clocks) > period / 2
        weights = rows / np.maximum(rows.max(axis=0), 1)
        for bandwidth in BANDWIDTHS:
            width = bandwidth * max(step / period * PHASES, 2.0)
            nearness = np.exp(-0.5 * np.minimum(np.arange(PHASES) / width, 8) ** 2)[offsets]
            residuals = values - _smooth(nearness[phase] * elsewhere, values, weights)
            errors = (residuals**2 * rows).sum(axis=0)
            if (better := errors < least).any():
                least[better], found[better] = errors[better], True
                left[:, better] = np.where(used, residuals, left)[:, better]
                table[:, better] = _smooth(nearness, values[:, better], weights[:, better])
    return Cycle(period, statistics[found], table[:, found]), left


def reach(clocks: Floats, rows: Floats) -> Floats:
    """By statistic: the time from its first window to its last."""
    used = (rows > 0) & ~np.isnan(clocks)[:, None]
    times = np.broadcast_to(clocks[:, None], rows.shape)
    return np.asarray(
        times.max(axis=0, where=used, initial=-np.inf) - times.min(axis=0, where=used, initial=np.inf)
    )


def _smooth(nearness: Floats, values: Floats, weights: Floats) -> Floats:
    """A weighted mean of the windows at nearby phases, which falls to 0 where there are none."""
    return np.asarray(nearness @ (values * weights) / (nearness @ weights + 1e-4))


def _likely_periods(values: Floats, clocks: Floats) -> list[float]:
    """Without event time: the period at which the statistics' spectra peak together, and its multiples."""
    gaps = np.flatnonzero(np.diff(clocks) != 1)
    values = values[gaps[-1] + 1 if len(gaps) else 0 :, :64]
    if len(values) < 12:
        return []
    values = values - values.mean(axis=0)
    values = values / (values.std(axis=0) + 1e-12) * np.hanning(len(values) + 2)[1:-1, None] ** 0.5
    frequencies = np.fft.rfftfreq(4 * len(values))
    power = (np.abs(np.fft.rfft(values, 4 * len(values), axis=0)) ** 2).sum(axis=1)
    # Slow wander puts its power at low frequencies, which this tilt discounts.
    rough = frequencies[np.argmax(power * np.sqrt(frequencies) * (frequencies > 2.5 / len(values)))]
    nearby = rough + np.linspace(-0.5, 0.5, 201) / len(values)
    waves = np.exp(2j * np.pi * nearby[:, None] * np.arange(len(values)))
    period = 1 / abs(float(nearby[np.argmax((np.abs(waves @ values) ** 2).sum(axis=1))]) or 1)
    # A whole number is the likelier truth, unless its phase would slip within the record.
    multiples = [round(period)] if abs(period - round(period)) * len(values) < 0.1 * period**2 else [period]
    multiples += [times * multiples[0] for times in (2, 3, 7)]
    return [each for each in multiples if 2.5 * each <= len(values)]
