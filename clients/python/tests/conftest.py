"""A stand-in for the sidecar, for the replies that a real one cannot be made to give on demand."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest

import aspire

Event = dict[str, Any]


class Server(ThreadingHTTPServer):
    def __init__(self, outbox: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.client = aspire.Client(timeout=60)
        self.outbox = outbox
        self.answer: Callable[[list[Event]], int] = lambda events: 200
        self.accepted: list[list[Event]] = []
        self.authorization: str | None = None

    @property
    def events(self) -> list[Event]:
        return [event for request in self.accepted for event in request]

    def kept(self, folder: str = "*") -> list[Event]:
        return [json.loads(file.read_bytes()) for file in sorted(self.outbox.glob(f"{folder}/*.v1.json"))]


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        events = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.authorization = self.headers["Authorization"]
        status = self.server.answer(events)
        if status == 200:
            self.server.accepted.append(events)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"accepted": len(events)} if status == 200 else {"error": "no good"}).encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@pytest.fixture
def server(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
    for name in [name for name in os.environ if name.startswith("ASPIRE_")]:
        monkeypatch.delenv(name)
    with Server(tmp_path / "outbox") as running:
        monkeypatch.setenv("ASPIRE_URL", running.url)
        monkeypatch.setenv("ASPIRE_OUTBOX", str(running.outbox))
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()
