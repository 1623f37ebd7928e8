"""Reads the generated files that are committed under deploy/."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
RULES = DEPLOY / "prometheus/rules.yml"

BOARDS = {
    path.stem: json.loads(path.read_text()) for path in sorted(DEPLOY.glob("grafana/dashboards/*.json"))
}
PROMETHEUS_RULES = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
PANELS = {f"{name}: {panel['title']}": panel for name, board in BOARDS.items() for panel in board["panels"]}


def provisioning(kind):
    return yaml.safe_load((DEPLOY / f"grafana/provisioning/{kind}/driftkeel.yaml").read_text())


def dashboard_queries():
    """Every query that Grafana would send, by where it stands."""
    queries = {
        f"{title} {target['refId']}": target["expr"]
        for title, panel in PANELS.items()
        for target in panel.get("targets", [])
    }
    for name, board in BOARDS.items():
        queries |= {f"{name}: {mark['name']}": mark["expr"] for mark in board["annotations"].get("list", [])}
    return queries
