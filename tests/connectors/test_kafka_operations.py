"""What is done to a topic in ordinary operation loses, repeats and reorders no row."""

import json
import time
from contextlib import closing

import pytest

from tests.connectors.rigs import KafkaCluster, KafkaRig

pytestmark = pytest.mark.slow

confluent_kafka = pytest.importorskip("confluent_kafka")

FIND_COORDINATOR = 10
HOUR = 3_600_000


def send(kafka, numbers, partition=0, time_of=lambda n: HOUR + n):
    for n in numbers:
        kafka.producer.produce(kafka.topic, json.dumps({"n": n}), partition=partition, timestamp=time_of(n))
        if n % 997 == 0:
            kafka.send()  # a fetch from the mock cluster gives one batch
    kafka.send()


def read_all(reader, rows):
    reader.read(rows)
    reader.until(lambda: reader.source.lag() == 0)
    return reader.column()


@pytest.mark.parametrize(("limit", "held"), [("HELD_MESSAGES", 2_000), ("HELD_BYTES", 24_000)])
def test_a_backlog_larger_than_memory_stays_in_order(kafka, reader, monkeypatch, limit, held):
    monkeypatch.setattr(f"driftkeel.connectors.kafka.backlog.{limit}", held)
    monkeypatch.setattr("driftkeel.connectors.kafka.fetcher.GATHER_SECONDS", 0.01)
    for partition in range(4):  # 40%, 20%, 20% and 20%
        send(kafka, [n for n in range(20_000) if n % 5 % 4 == partition], partition)
    reader.open(kafka.settings)
    while reader.count < 20_000:
        reader.step()
        assert len(reader.source._fetcher.backlog) <= 2_200
    assert read_all(reader, 20_000) == list(range(20_000))


def test_a_wrong_clock_does_not_hold_its_partition_back(kafka, reader):
    for partition in range(2):
        send(kafka, range(partition, 2_000, 2), partition, lambda n: 10**13 if n == 10 else HOUR + n)
    numbers = read_all(reader.open(kafka.settings), 2_000)
    assert max(abs(n - place) for place, n in enumerate(numbers)) <= 2


def test_a_topic_is_read_without_an_acl_for_the_group(reader):
    with closing(KafkaCluster()) as cluster:
        kafka = KafkaRig(cluster)
        send(kafka, range(5))
        for _ in range(20):
            denials = [confluent_kafka.KafkaError.GROUP_AUTHORIZATION_FAILED] * 100
            cluster.call("push_request_errors", FIND_COORDINATOR, len(denials), *denials)
        reader.open(kafka.settings).read(5)
        send(kafka, range(5, 10))
        reader.read(10)
        send(kafka, range(10, 15))
        assert read_all(reader.open(kafka.settings), 15) == list(range(15))
        reader.close()


@pytest.mark.parametrize(("refilled", "partitions", "start"), [(3, 4, HOUR), (10, 4, HOUR), (30, 2, 1)])
def test_a_recreated_topic_is_read_whole(kafka, reader, refilled, partitions, start):
    send(kafka, range(10))
    send(kafka, range(10, 20), partition=3)
    reader.open(kafka.settings).read(20)
    reader.close()
    kafka.recreate(partitions)
    send(kafka, range(20, 20 + refilled), time_of=lambda n: start + n)
    assert read_all(reader.open(kafka.settings), 20 + refilled) == list(range(20 + refilled))
    assert "recreated" in reader.rejects[0].reason


def test_a_topic_that_is_recreated_under_a_running_source(kafka, reader, monkeypatch):
    monkeypatch.setattr("driftkeel.connectors.kafka.source.METADATA_SECONDS", 1)
    send(kafka, range(10))
    reader.open(kafka.settings).read(10)
    kafka.recreate()
    send(kafka, range(10, 40))
    time.sleep(1)
    while reader.count < 40:
        try:
            reader.read(40)
        except ConnectionError:  # the topic was seen to be missing
            reader.open(kafka.settings)
    assert read_all(reader, 40) == list(range(40))


@pytest.mark.parametrize(("refilled", "clock"), [(0, HOUR), (3, HOUR), (40, HOUR), (40, 1)])
def test_a_truncated_log_goes_on_where_it_was_cut(kafka, reader, refilled, clock):
    send(kafka, range(30))
    reader.open(kafka.settings).read(30)
    reader.close()
    kafka.recreate()  # the mock cluster cannot truncate, so the surviving messages are written again
    send(kafka, range(21))
    kafka.cluster.call("partition_set_leader", kafka.topic, 0, 1)
    send(kafka, range(30, 30 + refilled), time_of=lambda n: clock + n)
    reader.open(kafka.settings).step()
    send(kafka, [30 + refilled])
    assert read_all(reader, 31 + refilled) == list(range(31 + refilled))
    assert ["truncated" in reject.reason for reject in reader.rejects] == [True]


def test_a_copy_of_the_topic_at_other_offsets_repeats_nothing(kafka, reader):
    send(kafka, range(30))
    reader.open(kafka.settings).read(30)
    reader.close()
    kafka.recreate()
    send(kafka, range(12, 50))
    assert read_all(reader.open(kafka.settings), 50) == list(range(50))


def test_a_position_of_release_0_1_0_resumes_and_gains_landmarks(kafka, reader):
    send(kafka, range(10))
    reader.position = {"topic": kafka.topic, "offsets": {"0": 10, "1": 0, "2": 0, "3": 0}}
    reader.open(kafka.settings).step()
    position = reader.position
    send(kafka, range(10, 12))
    assert (read_all(reader, 2), reader.rejects) == ([10, 11], [])
    reader.close()
    kafka.recreate()
    send(kafka, range(12, 40))
    reader.position = position
    assert read_all(reader.open(kafka.settings), 30) == list(range(10, 40))


def test_without_landmarks_one_partition_shows_that_all_were_recreated(kafka, reader):
    send(kafka, range(3))
    send(kafka, range(3, 9), partition=1)
    reader.position = {"topic": kafka.topic, "offsets": {"0": 500, "1": 2}}
    assert read_all(reader.open(kafka.settings), 9) == list(range(9))
