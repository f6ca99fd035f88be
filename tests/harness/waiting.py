"""Conditions, ports and times."""

import random
import socket
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TypeVar

T = TypeVar("T")
_given: set[int] = set()
_draw = random.Random()


def wait_for(condition: Callable[[], T | None], what: str = "a condition", timeout: float = 90) -> T:
    """The condition's first true value. A connection error counts as not yet."""
    deadline, pause = time.monotonic() + timeout, 0.02
    while True:
        last: object
        try:
            if value := condition():
                return value
            last = value
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}; last saw {last!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port(*offsets: int) -> int:
    """A port below the range of outgoing connections, so that it stays free over a restart. So are port + offsets."""
    while True:
        port = _draw.randrange(20_000, 32_000)
        wanted = {port, *(port + offset for offset in offsets)}
        if not wanted & _given and not any(map(is_listening, wanted)):
            _given.update(wanted)
            return port


def ago(**span: float) -> str:
    """An RFC 3339 time, such as ago(hours=2)."""
    return (datetime.now(UTC) - timedelta(**span)).isoformat(timespec="milliseconds")
