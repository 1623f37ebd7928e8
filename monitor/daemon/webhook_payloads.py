"""Builds the message for an incident event, in each webhook format."""

from html import escape
from typing import Any
from zlib import crc32

from driftkeel.core import wording
from driftkeel.core.incident import Incident

SLACK_COLOURS = {"info": "#3b82f6", "warning": "warning", "critical": "danger"}
TEAMS_COLOURS = {"info": "accent", "warning": "warning", "critical": "attention"}
CHARACTERS = 1000  # of each text. PagerDuty takes a summary of 1,024, and Teams a message of 28 KB


def generic(event_id: str, stream: str, change: str, incident: Incident, link: str) -> dict[str, Any]:
    text = _headline(stream, change, incident)
    return {
        "id": event_id,
        "stream": stream,
        "event": change,
        "text": text,
        "url": _page(link, incident),
        "incident": incident,
    }


def slack(event_id: str, stream: str, change: str, incident: Incident, link: str) -> dict[str, Any]:
    """A Slack message. Markup is off and names are escaped, so a column called <!channel> pings nobody."""
    attachment = {
        "color": SLACK_COLOURS[incident.severity] if incident.state == "open" else "good",
        "title": _title(stream, incident),
        "title_link": _page(link, incident),
        "fields": [{"title": name, "value": _for_slack(fact)} for name, fact in _facts(incident).items()],
        "mrkdwn_in": [],
    }
    return {
        "text": _for_slack(_headline(stream, change, incident)),
        "mrkdwn": False,
        "attachments": [attachment],
    }


def teams(event_id: str, stream: str, change: str, incident: Incident, link: str) -> dict[str, Any]:
    """An Adaptive Card. Unlike a TextBlock, a TextRun has no Markdown, so a name cannot become a link."""
    colour = TEAMS_COLOURS[incident.severity] if incident.state == "open" else "good"
    lines = [[_run(_headline(stream, change, incident), weight="bolder", color=colour)]]
    lines += [[_run(f"{name}: ", weight="bolder"), _run(fact)] for name, fact in _facts(incident).items()]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": line} for line in lines],
        "actions": [
            {"type": "Action.OpenUrl", "title": _title(stream, incident), "url": _page(link, incident)}
        ],
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return {"type": "message", "attachments": [attachment]}


def pagerduty(event_id: str, stream: str, change: str, incident: Incident, link: str) -> dict[str, Any]:
    """An event of the Events API v2, but for its routing key. One incident is one alert."""
    # The link keeps apart the streams of one name in two daemons.
    dedup_key = f"driftkeel/{crc32(link.encode()):08x}/{stream}/{incident.id}"
    if change not in ("opened", "escalated"):
        return {"event_action": "resolve", "dedup_key": dedup_key}
    payload = {
        "summary": f"{stream}: {incident.summary}"[:CHARACTERS],
        "source": stream,
        "severity": incident.severity,
        "class": incident.kind,
        "custom_details": _facts(incident),
    }
    return {
        "event_action": "trigger",
        "dedup_key": dedup_key,
        "payload": payload | ({"component": incident.features[0][:255]} if incident.features else {}),
        "client": "Driftkeel",
        "client_url": _page(link, incident),
        "links": [{"href": _page(link, incident), "text": _title(stream, incident)}],
    }


FORMATS = {"generic": generic, "slack": slack, "teams": teams, "pagerduty": pagerduty}


def shortened(incident: Incident) -> Incident:
    """The incident without anything that came from the data."""
    return Incident(
        incident.id,
        incident.kind,
        incident.severity,
        features=[],
        summary=f"Incident {incident.id}, of kind {incident.kind}. The webhook refused its details",
        opened_at_row=incident.opened_at_row,
        opened_at_window=incident.opened_at_window,
        onset_row=incident.onset_row,
        onset_window=incident.onset_window,
        state=incident.state,
    )


def _page(link: str, incident: Incident) -> str:
    return f"{link}#incident-{incident.id}"


def _title(stream: str, incident: Incident) -> str:
    return f"Incident {incident.id} of {stream}: {incident.kind}"


def _facts(incident: Incident) -> dict[str, str]:
    facts = {
        "Features": ", ".join(incident.features),
        "Segment": wording.segment_name(incident),
        "Since": wording.position(incident.onset_time, incident.onset_row),
        "Why it matters": incident.impact,
    }
    return {name: fact[:CHARACTERS] for name, fact in facts.items() if fact}


def _run(text: str, **style: str) -> dict[str, str]:
    return {"type": "TextRun", "text": text[:CHARACTERS], **style}


def _headline(stream: str, change: str, incident: Incident) -> str:
    return f"[{incident.severity if incident.state == 'open' else change}] {stream}: {incident.summary}"


def _for_slack(text: str) -> str:
    return escape(text[:CHARACTERS], quote=False)
