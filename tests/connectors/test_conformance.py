"""What every source promises."""

import json
import random
import sys
import time

import pytest
from pydantic import TypeAdapter, ValidationError

from driftkeel.connectors.registry import AnySourceSettings
from driftkeel.connectors.secrets import Secret
from driftkeel.core.errors import InputError, MissingExtraError
from tests.connectors.rigs import numbered


def test_rows_arrive_once_in_order_with_their_values(rig, reader):
    rig.write(numbered(0, 1500))
    reader.open(rig.settings).read(1500)
    rig.write(numbered(1500, 1510))
    assert reader.read(1510).select(["n", "amount", "channel"]).to_pylist() == numbered(0, 1510)
    assert reader.step() is None


def test_crashes_before_and_after_storing_leave_no_gap_and_no_duplicate(rig, reader):
    chance = random.Random(0)
    for start in range(0, 60, 10):
        rig.write(numbered(start, start + 10))
        reader.open(rig.settings)
        while (batch := reader.source.poll()) is None:
            pass
        if chance.random() < 0.5:  # stored, but never acknowledged
            reader.tables.append(batch.table)
            reader.position = batch.position
    reader.open(rig.settings).read(60)
    reader.open(rig.settings).idle(0.5)
    assert reader.column() == list(range(60))


def test_an_outage_raises_and_reading_goes_on_after_it(rig, reader, monkeypatch):
    rig.write(numbered(0, 10))
    reader.open(rig.settings).read(10)
    with monkeypatch.context() as patch, rig.outage():
        if rig.settings["kind"] == "kafka":
            patch.setattr("driftkeel.connectors.kafka.source.METADATA_SECONDS", 0.5)
            patch.setattr("driftkeel.connectors.kafka.source.TIMEOUT", 0.5)
        with pytest.raises((InputError, OSError)):
            reader.idle(30)
        with pytest.raises((InputError, OSError)):
            reader.open(rig.settings).idle(30)
    rig.write(numbered(10, 20))
    reader.open(rig.settings).read(20)
    assert reader.column() == list(range(20))


def test_lag_rises_with_unread_rows_and_returns_to_zero(rig, reader):
    rig.write(numbered(0, 11_000))
    rig.write(numbered(11_000, 12_000))
    reader.open(rig.settings).read(1)
    assert reader.source.lag() > 0
    reader.read(12_000)
    reader.until(lambda: reader.source.lag() == 0)


def test_a_new_column_arrives_without_a_restart(rig, reader):
    rig.write(numbered(0, 2))
    reader.open(rig.settings).read(2)
    rig.write([{"n": 2, "coupon": " NA "}, {"n": 3, "coupon": "007"}])
    assert reader.read(4)["coupon"].to_pylist() == [None, None, None, "007"]


def test_a_batch_says_where_it_came_from(rig, reader):
    rig.write(numbered(0, 1))
    reader.open(rig.settings)
    while not reader.count:
        batch = reader.step()
    places = [value for key, value in rig.settings.items() if key != "kind" and isinstance(value, str)]
    assert any(place in batch.origin for place in places), f"{batch.origin!r} holds none of {places} in full"


def test_declared_missing_codes_apply(rig, reader):
    rig.write([{"n": -200}, {"n": 5}])
    assert reader.open(rig.settings, missing=["-200"]).read(2)["n"].to_pylist() == [None, 5]


def test_an_idle_poll_returns_and_the_position_stays_small(rig, reader):
    for start in range(30):
        rig.write(numbered(start, start + 1))
    reader.open(rig.settings).read(30)
    started = time.monotonic()
    assert reader.step() is None
    assert time.monotonic() - started < 20
    assert len(json.dumps(reader.position)) < 200


@pytest.mark.parametrize(
    ("settings", "driver"),
    [
        ({"kind": "kafka", "brokers": "127.0.0.1:1", "topic": "t"}, "confluent_kafka"),
        ({"kind": "postgres", "dsn": {"env": "DSN"}, "table": "t"}, "adbc_driver_manager"),
    ],
)
def test_a_missing_driver_names_its_extra(settings, driver, reader, monkeypatch):
    for module in [
        name for name in sys.modules if name.startswith(f"driftkeel.connectors.{settings['kind']}.")
    ]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(MissingExtraError, match=f"'{settings['kind']}' extra"):
        reader.open(settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "postgres", "dsn": "postgresql://me:hunter2@db/x", "table": "t"},
        {"kind": "kafka", "brokers": "b", "topic": "t", "config": {"sasl.password": "hunter2"}},
        {
            "kind": "kafka",
            "brokers": "b",
            "topic": "t",
            "schema_registry": {"url": "http://me:hunter2@registry"},
        },
    ],
)
def test_a_secret_written_in_the_settings_is_refused(settings):
    with pytest.raises(ValidationError, match="env"):
        TypeAdapter(AnySourceSettings).validate_python(settings)


def test_kafka_settings_as_toml_gives_them():
    config = {"security": {"protocol": "SSL"}, "ssl": {"key": {"password": {"env": "KEY"}}}}
    given = {"kind": "kafka", "brokers": ["a:1", "b:2"], "topic": "t", "config": config}
    settings = TypeAdapter(AnySourceSettings).validate_python(given)
    assert settings.brokers == "a:1,b:2"
    assert settings.config == {"security.protocol": "SSL", "ssl.key.password": Secret(env="KEY")}
    assert TypeAdapter(AnySourceSettings).validate_python(settings.model_dump()) == settings
