import numpy as np
import pandas as pd

from driftkeel.core.performance.context import LEVEL_SPAN, levels, standardised, wandering
from driftkeel.core.performance.samples import tabulate
from tests.core.performance.streams import BINARY, CATEGORICAL, windows

TABLE = tabulate(BINARY, windows(BINARY, 10, 0), windows(BINARY, 2, 1), CATEGORICAL)


def test_a_level_is_the_mean_of_pandas_moving_averages_from_either_side():
    values = pd.Series(TABLE.values[0]).mask(lambda column: column.index % 7 == 3)
    sides = [side.ewm(alpha=1 / (400 * LEVEL_SPAN), ignore_na=True).mean() for side in (values, values[::-1])]
    expected = TABLE.binned((sides[0] + sides[1]).to_numpy()[None])
    assert (levels(TABLE, values.to_numpy(copy=True)[None]) == expected).mean() > 0.999


def test_only_a_column_that_wanders_gives_context():
    noise = TABLE.values[0]
    scaled = standardised(TABLE, np.array([noise, noise + 0.3 * np.sin(TABLE.windows), noise * np.nan]))
    np.testing.assert_array_equal(wandering(TABLE, scaled), scaled[[1]])
