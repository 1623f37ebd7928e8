"""`driftkeel profile`: which features keep being selected, beside how well they predict."""

from typing import TYPE_CHECKING, Annotated, Any

from rich.text import Text
from typer import Option

from driftkeel.monitor.cli import options
from driftkeel.monitor.cli.output import note, out, print_json, progress_bar
from driftkeel.monitor.cli.startup import lean_imports

if TYPE_CHECKING:
    from driftkeel.core.profile.result import ProfileReport

Selectors = Annotated[
    list[str] | None,
    Option(
        "--selector",
        metavar="NAME",
        help="A selector, or an estimator such as sklearn.ensemble.RandomForestClassifier. Repeats. "
        "Default: etree, mrmr, lasso_stability and relieff.",
    ),
]
Budgets = Annotated[
    list[int] | None,
    Option("-k", metavar="N", help="How many features to select. Repeats. Default: 1, 5, 10, 30 and 60."),
]
Resamples = Annotated[int | None, Option(metavar="N", help="How many splits. Default: 50.")]
MaxRows = Annotated[int | None, Option(metavar="N", help="A longer table is sampled. Default: 20,000.")]
Paper = Annotated[
    bool, Option("--paper", help="The paper's protocol: one seed for all resamples, LASSO at C = 0.1.")
]


@options.with_settings(options.TABLE_SETTINGS)
def command(
    file: options.Table,
    selector: Selectors = None,
    k: Budgets = None,
    resamples: Resamples = None,
    paper: Paper = False,
    max_rows: MaxRows = None,
    report: options.Report = None,
    seed: options.Seed = 0,
    cluster: options.Cluster = None,
    json: options.Json = False,
    **settings: Any,
) -> None:
    """Find which features keep being selected.

    Runs each selector on repeated splits of the table, and sets its stability beside its held-out score.
    """
    with lean_imports():
        from driftkeel.monitor.selection.profiling import profile

    settings |= options.given(selector=selector, k=k, resamples=resamples, max_rows=max_rows)
    with progress_bar("Resampling") as progress:
        result = profile(file, paper=paper, seed=seed, cluster=cluster, progress=progress, **settings)
    if report:
        report.write_text(result.to_html(), encoding="utf-8")
        note(f"Wrote {report}")
    if json:
        print_json(result.to_dict())
    else:
        _print_figures(result)
        _print_candidates(result)


def _print_figures(report: "ProfileReport") -> None:
    from driftkeel.monitor.cli.tables import plain, score, table

    headline = f"{report.rows:,} rows, {report.features:,} features, {report.resamples} resamples"
    out.print(
        plain(headline + (f", target {report.target} ({report.task})" if report.target else ""), "bold")
    )
    figures = table("Selector", "k", report.score_label, "Jaccard", "Kuncheva ±95%", "Adjusted", "x random")
    figures.columns[0].no_wrap = True
    for column in figures.columns[1:]:
        column.justify = "right"
    for each in report.profiles:
        margin = (
            f" ±{each.nogueira - each.nogueira_interval[0]:.3f}"
            if each.nogueira and each.nogueira_interval
            else ""
        )
        cells = score(each.score), score(each.jaccard), score(each.kuncheva) + margin, score(each.adjusted)
        figures.add_row(plain(each.selector), str(each.k), *cells, f"{each.random_ratio:,.1f}")
    out.print(figures)


def _print_candidates(report: "ProfileReport") -> None:
    from driftkeel.core.profile.result import CUTOFFS
    from driftkeel.monitor.cli.tables import plain, table

    k, cutoff = report.principal_k, CUTOFFS[0]
    candidates = table("Selector", f"Recurrent candidates at k = {k}, in at least {cutoff:.0%} of resamples")
    for each in report.at(k):
        lines = [
            plain(
                ", ".join(f"{name} {each.frequency[name]:.0%}" for name in each.recurrent(cutoff)) or "none"
            )
        ]
        groups = [group for group in each.groups if group.frequency >= cutoff]
        lines += [
            plain(f"any of {', '.join(group.features)}: {group.frequency:.0%}", "dim") for group in groups
        ]
        candidates.add_row(plain(each.selector), Text("\n").join(lines))
    out.print(candidates)
    for remark in report.remarks:
        out.print(plain(remark))
