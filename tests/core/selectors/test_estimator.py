import numpy as np
import pytest
from sklearn import feature_selection as selection
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skrebate import ReliefF

from driftkeel.core.errors import InputError
from driftkeel.core.profile.protocol import run_profile
from driftkeel.core.profile.splits import draw_resamples
from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.estimator import from_estimator
from tests.core.profile.naive import dataset, table

pytestmark = pytest.mark.filterwarnings("ignore:k=10 is greater")


def reversed_table(**shape):
    """The signal is in the last three of six columns, where a tie would never put it."""
    data = table(0, rows=200, width=6, **shape)
    return dataset(data.x[:, ::-1], data.y, data.task)


@pytest.mark.parametrize(
    "estimator",
    [
        selection.SelectKBest(k=1),
        selection.SelectFromModel(LogisticRegression()),
        selection.RFE(RidgeClassifier()),
        selection.RFECV(RidgeClassifier(), cv=2, min_features_to_select=5),
        selection.SequentialFeatureSelector(GaussianNB(), cv=2),
        RandomForestClassifier(10),
        ReliefF(n_neighbors=10),
        GridSearchCV(RidgeClassifier(), {"alpha": [1, 10]}, cv=2),
        make_pipeline(SimpleImputer(), StandardScaler(), selection.SelectKBest(k=4), LogisticRegression()),
        make_pipeline(selection.SelectKBest(k=2), GaussianNB()),
        make_pipeline(
            make_column_transformer((StandardScaler(), ["f5", "f0", "f3", "f4"])), RidgeClassifier()
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_estimator_finds_the_signal_among_missing_values(estimator):
    assert set(top(from_estimator(estimator).weigh(reversed_table(missing=0.05), 3, 0), 3)) == {3, 4, 5}


def test_a_search_for_a_set_is_run_for_each_budget():
    data, selector = reversed_table(), from_estimator(selection.SequentialFeatureSelector(GaussianNB(), cv=2))
    one, three, six = run_profile(data, selector, [1, 3, 6], draw_resamples(data, 2, 0))
    assert set(one.frequency) < set(three.frequency) == {"f3", "f4", "f5"}
    assert (one.tied, three.tied, len(six.frequency)) == (0, 0, 6)


def test_the_seed_replaces_the_random_state_and_the_estimator_is_left_alone():
    forest, data = RandomForestClassifier(3, random_state=1), reversed_table(task="multiclass")
    first, again, other = (from_estimator(forest).weigh(data, 3, seed) for seed in (7, 7, 8))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert (forest.random_state, hasattr(forest, "estimators_")) == (1, False)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (GaussianNB(), "GaussianNB does not weigh features"),
        (selection.SelectKBest(selection.chi2), "could not be fitted: Input X must be non-negative"),
        (make_pipeline(PCA(2), RidgeClassifier()), "makes 'pca0'"),
        (RidgeClassifier, r"Write RidgeClassifier\(\)"),
        (selection.f_classif, r"SelectKBest\(f_classif\)"),
    ],
)
def test_an_estimator_that_cannot_serve_says_why(estimator, message):
    with pytest.raises(InputError, match=message):
        from_estimator(estimator).weigh(reversed_table(), 2, 0)
