"""Undelivered events on disk, in the layout that the `aspire` command shares (see docs/joining/shell.md)."""

from __future__ import annotations

import contextlib
import fcntl
import logging
import os
import stat
import time
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

log = logging.getLogger("aspire")

EVENT = ".v1.json"
MOST_FILES = 10_000
MOST_BYTES = 64_000_000
BATCH_EVENTS = 200
BATCH_BYTES = 500_000


class Verdict(Enum):
    ACCEPTED = auto()
    REFUSED = auto()  # An event is at fault, and would be refused again.
    FORBIDDEN = auto()  # Either an event or the token is at fault.
    UNAVAILABLE = auto()  # Worth trying again later.


class Reply(NamedTuple):
    verdict: Verdict
    reason: str = ""


class Outbox:
    def __init__(self, address: str, root: str | os.PathLike[str] | None) -> None:
        name = quote(address, safe="")
        home = os.path.expanduser("~")
        state = os.environ.get("XDG_STATE_HOME") or (os.access(home, os.W_OK) and f"{home}/.local/state")
        chosen = root or os.environ.get("ASPIRE_OUTBOX") or (state and f"{state}/aspire/outbox")
        self.folder = Path(chosen, name) if chosen else Path(f"/tmp/aspire-outbox-{os.geteuid()}-{name}")

    def keep(self, event: bytes) -> None:
        _make_private(self.folder)
        _write(self.folder, _new_stem(), EVENT, event)
        if dropped := _trim(self.folder):
            log.warning("the outbox %s is full: %d older dropped", self.folder, dropped)

    def set_aside(self, event: bytes, reason: str) -> Path:
        refused, stem = self.folder / "refused", _new_stem()
        _make_private(self.folder)
        _make_private(refused)
        _write(refused, stem, ".v1.reason", reason.encode(errors="replace"))
        _write(refused, stem, EVENT, event)
        _trim(refused)
        return refused / (stem + EVENT)

    def send(self, new: bytes, post: Callable[[list[bytes]], Reply]) -> Reply:
        """Posts the waiting events, oldest first, and `new` with the last of them. Returns the reply to `new`."""
        answer: Reply | None = None
        with self._claim() as waiting:
            while batch := _take_batch(waiting):
                riders = [new] if answer is None and not waiting else []
                reply = post([*batch.values(), *riders])
                if reply.verdict is Verdict.UNAVAILABLE:
                    return answer or reply
                if reply.verdict is Verdict.ACCEPTED:
                    answer = reply if riders else answer
                    for file in batch:
                        file.unlink(missing_ok=True)
                    continue
                # One event spoils a request, so each goes alone. The new one is first: if it is forbidden too, the
                # token may be the fault, and nothing is set aside for that.
                answer = answer or post([new])
                if answer.verdict in (Verdict.FORBIDDEN, Verdict.UNAVAILABLE) or not self._send_singly(batch, post):
                    break
        return answer or post([new])

    def _send_singly(self, batch: dict[Path, bytes], post: Callable[[list[bytes]], Reply]) -> bool:
        for file, event in batch.items():
            verdict, reason = post([event])
            if verdict is Verdict.UNAVAILABLE:
                return False
            if verdict is not Verdict.ACCEPTED:
                log.warning("a waiting event was refused (%s); it is kept as %s", reason, self.set_aside(event, reason))
            file.unlink(missing_ok=True)
        return True

    @contextlib.contextmanager
    def _claim(self) -> Iterator[list[Path]]:
        """The waiting files, newest first, under the lock that stops a second sender from repeating them."""
        with contextlib.ExitStack() as held:
            names: list[str] = []
            try:
                _check_private(self.folder)
                lock = held.enter_context(open(self.folder / "lock", "ab", opener=_private_file))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Closing is not enough: a process forked meanwhile would go on holding the lock.
                held.callback(fcntl.flock, lock, fcntl.LOCK_UN)
                names = _newest_first(self.folder, ".json")
            except (FileNotFoundError, BlockingIOError):
                pass
            except OSError as error:
                log.warning("cannot read the outbox %s: %s", self.folder, error)
            if not all(name.endswith(EVENT) for name in names):
                log.warning("%s holds events of a newer format; upgrade to send them", self.folder)
            yield [self.folder / name for name in names if name.endswith(EVENT)]


def _take_batch(waiting: list[Path]) -> dict[Path, bytes]:
    batch: dict[Path, bytes] = {}
    size = 0
    while waiting and len(batch) < BATCH_EVENTS and size < BATCH_BYTES:
        file = waiting.pop()
        try:
            batch[file] = file.read_bytes()
            size += len(batch[file])
        except OSError as error:
            log.warning("cannot read %s: %s", file, error)
    return batch


def _new_stem() -> str:
    return f"{time.time_ns():020}-{os.urandom(8).hex()}"


def _private_file(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _check_private(folder)


def _check_private(folder: Path) -> None:
    """Whoever can write to the folder can publish with this user's token. Kubernetes opens volumes to a group."""
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o002:
        raise PermissionError("it must be a folder that this user owns, and not open to all")


def _write(folder: Path, stem: str, ending: str, content: bytes) -> None:
    unfinished = folder / f"{stem}.v1.tmp"
    try:
        with open(unfinished, "xb", opener=_private_file) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.rename(folder / (stem + ending))
    finally:
        unfinished.unlink(missing_ok=True)


def _newest_first(folder: Path, part: str) -> list[str]:
    return sorted((name for name in os.listdir(folder) if part in name), reverse=True)


def _trim(folder: Path) -> int:
    size = dropped = 0
    for newer, name in enumerate(_newest_first(folder, ".v1.")):
        with contextlib.suppress(FileNotFoundError):
            size += os.stat(f"{folder}/{name}").st_size
            if newer >= MOST_FILES or size > MOST_BYTES:
                (folder / name).unlink()
                dropped += 1
    return dropped
