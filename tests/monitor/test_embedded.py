import pickle

import numpy as np
import pyarrow as pa
import pytest
from river import stream

import driftkeel
from driftkeel import InputError, Monitor
from tests.monitor.replay.orders import WINDOW, findings, orders

ROWS = orders()
X, Y = ROWS.drop(columns="fraud"), ROWS.fraud
SETTINGS = {"time": "ts", "window": WINDOW}


@pytest.fixture(scope="module")
def expected():
    return driftkeel.replay(ROWS, "fraud", **SETTINGS)


def test_rows_in_any_form_give_the_replay_s_result(expected):
    monitor = Monitor("fraud", **SETTINGS)
    opened = monitor.update(ROWS[:1234])
    opened += monitor.update(pa.Table.from_pandas(ROWS[1234:5000]))
    opened += monitor.update(X[5000:11_000], Y[5000:11_000].to_numpy())
    opened += monitor.update(X.iloc[11_000].to_dict(), 1 * Y[11_000])
    opened += monitor.update(stream.iter_frame(X[11_001:14_000], Y[11_001:14_000]))
    opened += monitor.update(ROWS[14_000:].to_dict("records"))
    assert findings(monitor.result()) == findings(expected)
    assert [incident.id for incident in opened] == [1]


def test_drift_is_signalled_on_the_row_that_opens_the_incident(expected):
    monitor, signalled = Monitor("fraud", **SETTINGS), []
    for row, (x, y) in enumerate(stream.iter_frame(X, Y), 1):
        monitor.learn_one(x, y)
        signalled += [row] * monitor.drift_detected
    assert signalled == [expected.incidents[0].opened_at_row]
    assert monitor.result().report.rows == len(ROWS)


def test_an_incident_is_announced_even_if_a_look_at_the_monitor_opened_it(expected):
    monitor = Monitor("fraud", time="ts", window="1h")
    opens = expected.incidents[0].opened_at_row
    monitor.update(ROWS[:opens])
    monitor.learn_one(X.iloc[opens].to_dict(), Y[opens])
    assert len(monitor.incidents) == 1
    assert len(monitor.opened + monitor.update(ROWS[opens + 1 : opens + 2])) == 1


def test_a_monitor_in_memory_can_be_pickled(expected):
    monitor = Monitor("fraud", **SETTINGS)
    monitor.update(ROWS[:9001])
    monitor = pickle.loads(pickle.dumps(monitor))
    monitor.update(ROWS[9001:])
    assert findings(monitor.result()) == findings(expected)


def test_a_durable_monitor_carries_on_and_does_not_announce_twice(expected, tmp_path):
    for part in ROWS[:9001], ROWS[9001:15_000]:
        with Monitor("fraud", store=tmp_path, **SETTINGS) as monitor:
            opened = monitor.update(part[:-1]) + monitor.update(part.iloc[-1].to_dict())
    assert len(opened) == 1
    with Monitor("fraud", store=tmp_path, **SETTINGS) as monitor:
        assert monitor.update(ROWS[15_000:]) == []
        assert monitor.incidents == expected.incidents
        assert [incident.state for incident in monitor.accept()] == ["accepted"]


def test_late_labels_are_joined(tmp_path):
    rows = ROWS.assign(order=np.arange(len(ROWS)))
    with Monitor("fraud", id="order", store=tmp_path, **SETTINGS) as monitor:
        assert monitor.update(rows.drop(columns="fraud")) == []
        opened = monitor.add_labels(rows[["order", "fraud"]].sample(frac=1, random_state=0))
    assert [incident.features[0] for incident in opened] == ["amount"]


def test_rows_whose_dates_are_still_ambiguous_are_not_lost():
    monitor = Monitor(time="day", window="1d")
    monitor.learn_one({"day": "03/04/2026", "x": 1})
    with pytest.raises(InputError, match="day_first"):
        monitor.result()
    monitor.learn_one({"day": "13/04/2026", "x": 2})
    assert monitor.result().report.rows == 2


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: Monitor("frud").update(ROWS), "Did you mean 'fraud'"),
        (lambda: Monitor(windw=5), "Did you mean 'window'"),
        (lambda: Monitor().learn_one({"x": 1}, 0), "Give the Monitor a target"),
        (lambda: Monitor().learn_one([1, 2]), "one row is a dict"),
        (lambda: Monitor("y").update(X, [0, 1]), "16,050 rows"),
        (lambda: Monitor("y", id="order").add_labels(ROWS), "`store`"),
        (lambda: Monitor().update(7), "Expected a DataFrame"),
    ],
)
def test_a_mistake_is_explained(use, message):
    with pytest.raises(InputError, match=message):
        use()
