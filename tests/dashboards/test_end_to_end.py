"""A join breaks in a real daemon's stream, and a person hears of it and finds the cause."""

import subprocess
import time
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from tests.dashboards import stack
from tests.dashboards.generated import PROMETHEUS_RULES, dashboard_queries, provisioning
from tests.dashboards.reports import HOSTILE
from tests.monitor.daemon.harness import Daemon, run, wait_until
from tests.support import require_program

pytestmark = pytest.mark.slow

TOKEN = "a-token-for-this-test"
WINDOW = 400
CONFIG = """
schedule = {{ profile = 2 }}
webhooks.team.url = "{hook}"

[streams.payments]
target = "fraud"
prediction = "score"
id = "id"
window = {window}

[streams.loans]
target = "fraud"
prediction = "score"
version = "model"
id = "id"
window = {window}

[streams.files]
source = {{ kind = "folder", path = "inbox" }}
"""


def payments(first, windows, *, broken=False):
    random, rows = np.random.default_rng(first), windows * WINDOW
    risk, age, *noise = random.normal(size=(5, rows))
    chance = 1 / (1 + np.exp(-2 * risk - age))
    columns = {HOSTILE: random.permutation(risk) if broken else risk, "age": age}
    columns |= {f"noise_{number}": values for number, values in enumerate(noise)}
    outcome = {
        "score": 1 / (1 + np.exp(-2 * columns[HOSTILE] - age)),
        "fraud": (random.random(rows) < chance).astype(int),
    }
    return pa.table({"id": first * WINDOW + np.arange(rows)} | columns | outcome)


def send_loans(daemon):
    """Rows with a segment and a version, whose labels come apart from them, and not for the newest."""
    table = payments(0, 24).drop_columns(HOSTILE)
    extra = {"model": np.full(len(table), "v1"), "region": np.resize(["north", "south"], len(table))}
    rows = pa.table(table.drop_columns("fraud").to_pydict() | extra)
    for window in range(24):
        daemon.push("loans", rows.slice(window * WINDOW, WINDOW))
        daemon.settled("loans")
        if window >= 3:
            labels = table.select(["id", "fraud"]).slice((window - 3) * WINDOW, WINDOW)
            daemon.push("loans", labels, route="labels")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "inbox").mkdir()
    with ExitStack() as running:
        pager_url, notifications = running.enter_context(stack.webhook())
        team_url, _ = running.enter_context(stack.webhook())
        config = CONFIG.format(hook=team_url, window=WINDOW)
        daemon = running.enter_context(Daemon(folder, config, env={"DRIFTKEEL_TOKEN": TOKEN}, token=TOKEN))
        router = running.enter_context(stack.alertmanager(folder, pager_url)).base_url.netloc.decode()
        prometheus = running.enter_context(stack.prometheus(folder, daemon.listen, TOKEN, router))
        site = SimpleNamespace(daemon=daemon, prometheus=prometheus, notifications=notifications)

        daemon.push("payments", payments(0, 60))
        assert daemon.settled("payments")["incidents"] == []
        wait_until(lambda: query(site, 'driftkeel_windows_total{stream="payments"} == 60'))
        assert notifications == []
        daemon.push("payments", payments(60, 15, broken=True))
        daemon.push("payments", payments(75, 2, broken=True).drop_columns("noise_2"))
        daemon.settled("payments")
        send_loans(daemon)
        yield site


def query(site, promql, kind="query", **span):
    answer = site.prometheus.get(f"/api/v1/{kind}", params={"query": promql, **span}).json()
    assert answer["status"] == "success", (promql, answer)
    return answer["data"]["result"]


def alert(site, name):
    def delivered():
        alerts = [one for notification in site.notifications for one in notification["alerts"]]
        return [one for one in alerts if one["labels"]["alertname"] == name]

    return wait_until(delivered)


def test_the_drift_reaches_a_webhook_once_with_the_features_name(site):
    (drift,) = alert(site, "DriftkeelDriftCritical")
    assert (drift["labels"]["stream"], drift["labels"]["feature"]) == ("payments", HOSTILE)
    assert drift["annotations"]["summary"].startswith(f"payments: {HOSTILE} stopped predicting")
    assert "Since row 2" in drift["annotations"]["description"]  # the break is at row 24,000


def test_the_dropped_column_is_announced(site):
    (change,) = alert(site, "DriftkeelSchemaChanged")
    assert change["annotations"]["summary"] == "Column noise_2 was dropped in payments"


def test_every_rule_is_valid(site):
    (group,) = site.prometheus.get("/api/v1/rules").json()["data"]["groups"]
    assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(PROMETHEUS_RULES)
    grafana = provisioning("alerting")["groups"][0]["rules"]
    firing = {rule["title"] for rule in grafana if query(site, rule["data"][0]["model"]["expr"])}
    assert {"DriftkeelDriftCritical", "DriftkeelSchemaChanged"} <= firing
    assert not firing & {
        "DriftkeelDown",
        "DriftkeelJobFailing",
        "DriftkeelNotReady",
        "DriftkeelSourceFailing",
    }


def test_every_query_of_every_panel_and_annotation_returns_data(site):
    def has_data(promql, stream):
        for variable, value in {"$stream": stream, "$__rate_interval": "1m", "$__range": "3h"}.items():
            promql = promql.replace(variable, value)
        now = time.time()
        series = query(site, promql, "query_range", start=now - 2, end=now, step=1)
        return any(value != "NaN" for one in series for _, value in one["values"])

    empty = dashboard_queries()
    deadline = time.monotonic() + 90  # the profile runs in the background
    while empty and time.monotonic() < deadline:
        empty = {
            where: promql
            for where, promql in empty.items()
            if not (has_data(promql, "payments") or (where.startswith("model") and has_data(promql, "loans")))
        }
        time.sleep(0.5)
    assert not empty


def test_promtool_finds_no_fault_in_a_real_scrape(site):
    scrape = site.daemon.http.get("/metrics").raise_for_status().content
    lint = subprocess.run(
        [require_program("promtool"), "check", "metrics"], input=scrape, capture_output=True
    )
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, b"")


def test_the_alerts_link_opens_the_cause(site, page):
    link = urlsplit(alert(site, "DriftkeelDriftCritical")[0]["annotations"]["page_url"])
    page.set_extra_http_headers({"Authorization": f"Bearer {TOKEN}"})
    page.goto(link._replace(netloc=site.daemon.listen).geturl())
    expect(page.locator(f"#{link.fragment} .sentence")).to_contain_text(HOSTILE)
    expect(page.locator(f"#{link.fragment} figure")).to_have_count(3)
    page.get_by_role("link", name="All streams").click()
    expect(page.locator(".brief").first).to_contain_text(HOSTILE)


def test_a_replays_report_shows_the_cause(tmp_path, page):
    history, report = tmp_path / "payments.parquet", tmp_path / "report.html"
    pq.write_table(pa.concat_tables([payments(0, 60), payments(60, 15, broken=True)]), history)
    replay = run("replay", history, "--target", "fraud", "--window", WINDOW, "--report", report)
    assert replay.returncode == 0, replay.stderr
    page.goto(report.as_uri())
    expect(page.locator(".incident .sentence").first).to_contain_text(HOSTILE)
    expect(page.locator("#relevance")).to_contain_text(HOSTILE)
    expect(page.locator("#stability .chart > svg")).to_have_count(3)
