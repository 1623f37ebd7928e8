import numpy as np
import pytest
from skrebate import ReliefF

from driftkeel.core.errors import LimitError
from driftkeel.core.profile.splits import draw_resamples
from driftkeel.core.selectors import relieff
from driftkeel.core.selectors.relieff import RELIEFF
from driftkeel.core.selectors.sharing import prepare
from driftkeel.monitor.studies.resampling.roster_tables import load
from tests.core.profile import naive

SHAPES = [{}, {"discrete": 5}, {"missing": 0.1, "discrete": 4}, {"task": "numeric"}]


def skrebate(data):
    return ReliefF(n_neighbors=10).fit(np.array(data.x, order="C"), data.y).feature_importances_


@pytest.mark.parametrize("shape", [*SHAPES, {"discrete": 12}, {"rows": 230, "width": 5}])
def test_scores_equal_those_of_skrebate(shape):
    data = naive.table(0, **{"rows": 70} | shape)
    if data.task == "numeric":
        data.y[:] = data.y.argsort().argsort()  # so that every row has ten of its like
    np.testing.assert_allclose(RELIEFF.weigh(data, 3, 0), skrebate(data), atol=1e-12)


@pytest.mark.parametrize("name", ["colon", "PeriodChanger"])
def test_scores_equal_those_of_skrebate_on_the_papers_tables(shared, name):
    data = load(shared / "data" / "roster" / f"{name}.parquet")
    train = draw_resamples(data, 1, 0)[0].train
    ours = prepare(RELIEFF, data, [train])(train, 10, 0)
    np.testing.assert_allclose(ours, skrebate(data.take_rows(train)), atol=1e-12)


@pytest.mark.parametrize("rows", [25, 240])
def test_many_classes_are_weighted_by_their_shares(rows):
    data = naive.table(1, rows, task="multiclass")
    np.testing.assert_allclose(RELIEFF.weigh(data, 3, 0), naive.relieff(data.x, data.y), atol=1e-12)


@pytest.mark.parametrize("shortlist", [8, 512])
@pytest.mark.parametrize("shape", [*SHAPES, {"task": "multiclass"}, {"missing": 0.0005, "discrete": 4}])
def test_shared_shortlists_never_change_a_score(monkeypatch, shape, shortlist):
    data = naive.table(2, rows=300, **shape)
    data.x[:, 3] = np.exp(3 * data.x[:, 3])  # its range depends on the resample
    data.x[:, 4] = np.r_[np.arange(1, 11), np.zeros(290)]  # discrete in some resamples only
    trains = [resample.train for resample in draw_resamples(data, 8, 0)]
    monkeypatch.setattr(relieff, "SHORTLIST", shortlist)
    pruned = prepare(RELIEFF, data, trains)
    monkeypatch.setattr(relieff, "FEW_ROWS", 1000)
    for train in trains:
        np.testing.assert_allclose(
            pruned(train, 3, 0), RELIEFF.weigh(data.take_rows(train), 3, 0), atol=1e-12
        )


def test_a_table_too_long_to_measure_is_refused():
    with pytest.raises(LimitError, match="at most 100,000 rows"):
        RELIEFF.weigh(naive.table(0, rows=100_001, width=3), 1, 0)
