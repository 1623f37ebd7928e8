"""The figures of a resampling profile. A selector keeps its colour across all of them."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from driftkeel.core.profile.result import CUTOFFS, Profile, ProfileReport
from driftkeel.dashboards.figures.style import MUTED, SERIES, new_figure, short_label

NAMED = 20
LABEL_LENGTH = 26


def tones(shares: Sequence[float], colour: str) -> list[tuple[str, float]]:
    """Recurrent candidates are solid, and the periphery pale."""
    return [(colour, 1.0 if share >= CUTOFFS[0] else 0.35) for share in shares]


def _draw_frequencies(axes: Axes, profile: Profile, colour: str) -> None:
    """The most often selected features, by name."""
    names, shares = list(profile.frequency)[:NAMED], list(profile.frequency.values())[:NAMED]
    axes.barh(range(len(names)), shares, color=tones(shares, colour))
    axes.set_yticks(range(len(names)), [short_label(name, LABEL_LENGTH) for name in names], fontsize=8)
    for cutoff in CUTOFFS:
        axes.axvline(cutoff, color=MUTED, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, 1.02), ylim=(len(names) - 0.4, -0.6), xlabel="Share of resamples that select it")
    axes.set_title(f"{profile.selector}: {len(profile.frequency):,} ever selected")
    axes.grid(False)


def draw_sweep(axes: Axes, frequencies: Mapping[str, Mapping[str, float]]) -> None:
    """The size of each selector's recurrent set at every cutoff."""
    cutoffs = np.arange(20, 101) / 100
    for (selector, frequency), colour in zip(frequencies.items(), cycle(SERIES)):
        sizes = (np.array(list(frequency.values()))[:, None] >= cutoffs).sum(axis=0)
        axes.step(cutoffs, sizes, color=colour, label=selector)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Cutoff", ylabel="Recurrent candidates", ylim=(0, None), title="Cutoff sweep")
    axes.legend(fontsize=8)


def _draw_tradeoff(axes: Axes, profiles: Sequence[Profile], score_label: str) -> None:
    """Each selector's score against its stability. A hollow mark is the adjusted figure."""
    for profile, colour in zip(profiles, cycle(SERIES)):
        if profile.score is not None and profile.kuncheva is not None:
            axes.errorbar(
                profile.kuncheva, profile.score, profile.score_sd, fmt="o", color=colour, elinewidth=1
            )
            if profile.adjusted is not None:
                axes.plot(
                    [profile.kuncheva, profile.adjusted], [profile.score] * 2, ":", color=colour, linewidth=1
                )
                axes.plot(profile.adjusted, profile.score, "o", color=colour, fillstyle="none")
    axes.set(xlabel="Kuncheva (hollow: adjusted for redundancy)", ylabel=f"Held-out {score_label} ± sd")
    axes.set(xlim=(min(0, axes.get_xlim()[0]), 1.03), title=f"Score beside stability, k = {profiles[0].k}")


def summary_figure(report: ProfileReport, k: int) -> Figure:
    """The sweep and the score beside stability, above each selector's frequency profile."""
    profiles = report.at(k)
    across = min(len(profiles), 2)
    down = -(-len(profiles) // across)
    height = 1.0 + 0.14 * min(NAMED, max(len(profile.frequency) for profile in profiles))
    with new_figure(10, 3.1 + down * height) as figure:
        above, below = figure.subfigures(2, 1, squeeze=False, height_ratios=[3.1, down * height]).flat
        scored = any(profile.score is not None and profile.kuncheva is not None for profile in profiles)
        draw_sweep(above.add_subplot(1, 1 + scored, 1), {each.selector: each.frequency for each in profiles})
        if scored:
            _draw_tradeoff(above.add_subplot(1, 2, 2), profiles, report.score_label)
        for place, (profile, colour) in enumerate(zip(profiles, cycle(SERIES)), 1):
            _draw_frequencies(below.add_subplot(down, across, place), profile, colour)
    return figure


def budget_figure(report: ProfileReport) -> Figure:
    """Score and stability as the budget grows."""
    panels = {
        "score": f"Held-out {report.score_label}",
        "kuncheva": "Kuncheva",
        "adjusted": "Adjusted for redundancy",
    }
    if report.task == "none":
        del panels["score"]
    with new_figure(10, 3) as figure:
        for axes, (field, title) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
            for selector in dict.fromkeys(profile.selector for profile in report.profiles):
                values = [each.headline()[field] for each in report.profiles if each.selector == selector]
                axes.plot([str(k) for k in report.budgets], values, "o-", markersize=4, label=selector)
            axes.set(title=title, xlabel="Budget k")
            if field != "score":
                axes.set_ylim(min(0, axes.get_ylim()[0]), 1.03)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
