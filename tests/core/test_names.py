import pytest

from driftkeel.core.errors import InputError
from driftkeel.core.names import require


@pytest.mark.parametrize(
    ("given", "hint"),
    [
        ("casual,count", "repeat the option"),
        ("casual, Count", "repeat the option"),
        ("casual,", "mean 'casual'"),
    ],
)
def test_names_joined_by_commas_are_told_from_a_misspelling(given, hint):
    with pytest.raises(InputError, match=hint):
        require(given, ["casual", "count"], "ignore")


def test_a_name_may_hold_a_comma():
    assert require("a,b", ["a", "b", "a,b"], "ignore") == "a,b"
