"""Oversized, deeply nested, compressed and slow requests are refused, and the sidecar's memory stays bounded."""

import gzip
import http.client
import re
import resource
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from harness import wait_for

MIB = 1 << 20
MEMORY_CAP_MIB = 300
EVENT = b'{"name": "a", "status": "Started"}'


@pytest.fixture
def sidecar(local):
    """After each test it still takes an event, has stored no other, and has kept under the cap."""
    yield local
    local.post({"name": "after", "status": "Started"})
    assert {event["name"] for event in local.expect("status")} == {"after"}
    status = Path(f"/proc/{local.processes['sidecar'].pid}/status").read_text()
    peak_mib = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024
    print(f"peak memory: {peak_mib:.0f} MiB")
    assert peak_mib < MEMORY_CAP_MIB


def post(system, body, path="/v1/events", **headers):
    return requests.post(system.url("sidecar", path), body, headers=headers, timeout=200)


def begin(system, text, service="sidecar"):
    connection = socket.create_connection(("127.0.0.1", system.ports[service]), timeout=60)
    connection.sendall(text)
    return connection


def head(length, path="/v1/events"):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def answer(connection):
    with connection:
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        return reply.status, reply.read().decode()


def test_an_oversized_request_is_refused_before_it_is_sent(sidecar):
    sidecar.start("sidecar")
    status, text = answer(begin(sidecar, head(10 << 30)))
    assert (status, "16 MiB" in text) == (413, True)
    assert post(sidecar, (b" " * MIB for _ in range(17))).status_code == 413
    assert post(sidecar, EVENT, **{"X-Padding": "x" * 200_000}).status_code == 431


def test_a_compressed_bomb_is_refused(sidecar):
    sidecar.start("sidecar")
    packer = zlib.compressobj(9, wbits=31)
    first, more = (packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    ten_gib = first + more * 10_240
    gzipped = {"Content-Encoding": "gzip"}
    with ThreadPoolExecutor(32) as pool:
        paths = ["/v1/events", "/api/v1/lineage", "/api/v1/lineage/batch", "/v1/events"] * 8
        replies = list(pool.map(lambda path: post(sidecar, first + more * 50, path, **gzipped), paths))
    assert {413} <= {reply.status_code for reply in replies} <= {413, 503}
    assert post(sidecar, ten_gib, **gzipped).status_code == 413
    assert post(sidecar, ten_gib).status_code == 400
    assert post(sidecar, gzip.compress(ten_gib), **gzipped).status_code == 400


def test_deep_nesting_is_refused(sidecar):
    sidecar.start("sidecar")
    for opening, closing in [(b"[", b"]"), (b'{"a":', b"}")]:
        nest = opening * 100_000 + b"1" + closing * 100_000
        lineage = b'{"eventType": "START", "run": {"facets": %s}, "job": {}}' % nest
        for body in (nest, opening * 100_000, EVENT[:-1] + b', "labels": %s}' % nest, lineage):
            assert post(sidecar, body).status_code in (400, 413)


def test_a_small_body_cannot_swell_into_a_huge_batch(sidecar):
    sidecar.configure(f'[sidecar]\nowner = "{"x" * 500}"').start("sidecar")
    reply = post(sidecar, b"name,status,time\n" + b"a,Started,2026-01-01T00:00:00Z\n" * 70_000)
    assert (reply.status_code, "too many events" in reply.text) == (413, True), reply.text


def test_a_wide_body_is_not_held_as_a_tree(sidecar):
    sidecar.start("sidecar")
    assert post(sidecar, EVENT[:-1] + b', "next_events": [%s1]}' % (b"1," * 7 * MIB)).status_code in (400, 413)


def test_slow_requests_are_cut_off(sidecar):
    sidecar.configure("[security]\nrequest_timeout_s = 2").start("sidecar", "stats")
    silent, half_head = begin(sidecar, b""), begin(sidecar, head(100)[:30])
    command = begin(sidecar, head(100, "/v1/commands") + b"{", "stats")
    stalled, trickle = begin(sidecar, head(100) + EVENT), begin(sidecar, head(MIB))

    def is_answered():
        trickle.settimeout(0.2)
        try:
            return trickle.recv(1, socket.MSG_PEEK)
        except TimeoutError:
            trickle.sendall(b" ")

    wait_for(is_answered, "the trickle to be cut off")
    trickle.settimeout(60)
    assert [answer(connection)[0] for connection in (stalled, trickle)] == [408, 408]
    assert "more than 2 s" in answer(command)[1]
    assert silent.recv(100) == half_head.recv(100) == b""


def test_unfinished_uploads_fill_only_their_room_and_keep_no_job_out(sidecar):
    sidecar.configure("[security]\nrequest_timeout_s = 200").start("sidecar")

    def upload(_):
        connection = begin(sidecar, head(16 * MIB))
        try:
            connection.sendall(b" " * (16 * MIB - 1))
        except ConnectionError:
            pass
        return connection

    connections = list(map(upload, range(40)))
    wait_for(lambda: post(sidecar, b" " * MIB + b"x").headers.get("Retry-After"), "the room to fill")
    sidecar.post({"name": "after", "status": "Started"})
    for connection in connections:
        connection.close()
    wait_for(lambda: post(sidecar, b" " * MIB + b"x").status_code == 400, "the room to be given back")


def test_connections_are_capped(sidecar):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, most))
    try:
        sidecar.configure("[security]\nrequest_timeout_s = 200").start("sidecar")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    held = []

    def is_turned_away():
        held.append(begin(sidecar, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"))
        try:
            return held[-1].recv(1000) == b""
        except ConnectionResetError:
            return True

    assert any(is_turned_away() for _ in range(2100)) and len(held) > 2000
    for connection in held:
        connection.close()
    wait_for(lambda: post(sidecar, b"x").status_code == 400, "connections to be taken again")
