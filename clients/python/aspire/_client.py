"""Delivery that never fails or holds up the job."""

from __future__ import annotations

import json
import os
import time
from typing import Any

from ._outbox import Outbox, Reply, Verdict, log
from ._sidecar import TIMED_OUT, Sidecar

REST_SECONDS = 30


class DeliveryError(Exception):
    """The sidecar did not take an event. Only a strict client raises it."""


class Client:
    """Where events go. What is left out is read from ASPIRE_URL, ASPIRE_TOKEN and ASPIRE_OUTBOX at each call.

    `timeout` bounds one event's delivery, in seconds; the default keeps a run's start and end within five.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        outbox: str | os.PathLike[str] | None = None,
        timeout: float = 1.5,
        strict: bool = False,
    ) -> None:
        self._url, self._token, self._outbox, self._timeout, self._strict = url, token, outbox, timeout, strict
        self._rest_until = 0.0

    def deliver(self, event: dict[str, Any]) -> bool:
        """Sends a stamped event and any that wait, or keeps it and warns. Returns whether the sidecar has it."""
        try:
            problem = self._try(event)
        except Exception as error:  # noqa: BLE001
            problem = f"is lost: {error}"
        if problem is None:
            return True
        text = f"{event['name']} {event['status']} {problem}"
        if self._strict:
            raise DeliveryError(text)
        log.warning("%s", text)
        return False

    def _try(self, event: dict[str, Any]) -> str | None:
        url = self._url or os.environ.get("ASPIRE_URL", "").strip() or "http://127.0.0.1:7410"
        sidecar = Sidecar(url, (self._token or os.environ.get("ASPIRE_TOKEN", "")).strip())
        outbox = Outbox(sidecar.address, self._outbox)
        body = json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        now = time.monotonic()
        # A job of many tasks would otherwise wait out the timeout for each. Its own end still tries, and carries them.
        if now < self._rest_until and ("stage" in event or "task" in event):
            reply = Reply(Verdict.UNAVAILABLE, "it did not answer just now")
        else:
            reply = outbox.send(body, lambda events: sidecar.post(events, now + self._timeout))
            self._rest_until = now + REST_SECONDS if reply is TIMED_OUT else 0.0
        if reply.verdict is Verdict.ACCEPTED:
            return None
        problem = f"was not delivered to {sidecar.address} ({reply.reason}). The event"
        try:
            if reply.verdict is Verdict.REFUSED:
                return f"{problem} is kept as {outbox.set_aside(body, reply.reason)}, and will not be sent again"
            outbox.keep(body)
        except OSError as error:
            return f"{problem} is lost, because {outbox.folder} cannot be used ({error}); set ASPIRE_OUTBOX"
        return f"{problem} waits in {outbox.folder}"
