"""A stock Firefox through W3C WebDriver. Playwright drives only its own build."""

import os
import re
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.monitor.daemon.harness import PATIENCE, wait_until
from tests.support import SERVERS, free_port, require_program

TAB, ENTER = "\ue004", "\ue007"
OFFLINE = {
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "app.shield.optoutstudies.enabled": False,
    "nimbus.rollouts.enabled": False,
    "toolkit.telemetry.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}


class Tab:
    def __init__(self, http, session):
        self._http, self._session = http, session

    def _post(self, path, **body):
        answer = self._http.post(f"{self._session}/{path}", json=body)
        assert answer.is_success, answer.text
        return answer.json()["value"]

    def open(self, url):
        self._post("url", url=url)

    def run(self, script, *arguments):
        return self._post("execute/sync", script=script, args=arguments)

    def type(self, keys):
        strokes = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self._post("actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def tab_to(self, selector, then):
        for _ in range(60):
            if self.run("return document.activeElement.matches(arguments[0])", selector):
                return self.type(then)
            self.type(TAB)
        raise AssertionError(f"Tab does not reach {selector}")

    def await_text(self, selector, pattern):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        try:
            wait_until(lambda: re.search(pattern, self.run(script, selector)), 20)
        except AssertionError:
            raise AssertionError(self.run("return location.href + document.body.innerText")) from None


@contextmanager
def firefox(folder, width):
    options = {"binary": require_program("firefox-esr"), "args": ["--headless", "--kiosk"], "prefs": OFFLINE}
    port, screen = free_port(), {"MOZ_HEADLESS_WIDTH": str(width), "MOZ_HEADLESS_HEIGHT": "844"}
    command = [require_program("geckodriver", SERVERS), f"--port={port}", f"--websocket-port={free_port()}"]
    with (
        subprocess.Popen([*command, f"--profile-root={folder}"], env=os.environ | screen) as driver,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE, trust_env=False) as http,
    ):

        def answers():
            with suppress(httpx.TransportError):
                return http.get("/status").is_success

        try:
            wait_until(answers)
            answer = http.post(
                "/session", json={"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}}
            )
            assert answer.is_success, answer.text
            session = f"/session/{answer.json()['value']['sessionId']}"
            try:
                yield Tab(http, session)
            finally:
                http.delete(session)
        finally:
            driver.terminate()
