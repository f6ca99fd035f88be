"""Runs, checks and single events."""

from __future__ import annotations

import uuid
from datetime import datetime, timezone
from types import TracebackType
from typing import TYPE_CHECKING, Any, SupportsFloat

from ._client import Client, DeliveryError
from ._event import Fields, Outcome, Status, build, describe, symbol
from ._outbox import log

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

DEFAULT_CLIENT = Client()


def emit(
    name: str, status: Status, *, outcome: Outcome | None = None, client: Client | None = None, **fields: Unpack[Fields]
) -> bool:
    """Sends one event. Returns whether the sidecar has it; if not, it waits in the outbox."""
    return (client or DEFAULT_CLIENT).deliver(build(name, status, outcome, fields))


def check(name: str, outcome: Outcome | bool, *, client: Client | None = None, **fields: Unpack[Fields]) -> bool:
    """Reports a finished data-quality check. True is Pass and False is Fail."""
    return emit(name, "Completed", outcome=_outcome(outcome), client=client, **fields)


def run(name: str, *, client: Client | None = None, **fields: Unpack[Fields]) -> Run:
    """Reports the start and end of a `with` block."""
    return Run(name, client or DEFAULT_CLIENT, fields)


def _outcome(given: Outcome | bool) -> Any:
    # The result of comparing NumPy or pandas values is no bool, but equals one.
    return {True: "Pass", False: "Fail"}.get(given) or symbol("outcome", given)  # type: ignore[arg-type]


class Run:
    """A run in progress. What is set on it is sent with its end."""

    # A misspelt attribute would otherwise be a count that is never sent.
    __slots__ = ("_client", "_outcome", "_shared", "_started", "labels", "message", "metrics", "rows")

    def __init__(self, name: str, client: Client, fields: Fields) -> None:
        self._client = client
        self._shared = build(name, "Started", None, fields)
        self._shared.setdefault("run_id", uuid.uuid4().hex)
        self._outcome: Outcome | None = None
        self._started = datetime.now(timezone.utc)
        self.rows: SupportsFloat | None = None
        self.metrics: dict[str, SupportsFloat | None] = self._shared.pop("metrics")
        self.labels: dict[str, object] = self._shared.pop("labels")
        self.message: str | None = self._shared.pop("message", None)

    @property
    def run_id(self) -> str:
        return str(self._shared["run_id"])

    @property
    def outcome(self) -> Outcome | bool | None:
        """The result of a run that was opened with `type="DQ"`."""
        return self._outcome

    @outcome.setter
    def outcome(self, given: Outcome | bool) -> None:
        if self._shared.get("type") != "DQ":
            raise ValueError('only a check has an outcome; open the run with type="DQ"')
        self._outcome = _outcome(given)

    def stage(self, name: str, /, **fields: Unpack[Fields]) -> Run:
        return self._below({**fields, "stage": name})

    def task(self, name: str, /, **fields: Unpack[Fields]) -> Run:
        return self._below({**fields, "task": name})

    def progress(self) -> bool:
        """Sends the metrics so far, as Running."""
        return self._send("Running", datetime.now(timezone.utc))

    def __enter__(self) -> Self:
        self._started = datetime.now(timezone.utc)
        try:
            self._send("Started", self._started)
        except DeliveryError as error:
            # The start now waits in the outbox, and without an end it would look like a run that hangs.
            self.__exit__(DeliveryError, error, None)
            raise
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        status: Status = "Completed"
        if error is not None and not (isinstance(error, SystemExit) and error.code in (0, None)):
            status = "Failed" if isinstance(error, (Exception, SystemExit)) else "Aborted"
            self.message = describe(error)
        if self._shared.get("type") == "DQ":
            self._outcome = (self._outcome or "Pass") if status == "Completed" else "Fail"
        try:
            self._send(status, datetime.now(timezone.utc))
        except DeliveryError as undelivered:
            if status == "Completed":
                raise
            log.warning("%s", undelivered)

    def _below(self, fields: Fields) -> Run:
        kept = ("owner", "run_id", "attempt", "stage", "business_date", "cycle_id", "environment")
        inherited: Any = {key: self._shared[key] for key in kept if key in self._shared}
        return Run(self._shared["name"], self._client, inherited | fields)

    def _send(self, status: Status, now: datetime) -> bool:
        fields: Fields = {"time": max(now, self._started), "rows": self.rows, "metrics": self.metrics}
        fields.update({"labels": self.labels, "message": self.message})
        if status != "Started":
            fields["started_at"] = self._started
        own = build(self._shared["name"], status, self._outcome, fields)
        changing = ("status", "outcome", "time", "started_at", "event_id", "metrics", "labels", "message")
        return self._client.deliver(self._shared | {key: own[key] for key in changing if key in own})
