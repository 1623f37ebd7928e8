"""What holds for every registered check, on a stream that has something for each to watch."""

import numpy as np
import pytest

from driftkeel.core.checks.check import Past
from driftkeel.core.checks.registry import CHECKS
from driftkeel.monitor.analysis.analysis import Analysis
from tests.monitor.analysis.loans import WINDOW, loans, settings_for, windows_of

every_check = pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
SETTINGS = settings_for(prediction="score")
LAST = slice(23 * WINDOW, None)
ODD = {
    "empty": lambda column: column * np.nan,
    "constant": lambda column: column * 0,
    "infinite": lambda column: column * np.inf,
    "huge": lambda column: column * 1e300,
}


@pytest.fixture(scope="module")
def analysis():
    analysis = Analysis(SETTINGS)
    for window in windows_of(loans(24), SETTINGS)[:-1]:
        analysis.observe(window)
    return analysis


def measure(analysis, check, frame):
    """The check's values and their rows in the frame's last window, with labels and without."""
    summary, found = analysis.summariser()(windows_of(frame, SETTINGS)[-1]), []
    for screening in analysis._evaluator.screenings.values():
        panel, state = screening.panel, screening.state
        own = panel.of_check(check.name)
        values, rows = panel.complete(summary, Past(state.memory, state.recent))
        found.append(np.array([values[own], rows[own], panel.specs["share"][own]]))
    return np.hstack(found)


@every_check
def test_it_measures_an_ordinary_window(analysis, check):
    values, rows, is_share = measure(analysis, check, loans(24))
    assert np.isfinite(values[rows > 0]).any()
    assert np.isfinite(rows[np.isfinite(values)]).all()
    shares = values[(rows > 0) & (is_share > 0)]
    assert ((shares >= 0) & (shares <= 1)).all()


@every_check
def test_it_is_repeatable_and_leaves_the_past_alone(analysis, check):
    before = analysis.dump()
    np.testing.assert_array_equal(measure(analysis, check, loans(24)), measure(analysis, check, loans(24)))
    assert analysis.dump() == before


@every_check
@pytest.mark.parametrize("odd", ODD)
def test_a_value_always_has_a_sound_number_of_rows(analysis, check, odd):
    frame = loans(24)
    for name in ("income", "debt", "age"):
        frame.loc[LAST, name] = ODD[odd](frame[name][LAST])
    values, rows, _ = measure(analysis, check, frame)
    assert ((rows >= 0) & np.isfinite(rows))[np.isfinite(values)].all()


@every_check
def test_its_statistics_are_of_its_own_aspects(analysis, check):
    for screening in analysis._evaluator.screenings.values():
        assert {statistic.aspect for statistic in check.plan(screening.panel.scope)} <= set(check.aspects)
