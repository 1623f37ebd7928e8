"""The model's figures in a stored stream, whose labels come apart from its rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from scipy.special import expit

from tests.monitor.store.support import WINDOW, label, opened, orders, push, settled

OPTIONS = {"id": "order_id", "prediction": "score"}
TABLE = orders(44, shift_at=44)
TABLE = TABLE.append_column("score", pa.array(expit(3.4 * TABLE["age"].to_numpy())))


def feed(stream, table, windows, astray=44):
    """Labels follow their rows by two windows. From window `astray` on, their ids match no row."""
    for number in windows:
        push(stream, table.slice(number * WINDOW, WINDOW).drop(["y"]))
        if number >= 2:
            labels = table.slice((number - 2) * WINDOW, WINDOW)
            ids = pc.add(labels["order_id"], 10**9 * (number - 2 >= astray))
            label(stream, labels.set_column(0, "order_id", ids))
        stream.drain()


def test_labels_that_match_no_row_are_an_incident_until_the_right_ones_come(tmp_path):
    with opened(tmp_path, **OPTIONS) as stream:
        feed(stream, TABLE, range(34), astray=20)
        report = settled(stream)
        assert [(each.kind, each.state) for each in report.incidents] == [("labels", "open")]
        assert (report.performance, report.model.current, report.estimate.rows) == ({}, False, 14 * WINDOW)
        label(stream, TABLE[20 * WINDOW : 32 * WINDOW])
        report = settled(stream)
        assert [each.state for each in report.incidents] == ["resolved"]
        assert report.model.current
        assert report.performance["auc"] > 0.9


@pytest.mark.slow
def test_a_restart_changes_no_cost_or_estimate(tmp_path):
    age = np.where(np.arange(len(TABLE)) < 30 * WINDOW, TABLE["age"], 0.0)
    broken = TABLE.set_column(3, "age", [age]).set_column(6, "score", [expit(3.4 * age)])
    with opened(tmp_path / "steady", **OPTIONS) as stream:
        feed(stream, broken, range(32))
        steady = settled(stream)
    for windows in (range(31), [31]):
        with opened(tmp_path / "restarted", **OPTIONS) as stream:
            feed(stream, broken, windows)
            report = settled(stream)
    assert (report.incidents, report.estimate, report.model) == (
        steady.incidents,
        steady.estimate,
        steady.model,
    )
    (incident,) = report.incidents
    assert (incident.features[0], incident.severity, incident.cost.estimated) == ("age", "critical", True)
