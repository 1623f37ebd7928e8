"""Works out the scale that a numeric prediction is on, and converts from it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from driftkeel.core.arrays import Floats

ROUNDING = 1e-6
NEARLY_CALIBRATED = 1.25  # times the log loss of Platt scaling


@dataclass(frozen=True)
class Scale:
    """The prediction is first made `(x - centre) * factor`. A score's probability is Platt's."""

    name: Literal["probability", "percentage", "logit", "score", "value", "log", "log1p"]
    centre: float = 0.0
    factor: float = 1.0
    slope: float = 1.0
    intercept: float = 0.0

    def convert(self, raw: Floats) -> Floats:
        """To a probability, a row of them that sums to 1, or the target's unit."""
        with np.errstate(over="ignore", invalid="ignore"):
            x = (raw - self.centre) * self.factor
            if self.name in ("value", "log", "log1p"):
                return x if self.name == "value" else np.exp(x) - (self.name == "log1p")
            if self.name == "score":
                return np.asarray(scipy.special.expit(self.slope * np.arcsinh(x) + self.intercept))
            if self.name == "logit":
                return np.asarray(scipy.special.expit(x) if x.ndim == 1 else scipy.special.softmax(x, axis=1))
            x = np.clip(raw / 100 if self.name == "percentage" else x, 0, 1)
            return x if x.ndim == 1 else x / x.sum(axis=1, keepdims=True)


PROBABILITY, PERCENTAGE = Scale("probability"), Scale("percentage")
LOGIT, VALUE = Scale("logit"), Scale("value")


def _within(raw: Floats, most: float) -> bool:
    """A few stray values do not change the scale."""
    return bool(((raw >= -ROUNDING) & (raw <= most + ROUNDING)).mean() >= 0.99)


def _ranks(values: Floats) -> Floats:
    """From 1, with ties sharing their mean. Importing scipy.stats for this would delay every start."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[places])


def vector_scale(raw: Floats) -> Scale:
    if _within(raw, 1):
        return PROBABILITY
    return PERCENTAGE if _within(raw, 100) and abs(np.median(raw.sum(axis=1)) - 100) < 5 else LOGIT


def rises_with(raw: Floats, positive: Floats) -> bool:
    """Whether this is a score of the positive class, as it is taken to be unless the rows show otherwise."""
    if _within(raw, 1):
        margin = abs(1 - raw.mean() - positive.mean()) - abs(raw.mean() - positive.mean())
        if abs(margin) > 0.7:  # a rare class's probability is low on average, however badly it ranks
            return bool(margin > 0)
    ranks = _ranks(raw) - (len(raw) + 1) / 2
    return bool(ranks @ positive >= -2.5 * np.sqrt(ranks @ ranks * positive.var()))


def score_scale(raw: Floats, own: Floats) -> Scale:
    """The scale of a score that rises with the class marked by `own`."""
    if _within(raw, 1):
        return PROBABILITY
    platt = _platt(raw, own)
    allowed = NEARLY_CALIBRATED * _log_loss(platt.convert(raw), own) + 5 / len(raw)
    if _within(raw, 100) and (np.ptp(raw) > 50 or _log_loss(PERCENTAGE.convert(raw), own) < allowed):
        return PERCENTAGE
    return LOGIT if raw.min() < 0 and _log_loss(LOGIT.convert(raw), own) < allowed else platt


def _log_loss(probability: Floats, own: Floats) -> float:
    return float(-np.log(np.maximum(np.where(own, probability, 1 - probability), 1e-6)).mean())


def _platt(raw: Floats, own: Floats) -> Scale:
    """Logistic regression on arsinh of the standardised score (after Platt, 1999), so that no far score is
    rounded to 0 or 1."""
    from sklearn.linear_model import LogisticRegression  # slow to import, and seldom needed

    low, centre, high = map(float, np.quantile(raw, [0.1, 0.5, 0.9]))
    factor = 1 / (high - low or float(np.ptp(raw)) or 1.0)
    fit = LogisticRegression(C=100).fit(np.arcsinh((raw - centre) * factor)[:, None], own)
    return Scale("score", centre, factor, max(float(fit.coef_[0, 0]), 0.01), float(fit.intercept_[0]))


def value_scale(raw: Floats, target: Floats) -> Scale | None:
    """The target's own, its logarithm or a power of ten. None if it follows the target on some other."""

    def error(scale: Scale) -> float:
        return float(np.abs(scale.convert(raw) - target).mean())

    others = [Scale("log"), Scale("log1p"), Scale("log", factor=float(np.log(10)))]
    best = min(others + [Scale("value", factor=10.0**power) for power in range(-9, 10)], key=error)
    constant = float(np.abs(target - np.median(target)).mean())
    if error(VALUE) <= constant or not (np.ptp(raw) and np.ptp(target)):
        return VALUE
    if error(best) < 0.9 * constant and error(best) < 2 / 3 * error(VALUE):
        return best
    follows = np.corrcoef(_ranks(raw), _ranks(target))[0, 1] > 0.5
    return None if follows and not 0.2 < raw.std() / target.std() < 5 else VALUE
