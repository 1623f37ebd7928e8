import json

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, logit, softmax
from sklearn.metrics import roc_auc_score

from driftkeel.core.performance.intervals import figures
from driftkeel.core.performance.relate import Incomparable, relate
from driftkeel.core.performance.relation import Relation
from driftkeel.core.performance.summary import summarise

rng = np.random.default_rng(0)
ROWS = 2000
P = expit(rng.normal(-2, 1.5, ROWS))
Y = (rng.random(ROWS) < P).astype(int)
CHANCES = softmax(rng.normal(0, 2, (ROWS, 3)), axis=1)
CLASS = (CHANCES.cumsum(axis=1) < rng.random((ROWS, 1))).sum(axis=1)
VALUE = rng.lognormal(4, 1, ROWS)
GUESS = VALUE * rng.lognormal(0, 0.2, ROWS)
ANIMALS = np.array(["cat", "dog", "sea lion"])


def arrow(columns):
    columns = columns if isinstance(columns, dict) else {"p": columns}
    return {name: pa.chunked_array([list(values)]) for name, values in columns.items()}


def related(columns, target, numeric=False, **options):
    return relate(arrow(columns), arrow(target)["p"], numeric=numeric, **options)


def read(columns, target, **options):
    relation = related(columns, target, **options)
    assert isinstance(relation, Relation), relation
    relation = msgspec.json.decode(msgspec.json.encode(relation), type=Relation)
    return relation, *relation.read(arrow(columns), arrow(target)["p"])


@pytest.mark.parametrize("spelling", [(0, 1), ("no", "Yes"), (False, True), ("legit", "fraud"), (-1.0, 1.0)])
@pytest.mark.parametrize(
    "prediction",
    [
        P,
        1 - P,
        100 * P,
        100 * (1 - P),
        logit(P),
        -logit(P),
        P.astype(str),
        P[:, None],
        np.column_stack([1 - P, P]),
        [json.dumps([p, 1 - p]) for p in P],
        {"a": P, "b": 1 - P},
    ],
)
def test_any_form_of_a_probability_gives_that_of_the_positive_class(prediction, spelling):
    relation, p, y = read(prediction, np.array(spelling)[Y])
    assert relation.task.kind == "binary"
    np.testing.assert_allclose(p, P, atol=1e-9)
    np.testing.assert_array_equal(y, Y)


@pytest.mark.parametrize("score", [600 - 40 * logit(P), np.exp(5 * logit(P)), 1 + 4 * P, 30 * logit(P)])
def test_another_score_keeps_its_ranking(score):
    relation, p, y = read(score, Y)
    assert relation.scale.name == "score"
    assert roc_auc_score(y, p) == pytest.approx(roc_auc_score(Y, P), abs=1e-3)
    assert p.mean() == pytest.approx(Y.mean(), abs=0.005)


@pytest.mark.parametrize(("prediction", "threshold"), [(P, 0.3), (100 * P, 30), (logit(P), logit(0.3))])
def test_the_threshold_is_on_the_predictions_scale(prediction, threshold):
    assert related(prediction, Y, threshold=threshold).task.threshold == pytest.approx(0.3)


def test_a_bad_model_of_a_rare_class_is_not_turned_into_a_good_one():
    _, p, y = read((1 - P) / 20, Y * (np.arange(ROWS) % 3 == 0))
    assert roc_auc_score(y, p) < 0.4


@pytest.mark.parametrize("target", [("no", "yes"), (0, 1), ("stay", "leave")])
@pytest.mark.parametrize("guess", [(0, 1), (False, True), ("N", "Y"), ("ok", "alarm"), (2, 1)])
def test_two_labels_in_another_spelling(target, guess):
    relation, p, y = read(np.array(guess)[(P > 0.3) * 1], np.array(target)[Y])
    found = figures(relation.task, summarise(relation.task, p, y))
    assert found["error_rate"].value == pytest.approx(((P > 0.3) != Y).mean())
    assert found["recall"].value == pytest.approx((P > 0.3)[Y == 1].mean())


@pytest.mark.parametrize("guess", [ANIMALS, np.char.upper(ANIMALS), [0, 1, 2], [2, 0, 1], ["x", "z", "y"]])
@pytest.mark.parametrize("target", [ANIMALS, [1, 2, 3]])
def test_several_labels_in_another_spelling(guess, target):
    _, p, y = read(np.array(guess)[CHANCES.argmax(axis=1)], np.array(target)[CLASS])
    np.testing.assert_array_equal(p, CHANCES.argmax(axis=1))
    np.testing.assert_array_equal(y, CLASS)


def test_classes_that_come_later_are_still_compared():
    relation = related(ANIMALS[CHANCES.argmax(axis=1)], ANIMALS[CLASS])
    p, y = relation.read(arrow(["emu", "emu", "cat", None]), pa.array(["emu", "yak", "emu", "cat"]))
    assert (p == y).tolist() == [True, False, False, False]
    assert np.isnan(p).tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    "prediction",
    [
        CHANCES,
        CHANCES[:, [2, 0, 1]],
        100 * CHANCES,
        np.log(CHANCES) + 3,
        [str(row.tolist()).replace(",", "") for row in CHANCES],
        {"p_sea_lion": CHANCES[:, 2], "p_cat": CHANCES[:, 0], "p_dog": CHANCES[:, 1]},
        {"p0": CHANCES[:, 1], "p1": CHANCES[:, 2], "p2": CHANCES[:, 0]},
    ],
)
def test_a_probability_for_each_class(prediction):
    relation, p, y = read(prediction, ANIMALS[CLASS])
    assert relation.classes == tuple(ANIMALS)
    np.testing.assert_allclose(p[:, :3], CHANCES, atol=1e-9)
    np.testing.assert_array_equal(y, CLASS)


def test_names_decide_even_if_the_model_is_wrong_or_a_class_has_not_occurred():
    columns = {"probCat": CHANCES[:, 1], "probDog": CHANCES[:, 0], "probEmu": CHANCES[:, 2]}
    relation, p, _ = read(columns, ANIMALS[CLASS % 2])
    assert relation.classes == ("cat", "dog", "emu")
    np.testing.assert_allclose(p[:, 0], CHANCES[:, 1])


@pytest.mark.parametrize(
    ("prediction", "target", "sentence"),
    [
        (P, Y, 'p is the probability that y is "1".'),
        (100 * (1 - P), Y, 'p is the chance, in percent, that y is "0".'),
        (logit(P), np.where(Y, "yes", "no"), 'p is the log-odds that y is "yes".'),
        (300 + 550 * P, Y, 'p rises with the chance that y is "1". The first labels set its scale.'),
        (Y, np.where(Y, "yes", "no"), 'p is the predicted class of y: "0" means "no", "1" means "yes".'),
        (CHANCES, CLASS, 'p holds the probability that y is "0", "1", "2", in that order.'),
        ({"a": P, "b": 1 - P}, Y, 'a, b hold the probability that y is "1", "0", in that order.'),
        (np.log(GUESS), VALUE, "p predicts the logarithm of y."),
    ],
)
def test_the_reading_names_the_target_and_its_class(prediction, target, sentence):
    assert related(prediction, target, numeric=target is VALUE).describe("y") == sentence


def test_unreadable_rows_are_missing():
    relation = related(CHANCES, ANIMALS[CLASS])
    lists = pa.array(["[0.5, 0.5]", None, "[0.2, null, 0.8]", "what", "[]", "[0, 0, 0]", "[0.2, 0.3, 0.5]"])
    assert summarise(relation.task, *relation.read({"p": lists}, pa.array(["cat"] * 7))).rows == 1
    assert relation.read({"p": pa.nulls(2)}, pa.nulls(2))[0].shape == (2, 4)


@pytest.mark.parametrize("prediction", [GUESS, np.log(GUESS), np.log10(GUESS), 100 * GUESS, GUESS / 1000])
def test_a_value(prediction):
    _, p, y = read(prediction, VALUE, numeric=True)
    np.testing.assert_allclose(p, GUESS, atol=1.001)  # log and log1p are too alike to tell apart
    np.testing.assert_array_equal(y, VALUE)


def test_a_biased_value_stays_biased_and_grades_can_be_predicted_by_a_number():
    np.testing.assert_array_equal(read(2 * GUESS + 50, VALUE, numeric=True)[1], 2 * GUESS + 50)
    assert related(CHANCES @ [1, 2, 3], CLASS + 1).task.kind == "regression"


@pytest.mark.parametrize(
    ("prediction", "target", "numeric", "words", "wait"),
    [
        (P[:10], Y[:10], False, "Fewer than 20 rows", True),
        ([None] * ROWS, Y, False, "Fewer than 20 rows", True),
        (P, Y * 0, False, "other than 0", True),
        (P, ANIMALS[CLASS], False, "has 3 classes", False),
        (P, CLASS, False, "has 3 classes", False),
        (CHANCES[:, :2], ANIMALS[CLASS], False, "for 2 classes, but the target has 3", False),
        (CHANCES, ANIMALS[CLASS % 2], False, "only 2 labels", True),
        (CHANCES, VALUE, True, "one number", False),
        (ANIMALS[CLASS], VALUE, True, "does not hold numbers", False),
        (np.array(["red", "blue"])[np.arange(ROWS) % 2], Y, False, "does not go with", True),
        ([f"id{row}" for row in range(ROWS)], Y, False, "does not go with", False),
        ((GUESS - GUESS.mean()) / GUESS.std(), VALUE, True, "another scale", False),
    ],
)
def test_what_cannot_be_compared_says_why(prediction, target, numeric, words, wait):
    found = related(prediction, target, numeric)
    assert isinstance(found, Incomparable)
    assert words in found.reason
    assert found.wait == wait
