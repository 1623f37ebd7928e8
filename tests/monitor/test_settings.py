from datetime import timedelta

import pytest

from driftkeel.core.errors import InputError
from driftkeel.monitor.config import Config
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.validation import parse


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (500, 500),
        ("500", 500),
        ("90s", timedelta(seconds=90)),
        ("15min", timedelta(minutes=15)),
        ("1.5h", timedelta(minutes=90)),
        ("1 Day", timedelta(days=1)),
        ("2w", timedelta(days=14)),
    ],
)
def test_a_window_is_rows_or_a_duration(given, meant):
    settings = parse(StreamSettings, {"window": given, "time": "ts"})
    assert settings.window == meant
    assert parse(StreamSettings, settings.model_dump(mode="json")) == settings


@pytest.mark.parametrize(
    ("mapping", "words"),
    [
        ({"windw": 3}, ["windw", "Did you mean 'window'"]),
        ({"Target": "y"}, ["Target", "spelt 'target'"]),
        *(
            ({"window": bad}, [f"window = {bad!r}", '"1h"'])
            for bad in (0, -5, 2.5, True, "1x", "1M", "9" * 11 + "w")
        ),
        ({"window": "1h"}, ["window = '1h'", "`time`"]),
        ({"window": "0.1s", "time": "ts"}, ["window = '0.1s'", "1s or longer"]),
        ({"lateness": "5m"}, ["lateness = '5m'", "duration"]),
        ({"k": 0}, ["k = 0", "greater than or equal to 1"]),
        ({"selector": "pearsn"}, ["selector", "Did you mean 'pearson'"]),
        ({"similarity": "jacard"}, ["similarity", "Did you mean 'jaccard'"]),
        ({"columns": {"a": "num"}}, ["columns.a = 'num'", "'numeric'"]),
        ({"labels": {"kind": "http"}}, ["`labels` needs `id` and `target`"]),
        ({"source": {"kind": "ftp"}}, ["source: kind = 'ftp' should be one of", "'kafka'"]),
        ({"source": "inbox"}, ["source = 'inbox'", '{ kind = "folder"']),
        ({"source": {"path": "inbox"}}, ["source", '{ kind = "folder"']),
        ({"columns": ["a"]}, ["columns", "a table"]),
        ({"target": 1}, ["target = 1", "in quotes"]),
        ({"target": "y", "prediction": "Y"}, ["prediction = 'Y' is the target"]),
        ({"colour": 1}, ["colour", "window", "labels"]),
        (
            {"source": {"kind": "folder", "pth": "x"}},
            ["source.path: this setting is required", "mean 'path'"],
        ),
    ],
)
def test_a_wrong_setting_is_named_with_its_value_and_what_is_allowed(mapping, words):
    with pytest.raises(InputError) as caught:
        parse(StreamSettings, mapping)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize(
    "source",
    [
        {"kind": "postgres", "table": "t", "dsn": "postgresql://me:hunter2@db/x"},
        {"kind": "postgres", "table": "t", "pasword": "hunter2"},
        {"kind": "kafka", "brokers": "b", "topic": "t", "config": {"sasl.password": "hunter2"}},
        {"kind": "kafka", "brokers": "b", "topic": "t", "config": "sasl.password=hunter2"},
        {"kind": "kafka", "brokers": "b", "topic": "t", "schema_registry": "https://me:hunter2@registry"},
        "postgresql://me:hunter2@db/x",
    ],
)
def test_a_secret_in_the_wrong_place_is_not_echoed(source):
    with pytest.raises(InputError) as caught:
        parse(StreamSettings, {"source": source})
    assert "hunter2" not in str(caught.value)


def test_a_streams_setting_at_the_top_of_a_config_is_shown_its_place():
    with pytest.raises(InputError, match=r"target: .* under \[streams.NAME\]"):
        parse(Config, {"target": "y"})


def test_paths_are_relative_to_the_base(tmp_path):
    settings = parse(
        StreamSettings, {"reference": "train.csv", "source": {"kind": "folder", "path": "in"}}, tmp_path
    )
    assert settings.reference == (str(tmp_path / "train.csv"),)
    assert settings.source.path == str(tmp_path / "in")
