"""Finds the examples in the Markdown pages, and runs them as a reader would, but on free ports."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.monitor.daemon.harness import PATIENCE, wait_until
from tests.support import free_port

ROOT = Path(__file__).parents[1]
PAGES = sorted(str(page.relative_to(ROOT)) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
# Each server's usual port, and the option that moves it if the example does not name it
SERVERS = {
    "driftkeel serve": (9464, "--listen 127.0.0.1:"),
    "prometheus": (9090, None),
    "dask scheduler": (8786, "--port "),
}


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(text):
    """Each fenced block's language and contents."""
    return FENCE.findall(text)


def examples(page, language, heading=None):
    text = read(page)
    if heading:
        text = re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", text, re.MULTILINE | re.DOTALL)[1]
    found = [code for kind, code in blocks(text) if kind == language]
    assert found, f"{page} has no such example"
    return found


def commands(language, code):
    """A shell block's commands without their comments. In a console block, the other lines are output."""
    lines = code.replace("\\\n", "").splitlines()
    if language == "console":
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    return [line.partition("  #")[0].strip() for line in lines] if language in ("sh", "console") else []


def execute(script, folder, program="sh", **variables):
    done = subprocess.run(
        [program, *["-e"] * (program == "sh"), "-c", script],
        cwd=folder,
        env=os.environ | ENVIRONMENT | variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
    return done.stdout


class Terminal(ExitStack):
    """Runs commands in `folder`. Servers are left running until it closes."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.ports = {usual: free_port() for usual, _ in SERVERS.values()}

    def moved(self, text):
        for usual, port in self.ports.items():
            text = text.replace(f"127.0.0.1:{usual}", f"127.0.0.1:{port}")
        return text

    def run(self, command):
        command = self.moved(command)
        for start, (usual, option) in SERVERS.items():
            if command.startswith(f"{start} ") and "--once" not in command:
                port = self.ports[usual]
                server = self._start(command, f"{option}{port}" if option else "")
                return wait_until(partial(_listens, server, port))
        if command.endswith("&"):
            return self._start(command)
        return execute(command, self.folder, DRIFTKEEL_URL=self.moved("127.0.0.1:9464"))

    def _start(self, command, option=""):
        command, environment = f"{command.removesuffix('&')} {option}", os.environ | ENVIRONMENT
        process = subprocess.Popen(command, shell=True, cwd=self.folder, env=environment, process_group=0)
        self.enter_context(process)
        self.callback(os.killpg, process.pid, signal.SIGKILL)
        return process


def _listens(server, port):
    assert server.poll() is None, f"{server.args} ended"
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
