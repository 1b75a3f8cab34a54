"""A running `pg_annotate serve` and a browser for it, for the tests and the benchmark."""

import http.client
import json
import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

from support.paths import PREFIX

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class WebClient:
    def __init__(self, url):
        self.url = url
        self.address = urlsplit(url)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.address.port, timeout=60)

    def request(self, method, path, body=None, headers=None):
        """Returns the response, read into `body`. A relative `path` is resolved against `url`."""
        connection = self.connect()
        path = path if path.startswith("/") else self.address.path + path
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def call_api(self, method, name, **parameters):
        return self.request(method, f"api/{name}?{urlencode(parameters)}")

    def fetch_json(self, method, name, **parameters):
        response = self.call_api(method, name, **parameters)
        assert response.status == 200, response.body
        return json.loads(response.body)

    def get(self, name, **parameters):
        return self.fetch_json("GET", name, **parameters)

    def post(self, name, **parameters):
        return self.fetch_json("POST", name, **parameters)


def build_serve_command(dsn, *options):
    return [PREFIX / "bin/pg_annotate", "serve", "--dsn", dsn, *options]


@contextmanager
def run_web_server(dsn, *options):
    command = build_serve_command(dsn, *options)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://"), "the command did not start"
            yield WebClient(url)
        finally:
            process.terminate()
    assert process.returncode == 0, "the command exited before it was terminated"


@contextmanager
def launch_chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)
