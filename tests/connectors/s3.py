"""As much of S3 as reading needs, on loopback."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

LISTED = (
    "<Contents><Key>{}</Key><Size>{}</Size><LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents>"
)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        bucket, _, key = unquote(url.path)[1:].partition("/")
        objects = self.server.objects
        if not key:
            prefix = f"{bucket}/{parse_qs(url.query).get('prefix', [''])[0]}"
            found = [
                LISTED.format(n.partition("/")[2], len(o)) for n, o in objects.items() if n.startswith(prefix)
            ]
            listing = f"<KeyCount>{len(found)}</KeyCount>{''.join(found)}"
            return self.answer(200, f"<ListBucketResult>{listing}</ListBucketResult>".encode())
        if (data := objects.get(f"{bucket}/{key}")) is None:
            return self.answer(404, b"")
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            part = data[int(span[1]) : int(span[2]) + 1]
            return self.answer(206, part, f"bytes {span[1]}-{int(span[1]) + len(part) - 1}/{len(data)}")
        return self.answer(200, data)

    do_HEAD = do_GET

    def answer(self, status, body, content_range=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")
        if content_range:
            self.send_header("Content-Range", content_range)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class S3Mock(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects = {}  # by "bucket/key"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def environment(self, folder):
        """Leaves the client nothing to look up anywhere else."""
        endpoint = f"http://127.0.0.1:{self.server_port}"
        return {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(folder / "no-config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "no-credentials"),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def close(self):
        self.shutdown()
        self.server_close()
