"""What was judged, and what was not."""

from dataclasses import dataclass
from datetime import timedelta

from driftkeel.core import wording
from driftkeel.core.incident import KINDS, RowRange
from driftkeel.core.window import Moment, row_range
from driftkeel.core.wording import count
from driftkeel.dashboards.web.view import View

MOST_LISTED = 5  # of each kind of stretch


@dataclass(frozen=True)
class Omission:
    """Rows that were not judged."""

    what: str
    why: str


def period(view: View) -> str:
    return wording.period(row_range(view.moments[0], view.moments[-1]))


def windows(view: View) -> str:
    size, history = view.history.window, view.history
    total = history.bounds[-1].window - history.bounds[0].window if history.bounds else view.report.windows
    words = f"{history.recording.judged_windows[False]:,} of {count(total, 'window')}"
    if size is not None:
        length = wording.duration(size.total_seconds()) if isinstance(size, timedelta) else count(size, "row")
        words += f" of {length}"
    return words + " since the last new baseline" * bool(view.report.rebaselines)


def checks(view: View) -> list[str]:
    report = view.report
    unset = {"rule"} | (set() if report.labels else {"labels"})
    return [kind for kind in KINDS if kind not in report.cannot_judge and kind not in unset]


def last_rows(view: View) -> int:
    """Those that are in no judged window yet."""
    return view.report.rows - view.history.bounds[-1].row if view.history.bounds else 0


def omissions(view: View) -> list[Omission]:
    history, report = view.history, view.report
    found = []
    if rows := last_rows(view):
        end = history.bounds[-1]
        why = "their window is not complete" + " yet" * view.live
        found.append(
            Omission(f"The last {count(rows, 'row')}, after {wording.position(end.time, end.row)}", why)
        )
    if report.rejected_rows:
        found.append(Omission(count(report.rejected_rows, "row"), "they were rejected"))
    plain = history.unjudged(labelled=False)
    found += _listed(plain, [_why(view, *run) for run in plain])
    if report.target:
        own = [run for run in history.unjudged(labelled=True) if run not in plain]
        found += _listed(own, [_why_without_labels(view, *run) for run in own])
    gaps = [wording.period(RowRange(0, 0, *gap)) for gap in view.gaps[-MOST_LISTED:]]
    return found + [Omission(gap, "few or no rows came") for gap in gaps]


def _listed(runs: list[tuple[Moment, Moment]], reasons: list[str]) -> list[Omission]:
    found = [
        Omission(wording.rows_of(row_range(start, end)), why)
        for (start, end), why in zip(runs, reasons, strict=True)
    ]
    earlier = len(found) - MOST_LISTED
    more = [Omission(f"{earlier:,} earlier stretches", "; ".join(dict.fromkeys(reasons[:earlier])))]
    return more + found[earlier:] if earlier > 1 else found


def _why(view: View, start: Moment, end: Moment) -> str:
    if start == view.history.bounds[0]:
        return "the baseline was being learnt"
    for each in view.report.mutes:
        if each.column is None and each.from_row < end.row and (each.to_row or end.row) > start.row:
            return "it was a holiday" if each.holiday else "the stream was muted"
    return "no column had both values and a baseline"


def _why_without_labels(view: View, start: Moment, end: Moment) -> str:
    first = start == view.history.bounds[0] and view.history.recording.labelled_until > 0
    why = "labels were too few to learn a baseline" if first else "labels were missing or too few"
    if end == view.history.bounds[-1] and view.report.labels and view.report.labels.waiting_windows:
        why = "labels have not come yet"
    return f"{why}, so only the checks that need none ran"
