"""The one sequential test: a window-limited generalised likelihood ratio on forecast errors (Lai 1995).

With z the normal scores of the last h errors, and d the share of their variance that is not sampling's,

    evidence = max over h <= SPAN of |z_1 + ... + z_h| / sqrt(h (1 + PERSISTENCE d (h - 1)))

An alarm needs the evidence to pass the series' threshold, and the step to exceed its least effect.
The baseline learns an observation only once it is too old to be part of an alarm, so a break is never learnt.
"""

import math

import numpy as np

from driftkeel.core.arrays import Floats, Record, Records, kernel
from driftkeel.core.detection import baseline as model
from driftkeel.core.detection.baseline import BASELINE, CLIP, MEMORY, SEASONS, SMOOTHERS, WARM_UP
from driftkeel.core.detection.envelope import BRIEF, ENVELOPE, LENGTHS, exceeds, rescale, widen
from driftkeel.core.detection.series import effect_size

SPAN = 24
KEPT = 32
PERSISTENCE = 0.1  # the correlation allowed for between errors, beyond what the forecast takes out
FAR = 5.0  # forecast errors, from which a step is far beyond what the past allows
COLLAPSED = 0.3  # what is left of a series' distance from its null level, below which it has collapsed
VANISHED, COMMON = 0.03, 0.08  # the same for a share, which must have been this large
RECOVERY = 6.0  # the log likelihood ratio that ends an alarm. One window gives a third of it at most
STEADY = 0.4  # the overdispersion below which a series is steady
QUIET, SHIFT, BREAK = 0, 1, 2

SERIES = np.dtype(
    [
        ("baseline", BASELINE),
        ("envelope", ENVELOPE),
        # The last observations, by step modulo KEPT
        ("value", "f8", KEPT),
        ("rows", "f4", KEPT),  # 0 if there was none
        ("season", "f8", KEPT),
        ("forecast", "f8", KEPT),  # less the season
        ("score", "f4", KEPT),  # NaN if it was not tested
        ("withheld", "u1", KEPT),  # from the baseline
        ("unlearnt", "i8"),  # how many of them are still to be learnt
        ("testable", "i8"),  # how many have come since the last alarm began or ended
        # The test's newest result
        ("evidence", "f8"),
        ("span", "i8"),  # observations since the likeliest onset
        ("longest_span", "i8"),  # since the earliest that is plausible
        ("before", "f8"),
        ("after", "f8"),
        ("deviation", "f8"),  # of one forecast error
        ("wander", "f8"),  # the overdispersion about a steady level, or season
        ("raised", "i8"),  # the alarm that this observation raised
        # While an alarm lasts
        ("alarm", "i8"),
        ("withholding", "?"),
        ("precedented", "?"),  # whether its envelope held it
        ("alarms", "f8"),  # how many it has had of late
        ("began", "i8"),  # the step of its onset
        ("normal", "f8"),  # the level before it
        ("departed", "f8"),  # the level since
        ("peak", "f8"),  # the level at which it was raised
        ("recovery", "f8"),
        # While the rows behind it are broken, a series may be noisier than its baseline knows
        ("disturbed", "?"),
        ("noise", "f8"),  # the mean square of its errors since
    ],
    align=True,
)


@kernel
def observe(
    states: Records,
    specs: Records,
    values: Floats,
    rows: Floats,
    hours: Floats,
    step: int,
    wander: float,
    testing: bool,
) -> None:
    """Give each series its next observation. `hours` are the local times of the last steps, as `value` is."""
    now = step % KEPT
    for index in range(len(states)):
        series, spec = states[index], specs[index]
        usable = rows[index] != 0 and abs(values[index]) < math.inf
        series.value[now], series.rows[now] = (values[index], abs(rows[index])) if usable else (0.0, 0.0)
        series.score[now], series.withheld[now], series.raised = (
            math.nan,
            series.withholding or series.disturbed,
            QUIET,
        )
        if testing and usable and series.baseline.count[0] and (rows[index] > 0 or series.alarm):
            _test(series, spec, hours, step, wander)
        series.unlearnt += 1
        lag = min(int(series.baseline.count[0] - WARM_UP) // 3, SPAN) * testing
        catch_up(series, spec, hours, step, max(lag, 0))


@kernel
def catch_up(series: Record, spec: Record, hours: Floats, step: int, lag: int) -> None:
    """Learn all but the newest `lag` observations."""
    baseline = series.baseline
    if not baseline.count[0] and not _start(series, step):
        return
    while series.unlearnt > lag:
        series.unlearnt -= 1
        at = (step - series.unlearnt) % KEPT
        if series.rows[at]:
            lengths = BRIEF * spec.cyclic if series.withheld[at] else LENGTHS
            widen(series.envelope, rescale(spec, series.value[at], baseline.rows), lengths)
        if series.rows[at] and not series.withheld[at]:
            model.learn(baseline, spec, series.value[at], series.rows[at], hours[at])
            series.wander = model.overdispersion(
                baseline, spec, baseline.best // len(SMOOTHERS) * len(SMOOTHERS)
            )
        elif series.rows[at] and spec.cyclic and math.isnan(model.seasonal(baseline, SEASONS - 1, hours[at])):
            model.learn_season(baseline, series.value[at], hours[at])


@kernel
def _start(series: Record, step: int) -> bool:
    series.unlearnt = min(series.unlearnt, KEPT - 1)
    seen = 0
    for age in range(series.unlearnt):
        seen += series.rows[(step - age) % KEPT] > 0
    if seen < WARM_UP:
        return False
    places = (step - np.arange(series.unlearnt)) % KEPT
    places = places[series.rows[places] > 0]
    model.start(series.baseline, series.value[places], np.median(series.rows[places]))
    return True


@kernel
def _test(series: Record, spec: Record, hours: Floats, step: int, wander: float) -> None:
    baseline, now = series.baseline, step % KEPT
    value, rows = series.value[now], series.rows[now]
    season = _season(baseline, hours[now])
    level = series.departed if series.alarm else _forecast(series, spec, hours, step)
    spread = model.variance(baseline, spec, level + season, rows)
    series.season[now], series.forecast[now] = season, level
    if series.alarm:
        if step == series.began + 1 and (value - season - level) * (level - series.normal) > 0:
            # A change that begins within a window shows its full size only in the next.
            level = series.departed = series.peak = value - season
        spread = max(spread, ((series.departed - series.normal) / FAR) ** 2)
        if _recovering(series, spec, value, rows, season, spread):
            return
        series.departed += min(max(value - season - level, -math.sqrt(spread)), math.sqrt(spread)) / 3
    forecast = _likeliest(baseline, value, level + season, hours[now])
    known = math.inf
    if series.disturbed or series.alarm == BREAK:
        spread, known = max(spread, series.noise), series.testable + 2.0
        series.noise += ((value - forecast) ** 2 - series.noise) / min(series.testable + 1, WARM_UP)
    deviate = model.deviate(baseline, spec, value, forecast, rows, spread)
    wander = max(wander, model.overdispersion(baseline, spec, baseline.best))
    series.score[now], series.deviation = model.score(baseline, deviate, wander, known), math.sqrt(spread)
    if spec.patient:
        series.score[now] = min(max(series.score[now], -0.75 * spec.threshold), 0.75 * spec.threshold)
    series.testable += 1
    _scan(series, step, PERSISTENCE * wander)
    if abs(series.evidence) >= spec.threshold:
        _measure_step(series, step)
        _decide(series, spec, step)
    series.alarms *= 1 - 1 / MEMORY
    undecided = series.alarm == SHIFT and step - series.began < (SPAN if series.wander < STEADY else LENGTHS)
    if undecided and _is_beyond(series, spec, series.normal, step, True):
        _raise_break(series, step, step - series.began + 1)
        series.before, series.after, series.peak = series.normal, value - season, value - season


@kernel
def _season(baseline: Record, hour: float) -> float:
    season = baseline.best // len(SMOOTHERS)
    usual = model.seasonal(baseline, season, hour)
    return float(baseline.level[0] - baseline.level[season * len(SMOOTHERS)]) if math.isnan(usual) else usual


@kernel
def _forecast(series: Record, spec: Record, hours: Floats, step: int) -> float:
    """The best model's level now. It follows the observations that are not learnt yet, but for a steady
    one."""
    baseline = series.baseline
    best = baseline.best
    level, drift = baseline.level[best], baseline.drift[best]
    if model.is_creeping(baseline, spec):
        return float(baseline.level[best - 1])
    if best % len(SMOOTHERS):
        bound = CLIP * math.sqrt(model.variance(baseline, spec, baseline.level[0], baseline.rows))
        for age in range(series.unlearnt, 0, -1):
            at = (step - age) % KEPT
            if series.rows[at] and not series.withheld[at]:
                error = series.value[at] - _season(baseline, hours[at]) - level - drift
                level, drift = model.smooth(best, level, drift, min(max(error, -bound), bound), math.inf)
    return float(level + drift)


@kernel
def _likeliest(baseline: Record, value: float, forecast: float, hour: float) -> float:
    """A season that has not proved itself yet still explains a value that it foretold, as of a second
    weekend."""
    for season in range(1, SEASONS):
        rival = model.seasonal(baseline, season, hour) + baseline.level[season * len(SMOOTHERS)]
        if 2 * abs(value - rival) < abs(value - forecast):
            forecast = rival
    return forecast


@kernel
def _recovering(
    series: Record, spec: Record, value: float, rows: float, season: float, spread: float
) -> bool:
    """Page's CUSUM of the old level against the departed one. True if the observation is nearer to the
    old."""
    usual = series.baseline.rows
    normal, peak = rescale(spec, series.normal + season, usual), rescale(spec, series.peak + season, usual)
    way = (rescale(spec, value, usual) - normal) / (peak - normal)
    ratio = (0.5 - way) * (series.peak - series.normal) ** 2 / spread if peak != normal else RECOVERY
    series.recovery = max(series.recovery + min(max(ratio, -RECOVERY), RECOVERY / 3), 0.0)
    if series.recovery >= RECOVERY:
        end_alarm(series)
    return bool(ratio > 0)


@kernel
def _scan(series: Record, step: int, correlation: float) -> None:
    total, count, best, series.evidence = 0.0, 0, 0.0, 0.0
    for age in range(SPAN):
        score = series.score[(step - age) % KEPT]
        if count == series.testable:
            break
        if not math.isnan(score):
            total, count = total + score, count + 1
            squared = total * total / (count * (1 + correlation * (count - 1)))
            if squared > best:
                best, series.span, series.evidence = squared, age + 1, total
            if squared > best / 2:
                series.longest_span = age + 1
    series.evidence = math.copysign(math.sqrt(best), series.evidence)


@kernel
def _measure_step(series: Record, step: int) -> None:
    total = rows = 0.0
    for age in range(series.span):
        at = (step - age) % KEPT
        if not math.isnan(series.score[at]):
            total += series.rows[at] * (series.value[at] - series.season[at])
            rows += series.rows[at]
    series.before, series.after = series.forecast[(step - series.span + 1) % KEPT], total / rows


@kernel
def _is_beyond(series: Record, spec: Record, level: float, step: int, grossly: bool) -> bool:
    """Whether the last observations have held a departure from `level` that is beyond the envelope."""
    side, rows = int(series.departed > level), series.baseline.rows
    sign, held, length, total = 2 * side - 1, math.inf, 0, 0.0
    for age in range(min(step - series.began + 1, SPAN)):
        at = (step - age) % KEPT
        if not series.rows[at] or length == LENGTHS:
            continue
        value, normal = series.value[at], level + series.season[at]
        held = min(held, sign * (rescale(spec, value, rows) - rescale(spec, normal, rows)))
        length, total = length + 1, total + value - series.season[at]
        if exceeds(series.envelope, held, side, length) and (
            not grossly or _is_gross(series, spec, normal, total / length + series.season[at])
        ):
            return True
    return False


@kernel
def _is_gross(series: Record, spec: Record, before: float, after: float) -> bool:
    effect, side = abs(effect_size(spec, before, after)), int(after > before)
    if effect >= max(spec.gross[side], spec.least[side]):
        return bool(spec.gross[side] == 0 or abs(after - before) >= FAR * series.deviation)
    if series.baseline.best < len(SMOOTHERS) and abs(series.baseline.level[0] - spec.null) < abs(
        before - spec.null
    ):
        before = series.baseline.level[0]  # a passing high is nothing to collapse from
    left = (after - spec.null) / (before - spec.null)
    if spec.share:
        return bool(left < VANISHED and before >= COMMON)
    clear = abs(before - spec.null) >= FAR * series.deviation * series.wander
    return bool(left < COLLAPSED and effect >= 2 * spec.least[side] and clear)


@kernel
def _decide(series: Record, spec: Record, step: int) -> None:
    before, after, season = series.before, series.after, series.season[step % KEPT]
    side = int(after > before)
    margin = (2 * side - 1) * min(2 * series.deviation / math.sqrt(series.span), abs(after - before) / 4)
    if (
        side != (series.evidence > 0)
        or abs(effect_size(spec, before + season, after + season - margin)) < spec.least[side]
    ):
        return
    series.departed, series.testable, series.recovery, series.noise = after, 0, 0.0, 0.0
    onset = step - series.span + 1
    if not series.alarm:
        series.alarm = series.raised = SHIFT
        series.normal, series.peak, series.began = before, after, onset
        series.precedented = not _is_beyond(series, spec, before, step, False)
        if _is_beyond(series, spec, before, step, True):
            _raise_break(series, step, series.span)
        elif series.wander < STEADY and series.baseline.count[0] >= KEPT and series.alarms < 0.5:
            _withhold(
                series, step, series.span, True
            )  # one step does not make a steady series a wandering one
        series.alarms += 1
    elif onset > series.began + 1 and abs(after - before) >= abs(before - series.normal) / 2:
        series.began = onset  # a second change on top of the first, unless it is the first one growing
        if _is_beyond(series, spec, before, step, True):
            _raise_break(series, step, series.span)


@kernel
def _raise_break(series: Record, step: int, span: int) -> None:
    series.alarm = series.raised = BREAK
    series.span, series.longest_span = span, max(span, series.longest_span)
    _withhold(series, step, span, True)


@kernel
def _withhold(series: Record, step: int, span: int, withheld: bool) -> None:
    series.withholding = withheld
    for age in range(span):
        series.withheld[(step - age) % KEPT] = withheld


@kernel
def end_alarm(series: Record) -> None:
    series.alarm, series.withholding, series.testable, series.evidence = QUIET, False, 0, 0.0


@kernel
def demote(states: Records, index: int, step: int) -> None:
    """Make a shift of a break that has just been raised."""
    series = states[index]
    series.alarm, series.began = SHIFT, step - SPAN
    _withhold(series, step, series.span, False)


@kernel
def adopt(states: Records, specs: Records, index: int, hours: Floats, step: int) -> None:
    """End a series' alarm by making its departed level the normal one."""
    series = states[index]
    if series.alarm:
        catch_up(series, specs[index], hours, step, 0)
        model.move_level(series.baseline, series.departed + series.season[step % KEPT], hours[step % KEPT])
        end_alarm(series)
