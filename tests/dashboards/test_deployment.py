import json
import re
import subprocess
from itertools import combinations
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator, ValidationError
from typer.testing import CliRunner

from driftkeel.dashboards.catalogue import METRICS
from driftkeel.monitor.cli.main import application
from tests.dashboards.generated import (
    BOARDS,
    DEPLOY,
    PANELS,
    PROMETHEUS_RULES,
    ROOT,
    dashboard_queries,
    provisioning,
)
from tests.support import require_program

# File provisioning reads the classic dashboard model, which the SDK marks as the older of its two.
pytestmark = pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")

RULE_TESTS = Path(__file__).with_name("rules_test.yml")


def generate(*arguments):
    return CliRunner().invoke(application(), ["dashboards", *map(str, arguments)])


def contents(folder):
    return {path.relative_to(folder): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_the_committed_files_are_current(tmp_path):
    result = generate("--out", tmp_path / "deploy", "--docs", tmp_path / "docs", "--json")
    fresh = contents(tmp_path)
    assert {Path(name).relative_to(tmp_path) for name in json.loads(result.stdout)["files"]} == set(fresh)
    stale = [path for path, text in fresh.items() if (ROOT / path).read_text() != text]
    assert not stale, "run: driftkeel dashboards --out deploy --docs docs"
    assert contents(DEPLOY / "grafana").keys() == contents(tmp_path / "deploy/grafana").keys()


def test_given_addresses_replace_every_default(tmp_path):
    generate(
        *("--out", tmp_path, "--page-url", "https://drift.example/", "--dashboards-path", "/srv/boards"),
        *("--grafana-url", "https://grafana.example/g/", "--prometheus-url", "https://metrics.example"),
        *("--runbook-url", "https://wiki.example/runbook.md"),
    )
    text = "".join(contents(tmp_path).values())
    assert "http://" not in text
    assert "https://drift.example/streams/" in text
    assert "https://grafana.example/g/d/driftkeel-health" in text
    assert "https://wiki.example/runbook.md#driftkeeldown" in text
    assert "path: /srv/boards" in text


@pytest.mark.parametrize("url", ["drift.example", "ftp://drift.example", "http://a/{{ b }}", "http://[", ""])
def test_a_bad_address_is_named_and_nothing_is_written(tmp_path, url):
    result = generate("--out", tmp_path, "--page-url", url)
    assert result.exit_code == 2
    assert f"--page-url: {url!r}" in result.stderr
    assert not contents(tmp_path)


@pytest.mark.slow
def test_promtool_passes_the_rule_tests():
    run = subprocess.run([require_program("promtool"), "test", "rules", RULE_TESTS], capture_output=True)
    assert run.returncode == 0, (run.stdout + run.stderr).decode()


def test_each_alert_has_a_firing_and_a_silent_case():
    tests = yaml.safe_load(RULE_TESTS.read_text())["tests"]
    cases = {(case["alertname"], "exp_alerts" in case) for test in tests for case in test["alert_rule_test"]}
    assert cases == {(rule["alert"], fires) for rule in PROMETHEUS_RULES for fires in (True, False)}


@pytest.mark.parametrize("rule", PROMETHEUS_RULES, ids=lambda rule: rule["alert"])
def test_an_alert_links_to_its_runbook_entry_and_a_dashboard(rule):
    links = rule["annotations"]
    uid, panel, anchor = re.search(r"/d/(.+)\?viewPanel=(\d+)#(.+)", links["runbook_url"]).groups()
    by_uid = {board["uid"]: board for board in BOARDS.values()}
    assert [one["title"] for one in by_uid[uid]["panels"] if one["id"] == int(panel)] == [rule["alert"]]
    assert f"\n## {anchor}\n" in (ROOT / "docs/runbook.md").read_text().lower()
    assert re.search(r"/d/([\w-]+)", links["dashboard_url"])[1] in by_uid


def test_queries_name_only_metrics_that_exist():
    queries = [*dashboard_queries().values(), *(rule["expr"] for rule in PROMETHEUS_RULES)]
    named = {re.sub("_(sum|count|bucket)$", "", name) for name in re.findall(r"driftkeel_\w+", str(queries))}
    assert named
    assert named <= {metric.name for metric in METRICS}


@pytest.mark.parametrize("name", BOARDS)
def test_panels_fit_the_grid_without_overlap(name):
    panels = BOARDS[name]["panels"]
    cells = [
        {(at["x"] + x, at["y"] + y) for x in range(at["w"]) for y in range(at["h"])}
        for at in (panel["gridPos"] for panel in panels)
    ]
    assert max(x for x, _ in set().union(*cells)) == 23
    assert all(one.isdisjoint(other) for one, other in combinations(cells, 2))
    assert len({panel["id"] for panel in panels}) == len({panel["title"] for panel in panels}) == len(panels)


def test_grafanas_alert_rules_have_the_provisioning_shape():
    (group,) = provisioning("alerting")["groups"]
    (datasource,) = provisioning("datasources")["datasources"]
    assert group["folder"] == provisioning("dashboards")["providers"][0]["folder"]
    assert int(group["interval"].removesuffix("s")) % 10 == 0
    assert [rule["title"] for rule in group["rules"]] == [rule["alert"] for rule in PROMETHEUS_RULES]
    for rule in group["rules"]:
        query, condition, *_ = rule["data"]
        assert re.fullmatch(r"[\w-]{1,40}", rule["uid"])
        assert query["datasourceUid"] == datasource["uid"]
        assert query["relativeTimeRange"]["from"] > query["relativeTimeRange"]["to"]
        assert (rule["condition"], condition["model"]["expression"]) == (condition["refId"], query["refId"])
        assert "$" not in str([rule["title"], rule["labels"]])  # Grafana expands variables there


def test_a_reworded_incident_stays_one_alert_in_grafana(tmp_path):
    rule = provisioning("alerting")["groups"][0]["rules"][0]
    queries = {each["refId"]: each["model"].get("expr") for each in rule["data"]}
    identity = 'stream="pay", incident="3", severity="critical"'
    first, second = (f'driftkeel_incident_info{{{identity}, since="{n}", summary="{n}"}}' for n in "ab")

    def expect(name, minute, *series):
        samples = [{"labels": labels, "value": 1} for labels in series]
        return {"expr": queries[name], "eval_time": f"{minute}m", "exp_samples": samples}

    test = {
        "interval": "1m",
        "input_series": [
            {"series": first, "values": "1 1 stale"},
            {"series": second, "values": "_ _ _ 1 1 stale"},  # after a restart
        ],
        "promql_expr_test": [
            *(expect("A", minute, f"{{{identity}}}") for minute in range(6)),
            expect("A", 7),
            expect("C", 4, second),
        ],
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"tests": [test]}))
    command = [require_program("promtool"), "test", "rules", tmp_path / "test.yml"]
    run = subprocess.run(command, capture_output=True)
    assert run.returncode == 0, (run.stdout + run.stderr).decode()
    assert rule["annotations"]["summary"].startswith("{{ with $values.C }}{{ $labels := .Labels }}")


@pytest.fixture(scope="module")
def validate(shared):
    def check(document, schema, definition):
        whole = json.loads((shared / f"grafana-schemas/{schema}.jsonschema.json").read_text())
        Draft7Validator(whole | {"$ref": f"#/definitions/{definition}"}).validate(document)

    return check


@pytest.mark.parametrize("name", BOARDS)
def test_a_dashboard_meets_grafanas_schema(validate, name):
    validate(BOARDS[name], "dashboard", "Dashboard")
    with pytest.raises(ValidationError):
        validate(BOARDS[name] | {"pannels": []}, "dashboard", "Dashboard")


@pytest.mark.parametrize("title", PANELS)
def test_a_panels_options_and_queries_meet_grafanas_schemas(validate, title):
    panel = PANELS[title]
    schema = panel["type"].replace("-", "")
    validate(panel["options"], schema, "Options")
    fields = panel.get("fieldConfig", {"defaults": {}, "overrides": []})
    if "custom" in fields["defaults"]:
        overridden = {
            setting["id"].removeprefix("custom."): setting["value"]
            for override in fields["overrides"]
            for setting in override["properties"]
            if setting["id"].startswith("custom.") and "value" in setting
        }
        validate(fields["defaults"]["custom"] | overridden, schema, "FieldConfig")
    for target in panel.get("targets", []):
        validate(target, "prometheus", "Dataquery")


def test_grafanas_alert_queries_meet_its_schemas(validate):
    for rule in provisioning("alerting")["groups"][0]["rules"]:
        query, condition, *others = rule["data"]
        for each in [query, *others]:
            validate(each["model"], "prometheus", "Dataquery")
        validate(condition["model"], "expr", "TypeThreshold")
