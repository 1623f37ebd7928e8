"""Each check's statistics against pandas, SciPy and slow, obvious twins; and what holds for every check."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from driftkeel.core.checks.check import Memory, Past, Scope
from driftkeel.core.checks.model_reader import ModelReader
from driftkeel.core.checks.panel import Panel
from driftkeel.core.checks.summariser import Summariser
from driftkeel.core.columns.coding import learn_coding
from driftkeel.core.columns.layout import Layout, Segment
from driftkeel.core.columns.window_summary import Period
from driftkeel.core.window import Window

ROWS = 700


def draw(seed):
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((4, ROWS))
    frame = pd.DataFrame(
        {"a": 50 + 3 * z[0], "b": np.round(20 + 6 * (z[0] + z[1])), "y": 1.0 * (z[0] > z[2])}
    )
    frame["shop"] = np.char.add("s", np.minimum(np.exp(1.5 * z[3]), 99).astype(int).astype(str))
    for name, odd, share in (("a", np.inf, 0.02), ("a", 51.5, 0.05), ("b", np.nan, 0.1), ("y", np.nan, 0.1)):
        frame.loc[rng.random(ROWS) < share, name] = odd
    return frame


@pytest.fixture(scope="module", params=range(2))
def window(request):
    first, frame = pa.table(draw(99)), draw(request.param)
    kinds = {"a": "numeric", "b": "numeric", "y": "categorical", "shop": "categorical"}
    codings = [learn_coding(name, kind, first[name]) for name, kind in kinds.items()]
    links = {
        "pairs": [(0, 1)],
        "partners": {0: [1], 1: [0]},
        "segments": [Segment(3, 0)],
        "segmented": [0, 1],
    }
    layout = Layout(codings=codings, target=2, window_rows=ROWS, unique_rows=True, **links)
    panels = {side: Panel(Scope(layout, side, timed=True), 1.0, 0.1) for side in (False, True)}
    summarise = Summariser(layout, panels, frozenset(), None, 0, ModelReader(layout, (), None, None))
    summary = summarise(Window(0, 0, pa.table(frame), 0.0, 60.0))
    memory = Memory()
    memory.widen(4)
    for panel in panels.values():
        panel.complete(summary, Past(memory, []))
    return frame.replace(np.inf, np.nan).assign(infinite=np.isinf(frame.a)), layout, panels, summary, memory


def value(window, check, aspect, column, labelled=False):
    panel = window[2][labelled]
    keys = [(c.name, s.aspect, s.column) for c, s in zip(panel.checks, panel.statistics, strict=True)]
    return window[3].measured[labelled][0, keys.index((check, aspect, column))]


def test_a_columns_figures_are_exact(window):
    frame, layout, _, summary, _ = window
    for index, name in enumerate("ab"):
        figures, column = Period([summary], False).column(index, layout.codings[index]), frame[name]
        truth = column.mean(), column.std(), column.min(), column.max(), column.count()
        assert (figures.mean, figures.deviation, figures.low, figures.high, figures.present) == pytest.approx(
            truth
        )
        inside = column[frame.shop == layout.codings[3].levels[0]]
        assert summary.segment_sums[0, index] == pytest.approx([inside.count(), inside.sum()])
    assert Period([summary], False).column(0, layout.codings[0]).share_of(51.5) == (frame.a == 51.5).mean()


def test_shares(window):
    frame, levels = window[0], window[1].codings[3].levels
    assert value(window, "missing", "missing", 0) == 0
    assert value(window, "missing", "missing", 1) == frame.b.isna().mean()
    assert value(window, "outliers", "infinite", 0) == frame.infinite.any()
    assert value(window, "categories", "share", 3) == (frame.shop == levels[0]).mean()
    assert value(window, "unseen", "unseen", 3) == (~frame.shop.isin(levels[:30])).mean()
    allowed = 3 / frame.a.count()  # the value itself and its two neighbours, once each
    assert value(window, "repeats", "excess", 0) == pytest.approx(
        (frame.a == 51.5).sum() / frame.a.count() - allowed - np.sqrt(allowed / ROWS), abs=0.01
    )
    assert value(window, "grid", "off_grid", 1) == 0
    once = frame.drop_duplicates(["a", "b", "shop"]).b
    assert value(window, "grid", "zeros", 1) == pytest.approx((once[once.abs() > 0] % 10 == 0).mean())
