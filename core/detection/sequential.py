"""The one sequential test: a window-limited generalised likelihood ratio on forecast errors (Lai 1995).

With z the normal scores of the last h errors, and d the share of their variance that is not sampling's,

    evidence = max over h <= SPAN of |z_1 + ... + z_h| / sqrt(h (1 + PERSISTENCE d (h - 1)))

An alarm needs the evidence to pass the series' threshold, and the step to exceed its least effect. While it
lasts, the departed level is forecast, so that a second change is a new alarm, and Page's CUSUM (1954) waits
for recovery.
"""

import math

from driftkeel.core.arrays import Floats, Record, Records, inner_kernel, kernel
from driftkeel.core.detection import baseline as model
from driftkeel.core.detection.baseline import CLIP, MEMORY, WARM_UP
from driftkeel.core.detection.breaks import FAR, classify
from driftkeel.core.detection.envelope import LENGTHS, rescale
from driftkeel.core.detection.learning import catch_up, forecast_level, set_season
from driftkeel.core.detection.series import effect_size
from driftkeel.core.detection.state import (
    BREAK,
    KEPT,
    QUIET,
    REGIME_CHANGE,
    SHIFT,
    STEADY,
    end_alarm,
    withhold,
)

SPAN = 24
PERSISTENCE = 0.1  # the correlation allowed for between errors, beyond what the forecast takes out
# The allowance for wander also discounts real breaks, so one that has lasted needs less of the threshold.
LASTING, LENIENCE = 4, 0.25
RECOVERY = 6.0  # the log likelihood ratio that ends an alarm. One observation gives a third of it at most


@kernel
def observe(
    states: Records,
    specs: Records,
    values: Floats,
    rows: Floats,
    hours: Floats,
    step: int,
    overdispersion: float,
    testing: bool,
) -> None:
    """Give each series its next observation. See `Detector.update`."""
    now = step % KEPT
    for index in range(len(states)):
        series, spec = states[index], specs[index]
        usable = rows[index] != 0 and abs(values[index]) < math.inf
        series.value[now], series.rows[now] = (values[index], abs(rows[index])) if usable else (0.0, 0.0)
        series.score[now], series.raised = math.nan, QUIET
        series.withheld[now] = series.withholding or series.contaminated or series.paused
        learnt = series.baseline.count[0]
        if learnt:
            set_season(series, hours, step)
        if testing and usable and learnt and (rows[index] > 0 or series.alarm):
            _test(series, spec, hours[now], step, overdispersion)
        series.unlearnt += 1
        catch_up(series, spec, hours, step, min(max(int(learnt - WARM_UP) // 3, 0), SPAN) * testing)


@inner_kernel
def _test(series: Record, spec: Record, hour: float, step: int, overdispersion: float) -> None:
    baseline, now = series.baseline, step % KEPT
    level = series.value[now] - series.season[now]
    if (
        series.alarm
        and step == series.began + 1
        and (level - series.peak) * (series.peak - series.normal) > 0
    ):
        series.departed = series.peak = (
            level  # a change that begins within a window is whole only in the next
        )
    series.forecast[now] = series.departed if series.alarm else forecast_level(series, spec, step)
    spread = model.variance(baseline, spec, series.forecast[now] + series.season[now], series.rows[now])
    if series.alarm:
        spread = max(spread, ((series.departed - series.normal) / FAR) ** 2)
        if _recovering(series, spec, now, spread):
            return
        series.departed += min(max(level - series.departed, -math.sqrt(spread)), math.sqrt(spread)) / 3
    prior_weight = min(WARM_UP / baseline.count[0], 1.0)  # a short past cannot show that a series is steady
    overdispersion = max(overdispersion, model.overdispersion(baseline, spec, baseline.best), prior_weight)
    _score(series, spec, hour, now, spread, overdispersion)
    _scan(series, step, (PERSISTENCE + prior_weight / 2) * overdispersion)
    series.alarms *= 1 - 1 / MEMORY
    if abs(series.evidence) >= spec.threshold * (1 - LENIENCE * overdispersion * (series.span >= LASTING)):
        _decide(series, spec, step)
    span = step - series.began + 1
    if (
        QUIET < series.alarm < BREAK
        and not series.raised
        and span <= (SPAN if series.overdispersion < STEADY else LENGTHS)
    ):
        kind = classify(series, spec, series.normal, series.peak > series.normal, span, step)
        if kind > series.alarm:
            series.before, series.after, series.peak = series.normal, level, level
            _raise(series, kind, span, step)


@inner_kernel
def _score(series: Record, spec: Record, hour: float, now: int, spread: float, overdispersion: float) -> None:
    value, forecast, known = series.value[now], series.forecast[now] + series.season[now], math.inf
    if (value - forecast) ** 2 > CLIP**2 * spread:
        forecast = model.likeliest(series.baseline, value, forecast, hour)
    if series.contaminated or series.alarm >= REGIME_CHANGE:
        spread, known = max(spread, series.noise), series.testable + 2.0
        # Once the noise is known, a further step must not pass for more of it.
        square = min((value - forecast) ** 2, 4 * spread if series.testable >= LASTING else math.inf)
        series.noise += (square - series.noise) / min(series.testable + 1, WARM_UP)
    deviate = model.deviate(series.baseline, spec, value, forecast, series.rows[now], spread)
    most = 0.75 * spec.threshold if spec.needs_confirmation or series.contaminated else math.inf
    series.score[now] = min(max(model.score(series.baseline, deviate, overdispersion, known), -most), most)
    series.deviation = math.sqrt(spread)
    series.testable += 1


@inner_kernel
def _scan(series: Record, step: int, correlation: float) -> None:
    total, count, best, signed = 0.0, 0, 0.0, 0.0
    for age in range(SPAN):
        score = series.score[(step - age) % KEPT]
        if count == series.testable:
            break
        if not math.isnan(score):
            total, count = total + score, count + 1
            variance = count * (1 + correlation * (count - 1))
            if total * total > best * variance:
                best, series.span, signed = total * total / variance, age + 1, total
            if 2 * total * total > best * variance:
                series.longest_span = age + 1
    series.evidence = math.copysign(math.sqrt(best), signed)


@inner_kernel
def _level_since_onset(series: Record, step: int) -> float:
    total = rows = 0.0
    for age in range(series.span):
        at = (step - age) % KEPT
        if not math.isnan(series.score[at]):
            total += series.rows[at] * (series.value[at] - series.season[at])
            rows += series.rows[at]
    return total / rows


@inner_kernel
def _decide(series: Record, spec: Record, step: int) -> None:
    span, season, rose = series.span, series.season[step % KEPT], series.evidence > 0
    before, after = series.forecast[(step - span + 1) % KEPT], _level_since_onset(series, step)
    margin = math.copysign(
        min(2 * series.deviation / math.sqrt(span), abs(after - before) / 4), after - before
    )
    if (
        rose != (after > before)
        or abs(effect_size(spec, before + season, after + season - margin)) < spec.least[int(rose)]
    ):
        return
    kind = classify(series, spec, before, rose, span, step)
    if abs(series.evidence) < spec.threshold and (series.alarm or kind < REGIME_CHANGE):
        return
    series.before, series.after, series.departed = before, after, after
    series.testable, series.recovery, series.noise = 0, 0.0, 0.0
    # On top of an alarm, only a later and comparable break is news. Anything else is the first change
    # growing.
    second = (
        kind >= REGIME_CHANGE
        and step - span > series.began
        and abs(after - before) >= abs(before - series.normal) / 2
    )
    if series.alarm and not second:
        return
    if series.alarm <= SHIFT:
        series.normal, series.peak = before, after
    series.began, series.precedented = step - span + 1, kind == QUIET
    _raise(series, max(kind, SHIFT), span, step)


@inner_kernel
def _raise(series: Record, kind: int, span: int, step: int) -> None:
    # One step does not make a steady series a wandering one.
    isolated = series.overdispersion < STEADY and series.baseline.count[0] >= KEPT and series.alarms < 0.5
    if kind > SHIFT or isolated:
        withhold(series, step, span, True)
    series.alarm, series.raised = max(kind, series.alarm), kind
    series.span, series.longest_span = span, max(span, series.longest_span)
    series.alarms += 1


@inner_kernel
def _recovering(series: Record, spec: Record, now: int, spread: float) -> bool:
    """True if the observation is nearer to the level before the alarm than to that which raised it. The old
    level of a series that wanders is less sure, so there the line between the two lies further out."""
    rows, season = series.baseline.rows, series.season[now]
    normal, peak = rescale(spec, series.normal + season, rows), rescale(spec, series.peak + season, rows)
    way = (rescale(spec, series.value[now], rows) - normal) / (peak - normal) if peak != normal else 0.0
    ratio = (0.5 + series.overdispersion / 6 - way) * max((series.peak - series.normal) ** 2 / spread, 1.0)
    series.recovery = max(series.recovery + min(max(ratio, -RECOVERY), RECOVERY / 3), 0.0)
    if series.recovery >= RECOVERY:
        end_alarm(series)
    return bool(ratio > 0)


@kernel
def demote(states: Records, index: int, step: int) -> None:
    """Make a shift of a break that has just been raised."""
    series = states[index]
    series.alarm, series.began = SHIFT, step - SPAN
    withhold(series, step, series.span, False)


@kernel
def adopt(states: Records, specs: Records, index: int, hours: Floats, step: int) -> None:
    """End a series' alarm by making its departed level the normal one."""
    series = states[index]
    if series.alarm:
        catch_up(series, specs[index], hours, step, 0)
        model.move_level(series.baseline, series.departed + series.season[step % KEPT], hours[step % KEPT])
        end_alarm(series)


@kernel
def rejoin(states: Records, specs: Records, index: int, hours: Floats, step: int, level: float) -> None:
    """Go on from this level, after observations that were not learnt."""
    series = states[index]
    catch_up(series, specs[index], hours, step, 0)
    model.move_level(series.baseline, level, hours[step % KEPT])
    series.testable = 0
