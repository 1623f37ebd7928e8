"""A real MinIO on loopback, behind a proxy that notes each request."""

import http.client
import json
import os
import subprocess
import tempfile
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pyarrow import fs

from tests.monitor.daemon.harness import wait_until
from tests.support import SERVERS, free_port, require_program

ADMIN, SECRET, REGION = "admin", "hunter2-hunter2", "us-east-1"
QUIET = {
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
    "MINIO_CALLHOME_ENABLE": "off",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class MinioServer:
    def __init__(self):
        program = require_program("minio", SERVERS)
        self._temporary = tempfile.TemporaryDirectory(prefix="driftkeel-minio-")
        self.folder = Path(self._temporary.name)
        self.port = free_port()
        self._environment = QUIET | {
            "HOME": str(self.folder),
            "PATH": os.environ["PATH"],
            "MINIO_ROOT_USER": ADMIN,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MC_HOST_test": f"http://{ADMIN}:{SECRET}@127.0.0.1:{self.port}",
            "MC_REGION": REGION,
        }
        command = [program, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.folder / "data"]
        self._process = subprocess.Popen(command, env=self._environment, stdout=subprocess.DEVNULL)
        wait_until(self._is_ready)

    def _is_ready(self):
        assert self._process.poll() is None, "MinIO exited"
        with suppress(OSError):
            return request(self.port, "GET", "/minio/health/cluster", {})[0].status == 200

    def allow(self, user, statements):
        """Make the user if need be, and set what it may do."""
        policy = self.folder / "policy.json"
        policy.write_text(json.dumps({"Version": "2012-10-17", "Statement": statements}))
        self._administer("policy", "create", "test", user, policy)
        self._administer("user", "add", "test", user, SECRET)
        self._administer("policy", "attach", "test", user, "--user", user)

    def _administer(self, *arguments):
        command = [require_program("mc", SERVERS), "admin", *arguments]
        subprocess.run(command, env=self._environment, check=True, stdout=subprocess.DEVNULL)

    def close(self):
        self._process.kill()
        self._process.wait()
        self._temporary.cleanup()


def request(port, method, path, headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response, response.read()
    finally:
        connection.close()


class Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        response, body = request(self.server.minio.port, self.command, self.path, dict(self.headers))
        kind = "LIST" if "list-type" in self.path else self.command
        self.server.requests.append((kind, body.count(b"<Key>") if kind == "LIST" else len(body)))
        self.server.after(kind)
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_GET


class S3Rig(ThreadingHTTPServer):
    """Writes go straight to MinIO. The code under test reads through this proxy."""

    def __init__(self, minio, monkeypatch):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.minio = minio
        self.requests = []  # each one's kind, and the keys or bytes that it gave
        self.after = lambda kind: None
        self._monkeypatch = monkeypatch
        for name, value in self._environment().items():
            monkeypatch.setenv(name, value)
        self.filesystem = fs.S3FileSystem(
            access_key=ADMIN,
            secret_key=SECRET,
            region=REGION,
            endpoint_override=f"http://127.0.0.1:{minio.port}",
            allow_bucket_creation=True,
        )
        self.bucket = f"bucket-{uuid.uuid4().hex}"
        self.filesystem.create_dir(self.bucket)
        self.settings = {"kind": "folder", "path": f"s3://{self.bucket}/inbox", "settle": 0}
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def _environment(self):
        """Leaves the client nothing to look up anywhere else."""
        endpoint = f"http://127.0.0.1:{self.server_port}"
        return {
            "AWS_ACCESS_KEY_ID": ADMIN,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(self.minio.folder / "no-config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(self.minio.folder / "no-credentials"),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def put(self, key, data, bucket=None):
        if bucket:
            self.filesystem.create_dir(bucket)
        with self.filesystem.open_output_stream(f"{bucket or self.bucket}/{key}", compression=None) as stream:
            stream.write(data.encode() if isinstance(data, str) else data)

    def restrict(self, *statements):
        """Read as a user who may do no more than this."""
        user = f"user-{uuid.uuid4().hex[:8]}"
        self.minio.allow(user, statements)
        self._monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)

    def sizes(self, kind):
        return [size for each, size in self.requests if each == kind]

    def close(self):
        self.shutdown()
        self.server_close()
