"""Which column an incident's findings point to."""

from collections.abc import Callable

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.checks.check import Precedence
from driftkeel.core.columns.layout import Layout
from driftkeel.core.incidents.grouping import Group

NEARLY_ALL = 0.7


def attribute(group: Group, layout: Layout, departures: Callable[[], Floats], relevance: Floats) -> list[int]:
    """The columns at fault, the likeliest first.

    A broken column is in every link that changed, and each of its neighbours in only one. So where only links
    changed, the culprit is the column with the most evidence over all its statistics, significant or not.
    """
    leading = group.causes
    if leading[0].precedence == Precedence.MODEL:
        return [] if layout.prediction is None else [layout.prediction]
    columns = list(dict.fromkeys(column for finding in leading for column in finding.columns))
    if leading[0].precedence != Precedence.LINKS or not leading[0].key:
        changed = (c for f in group.breaks if f.precedence > Precedence.LINKS for c in f.columns)
        return list(dict.fromkeys([*columns, *changed])) if columns else []
    if (outcome := _broken_outcome(group, layout, relevance)) is not None:
        return [outcome]
    if any(f.kind == "relevance" and not f.labelled for f in leading):
        # A model that is fed a broken column parts from that column's sound neighbours, not from it.
        columns = [*dict.fromkeys(c for f in leading if f.kind == "dependence" for c in f.columns)] or columns
    evidence = departures()
    columns.sort(key=lambda column: -evidence[column])
    return [column for column in columns if evidence[column] >= evidence[columns[0]] / 2]


def _broken_outcome(group: Group, layout: Layout, relevance: Floats) -> int | None:
    """The target or the prediction, if nearly all the features that went with it stopped doing so at once."""
    relevant = set(np.flatnonzero(relevance >= max(0.1, relevance.max() / 3)).tolist())
    for labelled in (False, True):
        faded = {
            f.columns[0]
            for f in group.findings
            if f.key
            and f.labelled == labelled
            and f.precedence == Precedence.LINKS
            and (labelled or f.kind == "relevance")
        }
        outcome, sound = (
            layout.outcome(labelled),
            not any(f.kind == "dependence" and not f.labelled for f in group.breaks),
        )
        if outcome and sound and len(faded & relevant) >= max(NEARLY_ALL * len(relevant), 3):
            return outcome.index
    return None
