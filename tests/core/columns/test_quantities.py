import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftkeel.core.columns.kinds import DOUBTFUL_COMMAS, LIST, MIXED_UNITS, understand, understand_target
from driftkeel.core.columns.values import as_numbers

RNG = np.random.default_rng(0)
AMOUNTS = RNG.normal(0, 3000, 1000).round(2)
SPELLINGS = {
    "unit": "{} kg".format,
    "unit without a space": "{}ms".format,
    "compound unit": "{} km/h".format,
    "degrees": "{}°C".format,
    "percent": "{}%".format,
    "dollars": "${:,.2f}".format,
    "code before": "USD {:,.2f}".format,
    "code after": "{:.2f} EUR".format,
    "accounts": lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}",
    "german": lambda x: f"{x:_.2f} €".replace(".", ",").replace("_", "."),
    "swiss": lambda x: f"CHF {x:_.2f}".replace("_", "'"),
    "minus last": lambda x: f"{-x}-" if x < 0 else str(x),
    "bounds": lambda x: f"<{x}" if x < -1000 else f"> {x}" if x > 1000 else str(x),
    "thousands as k": lambda x: f"{x / 1000:.5f}k" if x > 1000 else str(x),
}


@pytest.mark.parametrize("way", SPELLINGS)
def test_numbers_with_text_around_them_are_numbers(way):
    column = pa.array(map(SPELLINGS[way], AMOUNTS))
    assert understand("amount", column, in_time_order=True).kind == "numeric"
    np.testing.assert_allclose(as_numbers(column), AMOUNTS)


@pytest.mark.parametrize("share", [0.06, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("numbers", [AMOUNTS, RNG.integers(18, 80, 1000)])
def test_words_among_numbers_are_missing(share, numbers):
    absent = RNG.random(1000) < share
    column = pa.array(np.where(absent, RNG.choice(["unknown", "-", "error 500"], 1000), numbers.astype(str)))
    assert (understand("x", column).kind, understand_target(column)) == ("numeric", "numeric")
    np.testing.assert_array_equal(as_numbers(column), np.where(absent, np.nan, numbers))


@pytest.mark.parametrize(
    ("spell", "reading"),
    [
        ("store {}".format, "categorical"),
        ("SKU-{}".format, "categorical"),
        ("v1.{}".format, "categorical"),
        (lambda n: f"{n}{'ABCDEF'[n % 6]}", "categorical"),
        (lambda n: f"V{n}" if n % 3 == 0 else f"{n}.1", "categorical"),
        (lambda n: f"{n}-{n + 9}", "categorical"),
        (lambda n: f"{n % 2 * 24 + 36} months", "categorical"),
        (lambda n: f"{n % 5}" if n % 7 else "none given", "categorical"),
        (lambda n: f"{n} year{'s' * (n != 1)}", "numeric"),
        (lambda n: f"{n * 9}ms" if n % 2 else f"{n / 10}s", MIXED_UNITS.reason),
        (lambda n: f"score={n / 100}", MIXED_UNITS.reason),
        (lambda n: f"{n * 37:,}", DOUBTFUL_COMMAS.reason),
        (lambda n: f"${n * 37:,}", "numeric"),
        (lambda n: f"[{n}, 0.5]", LIST.reason),
    ],
)
def test_codes_are_told_from_measurements(spell, reading):
    found = understand("x", pa.array(map(spell, RNG.integers(1, 90, 1000).tolist())))
    assert (found.reason or found.kind) == reading


def test_a_doubtful_comma_is_never_guessed():
    assert np.isnan(as_numbers(pa.array(["1,234"]))).all()
    assert as_numbers(pa.array(["1,234", "0,5"])).tolist() == [1.234, 0.5]
    assert as_numbers(pa.array(["1,234", "0.5"])).tolist() == [1234, 0.5]


def test_infinities_are_kept_in_text_too():
    assert as_numbers(pa.array(["inf", "-Infinity", "2 kg"])).tolist() == [np.inf, -np.inf, 2]


@settings(max_examples=200)
@given(st.lists(st.none() | st.text("019.,eE-+ '$k(%)inf", max_size=8), max_size=8))
def test_any_text_is_read_without_an_error(cells):
    assert len(as_numbers(pa.array(cells, pa.string()))) == len(cells)
