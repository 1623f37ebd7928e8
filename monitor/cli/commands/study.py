"""`driftkeel study`: reruns the papers' studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from driftkeel.monitor.cli import options, output
from driftkeel.monitor.studies.registry import PAPERS

if TYPE_CHECKING:
    from driftkeel.monitor.studies.runner import StudyReport
    from driftkeel.monitor.studies.verdicts import PaperVerdict

CHOICES = "; ".join(f"{paper}, or one of its {', '.join(names)}" for paper, names in PAPERS.items())
VERDICTS = {True: ("agrees", "green"), False: ("differs", "yellow"), None: ("not settled", "dim")}
MOST_ROWS = 12  # more comparisons than this are left to the page


def command(
    name: Annotated[str, Argument(metavar="NAME", help=f"all; {CHOICES}.")],
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Real tables, in place of those from packages.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Where results go.")] = Path("studies"),
    quick: Annotated[
        bool, Option("--quick", help="A small trial with no verdict, written to DIR/quick.")
    ] = False,
    fresh: Annotated[bool, Option("--fresh", help="Start again, in place of resuming.")] = False,
    seed: options.Seed = 0,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Rerun the papers' studies.

    Writes tables, figures and a page that sets our values beside the published ones. An interrupted run
    resumes where it stopped.
    """
    from driftkeel.monitor.studies.runner import run_studies
    from driftkeel.monitor.studies.verdicts import judge_papers

    results = run_studies(
        name,
        out,
        data=data,
        quick=quick,
        seed=seed,
        fresh=fresh,
        cluster=cluster,
        progress=output.progress_bar,
    )
    verdicts = list(judge_papers(results.outcomes, quick))
    if json:
        studies = {
            each.name: {"seconds": each.seconds, "comparisons": each.findings.comparisons}
            for each in results.outcomes
        }
        output.print_json(
            {
                "page": str(results.page),
                "quick": quick,
                "verdicts": verdicts,
                "studies": studies,
                "skipped": results.skipped,
            }
        )
    else:
        _print(results, verdicts)


def _print(results: "StudyReport", verdicts: list["PaperVerdict"]) -> None:
    from driftkeel.monitor.cli.tables import plain, table

    comparisons = [row for outcome in results.outcomes for row in outcome.findings.comparisons]
    if 0 < len(comparisons) <= MOST_ROWS:
        rows = table("In the paper", "Quantity", "Ours", "Published", "")
        for row in comparisons:
            cells = map(plain, (row.source, row.quantity, row.ours, row.published))
            rows.add_row(*cells, "" if results.quick else plain(*VERDICTS[row.agrees]))
        output.out.print(rows)
    counted = {} if results.quick else {"Agree": True, "Differ": False}
    summary = table("Study", *counted, "Seconds")
    for each in results.outcomes:
        summary.add_row(
            each.name, *(str(each.count(agrees)) for agrees in counted.values()), f"{each.seconds:.1f}"
        )
    output.out.print(summary)
    for verdict in verdicts:
        output.out.print(plain(verdict.paper, "dim"), plain(verdict.summary, "bold"), sep="\n")
        for name, conclusion in verdict.conclusions.items():
            output.out.print(plain(f"{name}: {conclusion}"))
    for name, reason in results.skipped.items():
        output.out.print(plain(f"Not run: {name}. {reason}"))
    output.out.print(plain(f"Wrote {results.page}"))
