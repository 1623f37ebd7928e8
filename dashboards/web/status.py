"""What a stream's page says first, and the order in which it lists things."""

from collections import Counter
from dataclasses import dataclass, replace
from heapq import nlargest

from driftkeel.core.incident import Incident
from driftkeel.core.report import Note, RecurrenceProfile, StreamReport
from driftkeel.core.wording import count, first_upper, still_open, whole_percent, worst_first
from driftkeel.dashboards.web.coverage import last_rows
from driftkeel.dashboards.web.view import View

TONES = ("critical", "warning", "info", "accent", "calm")  # the most urgent first
PROFILE_FEATURES = 12
MANY_REJECTED = 0.01


@dataclass(frozen=True)
class Status:
    tone: str
    label: str
    verdict: str


def problems(view: View) -> dict[str, str]:
    """What keeps rows from being judged or an alert from being sent, by the part that it is in."""
    report, found = view.report, {part.replace(":", " "): why for part, why in view.problems.items()}
    share = report.rejected_rows / max(report.rows + report.rejected_rows, 1)
    if share >= MANY_REJECTED:
        why = " `driftkeel quarantine` shows why." * view.live
        found["rejected rows"] = (
            f"{whole_percent(share)} of the rows could not be used, and were not judged.{why}"
        )
    return found


def status(view: View) -> Status:
    report = view.report
    incidents = still_open(report.incidents)
    if all(incident.severity == "info" for incident in incidents):
        if problems(view):
            return Status(
                "warning", "Needs attention", "Something is failing, so you might not hear of a change."
            )
        if report.stale:
            return Status("warning", "Silent", "No rows are arriving, so a change would go unseen.")
    if incidents:
        return _status_of(incidents, "open incident")
    if is_muted(report, None):
        return Status("accent", "Muted", "The stream is muted, so a change would go unseen.")
    if report.rows == 0:
        return Status("accent", "Waiting", "No rows have been stored.")
    if report.state == "learning" and report.unjudged and not view.live:
        return Status("warning", "Not judged", f"{first_upper(report.unjudged)}.")
    if report.state == "learning":
        seen = count(report.windows - sum(mark.window for mark in report.rebaselines[-1:]), "window")
        return Status("accent", "Learning", f"Learning what is normal: too early to judge after {seen}.")
    if report.incidents:
        return Status("calm", "Quiet", "No incident is open.")
    if report.unjudged and not view.live:
        return Status("accent", "Partly judged", f"No change found, but {report.unjudged}.")
    if not view.live and (rows := last_rows(view)):
        verdict = f"No change found, but the last {count(rows, 'row')} fill no window and went unjudged."
        return Status("accent", "Partly judged", verdict)
    scope = " by the checks that can judge" if report.cannot_judge else ""
    return Status("calm", "Quiet", f"No change found{scope}.")


def replay_status(view: View) -> Status:
    """Unlike a live stream's, this covers the incidents that have ended."""
    incidents = view.report.incidents
    if not incidents:
        return status(view)
    whole, left = _status_of(worst_first(incidents), "incident"), len(still_open(incidents))
    if whole.tone == "info" and problems(view):
        whole = replace(whole, tone="warning", label="Needs attention")
    return replace(whole, verdict=f"{whole.verdict} {left or 'None'} still open at the last row.")


def _status_of(incidents: list[Incident], noun: str) -> Status:
    """`incidents` are the worst first."""
    counts = Counter(incident.severity for incident in incidents)
    mix = ", ".join(f"{number:,} {severity}" for severity, number in counts.items())
    verdict = count(len(incidents), noun) + (f": {mix}." if len(counts) > 1 else ".")
    return Status(incidents[0].severity, incidents[0].severity.capitalize(), verdict)


def gravest(report: StreamReport) -> list[Incident]:
    """The longest of the most severe incidents, if there are any."""

    def weight(incident: Incident) -> tuple[int, int]:
        return -TONES.index(incident.severity), (incident.closed_at_row or report.rows) - incident.onset_row

    return nlargest(1, report.incidents, key=weight)


def other_incidents(view: View, leading: list[Incident]) -> list[Incident]:
    """The newest first. A report's reader wants those that paged before any that did not."""
    shown = {incident.id for incident in leading}
    others = [incident for incident in view.report.incidents if incident.id not in shown]
    return others[::-1] if view.live else worst_first(others)


def is_muted(report: StreamReport, column: str | None) -> bool:
    """Whether a mute of this column is running, or for None of the whole stream."""
    return any(period.column == column and period.to_row is None for period in report.mutes)


def urgency(view: View) -> tuple[int, str]:
    return TONES.index(status(view).tone), view.report.name


def notes_on(report: StreamReport, incident: Incident) -> list[Note]:
    """Those that closed it, or muted its column after it had begun."""
    end = incident.closed_at_row or report.rows
    return [
        note
        for note in report.notes
        if incident.id in note.incidents
        or (note.column in incident.features and incident.onset_row <= note.row <= end)
    ]


def ranked_columns(view: View) -> list[str]:
    """The target, the columns in trouble, the others by relevance or evidence, and last those left out."""
    report = view.report
    blamed = {feature for incident in still_open(report.incidents) for feature in incident.features[:1]}

    def interest(column: str) -> tuple[bool, bool, bool, float, float]:
        troubled = column in blamed or report.evidence.get(column, 0) >= 1
        return (
            column == report.target,
            troubled,
            column not in report.ignored,
            report.relevance.get(column, 0),
            report.evidence.get(column, 0),
        )

    return sorted(view.columns, key=interest, reverse=True)


def profile_groups(report: StreamReport) -> list[tuple[dict[str, RecurrenceProfile], list[str]]]:
    """For each selector and k: its profiles by sample, and the features that recur most in any."""
    groups: dict[tuple[str, int], dict[str, RecurrenceProfile]] = {}
    for profile in sorted(report.profiles, key=lambda profile: profile.sample):
        groups.setdefault((profile.selector, profile.k), {})[profile.sample] = profile
    return [(samples, _recurrent(list(samples.values()))) for samples in groups.values()]


def _recurrent(profiles: list[RecurrenceProfile]) -> list[str]:
    totals: Counter[str] = Counter()
    for profile in profiles:
        totals.update(profile.frequency)
    return nlargest(PROFILE_FEATURES, +totals, key=totals.__getitem__)
