import doctest
import json

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import ks_2samp

from driftkeel.core.columns import derived
from driftkeel.core.columns.derived import Derivation, learn_derivation

ENGLISH = "the parcel was late and nobody would tell me where it had gone so I want my money back with thanks"
GERMAN = "das Paket kam zu spaet und niemand wollte mir sagen wo es geblieben ist also will ich mein Geld"
RUSSIAN = "посылка пришла поздно никто не сказал мне где она была поэтому хочу вернуть деньги"


def sentences(words, seed, rows=1000):
    rng = np.random.default_rng(seed)
    return pa.array([" ".join(rng.choice(words.split(), rng.integers(5, 20))) for _ in range(rows)])


def embeddings(topics, seed, rows=1000, dimension=96):
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(99).normal(size=(8, dimension))
    vectors = 0.6 * centres[rng.choice(topics, rows)] + rng.normal(size=(rows, dimension))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def lists(matrix):
    return pa.array(matrix.tolist())


def figures(derivation, column):
    pairs = zip(derivation.parts, derivation.derive(column), strict=True)
    return {part.phrase: values.to_pylist() for part, values in pairs}


def distances(first, later):
    """The Kolmogorov-Smirnov distance of each numeric part."""
    derivation = learn_derivation(first)
    before, after = figures(derivation, first), figures(derivation, later)
    numeric = (part.phrase for part in derivation.parts if part.kind == "numeric")
    return {phrase: ks_2samp(before[phrase], after[phrase], method="asymp").statistic for phrase in numeric}


CHANCE = 2.2 * (2 / 1000) ** 0.5  # exceeded by two samples of 1,000 about once in 8,000 times
EXAMPLES = {
    "embedding": lists(embeddings([0, 1], 0, 100)),
    "pair": pa.array([[1.0, 2.0]] * 50),
    "prices": pa.array([[1.5] * (n % 4) for n in range(50)]),
    "tags": pa.array([["a", "b"][: n % 3] for n in range(50)]),
    "text": sentences(ENGLISH, 0, 100),
    "units": pa.array([f"{n}ms" if n % 2 else f"{n / 10}s" for n in range(100)]),
}


def test_the_example():
    assert doctest.testmod(derived) == (0, 4)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_stored_derivation_takes_any_column(name):
    learnt = learn_derivation(EXAMPLES[name])
    for codec in msgspec.json, msgspec.msgpack:
        assert codec.decode(codec.encode(learnt), type=Derivation) == learnt
    odd = [
        pa.nulls(3),
        pa.array([1.5, None]),
        pa.array(["", "[", "{x", '["\\ud83d"]']),
        pa.array([[np.inf, None], []]),
    ]
    for column in [*EXAMPLES.values(), *odd, EXAMPLES[name][:0], pa.chunked_array([EXAMPLES[name][3:9]] * 2)]:
        assert [(len(values), values.type) for values in learnt.derive(column)] == [
            (len(column), pa.float64() if part.kind == "numeric" else pa.string()) for part in learnt.parts
        ]


def test_plain_columns_have_no_derivation():
    assert learn_derivation(pa.array(["a", "b"] * 50)) is None


def test_a_new_topic_moves_an_embedding():
    assert max(distances(lists(embeddings([0, 1, 2], 0)), lists(embeddings([3, 4], 1))).values()) > 0.5


@pytest.mark.parametrize("topics", [[0, 1, 2], [0]])
@pytest.mark.parametrize("dimension", [32, 768])
def test_the_rows_learnt_from_are_like_later_ones(topics, dimension):
    first, later = (lists(embeddings(topics, seed, dimension=dimension)) for seed in (0, 1))
    assert max(distances(first, later).values()) < CHANCE


def test_collapse_and_a_changed_dimension():
    found = figures(
        learn_derivation(EXAMPLES["embedding"]), pa.array([[0.0] * 96, [1.0] * 64, None, [2.0] * 96])
    )
    assert found["dimension"] == ["96", "64", None, "96"]
    assert found["norm"] == [0, None, None, pytest.approx(2 * 96**0.5)]


@pytest.mark.parametrize(
    "spell", [json.dumps, lambda row: str(np.array(row)), lambda row: "{" + ",".join(map(str, row)) + "}"]
)
def test_lists_may_be_written_as_text(spell):
    column = EXAMPLES["embedding"]
    text = pa.array(map(spell, column.to_pylist()))
    derivation = learn_derivation(text)
    assert derivation.dimension == 96
    np.testing.assert_allclose(derivation.derive(text)[2], derivation.derive(column)[2], atol=1e-6)


def test_lists_of_any_length():
    assert figures(learn_derivation(EXAMPLES["prices"]), pa.array([[1, 2, 6], [], None, [4]])) == {
        "length": [3, 0, None, 1],
        "mean item": [3, None, None, 4],
        "smallest item": [1, None, None, 4],
        "largest item": [6, None, None, 4],
    }
    items = figures(learn_derivation(EXAMPLES["tags"]), pa.array(["['x', 'y']"] * 100))["items"]
    assert (items.count("x"), items.count("y")) == pytest.approx((50, 50), abs=2)


def test_a_change_of_language():
    english = sentences(ENGLISH, 0)
    assert max(distances(english, sentences(ENGLISH, 1)).values()) < CHANCE
    assert distances(english, sentences(GERMAN, 1))["share of usual letter sequences"] > 0.9
    assert distances(english, sentences(RUSSIAN, 1))["share of non-Latin letters"] == 1


def test_the_figures_of_a_text():
    found = figures(learn_derivation(EXAMPLES["text"]), pa.array(["Né 1я", "", None, "the parcel"]))
    assert found.pop("length") == [5, 0, None, 10]
    assert found.pop("share of usual letter sequences") == [0, None, None, pytest.approx(1, abs=0.2)]
    assert [values[0] for values in found.values()] == [0.2] * 5


def test_each_unit_is_a_column():
    assert figures(learn_derivation(EXAMPLES["units"]), pa.array(["250ms", "-1.5s", "2h", "slow"])) == {
        "unit": ["#ms", "#s", "#h", None],
        "values written as #s": [None, -1.5, None, None],
        "values written as #ms": [250, None, None, None],
    }
