"""What the estimators' trees may split on, for one group of rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Mask
from driftkeel.core.performance.boosting import BINS, boost
from driftkeel.core.performance.context import deviations, levels, standardised, wandering
from driftkeel.core.performance.samples import Table

Block = Literal["score", "features", "time", "level", "context"]

SURROGATE_TREES = 50


@dataclass(frozen=True)
class Inputs:
    score: Floats
    blocks: dict[Block, Codes]


def sound_inputs(table: Table, leading: Floats, sound: Mask) -> Inputs:
    """`leading` holds the columns that give a row its context. The score's level is that of `sound` rows."""
    return _inputs(table, np.where(sound, table.score, np.nan), table.prediction_codes, table.codes, leading)


def suspect_inputs(table: Table, leading: Floats, features: Codes) -> Inputs:
    """A surrogate stands in for the score: what the model used to say of rows with such `features`.

    It is learnt from scores, which are far less noisy than labels.
    """
    weights = (table.windows < table.labelled_windows).astype(np.float64)
    surrogate = boost(features, table.score[:, None], weights, SURROGATE_TREES)[0].T
    return _inputs(table, surrogate[0], table.binned(surrogate), features, leading)


def _inputs(table: Table, score: Floats, score_codes: Codes, features: Codes, leading: Floats) -> Inputs:
    own, scaled = (wandering(table, standardised(table, values)) for values in (score[None], leading))
    blocks: dict[Block, Codes] = {
        "score": score_codes,
        "features": features,
        # Unlabelled rows fall on the newest side of every cut, and so follow the latest regime.
        "time": np.minimum(table.windows, BINS - 1).astype(np.uint8)[None],
        "level": levels(table, own),
        "context": np.vstack([levels(table, scaled), deviations(table, scaled)]),
    }
    return Inputs(score, blocks)
