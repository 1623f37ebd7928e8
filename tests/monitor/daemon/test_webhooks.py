import json
import time
import tomllib
from dataclasses import replace
from email.utils import formatdate

import pytest
from pydantic import ValidationError

from driftkeel.core.incident import Incident, IncidentSegment
from driftkeel.monitor.config import Webhook
from driftkeel.monitor.daemon.backoff import retry_after
from driftkeel.monitor.daemon.webhook_payloads import FORMATS, pagerduty, slack, teams
from tests.manual import examples
from tests.monitor.daemon.harness import Daemon, run, wait_until
from tests.monitor.daemon.receiver import Receiver
from tests.monitor.daemon.rows import drifting, make_rows

LINK = "http://localhost/streams/s"
INCIDENT = Incident(7, "missing", "critical", ["age"], "age is empty", 900, 9, 800, 8)
CONFIG = """
public_url = "https://drift.example/"
[schedule]
profile = 0
[webhooks.pager]
url = "{url}/pager"
token = {{ env = "PAGER_TOKEN" }}
[webhooks.chat]
url = {{ env = "CHAT_URL" }}
format = "slack"
[webhooks.fussy]
url = "{url}/fussy"
[webhooks.picky]
url = "{url}/picky"
[webhooks.busy]
url = "{url}/busy"
format = "pagerduty"
token = {{ env = "PAGER_TOKEN" }}
[streams.s]
target = "y"
window = 300
"""


@pytest.mark.slow
def test_an_incident_reaches_each_webhook_through_an_outage_and_a_crash(tmp_path):
    with Receiver() as receiver:
        env = {"PAGER_TOKEN": "hunter2", "CHAT_URL": f"{receiver.url}/hunter3"}
        receiver.statuses = {"/pager": 503, "/fussy": 400}
        receiver.statuses["/picky"] = lambda message: 413 if "x0" in json.dumps(message) else 200
        receiver.statuses["/busy"] = lambda _: 202 if "/busy" in receiver.times else 429
        with Daemon(tmp_path, CONFIG.format(url=receiver.url), env=env) as daemon:
            daemon.push("s", drifting(300 * 60, 300 * 8))
            wait_until(lambda: len(receiver.messages("/pager", 503)) >= 2)
            wait_until(lambda: len(receiver.messages("/fussy", 400)) >= 7)
            wait_until(lambda: receiver.messages("/picky") and receiver.messages("/busy", 202))
            wait_until(lambda: daemon.metric("driftkeel_webhook_pending_events") == 2)
            assert daemon.metric("driftkeel_job_success", task="webhook:fussy") == 0
            assert "webhook:fussy" not in [
                line["part"] for line in daemon.log if line["event"] == "recovered"
            ]
            assert "refused its details" in receiver.messages("/picky")[0]["text"]
            assert receiver.times["/busy"][1] - receiver.times["/busy"][0] >= 3
            (chat,) = receiver.messages("/hunter3")
            assert "x0" in chat["text"]
            assert (
                "webhook:pager: The webhook answered with status 503"
                in run("status", "--url", daemon.url).stdout
            )

            daemon.kill()
            receiver.statuses = {}
            daemon.start()
            (opened,) = wait_until(lambda: receiver.messages("/pager"))
            assert opened == receiver.messages("/pager", 503)[0]
            assert (opened["event"], opened["url"]) == (
                "opened",
                "https://drift.example/streams/s#incident-1",
            )
            assert opened["incident"]["features"][0] == "x0"
            assert wait_until(lambda: receiver.messages("/fussy")) == [opened]

            (accepted,) = json.loads(run("accept", "s", "1", "--url", daemon.listen, "--json").stdout)[
                "accepted"
            ]
            assert (accepted["id"], accepted["state"]) == (1, "accepted")
            wait_until(lambda: len(receiver.messages("/pager")) == len(receiver.messages("/hunter3")) == 2)
            assert receiver.messages("/pager")[1]["event"] == "accepted"
            (trigger,), (resolve,) = (
                receiver.messages("/busy", 202),
                wait_until(lambda: receiver.messages("/busy")),
            )
            assert (trigger["event_action"], trigger["payload"]["component"]) == ("trigger", "x0")
            assert resolve == {
                "routing_key": "hunter2",
                "event_action": "resolve",
                "dedup_key": trigger["dedup_key"],
            }
            assert daemon.metric("driftkeel_incidents_open") == 0

            receiver.statuses = {"/pager": 503}
            daemon.push("s", make_rows(300 * 3, 300 * 68).drop_columns("x1"))
            wait_until(lambda: daemon.metric("driftkeel_job_success", task="webhook:pager") == 0)
            assert daemon.reload(CONFIG[CONFIG.index("[streams") :] + "[schedule]\nprofile = 0")
            assert daemon.http.get("/v1/streams").json()["streams"][0]["problems"] == {}
            assert daemon.metric("driftkeel_webhook_pending_events") == 0
    headers = next(call[2] for call in receiver.calls if call[0] == "/pager")
    assert (headers["Authorization"], headers["Idempotency-Key"]) == ("Bearer hunter2", opened["id"])
    assert not any("Authorization" in call[2] for call in receiver.calls if call[0] == "/busy")
    assert "hunter" not in daemon.stderr


def test_a_column_name_cannot_ping_a_slack_channel():
    name = "<!channel> & <http://a.example|b>"
    incident = Incident(1, "missing", "warning", [name], f"{name} is empty", 900, 9, 800, 8, impact=name)
    text = json.dumps(slack("s-1", "s", "opened", incident, "http://localhost/"))
    assert "<" not in text
    assert text.count("&lt;!channel&gt; &amp;") == 3


def test_a_teams_card_holds_names_only_where_there_is_no_markdown():
    name = "[here](http://a.example)" + "\N{BELL}" * 9000
    message = teams("s-1", "s", "opened", replace(INCIDENT, features=[name], summary=name, impact=name), LINK)
    (attachment,) = message["attachments"]
    assert (message["type"], attachment["contentType"]) == (
        "message",
        "application/vnd.microsoft.card.adaptive",
    )
    runs = [run for block in attachment["content"]["body"] for run in block["inlines"]]
    assert {run["type"] for run in runs} == {"TextRun"}
    assert sum("[here]" in run["text"] for run in runs) == json.dumps(message).count("[here]") == 3
    assert attachment["content"]["actions"][0]["url"] == f"{LINK}#incident-7"
    assert len(json.dumps(message, ensure_ascii=False).encode()) < 28_000


def test_one_incident_is_one_pagerduty_alert():
    opened = pagerduty("s-1", "s", "opened", replace(INCIDENT, features=[], summary="x" * 2000), LINK)
    assert opened["payload"].keys() == {"summary", "source", "severity", "class", "custom_details"}
    assert len(opened["payload"]["summary"]) <= 1024
    escalated = pagerduty("s-2", "s", "escalated", INCIDENT, LINK)
    assert (escalated["event_action"], escalated["dedup_key"]) == ("trigger", opened["dedup_key"])
    for state in ("resolved", "accepted", "settled"):
        closed = pagerduty("s-3", "s", state, replace(INCIDENT, state=state), LINK)
        assert closed == {"event_action": "resolve", "dedup_key": opened["dedup_key"]}
    others = [(replace(INCIDENT, id=8), LINK), (INCIDENT, "http://staging/streams/s")]
    assert opened["dedup_key"] not in [pagerduty("s-4", "s", "opened", *each)["dedup_key"] for each in others]


@pytest.mark.parametrize("name", ["generic", "slack", "teams"])
def test_any_closing_change_is_named(name):
    message = FORMATS[name]("s-1", "s", "settled", replace(INCIDENT, state="settled", features=[]), LINK)
    assert "[settled] s: age is empty" in str(message)
    assert "Features" not in str(message)


@pytest.mark.parametrize("name", ["slack", "teams", "pagerduty"])
def test_a_message_names_the_segment(name):
    confined = replace(INCIDENT, segment=IncidentSegment("carrier", "UA"))
    assert "carrier = UA" in str(FORMATS[name]("s-1", "s", "opened", confined, LINK))
    assert "Segment" not in str(FORMATS[name]("s-1", "s", "opened", INCIDENT, LINK))


def test_retry_after_is_a_number_or_a_date():
    given = {"120": 120, "1.5": 1.5, "9" * 400: 3600, "": 0, "soon": 0, "-5": 0, "nan": 0, formatdate(0): 0}
    assert {header: retry_after(header) for header in given} == given
    assert retry_after(formatdate(time.time() + 600, usegmt=True)) == pytest.approx(600, abs=60)


def test_the_examples_are_valid_and_what_is_missing_is_named():
    for heading in ("PagerDuty", "Teams", "Slack"):
        (webhook,) = tomllib.loads(examples("docs/dashboards.md", "toml", heading)[0])["webhooks"].values()
        assert Webhook(**webhook).format == heading.lower()
    for name, message in {"pagerduty": "integration key", "teams": "is a secret"}.items():
        with pytest.raises(ValidationError, match=message):
            Webhook(url="http://127.0.0.1/", format=name)
