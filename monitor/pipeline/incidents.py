"""Renumbers, closes and picks a stream's incidents, which outlast the analysis that found them."""

from collections.abc import Sequence
from dataclasses import replace

from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident, State
from driftkeel.monitor.pipeline.baselines import StreamProgress


def in_stream(incident: Incident, number: int, offset: int) -> Incident:
    """An analysis's incident, under the stream's `number` for it and in the stream's count of windows."""
    end = incident.closed_at_window
    return replace(
        incident,
        id=number,
        onset_window=incident.onset_window + offset,
        opened_at_window=incident.opened_at_window + offset,
        closed_at_window=None if end is None else end + offset,
    )


def closed(incident: Incident, state: State, now: StreamProgress) -> Incident:
    row = max(now.row, incident.opened_at_row)
    return replace(
        incident, state=state, closed_at_row=row, closed_at_window=now.window, closed_at_time=now.time
    )


def choose_open(incidents: Sequence[Incident], incident_id: int | None) -> list[Incident]:
    """The open incident with this id or, without one, all that are open."""
    still_open = [each for each in incidents if each.state == "open"]
    chosen = [each for each in still_open if incident_id in (None, each.id)]
    if incident_id is not None and not chosen:
        status = next((f"is already {each.state}" for each in incidents if each.id == incident_id), None)
        others = ", ".join(str(each.id) for each in still_open) or "none"
        raise InputError(f"Incident {incident_id} {status or 'does not exist'}. Open incidents: {others}.")
    return chosen
