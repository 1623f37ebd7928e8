"""The one baseline model: a robust forecast of a series from its own past.

A few exponential smoothing models (Hyndman et al., Forecasting with Exponential Smoothing, 2008) run side by
side, each with no season, a daily one and a weekly one. For an observation x in a slot with mean s:

    error     e = x - s - level - drift, clipped at CLIP standard deviations (Gelper, Fried and Croux 2010)
    level    <- level + max(alpha, 1 / count) e + carry drift
    drift    <- rho (drift + gamma e)

With carry = 0 the drift is an AR(1) term, and with carry = 1 a damped trend. The model with the least mean
squared error forecasts, and that error is the forecast's variance.
"""

import math

import numpy as np

from driftkeel.core.arrays import Floats, Record, inner_kernel, kernel
from driftkeel.core.detection.series import count_deviate, normal_score, sampling_variance

# alpha, rho, gamma, carry
SMOOTHERS = np.array(
    [
        [0.0, 0.0, 0.0, 0.0],  # steady
        [0.06, 0.0, 0.0, 0.0],  # a level that creeps
        [0.05, 0.5, 0.6, 0.0],  # a slow level, and departures that fade
        [0.3, 0.0, 0.0, 0.0],  # a local level
        [0.1, 0.9, 0.9, 0.0],  # near a random walk
        [0.8, 0.9, 0.4, 1.0],  # a smooth curve
    ]
)
SEASONS = 3  # none, by hour of the day, by hour of the week
DAY_HOURS, WEEK_HOURS = 24, 168
MODELS = SEASONS * len(SMOOTHERS)

WARM_UP = 8  # observations before the first forecast
MEMORY = 200  # observations that a mean or a variance reaches back
CLIP = 3.0
PARSIMONY = 1.15  # how much smaller its error must be for a model to replace a simpler one
MOST_INFLATION = (
    16.0  # of the past's variance for want of rows, since a level's wander does not depend on them
)
TAIL_DEGREES = 5.0  # of Student's t, for the variance that sampling does not explain

BASELINE = np.dtype(
    [
        ("level", "f8", MODELS),
        ("drift", "f8", MODELS),
        ("error", "f8", MODELS),  # mean squared, at the usual number of rows
        ("count", "f8", SEASONS),  # of observations learnt
        ("best", "i8"),
        ("rows", "f8"),  # the usual number behind an observation
        ("total_rows", "f8"),
        ("visit_hour", "f8"),  # an hour's observations join their slots together, once it is over
        ("visit_sum", "f8"),
        ("visit_count", "f8"),
        ("slot_mean", "f4", DAY_HOURS + WEEK_HOURS),  # less `origin`, for precision
        ("slot_visits", "u1", DAY_HOURS + WEEK_HOURS),
        ("origin", "f8"),
    ],
    align=True,
)


@inner_kernel
def _slot(season: int, hour: float) -> int:
    whole = math.floor(hour)  # the remainder of a float is slow
    return whole % DAY_HOURS if season == 1 else DAY_HOURS + whole % WEEK_HOURS


@inner_kernel
def seasonal(baseline: Record, season: int, hour: float) -> float:
    """The mean of the earlier observations at this hour of the season, or NaN if there were none."""
    if season == 0:
        return 0.0
    if math.isnan(hour) or not baseline.slot_visits[_slot(season, hour)]:
        return math.nan
    return float(baseline.origin + baseline.slot_mean[_slot(season, hour)])


@inner_kernel
def learn_season(baseline: Record, value: float, hour: float) -> None:
    if math.isnan(hour):
        return
    if hour != baseline.visit_hour and baseline.visit_count:
        mean = baseline.visit_sum / baseline.visit_count - baseline.origin
        for season in range(1, SEASONS):
            slot = _slot(season, baseline.visit_hour)
            baseline.slot_visits[slot] = min(baseline.slot_visits[slot] + 1, WARM_UP * 2)
            baseline.slot_mean[slot] += (mean - baseline.slot_mean[slot]) / baseline.slot_visits[slot]
        baseline.visit_sum = baseline.visit_count = 0.0
    baseline.visit_hour = hour
    baseline.visit_sum += value
    baseline.visit_count += 1


@inner_kernel
def likeliest(baseline: Record, value: float, forecast: float, hour: float) -> float:
    """A season that has not proved itself yet still explains a value that it foretold, as of a second
    weekend."""
    for season in range(1, SEASONS):
        rival = seasonal(baseline, season, hour) + baseline.level[season * len(SMOOTHERS)]
        if 2 * abs(value - rival) < abs(value - forecast):
            forecast = rival
    return forecast


@inner_kernel
def variance(baseline: Record, spec: Record, forecast: float, rows: float) -> float:
    """Of the next forecast error: what the past showed, and never less than sampling gives."""
    shown = baseline.error[baseline.best] * min(max(baseline.rows / rows, 1.0), MOST_INFLATION)
    return float(max(shown, sampling_variance(spec, forecast, rows)))


@inner_kernel
def overdispersion(baseline: Record, spec: Record, model: int) -> float:
    """The share of a model's error that sampling does not explain, from 0 to 1."""
    sampling = sampling_variance(spec, baseline.level[0], baseline.rows)
    return float(1 - sampling / max(baseline.error[model], sampling))


@inner_kernel
def is_creeping(baseline: Record, spec: Record) -> bool:
    """Whether a slowly moving level is all that sets the series apart from a steady one. That movement is
    then the change to report, so the steady model forecasts."""
    return bool(baseline.best % len(SMOOTHERS) == 1 and overdispersion(baseline, spec, baseline.best) < 0.25)


@inner_kernel
def smooth(model: int, level: float, drift: float, error: float, count: float) -> tuple[float, float]:
    """A model's level and drift after an error that is already clipped."""
    row = model % len(SMOOTHERS)
    alpha, rho, gamma, carry = SMOOTHERS[row, 0], SMOOTHERS[row, 1], SMOOTHERS[row, 2], SMOOTHERS[row, 3]
    if model < len(SMOOTHERS):  # a season's slots are running means already
        alpha = max(alpha, 1 / count)
    return level + alpha * error + carry * drift, rho * (drift + gamma * error)


@inner_kernel
def _median(values: Floats) -> float:
    """By insertion sort, in place. numba takes seconds to compile numpy's."""
    for end in range(1, len(values)):
        for at in range(end, 0, -1):
            if values[at] < values[at - 1]:
                values[at], values[at - 1] = values[at - 1], values[at]
    return float(values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2


@kernel
def start(baseline: Record, values: Floats, rows: float) -> None:
    """Begin from the median and the median absolute deviation, so that a wild first window does no harm."""
    centre = _median(values)
    baseline.origin = centre
    baseline.level[: len(SMOOTHERS)] = centre
    baseline.error[:] = (1.5 * _median(np.abs(values - centre))) ** 2
    baseline.rows = rows


@inner_kernel
def learn(baseline: Record, spec: Record, value: float, rows: float, hour: float) -> None:
    """Update every model with an observation."""
    learn_season(baseline, value, hour)
    bound = CLIP * math.sqrt(variance(baseline, spec, baseline.level[0], rows))
    weight = math.sqrt(min(rows / baseline.rows, 1.0))  # an observation of fewer rows has a larger error
    for season in range(SEASONS):
        usual = seasonal(baseline, season, hour)
        if math.isnan(usual):
            continue
        baseline.count[season] = count = min(baseline.count[season] + 1, MEMORY)
        for model in range(season * len(SMOOTHERS), (season + 1) * len(SMOOTHERS)):
            level, drift = baseline.level[model], baseline.drift[model]
            error = weight * min(max(value - usual - level - drift, -bound), bound)
            baseline.level[model], baseline.drift[model] = smooth(model, level, drift, error, count + 1)
            baseline.error[model] += (error * error - baseline.error[model]) / (count + (season == 0))
    baseline.rows += (rows - baseline.rows) / (baseline.count[0] + 1)
    baseline.total_rows += rows


@inner_kernel
def choose(baseline: Record, spec: Record) -> None:
    """Let the model with the least error forecast. A younger or more flexible one has to do clearly
    better."""
    floor, least = sampling_variance(spec, baseline.level[0], baseline.rows), math.inf
    for season in range(SEASONS):
        count = baseline.count[season]
        if season and count < WARM_UP:
            continue
        penalty = (1 + 2 / math.sqrt(count)) * (PARSIMONY if season else 1.0)
        for row in range(len(SMOOTHERS)):
            model = season * len(SMOOTHERS) + row
            cost = max(baseline.error[model], floor) * penalty * PARSIMONY ** (min(row, 2) / 2)
            if cost < least:
                baseline.best, least = model, cost


@inner_kernel
def deviate(
    baseline: Record, spec: Record, value: float, forecast: float, rows: float, spread: float
) -> float:
    """An error in standard deviations, for a forecast of variance `spread`."""
    if not spec.share:
        return (value - forecast) / math.sqrt(spread)
    sign = 1.0 if forecast <= 0.5 else -1.0  # the rarer side is counted
    seen, expected = (value, forecast) if sign > 0 else (1 - value, 1 - forecast)
    expected = max(expected, 1 / (baseline.total_rows + rows))
    excess = max(spread - sampling_variance(spec, forecast, rows), 0.0)
    trials = rows / (1 - expected)
    return sign * count_deviate(seen * trials, expected * trials, excess / expected**2)


@inner_kernel
def score(baseline: Record, deviation: float, overdispersion: float, known: float) -> float:
    """A deviate as a normal score. Sampling error is normal, and the rest has Student's tails, so by
    Satterthwaite's rule their sum has TAIL_DEGREES / overdispersion² degrees of freedom. A young baseline has
    no more than its observations, and `known` is a further limit."""
    tails = TAIL_DEGREES / max(overdispersion, 1e-3) ** 2
    return normal_score(deviation, min(tails, known, baseline.count[baseline.best // len(SMOOTHERS)]))


@inner_kernel
def move_level(baseline: Record, value: float, hour: float) -> None:
    """Make every model expect `value` at this hour. A season that has not seen the hour yet learns it as it
    is."""
    for model in range(MODELS):
        usual = seasonal(baseline, model // len(SMOOTHERS), hour)
        if baseline.count[model // len(SMOOTHERS)] and not math.isnan(usual):
            baseline.level[model], baseline.drift[model] = value - usual, 0.0
