"""A web server on loopback that records what is posted to it."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200)

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.get(self.path, 200)
        status = status(message) if callable(status) else status
        self.server.times.setdefault(self.path, []).append(time.monotonic())
        self.server.calls.append((self.path, status, dict(self.headers), message))
        self.answer(status)

    def answer(self, status):
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "3")
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Answers a path with its entry in `statuses` (a status, or a function of the message), or else 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.statuses, self.times, self.calls = {}, {}, []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def messages(self, path, status=200):
        return [call[3] for call in self.calls if call[:2] == (path, status)]
