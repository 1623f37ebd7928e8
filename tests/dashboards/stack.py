"""Prometheus with the committed rules, Alertmanager and a webhook, all on loopback."""

import json
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import yaml

from tests.dashboards.generated import RULES
from tests.monitor.daemon.harness import wait_until
from tests.support import free_port, require_program


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def webhook():
    """Yields its address, and the list of the documents that it has been sent."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with serving(Handler) as url:
        yield url, received


@contextmanager
def _server(program, folder, config, *options):
    """Yields a client of the program once it is ready."""
    address = f"127.0.0.1:{free_port()}"
    (folder / f"{program}.yml").write_text(yaml.safe_dump(config))
    command = [require_program(program), f"--config.file={program}.yml", f"--web.listen-address={address}"]
    with ExitStack() as stack:
        log = stack.enter_context((folder / f"{program}.log").open("w"))
        process = stack.enter_context(subprocess.Popen([*command, *options], cwd=folder, stderr=log))
        stack.callback(process.kill)
        client = stack.enter_context(httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60))

        def ready():
            assert process.poll() is None, (folder / f"{program}.log").read_text()
            try:
                return client.get("/-/ready").is_success
            except httpx.TransportError:
                return False

        wait_until(ready)
        yield client


def alertmanager(folder, hook_url):
    config = {
        "route": {"receiver": "hook", "group_by": ["..."], "group_wait": "0s"},
        "receivers": [{"name": "hook", "webhook_configs": [{"url": hook_url}]}],
    }
    options = "--storage.path=alerts", "--cluster.listen-address="
    return _server("prometheus-alertmanager", folder, config, *options)


def prometheus(folder, daemon_address, token, alertmanager_address):
    scrape = {
        "job_name": "any-name",
        "authorization": {"credentials": token},
        "static_configs": [{"targets": [daemon_address]}],
    }
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [scrape],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager_address]}]}]},
    }
    return _server("prometheus", folder, config, "--storage.tsdb.path=tsdb", "--rules.alert.resend-delay=1s")
