"""The two pages of the manual that follow from the definitions: the metrics and the runbook."""

from driftkeel.dashboards import catalogue
from driftkeel.dashboards.alerts import ALERTS, Alert
from driftkeel.dashboards.web.pages import render


def runbook_entry(alert: Alert) -> str:
    steps = "\n".join(f"{number}. {step}" for number, step in enumerate(alert.steps, 1))
    return f"{alert.meaning}\n\n{steps}"


def manual_files() -> dict[str, str]:
    return {
        "metrics.md": render("metrics.md.j2", catalogue=catalogue),
        "runbook.md": render("runbook.md.j2", alerts=ALERTS, entry=runbook_entry),
    }
