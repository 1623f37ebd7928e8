import json

from driftkeel.core.incident import Incident
from driftkeel.monitor.daemon.messages import slack
from tests.monitor.daemon.harness import Daemon, run, wait_until
from tests.monitor.daemon.receiver import Receiver
from tests.monitor.daemon.rows import drifting, make_rows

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
[streams.s]
target = "y"
window = 300
"""


def test_an_incident_reaches_each_webhook_through_an_outage_and_a_crash(tmp_path):
    with Receiver() as receiver:
        env = {"PAGER_TOKEN": "hunter2", "CHAT_URL": f"{receiver.url}/hunter3"}
        receiver.statuses = {"/pager": 503, "/fussy": 400}
        with Daemon(tmp_path, CONFIG.format(url=receiver.url), env=env) as daemon:
            daemon.push("s", drifting(300 * 60, 300 * 8))
            wait_until(lambda: len(receiver.messages("/pager", 503)) >= 2)
            wait_until(lambda: any(line["event"] == "webhook event dropped" for line in daemon.log))
            wait_until(lambda: daemon.metric("driftkeel_webhook_pending_events") == 1)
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
            assert (opened["event"], opened["url"]) == ("opened", "https://drift.example/streams/s")
            assert opened["incident"]["features"][0] == "x0"

            (accepted,) = json.loads(run("accept", "s", "1", "--url", daemon.listen, "--json").stdout)[
                "accepted"
            ]
            assert (accepted["id"], accepted["state"]) == (1, "accepted")
            wait_until(lambda: len(receiver.messages("/pager")) == len(receiver.messages("/hunter3")) == 2)
            assert receiver.messages("/pager")[1]["event"] == "accepted"
            assert daemon.metric("driftkeel_incidents_open") == 0

            receiver.statuses = {"/pager": 503}
            daemon.push("s", make_rows(300 * 3, 300 * 68).drop_columns("x1"))
            wait_until(lambda: daemon.metric("driftkeel_job_success", task="webhook:pager") == 0)
            assert daemon.reload(CONFIG[CONFIG.index("[streams") :] + "[schedule]\nprofile = 0")
            assert daemon.http.get("/v1/streams").json()["streams"][0]["problems"] == {}
            assert daemon.metric("driftkeel_webhook_pending_events") == 0
    headers = next(call[2] for call in receiver.calls if call[0] == "/pager")
    assert (headers["Authorization"], headers["Idempotency-Key"]) == ("Bearer hunter2", opened["id"])
    assert "hunter" not in daemon.stderr


def test_a_column_name_cannot_ping_a_slack_channel():
    name = "<!channel> & <http://a.example|b>"
    incident = Incident(1, "missing", "warning", [name], f"{name} is empty", 900, 9, 800, 8, impact=name)
    text = json.dumps(slack("s-1", "s", "opened", incident, "http://localhost/"))
    assert "<" not in text
    assert text.count("&lt;!channel&gt; &amp;") == 3
