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
        # Labels are an alert's identity, so the sentence is left out of them and looked up for the text.
        rule |= {"expr": f"max without (since, summary) ({alert.query})", "keep_firing_for": RESTART_GRACE}
        series = f"{m.INCIDENT}{{instance=%q,stream=%q,incident=%q}}"
        for text in ("summary", "description"):
            annotations[text] = (
                f'{{{{ with printf "{series}" $labels.instance $labels.stream $labels.incident | query }}}}'
                f"{{{{ $labels := (first .).Labels }}}}{annotations[text]}{{{{ end }}}}"
            )
    return rule | {"labels": {"severity": alert.severity}, "annotations": annotations}


def _grafana_rule(alert: Alert, addresses: Addresses) -> dict[str, Any]:
    query = {"refId": "A", "expr": alert.query, "instant": True, "range": False}
    # Grafana needs a condition. No query gives a negative value, so every series meets this one.
    any_value = {"evaluator": {"type": "gt", "params": [-1]}}
    condition = {"refId": "B", "type": "threshold", "expression": "A", "conditions": [any_value]}
    return {
        "uid": alert.name.lower(),
        "title": alert.name,
        "condition": "B",
        "for": alert.wait,
        "noDataState": "OK",
        "execErrState": "Error",
        "labels": {"severity": alert.severity},
        "annotations": _annotations(alert, addresses),
        "data": [
            {
                "refId": "A",
                "datasourceUid": DATASOURCE_UID,
                "relativeTimeRange": {"from": 600, "to": 0},
                "model": query,
            },
            {"refId": "B", "datasourceUid": "__expr__", "model": condition},
        ],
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
    if alert.dashboard == "stream":
        stream = "{{ $labels.stream | urlquery }}"
        anchor = "#incident-{{ $labels.incident }}" if alert.of_incident else ""
        annotations["dashboard_url"] += f"?var-stream={stream}"
        annotations["page_url"] = f"{addresses.page_url.rstrip('/')}/streams/{stream}{anchor}"
    return annotations
