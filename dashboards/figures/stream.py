"""A stream's past as one figure: each feature's relevance, and the incidents."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftkeel.core.report import StreamReport
from driftkeel.core.wording import count, worst_first
from driftkeel.dashboards.figures.axes import stream_ticks
from driftkeel.dashboards.figures.style import CRITICAL, HEAT, MUTED, WARNING, new_figure, short_label

FEATURES_SHOWN, INCIDENTS_SHOWN, LABEL_LENGTH = 16, 12, 32
COLOURS = {"info": MUTED, "warning": WARNING, "critical": CRITICAL}


def stream_figure(report: StreamReport) -> Figure:
    features = _features(report)
    heights = [0.22 * max(len(features), 3), 0.24 * min(max(len(report.incidents), 2), INCIDENTS_SHOWN)]
    with new_figure(9, sum(heights) + 1.3) as figure:
        above, below = figure.subplots(2, sharex=True, height_ratios=heights)
        _draw_relevance(above, report, features)
        _draw_incidents(below, report)
        title, ticks = stream_ticks(report)
        below.set(xlabel=title, xlim=(0, max(report.windows, 1)))
        below.set_xticks(list(ticks), ticks.values())
    return figure


def _features(report: StreamReport) -> list[str]:
    """The features that incidents blame, then the most relevant."""
    relevance = report.timeline.relevance
    blamed = [name for incident in worst_first(report.incidents) for name in incident.features[:1]]
    ranked = sorted(relevance, key=lambda name: -sum(filter(None, relevance[name])))
    shown = [name for name in dict.fromkeys(blamed + ranked) if name in relevance][:FEATURES_SHOWN]
    return [name for name in ranked if name in shown]


def _draw_relevance(axes: Axes, report: StreamReport, features: list[str]) -> None:
    axes.set_title(f"Relevance to {_short(report.target)}" if report.target else "Relevance")
    axes.set_yticks(np.arange(len(features)) + 0.5, map(_short, features))
    axes.grid(False)
    if not features:
        _say(axes, "Not known yet")
        return
    values = np.array([report.timeline.relevance[name] for name in features], float)
    mesh = axes.pcolormesh(
        [0, *report.timeline.windows], np.arange(len(features) + 1), values, cmap=HEAT, vmin=0
    )
    axes.invert_yaxis()
    axes.figure.colorbar(mesh, ax=axes, pad=0.01, aspect=max(1.2 * len(features), 5))


def _draw_incidents(axes: Axes, report: StreamReport) -> None:
    shown = sorted(worst_first(report.incidents)[:INCIDENTS_SHOWN], key=lambda incident: incident.id)
    for place, incident in enumerate(shown):
        end = report.windows if incident.closed_at_window is None else incident.closed_at_window
        colour = COLOURS[incident.severity]
        axes.barh(place, end - incident.onset_window, 0.6, incident.onset_window, color=colour, alpha=0.45)
        axes.plot(incident.opened_at_window, place, "o", color=colour, markersize=5, clip_on=False)
    labels = [f"{_short(', '.join(each.features))} ({each.severity} {each.kind})".strip() for each in shown]
    axes.set_yticks(range(len(shown)), labels)
    axes.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    axes.grid(False, axis="y")
    worst = f", the worst {len(shown)} shown" if len(shown) < len(report.incidents) else ""
    dots = ". A dot marks the opening" if shown else ""
    axes.set_title(f"{count(len(report.incidents), 'incident')}{worst}{dots}")


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, color=MUTED, ha="center", va="center", transform=axes.transAxes)


def _short(name: str) -> str:
    return short_label(name, LABEL_LENGTH)
