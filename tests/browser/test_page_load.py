"""`pg_annotate serve` with slow clients and concurrent uploads."""

import http.client
import re
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from support.queries import fetch_value

MB = 1 << 20
MAX_CLIENTS = 1024
MEMORY_LIMIT = 512 * MB


@pytest.fixture
def site(photos, start_site):
    return start_site()


@pytest.fixture
def open_socket(site):
    """Opens a connection with a small receive buffer, and sends `data`."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 4 * MAX_CLIENTS), limits[1]))
    with ExitStack() as stack:

        def open_and_send(data=b""):
            client = stack.enter_context(socket.socket())
            client.settimeout(20)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.connect(("127.0.0.1", site.address.port))
            client.sendall(data)
            return client

        yield open_and_send
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def format_header(site, method, path, *fields):
    lines = [f"{method} {site.address.path}{path} HTTP/1.1", "Host: localhost", *fields, "", ""]
    return "\r\n".join(lines).encode()


def read_response(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    response.body = response.read()
    return response


def get_peak_memory(site):
    (process,) = (
        child
        for child in psutil.Process().children()
        if any(entry.laddr.port == site.address.port for entry in child.net_connections())
    )
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) << 10


def assert_serves_requests(site, db):
    assert site.request("GET", "").status == 200
    assert len(site.get("search", q="red")["rows"]) == 4
    image = fetch_value(db, "SELECT image FROM photos WHERE id = 1")
    assert site.request("POST", "api/annotate", image).status == 200


def test_slow_clients_block_no_request(site, photos, open_socket):
    upload = ["POST", "api/annotate"]
    requests = [
        b"",
        format_header(site, "GET", "")[:-2],
        format_header(site, *upload, f"Content-Length: {64 * MB}") + b"x",
        format_header(site, *upload, "Transfer-Encoding: chunked") + b"ffff\r\nx",
        format_header(site, "GET", "views.css") * 500,
    ]
    clients = [[open_socket(request) for _ in range(100)] for request in requests]
    assert_serves_requests(site, photos)
    # They were served alongside the slow clients, not after those had timed out.
    clients[1][0].sendall(b"\r\n")
    assert read_response(clients[1][0]).status == 200


def test_the_oldest_idle_connection_is_closed_at_the_limit(site, photos, open_socket):
    clients = [open_socket() for _ in range(MAX_CLIENTS + 100)]
    assert_serves_requests(site, photos)
    assert clients[0].recv(1) == b""
    clients[-1].sendall(format_header(site, "GET", ""))
    assert read_response(clients[-1]).status == 200


def test_stalled_uploads_are_discarded_at_the_memory_limit(site, photos, open_socket):
    header = format_header(site, "POST", "api/annotate", f"Content-Length: {64 * MB}")
    clients = [open_socket(header + bytes(64 * MB - 1)) for _ in range(10)]
    assert_serves_requests(site, photos)
    clients[0].sendall(b"\0")
    response = read_response(clients[0])
    assert (response.status, response.getheader("Retry-After")) == (503, "1")
    assert b"memory limit of 256 MB" in response.body
    assert get_peak_memory(site) < MEMORY_LIMIT


@pytest.mark.parametrize("is_chunked", [False, True])
def test_concurrent_uploads_stay_under_the_memory_limit(site, photos, is_chunked):
    chunks = [bytes(MB)] * 60
    headers = {} if is_chunked else {"Content-Length": str(60 * MB)}

    def send_upload(_):
        return site.request("POST", "api/annotate", iter(chunks), headers).status

    with ThreadPoolExecutor(16) as pool:
        statuses = set(pool.map(send_upload, range(16)))
    assert statuses - {503} == {400}  # The database received some, and found no image.
    assert [send_upload(index) for index in range(2)] == [400, 400]
    assert get_peak_memory(site) < MEMORY_LIMIT
    assert_serves_requests(site, photos)


def test_oversized_and_invalid_requests_get_an_error_status(site, open_socket):
    assert site.request("POST", "api/annotate", iter([bytes(MB)] * 80)).status == 413
    assert site.request("POST", "api/annotate", bytes(65 * MB)).status == 413
    assert site.request("POST", "/api/annotate", bytes(8 * MB)).status == 403
    assert b"larger than 4 MB" in site.request("POST", "api/annotate-crops", bytes(5 * MB)).body
    assert site.request("GET", "", headers={"Cookie": "x" * 40_000}).status == 431
    assert read_response(open_socket(b"not HTTP\r\n\r\n")).status == 400


def test_keep_alive_head_and_expect(site, photos, open_socket):
    connection = site.connect()
    bodies = []
    for method in ("HEAD", "GET"):
        connection.request(method, site.address.path + "app.js")
        response = connection.getresponse()
        bodies.append(response.read())
        assert not response.will_close
    connection.close()
    assert [len(body) for body in bodies] == [0, int(response.getheader("Content-Length"))]

    image = fetch_value(photos, "SELECT image FROM photos WHERE id = 1")
    fields = ["Expect: 100-continue", f"Content-Length: {len(image)}"]
    client = open_socket(format_header(site, "POST", "api/annotate", *fields))
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(image)
    assert b"green" in read_response(client).body
