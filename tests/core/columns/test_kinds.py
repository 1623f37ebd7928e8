import numpy as np
import pyarrow as pa
import pytest

from driftkeel.core.columns.kinds import to_dataset, understand, understand_target
from driftkeel.core.columns.values import as_numbers, as_text
from driftkeel.core.errors import InputError

ROWS = 1000
RNG = np.random.default_rng(0)
STEPS = np.arange(ROWS)
WORDS = np.array(["late", "parcel", "was", "very", "good", "broken", "thanks", "never", "again"])


@pytest.mark.parametrize(
    "cells", [[7, 0, None], [7.0, -0.0, np.nan], ["7", "0", None], ["7.0", "0.00", None]]
)
def test_one_value_has_one_reading(cells):
    assert as_text(pa.array(cells)).to_pylist() == ["7", "0", None]
    np.testing.assert_array_equal(as_numbers(pa.array(cells)), [7, 0, np.nan])


def test_codes_and_long_ids_keep_their_digits():
    cells = ["01234", "9007199254740993", "1e5", "x"]
    assert as_text(pa.array(cells)).to_pylist() == cells


@pytest.mark.parametrize(
    ("name", "cells", "reading"),
    [
        ("amount", RNG.normal(size=ROWS), "numeric"),
        ("amount", np.sort(RNG.normal(size=ROWS)), "numeric"),
        ("amount", 1e12 + RNG.normal(size=ROWS), "numeric"),
        ("amount", RNG.integers(0, 10**9, ROWS), "numeric"),
        ("amount", RNG.normal(size=ROWS).astype(str), "numeric"),
        ("member", RNG.random(ROWS) < 0.5, "boolean"),
        ("member", RNG.choice(["True", "FALSE"], ROWS), "boolean"),
        ("zip", RNG.choice(["01234", "90210"], ROWS), "categorical"),
        ("store_id", RNG.integers(0, 9, ROWS), "categorical"),
        ("userId", RNG.integers(0, 900, ROWS), "an identifier"),
        ("row", RNG.permutation(ROWS), "an identifier"),
        ("order", [f"A-{number:x}" for number in RNG.permutation(ROWS)], "an identifier"),
        ("n", 3 * STEPS + 10, "a counter"),
        ("created_at", 1_700_000_000 + RNG.integers(0, 10**6, ROWS), "a timestamp"),
        ("when", [f"2026-01-{1 + step % 28:02} 10:00" for step in STEPS], "a timestamp"),
        ("review", [" ".join(RNG.choice(WORDS, 6)) for _ in STEPS], "free text"),
        ("spare", [None] * ROWS, "no values"),
    ],
)
def test_columns_are_recognised(name, cells, reading):
    found = understand(name, pa.array(cells))
    assert (found.reason or found.kind) == reading


def test_only_a_stream_leaves_out_the_calendar():
    months = pa.array(1 + STEPS // 400)
    assert [understand("month", months, in_time_order=flag).kind for flag in (True, False)] == [
        "ignored",
        "numeric",
    ]


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (STEPS % 2, "binary"),
        (np.array(["no", "yes"])[STEPS % 2], "binary"),
        (STEPS % 5, "multiclass"),
        (WORDS[STEPS % 9], "multiclass"),
        (RNG.normal(size=ROWS), "numeric"),
        (RNG.geometric(0.35, ROWS), "numeric"),
    ],
)
def test_targets_are_recognised(cells, task):
    assert understand_target(pa.array(cells)) == task


def test_the_user_overrides_in_any_case():
    table = pa.table({"N": STEPS, "Size": STEPS % 3, "noise": RNG.random(ROWS), "y": STEPS % 2})
    data, ignored = to_dataset(table, "Y", ignore=["NOISE"], columns={"n": "numeric", "size": "categorical"})
    assert (data.names, data.categorical.tolist(), list(ignored)) == (("N", "Size"), [False, True], ["noise"])


def test_a_misspelt_column_suggests_the_nearest():
    with pytest.raises(InputError, match=r"target: there is no column 'lable'\. Did you mean 'label'"):
        to_dataset(pa.table({"label": STEPS % 2, "x": STEPS % 7}), "lable")


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("hour", STEPS // 100),  # the first day is not over
        ("pickupHour", STEPS // 42),
        ("time_of_day", STEPS * 60),
        ("h", np.arange(20_000) // 8 % 1440),
        ("dep_time", np.arange(5000) % 2400),
        ("phase", np.arange(3000) % 700 / 700),
        ("seats_left", 500 - np.arange(3000) % 500),
    ],
)
def test_a_cyclic_column_is_a_feature(name, cells):
    assert understand(name, pa.array(cells), in_time_order=True).kind == "numeric"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("n", np.where(STEPS == 900, 0, STEPS)),
        ("n", np.roll(3 * STEPS, 400)),  # two files in the wrong order
        ("seq", STEPS % 400),
        ("hour", 480_000 + STEPS // 10),
        ("batch", STEPS // 100),
    ],
)
def test_a_counter_is_still_left_out(name, cells):
    assert understand(name, pa.array(cells), in_time_order=True).reason == "a counter"


@pytest.mark.parametrize("name", ["column 1", "Unnamed: 0", "Unnamed: 0.1", "index", "level_0", "_c0"])
@pytest.mark.parametrize(
    "cells", [RNG.permutation(5 * ROWS)[:ROWS], RNG.integers(0, ROWS, ROWS), STEPS % 90, [7, 2, 40]]
)
def test_a_saved_index_is_left_out(name, cells):
    assert understand(name, pa.array(cells)).reason == "an identifier"
    assert understand(name, pa.array(RNG.normal(size=ROWS))).kind == "numeric"
