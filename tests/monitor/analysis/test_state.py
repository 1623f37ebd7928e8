import numpy as np

from driftkeel.monitor.analysis.state import load_state
from tests.monitor.analysis.loans import analyse, loans


def test_a_sample_that_both_screenings_hold_is_stored_and_loaded_once():
    analysis = analyse(loans(30))
    kept, loaded = analysis._state.labelled.recent, load_state(analysis.dump())
    assert loaded.labelled.recent[-1].sample is loaded.unlabelled.recent[-1].sample
    for was, now in zip(kept, loaded.labelled.recent, strict=True):
        np.testing.assert_array_equal(now.sample, was.sample)
