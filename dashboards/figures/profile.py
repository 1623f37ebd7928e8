"""The figures of a resampling profile. A selector keeps its colour across all of them."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from driftkeel.core.profile.result import CUTOFFS, Profile, ProfileReport
from driftkeel.dashboards.figures.panels import FigurePanel, PanelGrid
from driftkeel.dashboards.figures.style import MUTED, SERIES, legend_below, short_label

NAMED = 20
LABEL_LENGTH = 22


def tones(shares: Sequence[float], colour: str) -> list[tuple[str, float]]:
    """Recurrent candidates are solid, and the periphery pale."""
    return [(colour, 1.0 if share >= CUTOFFS[0] else 0.35) for share in shares]


def _draw_frequencies(profile: Profile, colour: str, axes: Axes) -> None:
    """The most often selected features, by name."""
    names, shares = list(profile.frequency)[:NAMED], list(profile.frequency.values())[:NAMED]
    axes.barh(range(len(names)), shares, color=tones(shares, colour))
    axes.set_yticks(range(len(names)), [short_label(name, LABEL_LENGTH) for name in names], fontsize=8)
    for cutoff in CUTOFFS:
        axes.axvline(cutoff, color=MUTED, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, 1.02), ylim=(len(names) - 0.4, -0.6), title=profile.selector)
    axes.set_xlabel(f"Share of resamples ({len(profile.frequency):,} ever selected)", loc="right")
    axes.grid(False)


def draw_sweep(frequencies: Mapping[str, Mapping[str, float]], axes: Axes) -> None:
    """The size of each selector's recurrent set at every cutoff."""
    cutoffs = np.arange(20, 101) / 100
    for (selector, frequency), colour in zip(frequencies.items(), cycle(SERIES)):
        sizes = (np.array(list(frequency.values()))[:, None] >= cutoffs).sum(axis=0)
        axes.step(cutoffs, sizes, color=colour, label=selector)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Cutoff", ylabel="Recurrent candidates", ylim=(0, None), title="Cutoff sweep")
    axes.legend(fontsize=8)


def _draw_tradeoff(profiles: Sequence[Profile], score_label: str, axes: Axes) -> None:
    """Each selector's score against its stability. A hollow mark is the adjusted figure."""
    for profile, colour in zip(profiles, cycle(SERIES)):
        if profile.score is not None and profile.kuncheva is not None:
            axes.errorbar(
                profile.kuncheva,
                profile.score,
                profile.score_sd,
                fmt="o",
                color=colour,
                elinewidth=1,
                label=profile.selector,
            )
            if profile.adjusted is not None:
                axes.plot(
                    [profile.kuncheva, profile.adjusted], [profile.score] * 2, ":", color=colour, linewidth=1
                )
                axes.plot(profile.adjusted, profile.score, "o", color=colour, fillstyle="none")
    axes.set(xlabel="Kuncheva (hollow: adjusted for redundancy)", ylabel=f"Held-out {score_label} ± sd")
    axes.set(xlim=(min(0, axes.get_xlim()[0]), 1.03), title=f"Score beside stability, k = {profiles[0].k}")
    legend_below(axes, 2)


def summary_panels(report: ProfileReport, k: int) -> PanelGrid:
    """The sweep and the score beside stability, then each selector's frequency profile."""
    profiles = report.at(k)
    panels = [FigurePanel(partial(draw_sweep, {each.selector: each.frequency for each in profiles}))]
    if any(profile.score is not None and profile.kuncheva is not None for profile in profiles):
        panels.append(FigurePanel(partial(_draw_tradeoff, profiles, report.score_label), 3))
    height = 1.0 + 0.14 * min(NAMED, max(len(profile.frequency) for profile in profiles))
    panels += [
        FigurePanel(partial(_draw_frequencies, *pair), height) for pair in zip(profiles, cycle(SERIES))
    ]
    return PanelGrid(panels)


def budget_panels(report: ProfileReport) -> PanelGrid:
    """Score and stability as the budget grows."""
    titles = {"score": f"Held-out {report.score_label}"} if report.task != "none" else {}
    titles |= {"kuncheva": "Kuncheva", "adjusted": "Adjusted for redundancy"}
    return PanelGrid([FigurePanel(partial(_draw_by_budget, report, *pair), 3) for pair in titles.items()], 3)


def _draw_by_budget(report: ProfileReport, field: str, title: str, axes: Axes) -> None:
    for selector in dict.fromkeys(profile.selector for profile in report.profiles):
        values = [each.headline()[field] for each in report.profiles if each.selector == selector]
        axes.plot(list(map(str, report.budgets)), np.array(values, float), "o-", markersize=4, label=selector)
    axes.set(title=title, xlabel="Budget k")
    if field != "score":
        axes.set_ylim(min(0, axes.get_ylim()[0]), 1.03)
    legend_below(axes, 2)
