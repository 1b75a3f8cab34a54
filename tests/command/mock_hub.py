"""A mock model hub on loopback. Like the real one, it redirects each file to a second origin."""

import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, HTTPServer


@dataclass
class Request:
    path: str
    headers: Message
    time: float


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(Request(self.path, self.headers, time.time()))
        if self.server.errors:
            self.send_reply(*self.server.errors.pop(0), body=b"error page")
        else:
            self.serve_path()

    def send_reply(self, status, headers, body=b"", sent_size=None):
        self.send_response(status)
        for name, header_value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, header_value)
        self.end_headers()
        self.wfile.write(body[:sent_size])

    def log_message(self, *_):
        pass


class HubHandler(Handler):
    def serve_path(self):
        revision, name = self.path.split("/")[-2:]
        if self.server.token and self.headers["Authorization"] != f"Bearer {self.server.token}":
            self.send_reply(401, {})
        elif name not in self.server.storage.revisions.get(revision, {}):
            self.send_reply(404, {})
        elif self.path.startswith("/cache/"):
            self.send_reply(302, {"Location": f"{self.server.storage.url}/{revision}/{name}"})
        else:
            self.send_reply(307, {"Location": f"/cache/{revision}/{name}"})


class StorageHandler(Handler):
    def serve_path(self):
        revision, name = self.path.split("/")[-2:]
        body = self.server.revisions[revision][name]
        sent_size = self.server.sent_sizes.pop(0) if self.server.sent_sizes else None
        if "Range" not in self.headers or not self.server.supports_range:
            return self.send_reply(200, {}, body, sent_size)
        offset = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        if offset >= len(body):
            return self.send_reply(416, {"Content-Range": f"bytes */{len(body)}"})
        content_range = f"bytes {offset}-{len(body) - 1}/{len(body)}"
        self.send_reply(206, {"Content-Range": content_range}, body[offset:], sent_size)


@contextmanager
def run_server(handler):
    """`errors` holds a (status, headers) pair for each of the next requests."""
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.errors = [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def run_hub(files):
    """`storage.sent_sizes` lists the sizes, in bytes, to which the next responses are cut."""
    with run_server(HubHandler) as hub, run_server(StorageHandler) as storage:
        storage.revisions, storage.sent_sizes = {"main": dict(files)}, []
        storage.supports_range = True
        hub.storage, hub.token = storage, None
        yield hub
