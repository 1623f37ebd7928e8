"""What `--fail-on` decides: a run passes only if every row was judged and none was found at fault."""

from collections.abc import Iterable

from driftkeel.core.incident import Incident, Severity, is_at_least
from driftkeel.core.report import StreamReport
from driftkeel.core.wording import count


def failures(report: StreamReport, severity: Severity) -> list[str]:
    """Why the rows of a report do not pass."""
    return [
        *severe(report.incidents, severity),
        *filter(None, [report.unjudged]),
        *rejected(report.rejected_rows),
    ]


def severe(incidents: Iterable[Incident], severity: Severity) -> list[str]:
    found = sum(is_at_least(incident.severity, severity) for incident in incidents)
    return [f"{count(found, 'incident')} of severity {severity} or worse"] if found else []


def rejected(rows: int) -> list[str]:
    return [f"{count(rows, 'row')} could not be read or placed in time, and went unjudged"] if rows else []
