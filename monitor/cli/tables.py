"""A stream's report as tables in a terminal."""

from typing import TYPE_CHECKING

from rich import box
from rich.table import Column, Table
from rich.text import Text

from driftkeel.core.incident import Incident
from driftkeel.core.model_report import PerformanceEstimate
from driftkeel.core.names import find
from driftkeel.core.report import StreamReport
from driftkeel.core.wording import count, first_few, grouped, position, still_open, whole_percent
from driftkeel.monitor.cli.output import out, printable

if TYPE_CHECKING:
    from driftkeel.monitor.compare.run import CompareResult

COLOURS = {"info": "cyan", "warning": "yellow", "critical": "bold red"}
NAMES_SHOWN = 12

Fact = tuple[str, object]  # left out if its value is false


def plain(text: object, style: str = "") -> Text:
    """Users' text as a table's cell."""
    return Text(printable(text), style)


def table(*headers: str, title: str | None = None) -> Table:
    """An empty table in the style of all commands. Long cells wrap and are never cut."""
    columns = (Column(header, overflow="fold") for header in headers)
    return Table(
        *columns, title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False
    )


def score(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def print_report(report: StreamReport) -> None:
    out.print(plain(_headline(report), "bold"))
    out.print(_grid(_column_facts(report) + _progress_facts(report)))
    out.print(f"\n{_outcome(report)}", style="bold")
    if report.incidents:
        out.print(_incidents(report.incidents))
    out.print(_stabilities(report))


def print_comparison(result: "CompareResult") -> None:
    report, selection = result.report, result.selection
    headline = (
        f"{report.name}: {count(report.rows, 'row')} against {result.reference_rows:,} of the reference"
    )
    out.print(plain(headline + f", {report.rejected_rows:,} rejected" * bool(report.rejected_rows), "bold"))
    facts = [*_column_facts(report), ("Resampled", result.resampling == "blocks" and "in blocks")]
    if selection:
        same = "the same" if selection.jaccard == 1 else _names(selection.reference)
        how = f"{selection.selector}, k = {selection.k}"
        facts.append(("Selected", f"{_names(selection.current)} ({how}); in the reference, {same}"))
    out.print(_grid(facts + [fact for fact in _progress_facts(report) if fact[0] != "Selected"]))
    incidents = report.incidents
    out.print(
        f"\n{count(len(incidents), 'incident')}." if incidents else f"\n{_outcome(report)}", style="bold"
    )
    listing = table("#", "Severity", "Kind", "What changed")
    for each in incidents:
        listing.add_row(str(each.id), Text(each.severity, COLOURS[each.severity]), each.kind, _changes(each))
    if incidents:
        out.print(listing)


def print_columns(report: StreamReport) -> None:
    out.print(_grid(_column_facts(report)))


def _headline(report: StreamReport) -> str:
    parts = [count(report.rows, "row"), count(report.windows, "window")]
    if report.rejected_rows:
        parts.append(f"{report.rejected_rows:,} rejected")
    if report.state == "learning":
        parts.append("still learning what is normal")
    if report.stale:
        parts.append("stale")
    return (f"{report.name}: " if report.name else "") + ", ".join(parts)


def _outcome(report: StreamReport) -> str:
    if not (incidents := report.incidents):
        return f"No verdict: {printable(report.unjudged)}." if report.unjudged else "No incidents."
    return f"{count(len(incidents), 'incident')}, {len(still_open(incidents)) or 'none'} still open."


def _column_facts(report: StreamReport) -> list[Fact]:
    roles = {find(name, report.columns) for name in (report.target, *report.predictions) if name}
    watched = {name: kind for name, kind in report.columns.items() if kind != "ignored" and name not in roles}
    return [
        ("Target", report.target if report.task == "none" else f"{report.target} ({report.task})"),
        ("Prediction", ", ".join(report.predictions)),
        *((kind.capitalize(), _names(names)) for kind, names in grouped(watched).items()),
        *(("Ignored", f"{_names(names)} ({why})") for why, names in grouped(report.ignored).items()),
    ]


def _estimate(estimate: PerformanceEstimate) -> str:
    figures = (f"{name} {f.value:.3g} ({f.low:.3g} to {f.high:.3g})" for name, f in estimate.metrics.items())
    said = ", ".join(figures) or f"nothing, as {next(iter(estimate.withheld.values()))}"
    return f"For {count(estimate.rows, 'row')} without labels: {said}"


def _progress_facts(report: StreamReport) -> list[Fact]:
    return [
        ("Selected", report.selected and f"{_names(report.selected)} ({report.selector}, k = {report.k})"),
        ("Rebaselined", ", ".join(position(mark.time, mark.row) for mark in report.rebaselines[-3:])),
        ("Erased", report.erased_rows and count(report.erased_rows, "row")),
        ("Cycles", ", ".join(report.cycles)),
        ("Labelled", report.label_coverage is not None and f"{whole_percent(report.label_coverage)} of rows"),
        ("Performance", ", ".join(f"{name} {value:.3g}" for name, value in report.performance.items())),
        ("Estimated", report.estimate and _estimate(report.estimate)),
        *(
            ("Not judged", f"{', '.join(kinds)}: {why}")
            for why, kinds in grouped(report.cannot_judge).items()
            if not why.startswith("no prediction")  # most streams have none
        ),
    ]


def _grid(facts: list[Fact]) -> Table:
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, fact in facts:
        if fact:
            grid.add_row(label, plain(fact))
    return grid


def _names(names: list[str]) -> str:
    return first_few(names, NAMES_SHOWN)


def _stabilities(report: StreamReport) -> Table:
    scores = table("Stability", "Score", "In shuffled order")
    scores.caption, scores.caption_justify = "1 means that the same features are selected throughout.", "left"
    for definition, value in report.stability.items():
        band = " to ".join(map(score, report.bands.get(definition, ()))) or "-"
        scores.add_row(definition.capitalize(), score(value), band)
    return scores


def _incidents(incidents: list[Incident]) -> Table:
    listing = table("#", "Incident", "When", "What changed")
    for column in listing.columns[:3]:
        column.no_wrap = True
    for incident in incidents:
        what = Text.assemble((incident.severity, COLOURS[incident.severity]), f"\n{incident.kind}")
        listing.add_row(str(incident.id), what, _course(incident), _changes(incident))
    return listing


def _course(incident: Incident) -> str:
    steps = [
        ("began", incident.onset_row, incident.onset_time),
        ("opened", incident.opened_at_row, incident.opened_at_time),
    ]
    if incident.closed_at_row is not None:
        steps.append((incident.state, incident.closed_at_row, incident.closed_at_time))
    lines = [f"{step:8} {position(time, row)}" for step, row, time in steps]
    return "\n".join(lines + ["still open"] * (incident.state == "open"))


def _changes(incident: Incident) -> Text:
    lines = [plain(incident.summary)]
    if len(incident.features) > 1:
        lines.append(plain(f"features: {_names(incident.features)}", "dim"))
    return Text("\n").join(lines)
