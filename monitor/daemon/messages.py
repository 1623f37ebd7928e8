"""What a webhook is sent when an incident changes."""

from html import escape
from typing import Any

from driftkeel.core.incident import Incident
from driftkeel.dashboards import wording

SLACK_COLOURS = {"info": "#3b82f6", "warning": "warning", "critical": "danger"}
SLACK_CHARACTERS = 1500


def generic(event_id: str, stream: str, change: str, incident: Incident, link: str) -> dict[str, Any]:
    text = _headline(stream, change, incident)
    return {
        "id": event_id,
        "stream": stream,
        "event": change,
        "text": text,
        "url": link,
        "incident": incident,
    }


def slack(event_id: str, stream: str, change: str, incident: Incident, link: str) -> dict[str, Any]:
    """Markup is off and names are escaped, so a column called <!channel> pings nobody."""
    facts = {
        "Features": ", ".join(incident.features),
        "Since": wording.position(incident.onset_time, incident.onset_row),
        "Why it matters": incident.impact,
    }
    attachment = {
        "color": SLACK_COLOURS[incident.severity] if incident.state == "open" else "good",
        "title": f"Incident {incident.id} of {stream}: {incident.kind}",
        "title_link": link,
        "fields": [{"title": name, "value": _for_slack(fact)} for name, fact in facts.items() if fact],
        "mrkdwn_in": [],
    }
    return {
        "text": _for_slack(_headline(stream, change, incident)),
        "mrkdwn": False,
        "attachments": [attachment],
    }


FORMATS = {"generic": generic, "slack": slack}


def _headline(stream: str, change: str, incident: Incident) -> str:
    return f"[{incident.severity if incident.state == 'open' else change}] {stream}: {incident.summary}"


def _for_slack(text: str) -> str:
    return escape(text[:SLACK_CHARACTERS], quote=False)
