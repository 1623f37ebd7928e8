"""Runs a real daemon process on loopback, for tests and benchmarks.

with Daemon(tmp_path, '[streams.s]\\ntarget = "y"\\nwindow = 100') as daemon:
    daemon.push("s", table)
    daemon.restart()
    assert daemon.settled("s")["windows"] == 3
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pyarrow as pa
from prometheus_client.parser import text_string_to_metric_families

from tests.support import free_port

ARROW = "application/vnd.apache.arrow.stream"
DRIFTKEEL = [sys.executable, "-m", "driftkeel"]
# Long enough for a first run, which compiles the kernels, on a busy machine.
PATIENCE = 180


def wait_until(condition, seconds=PATIENCE):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return value


def run(*arguments, env=None):
    """Run a command to its end."""
    command = [*DRIFTKEEL, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=PATIENCE
    )


def arrow_body(table):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def read_metric(exposition, name, **labels):
    """The sum of the series that match, or None if there are none."""
    families = text_string_to_metric_families(exposition)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    values = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
    return sum(values) if values else None


class Daemon:
    """`config` is TOML without `listen`; the data goes to `folder/data`.

    `arguments` replaces `serve CONFIG`, and `wrapper` is a command that ends by executing its arguments.
    """

    def __init__(self, folder, config="", *, env=None, token=None, arguments=None, wrapper=()):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.address = "127.0.0.1", self.port
        self.listen = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.listen}"
        self.config = self.folder / "driftkeel.toml"
        self.data = self.folder / "data"
        self.configure(config)
        arguments = [*arguments, "--listen", self.listen] if arguments else ["serve", self.config]
        self.command = [*wrapper, *DRIFTKEEL, *map(str, arguments)]
        self.env = os.environ | (env or {})
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # The daemon speaks plain HTTP, and loading certificates is most of a client's start-up.
        self.http = httpx.Client(
            base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False
        )
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        if self.process:
            self.kill()
        self.http.close()

    def configure(self, config):
        self.config.write_text(f'listen = "{self.listen}"\n{config}\n')

    def spawn(self):
        with (self.folder / "stdout").open("ab") as out, (self.folder / "stderr").open("ab") as err:
            self.process = subprocess.Popen(
                self.command, stdout=out, stderr=err, env=self.env, cwd=self.folder
            )

    def start(self):
        self.spawn()
        wait_until(self.answers)
        return self

    def answers(self):
        assert self.process.poll() is None, (
            f"the daemon exited with {self.process.returncode}:\n{self.stderr}"
        )
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def restart(self):
        """kill -9, then start again."""
        self.kill()
        self.start()

    def reload(self, config):
        """Send SIGHUP with a new config, and return whether the daemon took it."""

        def outcomes():
            return [line["event"] for line in self.log if line["event"].startswith("config ")]

        before = len(outcomes())
        self.configure(config)
        self.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: outcomes()[before:]) == ["config reloaded"]

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    @property
    def log(self):
        """Without the notice of compiling, which depends on what ran before."""
        lines = [line for line in self.stderr.splitlines(keepends=True) if "Compiling" not in line]
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]

    def post(self, stream, body, content_type=ARROW, key=None, route="rows"):
        headers = {"Content-Type": content_type} | ({"Idempotency-Key": key} if key else {})
        return self.http.post(f"/v1/streams/{stream}/{route}", content=body, headers=headers)

    def push(self, stream, table, key=None, route="rows"):
        """Store an Arrow table, and return the receipt."""
        response = self.post(stream, arrow_body(table), key=key, route=route)
        assert response.is_success, response.text
        return response.json()

    def document(self, stream):
        return self.http.get(f"/v1/streams/{stream}").raise_for_status().json()

    def settled(self, stream, rows=0):
        """The stream's document, once it has `rows` rows and all that is stored has been analysed."""

        def ready():
            response = self.http.get(f"/v1/streams/{stream}").raise_for_status()
            document = response.json()
            return response.headers["Driftkeel-Settled"] == "true" and document["rows"] >= rows and document

        return wait_until(ready)

    def metric(self, name, **labels):
        return read_metric(self.http.get("/metrics").raise_for_status().text, name, **labels)
