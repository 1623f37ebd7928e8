import numpy as np
import pytest

from driftkeel.connectors.values.cells import tidy
from driftkeel.core.errors import InputError
from driftkeel.monitor.store.stored_settings import check_settings
from driftkeel.monitor.store.verify import verify
from tests.monitor.store.support import (
    configure,
    fill,
    label,
    opened,
    orders,
    outcome,
    push,
    reopen,
    replayed,
    settled,
    stored_ids,
    summaries,
)

TABLE = orders()


@pytest.mark.parametrize(
    "change",
    [
        {"window": 70},
        {"window": "2h"},
        {"target": "channel"},
        {"selector": "variance", "k": 1},
        {"ignore": "amount"},
        {"id": "order_id"},
    ],
)
def test_changed_settings_give_what_they_would_have_from_the_start(tmp_path, change):
    before = fill(tmp_path, TABLE[:3550])
    with opened(tmp_path) as stream:
        push(stream, TABLE[3550:3800])  # still in the journal
    with opened(tmp_path, **change) as stream:
        assert (stream.report().rows, stream.report().windows) == (3800, 0)
        assert stream.backlog < 1000
        push(stream, TABLE[3800:])
        report = settled(stream)
    assert summaries(report) == summaries(replayed(TABLE, **change)) != summaries(before)
    assert [(each.id, each.onset_row) for each in report.incidents] == [(1, before.incidents[0].onset_row)]
    ids = stored_ids(tmp_path)
    assert ids == list(range(len(ids)))
    assert verify(tmp_path).problems == []


def test_settings_that_no_statistic_rests_on_rebuild_nothing(tmp_path):
    fill(tmp_path, TABLE)
    with opened(tmp_path, stale_after="1d", retention="90d", label_wait=5) as stream:
        assert stream.report().windows == 40


def test_a_missing_code_applies_to_the_rows_stored_before_it(tmp_path):
    table = TABLE.set_column(3, "age", [np.where(np.arange(4000) % 3, TABLE["age"], -200)])
    fill(tmp_path, table[:2000])
    clean = tidy(table, configure(missing=-200))
    assert outcome(fill(tmp_path, clean[2000:], missing=-200)) == outcome(replayed(clean))


@pytest.mark.parametrize("change", [{"k": 1}, {"window": 90}])
def test_a_rebuild_keeps_accepts_and_announces_nothing_twice(tmp_path, change):
    with opened(tmp_path) as stream:
        push(stream, TABLE)
        stream.accept(None)
        stream.mark_delivered("pager", stream.events("pager")[-1].id)
    with opened(tmp_path, **change) as stream:
        assert [each.state for each in settled(stream).incidents] == ["accepted"]
        assert stream.events("pager") == []


def test_a_rebuild_announces_the_incidents_that_it_opens_and_ends(tmp_path):
    fill(tmp_path, TABLE, ignore="amount")
    for options, change in ({}, "opened"), ({"ignore": "amount"}, "accepted"):
        with opened(tmp_path, **options) as stream:
            stream.drain()
            events = stream.events(change)
        assert [(each.change, each.incident.features[0]) for each in events] == [(change, "amount")]


def assert_refused(folder, words, **change):
    with pytest.raises(InputError, match=words):
        check_settings(folder, configure(**change))
    with pytest.raises(InputError, match=words):
        reopen(folder, **change)


def test_a_change_is_refused_once_rows_have_expired(tmp_path):
    with opened(tmp_path, retention=5) as stream:
        push(stream, TABLE)
        before = settled(stream)
        for _ in range(3):
            stream.maintain()
    assert_refused(
        tmp_path, "window from 100 to 200, because .* retention has deleted 35 windows", window=200
    )
    assert outcome(reopen(tmp_path)) == outcome(before)


def test_stored_labels_pin_the_target_but_not_the_window(tmp_path):
    with opened(tmp_path, id="order_id") as stream:
        push(stream, TABLE.drop(["y"]))
        label(stream, TABLE)
        stream.drain()
    assert_refused(tmp_path, "late labels", id="order_id", target="channel")
    assert summaries(reopen(tmp_path, id="order_id", window=200)) == summaries(
        replayed(TABLE, id="order_id", window=200)
    )


def test_a_misspelt_time_column_quarantines_no_stored_row(tmp_path):
    fill(tmp_path, TABLE[:500])
    assert_refused(tmp_path, "there is no column 'tss'", window="1h", time="tss")
    assert reopen(tmp_path).rows == 500
