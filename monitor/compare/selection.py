"""Whether the same features are selected in both tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

from driftkeel.core.columns.summary import Summary
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.registry import default_selector, get_filter
from driftkeel.monitor.analysis.selection import Selection


@dataclass(frozen=True)
class Selections:
    selector: str
    k: int
    reference: list[str]  # the heaviest first
    current: list[str]
    jaccard: float
    relevance: dict[str, float]  # to the target, in the current table if it has labels


def compare_selections(
    selection: Selection, before: Sequence[WindowSummary], after: Sequence[WindowSummary], labelled: bool
) -> Selections | None:
    """Unless both tables have labels, both are weighed by a filter that needs none."""
    layout, names = selection.layout, selection.layout.feature_names
    if not names:
        return None
    selector, task = selection.filter, selection.task if labelled else "none"
    if selector.supervised and not labelled:
        selector = get_filter(default_selector(task))
    totals = [_total(selection, windows, labelled) for windows in (before, after)]
    weights = [selector.score(total, layout.categorical, task) for total in totals]
    weights[1] = weights[1] * selection.present
    was, now = ([names[at] for at in top(each, selection.k)] for each in weights)
    relevance = {}
    if selection.task != "none":
        counts = (totals[1] if labelled else _total(selection, before, True)).counts
        found = zip(names, selection.relevance(counts).tolist(), strict=True)
        relevance = {name: value for name, value in found if value == value}
    return Selections(
        selector.name, selection.k, was, now, len({*was} & {*now}) / len({*was, *now}), relevance
    )


def _total(selection: Selection, windows: Sequence[WindowSummary], labelled: bool) -> Summary:
    total, features = reduce(add, (window.tables[labelled] for window in windows)), selection.layout.features
    total = total if labelled else total.unlabelled()
    return total.take(features)
