from __future__ import annotations

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from conftest import Server

import aspire
from aspire import _outbox


def leave_waiting(server: Server, *names: str) -> None:
    server.answer = lambda events: 503
    assert not any(aspire.emit(name, "Started", client=server.client) for name in names)
    server.answer = lambda events: 200


def names(events: list[dict[str, Any]]) -> list[str]:
    return [event["name"] for event in events]


def test_waiting_events_go_unchanged_with_the_next(server: Server) -> None:
    leave_waiting(server, "A", "B")
    kept = server.kept()
    assert {path.stat().st_mode & 0o077 for path in server.outbox.glob("*/**/*")} == {0}
    assert aspire.emit("C", "Started", client=server.client)
    assert [names(request) for request in server.accepted] == [["A", "B", "C"]]
    assert (server.events[:2], server.kept()) == (kept, [])


def test_waiting_events_go_to_no_other_url(server: Server) -> None:
    leave_waiting(server, "A")
    assert aspire.emit("B", "Started", client=aspire.Client(server.url + "/other", timeout=60))
    assert (names(server.events), names(server.kept())) == (["B"], ["A"])


@pytest.mark.parametrize("refusal", [400, 403, 413])
def test_a_refused_event_is_set_aside_and_blocks_nothing(server: Server, refusal: int) -> None:
    leave_waiting(server, "A", "bad", "B")
    server.answer = lambda events: refusal if "bad" in names(events) else 200
    assert aspire.emit("C", "Started", client=server.client)
    assert (names(server.events), server.kept(), names(server.kept("*/refused"))) == (["C", "A", "B"], [], ["bad"])
    assert [file.read_text() for file in server.outbox.glob("*/refused/*.reason")] == [f"{refusal}: no good"]


@pytest.mark.parametrize("status", [302, 401, 403, 404, 500])
def test_a_wrong_token_or_server_sets_nothing_aside(server: Server, status: int) -> None:
    leave_waiting(server, "A")
    server.answer = lambda events: status
    assert not aspire.emit("B", "Started", client=server.client)
    assert names(server.kept()) == ["A", "B"]


def test_a_stuck_name_look_up_is_given_up_and_not_repeated_for_each_task(
    server: Server, monkeypatch: pytest.MonkeyPatch
) -> None:
    released, calls = threading.Event(), threading.Semaphore(0)

    def stuck(*arguments: object) -> None:
        calls.release()
        released.wait()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", stuck)
    monkeypatch.setattr("aspire._client.REST_SECONDS", 3600)
    client = aspire.Client(timeout=1)
    try:
        while not calls.acquire(timeout=0.1):
            assert not aspire.emit("J", "Started", client=client)
        assert not aspire.emit("J", "Started", task="T", client=client)
        assert not calls.acquire(blocking=False)
    finally:
        released.set()
    assert server.kept()[-1]["task"] == "T"


def test_the_outbox_is_bounded_and_spares_a_newer_format(
    server: Server, monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture
) -> None:
    monkeypatch.setattr(_outbox, "MOST_FILES", 2)
    leave_waiting(server, "A")
    newer = next(server.outbox.iterdir()) / "0.v2.json"
    newer.write_text("later")
    leave_waiting(server, "B", "C")
    assert aspire.emit("D", "Started", client=server.client)
    assert (names(server.events), newer.read_text()) == (["B", "C", "D"], "later")
    assert "is full" in caplog.text and "newer format" in caplog.text


def test_concurrent_callers_lose_and_repeat_nothing(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_outbox, "BATCH_EVENTS", 7)
    with ThreadPoolExecutor(4) as pool:
        server.answer = lambda events: 503
        assert not any(pool.map(lambda n: aspire.emit(f"{n:02}", "Started", client=server.client), range(30)))
        server.answer = lambda events: 200
        assert all(pool.map(lambda n: aspire.emit(f"{n:02}", "Started", client=server.client), range(30, 40)))
    assert sorted(names(server.events)) == [f"{n:02}" for n in range(40)]


def test_bad_settings_break_no_job_and_leak_no_secret(server: Server, caplog: pytest.LogCaptureFixture) -> None:
    server.outbox.write_text("not a folder")
    for client in (aspire.Client("http://me:hunter2@127.0.0.1:1"), aspire.Client(token="hunter2\nx")):
        with aspire.run("J", client=client):
            pass
    assert caplog.text.count("is lost") == 4 and "hunter2" not in caplog.text


def test_a_strict_client_raises_but_hides_no_error_of_the_job(server: Server) -> None:
    strict = aspire.Client(strict=True, timeout=60)
    with pytest.raises(KeyError), aspire.run("J", client=strict):
        server.answer = lambda events: 503
        raise KeyError
    with pytest.raises(aspire.DeliveryError, match="503"), aspire.run("K", client=strict):
        pytest.fail("the block ran")
    assert [event["status"] for event in server.kept()] == ["Failed", "Started", "Failed"]
