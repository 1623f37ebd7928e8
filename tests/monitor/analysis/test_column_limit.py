import numpy as np
import pyarrow as pa

from driftkeel.connectors.source import Batch
from driftkeel.monitor.analysis import warm_up
from driftkeel.monitor.pipeline.memory import MemoryStream
from driftkeel.monitor.settings import StreamSettings


def columns(names, filled=1.0, rows=2000):
    rng = np.random.default_rng(len(names))
    return {
        name: pa.array(rng.normal(size=rows), mask=np.arange(rows) % 400 >= 400 * filled) for name in names
    }


def report_of(*tables, **settings):
    stream = MemoryStream("s", StreamSettings(window=100, **settings), None)
    for table in tables:
        stream.add(Batch(pa.table(table)))
    return stream.report()


def test_past_the_limit_the_fullest_and_the_named_columns_are_watched(monkeypatch):
    monkeypatch.setattr(warm_up, "MOST_WATCHED", 3)
    first = columns("ab", 0.5) | columns("cde") | columns(["named", "score"], 0.5)
    report = report_of(first, first | columns(["later"]), columns={"named": "numeric"}, prediction="score")
    assert report.ignored == dict.fromkeys(["a", "b", "later"], warm_up.TOO_MANY)
    assert [report.columns[name] for name in ("c", "d", "e", "named", "score")] == ["numeric"] * 5


def test_rare_columns_leave_room_for_a_later_common_one(monkeypatch):
    monkeypatch.setattr(warm_up, "MOST_WITH_RARE", 3)
    first = columns("ab") | columns("cde", 0.005)
    report = report_of(first, first | columns(["later"]))
    assert (report.ignored, report.columns["later"]) == (dict.fromkeys("de", warm_up.TOO_RARE), "numeric")
