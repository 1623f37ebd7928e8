"""Feeds a series' observations to its baseline, and forecasts the next.

The baseline learns an observation only once it is too old to be part of an alarm, so a break is never learnt
and a slow change does not drag the baseline along. The forecast bridges that lag.
"""

import math

import numpy as np

from driftkeel.core.arrays import Floats, Record, inner_kernel, kernel
from driftkeel.core.detection import baseline as model
from driftkeel.core.detection.baseline import SEASONS, SMOOTHERS, WARM_UP
from driftkeel.core.detection.envelope import BRIEF, LENGTHS, rescale, widen
from driftkeel.core.detection.state import KEPT

FOLLOWING = 2.0  # standard deviations: the most that one observation moves a forecast before it is learnt


@inner_kernel
def catch_up(series: Record, spec: Record, hours: Floats, step: int, lag: int) -> None:
    """Learn all but the newest `lag` observations. `hours` are the local times of the last steps."""
    baseline, learnt = series.baseline, False
    if not baseline.count[0] and not _start(series, step):
        return
    while series.unlearnt > lag:
        series.unlearnt -= 1
        at = (step - series.unlearnt) % KEPT
        value, withheld = series.value[at], series.withheld[at]
        if not series.rows[at]:
            continue
        widen(
            series.envelope,
            rescale(spec, value, baseline.rows),
            BRIEF * spec.learnable if withheld else LENGTHS,
        )
        if not withheld:
            model.learn(baseline, spec, value, series.rows[at], hours[at])
            learnt = True
        elif spec.learnable and math.isnan(model.seasonal(baseline, SEASONS - 1, hours[at])):
            model.learn_season(baseline, value, hours[at])  # the first weekend
    if learnt and not series.alarm:  # an alarm's levels are on the scale of the season that raised it
        model.choose(baseline, spec)
        series.overdispersion = model.overdispersion(
            baseline, spec, baseline.best - baseline.best % len(SMOOTHERS)
        )


@kernel
def _start(series: Record, step: int) -> bool:
    series.unlearnt = min(series.unlearnt, KEPT - 1)
    values, count, rows = np.empty(KEPT), 0, 0.0
    for age in range(series.unlearnt):
        at = (step - age) % KEPT
        if series.rows[at]:
            values[count], count, rows = series.value[at], count + 1, rows + series.rows[at]
    if count >= WARM_UP:
        model.start(series.baseline, values[:count], rows / count)
    return count >= WARM_UP


@inner_kernel
def set_season(series: Record, hours: Floats, step: int) -> float:
    """Note the best model's season for this step and, if that model has changed, for the earlier ones."""
    used = series.baseline.best // len(SMOOTHERS)
    for age in range(1 if used == series.season_used else KEPT):
        at = (step - age) % KEPT
        usual = model.seasonal(series.baseline, used, hours[at])
        if math.isnan(usual):
            usual = series.baseline.level[0] - series.baseline.level[used * len(SMOOTHERS)]
        series.forecast[at] += series.season[at] - usual
        series.season[at] = usual
    series.season_used = used
    return float(series.season[step % KEPT])


@inner_kernel
def forecast_level(series: Record, spec: Record, step: int) -> float:
    """The best model's level now. Unless it is steady, it follows the observations that are not learnt
    yet."""
    baseline = series.baseline
    best = baseline.best - model.is_creeping(baseline, spec)
    level, drift = baseline.level[best], baseline.drift[best]
    if best % len(SMOOTHERS):
        bound = FOLLOWING * math.sqrt(model.variance(baseline, spec, baseline.level[0], baseline.rows))
        for age in range(series.unlearnt, 0, -1):
            at = (step - age) % KEPT
            if series.rows[at] and not series.withheld[at]:
                error = series.value[at] - series.season[at] - level - drift
                level, drift = model.smooth(best, level, drift, min(max(error, -bound), bound), math.inf)
    return float(level + drift)
