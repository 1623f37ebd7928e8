"""What a stream's page says first, and the order in which it lists things."""

from collections import Counter
from dataclasses import dataclass
from heapq import nlargest

from driftkeel.core.incident import SEVERITIES, Incident
from driftkeel.core.report import RecurrenceProfile, StreamReport
from driftkeel.dashboards.wording import count, still_open

TONES = ("critical", "warning", "info", "accent", "calm")  # the most urgent first
PROFILE_FEATURES = 12


@dataclass(frozen=True)
class Status:
    tone: str
    label: str
    verdict: str


def status(report: StreamReport) -> Status:
    incidents = still_open(report.incidents)
    if report.stale and all(incident.severity == "info" for incident in incidents):
        return Status("warning", "Silent", "No rows are arriving, so a change would go unseen.")
    if incidents:
        worst = incidents[0].severity
        mix = f": {tally(incidents)}" if len(incidents) > 1 else ""
        return Status(worst, worst.capitalize(), f"{count(len(incidents), 'open incident')}{mix}.")
    if report.rows == 0:
        return Status("accent", "Waiting", "No rows have been stored.")
    if report.state == "learning":
        seen = count(report.windows, "window")
        return Status("accent", "Learning", f"Learning what is normal: too early to judge after {seen}.")
    if report.incidents:
        return Status("calm", "Quiet", "No incident is open.")
    scope = " by the checks that can judge" if report.cannot_judge else ""
    return Status("calm", "Quiet", f"No change found{scope}.")


def urgency(report: StreamReport) -> tuple[int, str]:
    return TONES.index(status(report).tone), report.name


def tally(incidents: list[Incident]) -> str:
    """Such as "1 critical, 2 warning"."""
    counts = Counter(incident.severity for incident in incidents)
    return ", ".join(f"{counts[severity]:,} {severity}" for severity in SEVERITIES[::-1] if counts[severity])


def blocked_checks(report: StreamReport) -> dict[str, list[str]]:
    """The checks that cannot judge, by reason."""
    reasons: dict[str, list[str]] = {}
    for kind, reason in report.cannot_judge.items():
        reasons.setdefault(reason, []).append(kind)
    return reasons


def ranked_columns(report: StreamReport) -> list[str]:
    """The target, columns past their threshold, ignored ones (they may surprise), then by relevance."""

    def interest(column: str) -> tuple[bool, bool, bool, float]:
        past_threshold = report.evidence.get(column, 0) >= 1
        return (
            column == report.target,
            past_threshold,
            column in report.ignored,
            report.relevance.get(column, 0),
        )

    return sorted(report.columns, key=interest, reverse=True)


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
