"""The alerts as Prometheus rules, and as Grafana's alert provisioning."""

from typing import Any

from driftkeel.dashboards import catalogue as m
from driftkeel.dashboards.addresses import Addresses, dashboard_uid
from driftkeel.dashboards.alerts import ALERTS, Alert

FOLDER = "Driftkeel"
DATASOURCE_UID = "driftkeel-prometheus"
RESTART_GRACE = "2m"  # so that a restart of the daemon does not resolve an incident's alert and page again


def prometheus_rules(addresses: Addresses) -> dict[str, Any]:
    return {"groups": [{"name": "driftkeel", "rules": [_prometheus_rule(a, addresses) for a in ALERTS]}]}


def grafana_rules(addresses: Addresses) -> dict[str, Any]:
    rules = [_grafana_rule(alert, addresses) for alert in ALERTS]
    group = {"orgId": 1, "name": "driftkeel", "folder": FOLDER, "interval": "30s", "rules": rules}
    return {"apiVersion": 1, "groups": [group]}


def _prometheus_rule(alert: Alert, addresses: Addresses) -> dict[str, Any]:
    rule: dict[str, Any] = {"alert": alert.name, "expr": alert.query, "for": alert.wait}
    annotations = _annotations(alert, addresses)
    if alert.of_incident:
        rule |= {"expr": _without_wording(alert.query), "keep_firing_for": RESTART_GRACE}
        series = f"{m.INCIDENT}{{instance=%q,stream=%q,incident=%q}}"
        lookup = f'printf "{series}" $labels.instance $labels.stream $labels.incident | query'
        annotations = _with_labels_of(lookup, "(first .).Labels", annotations)
    return rule | {"labels": {"severity": alert.severity}, "annotations": annotations}


def _grafana_rule(alert: Alert, addresses: Addresses) -> dict[str, Any]:
    # Grafana needs a condition. No query gives a negative value, so every series meets this one.
    any_value = {"evaluator": {"type": "gt", "params": [-1]}}
    model = {"refId": "B", "type": "threshold", "expression": "A", "conditions": [any_value]}
    condition = {"refId": "B", "datasourceUid": "__expr__", "model": model}
    data, annotations = [_grafana_query("A", alert.query), condition], _annotations(alert, addresses)
    if alert.of_incident:
        # Grafana hands the templates each query's series whose labels include the alert's.
        worded = f"last_over_time({alert.query}[{RESTART_GRACE}])"
        data = [_grafana_query("A", _without_wording(worded)), condition, _grafana_query("C", worded)]
        annotations = _with_labels_of("$values.C", ".Labels", annotations)
    return {
        "uid": alert.name.lower(),
        "title": alert.name,
        "condition": "B",
        "for": alert.wait,
        "noDataState": "OK",
        "execErrState": "Error",
        "labels": {"severity": alert.severity},
        "annotations": annotations,
        "data": data,
    }


def _grafana_query(name: str, query: str) -> dict[str, Any]:
    return {
        "refId": name,
        "datasourceUid": DATASOURCE_UID,
        "relativeTimeRange": {"from": 600, "to": 0},
        "model": {"refId": name, "expr": query, "instant": True, "range": False},
    }


def _without_wording(query: str) -> str:
    """Labels are an alert's identity, so the sentence is left out of them and looked up for the text."""
    return f"max without (since, summary) ({query})"


def _with_labels_of(series: str, labels: str, annotations: dict[str, str]) -> dict[str, str]:
    return annotations | {
        text: f"{{{{ with {series} }}}}{{{{ $labels := {labels} }}}}{annotations[text]}{{{{ end }}}}"
        for text in ("summary", "description")
    }


def _annotations(alert: Alert, addresses: Addresses) -> dict[str, str]:
    grafana = addresses.grafana_url.rstrip("/") + "/d/"
    entry = f"{grafana}{dashboard_uid('runbook')}?viewPanel={ALERTS.index(alert) + 1}"
    annotations = {
        "summary": alert.summary,
        "description": alert.description,
        "runbook_url": f"{addresses.runbook_url or entry}#{alert.name.lower()}",
        "dashboard_url": grafana + dashboard_uid(alert.dashboard),
    }
    if alert.dashboard in ("stream", "model"):
        stream = "{{ $labels.stream | urlquery }}"
        anchor = "#incident-{{ $labels.incident }}" if alert.of_incident else ""
        annotations["dashboard_url"] += f"?var-stream={stream}"
        annotations["page_url"] = f"{addresses.page_url.rstrip('/')}/streams/{stream}{anchor}"
    return annotations
