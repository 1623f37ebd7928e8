"""A resampling profile as a page, and as a notebook shows it."""

from driftkeel.core.profile.result import CUTOFFS, ProfileReport
from driftkeel.dashboards.figures.profile import budget_panels, summary_panels
from driftkeel.dashboards.web.pages import render

SUMMARY = "The cutoff sweep, score beside stability, and each selector's frequency profile at k = {}"


def render_profile(report: ProfileReport) -> str:
    figures = {k: summary_panels(report, k).html(SUMMARY.format(k)) for k in report.budgets}
    by_budget = budget_panels(report).html("Score and stability by budget") if len(figures) > 1 else None
    return render("profile.html.j2", report=report, cutoffs=CUTOFFS, figures=figures, by_budget=by_budget)


def render_notebook_view(report: ProfileReport) -> str:
    return render("profile_view.html.j2", report=report, cutoffs=CUTOFFS)
