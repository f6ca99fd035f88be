"""The HTTP call."""

from __future__ import annotations

import contextlib
import http.client
import json
import queue
import threading
import time
from typing import Any
from urllib.parse import urlsplit

from ._outbox import Reply, Verdict, log

TIMED_OUT = Reply(Verdict.UNAVAILABLE, "no answer in time")


class Sidecar:
    def __init__(self, url: str, token: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.query:
            raise ValueError("expected a URL such as http://127.0.0.1:7410, with no user, password or query")
        self._secure = parts.scheme == "https"
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        self._host = f"{host}:{parts.port or (443 if self._secure else 80)}"
        self._path = parts.path.rstrip("/").removesuffix("/v1/events")
        self._token = token
        self.address = f"{parts.scheme}://{self._host}{self._path}"

    def post(self, events: list[bytes], deadline: float) -> Reply:
        """The request has its own thread, so that one deadline covers the name look-up, TLS and a trickling reply."""
        left = deadline - time.monotonic()
        if left <= 0:
            return TIMED_OUT
        replies: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        body = b"[" + b",".join(events) + b"]"
        threading.Thread(target=lambda: replies.put(self._request(body, left)), name="aspire", daemon=True).start()
        try:
            return replies.get(timeout=left)
        except queue.Empty:
            return TIMED_OUT

    def _request(self, body: bytes, timeout: float) -> Reply:
        if not (self._token.isascii() and self._token.isprintable()):
            # The error from http.client would repeat the token.
            return Reply(Verdict.UNAVAILABLE, "the token has a character that no header can hold")
        headers = {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        connect = http.client.HTTPSConnection if self._secure else http.client.HTTPConnection
        try:
            with contextlib.closing(connect(self._host, timeout=timeout + 1)) as connection:
                connection.request("POST", f"{self._path}/v1/events", body, headers)
                response = connection.getresponse()
                return _judge(response.status, response.read(1_000_000))
        except Exception as error:  # noqa: BLE001
            return Reply(Verdict.UNAVAILABLE, str(error))


def _judge(status: int, body: bytes) -> Reply:
    """A reply without the sidecar's fields comes from a proxy or another server, and is no verdict on the events."""
    answer: dict[str, Any] = {}
    with contextlib.suppress(ValueError, TypeError):
        answer = dict(json.loads(body))
    for warning in answer.get("warnings", []):
        log.warning("%s", warning)
    if status in (200, 202) and "accepted" in answer:
        return Reply(Verdict.ACCEPTED)
    reason = f"{status}: {answer.get('error', 'the reply is not from a sidecar')}"
    if status == 413 or (status == 400 and "error" in answer):
        return Reply(Verdict.REFUSED, reason)
    return Reply(Verdict.FORBIDDEN if status == 403 else Verdict.UNAVAILABLE, reason)
