"""Turns arguments into an event. The sidecar validates; only what the caller must hear of at once is checked here."""

from __future__ import annotations

import math
import os
import re
import uuid
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timezone
from typing import Any, Literal, SupportsFloat, TypedDict

from ._outbox import log

Status = Literal["Started", "Running", "Completed", "Failed", "Aborted"]
Outcome = Literal["Pass", "Fail", "Warning"]

LONGEST_TEXT = 4000
MOST_ENTRIES = 100
SYMBOLS = {
    "status": ("Started", "Running", "Completed", "Failed", "Aborted"),
    "outcome": ("Pass", "Fail", "Warning"),
    "type": ("ETL", "DQ"),
}
INHERITED = ("owner", "business_date", "cycle_id", "environment")
SECRET = re.compile(
    r"""(://[^/:@\s]*:)\S*(?=@)|(https?://[^\s?]*\?|\b(?:url|path): /[^\s?]*\?)\S*"""
    r"""|((?:password|passwd|pwd|secret|token|api.?key|access.?key|authorization)\w*['"]?\s*[=:]\s*|bearer ).*""",
    re.IGNORECASE,
)


class Fields(TypedDict, total=False):
    """The optional fields of an event."""

    owner: str | None
    type: Literal["ETL", "DQ"] | None
    source: str | Iterable[str] | None
    target: str | Iterable[str] | None
    source_to_target: Mapping[str, str] | Iterable[tuple[str, str]] | None
    next_events: str | Iterable[str] | None
    run_id: str | None
    attempt: int | None
    stage: str | None
    task: str | None
    step_id: str | int | None
    business_date: date | str | None
    time: datetime | None
    started_at: datetime | None
    rows: SupportsFloat | None
    metrics: Mapping[str, SupportsFloat | None] | None
    labels: Mapping[str, object] | None
    message: str | None
    cycle_id: str | None
    environment: str | None
    event_id: str | None


def build(name: str, status: str, outcome: str | None, fields: Fields) -> dict[str, Any]:
    if unknown := fields.keys() - Fields.__annotations__.keys():
        raise TypeError(f"unknown field {min(unknown)}; the fields are {', '.join(Fields.__annotations__)}")
    if not isinstance(name, str) or not name.strip():
        raise ValueError("name is required: the job or check")
    event: dict[str, Any] = {"name": name, "status": status, "outcome": outcome, **fields}
    event = {key: value for key, value in event.items() if value is not None or key == "status"}
    for key in INHERITED:
        _inherit(event, key)
    if "run_id" not in event and os.environ.get("ASPIRE_RUN_NAME") == name:
        _inherit(event, "run_id")
        _inherit(event, "attempt")
    for key in SYMBOLS.keys() & event.keys():
        event[key] = symbol(key, event[key])
    if "outcome" in event and event.get("type") == "ETL":
        raise ValueError("only a DQ check has an outcome")
    event.setdefault("event_id", uuid.uuid4().hex)
    event.setdefault("time", datetime.now(timezone.utc))
    for key in {"time", "started_at"} & event.keys():
        event[key] = event[key].astimezone(timezone.utc).isoformat(timespec="milliseconds")
    if isinstance(day := event.get("business_date"), date):
        event["business_date"] = f"{day:%Y-%m-%d}"
    for key in {"run_id", "step_id", "cycle_id", "message"} & event.keys():
        event[key] = str(event[key])[:LONGEST_TEXT]

    pairs = event.get("source_to_target", ())
    sources, targets = names(event.pop("source", ())) or [None], names(event.pop("target", ())) or [None]
    edges = [*(pairs.items() if isinstance(pairs, Mapping) else pairs), *((s, t) for s in sources for t in targets)]
    event["source_to_target"] = [{"source": source, "target": target} for source, target in edges if source or target]
    event["next_events"] = names(event.get("next_events", ()))
    rows = {"rows": event.pop("rows")} if "rows" in event else {}
    event["metrics"] = _numbers({**event.get("metrics", {}), **rows})
    labels = event.get("labels", {}).items()
    event["labels"] = {str(key): str(value)[:LONGEST_TEXT] for key, value in labels if value is not None}
    return event


def symbol(field: str, text: object) -> str:
    for allowed in SYMBOLS[field]:
        if str(text).strip().lower() == allowed.lower():
            return allowed
    raise ValueError(f"{field} {text!r} is not allowed; use one of {', '.join(SYMBOLS[field])}")


def names(given: str | Iterable[str]) -> list[Any]:
    return [given] if isinstance(given, str) else [str(name) for name in given]


def describe(error: BaseException) -> str:
    """Drivers repeat connection strings in their errors, and every squad can read the message."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")[: LONGEST_TEXT * 2]
    return SECRET.sub(lambda found: (found[1] or found[2] or found[3]) + "***", text)


def _inherit(event: dict[str, Any], key: str) -> None:
    if value := os.environ.get(f"ASPIRE_{key.upper()}", "").strip():
        event.setdefault(key, value)


def _numbers(metrics: Mapping[str, Any]) -> dict[str, float]:
    """A bad value comes from the data, not the call, so it must cost the run neither its end nor its success."""
    numbers: dict[str, float] = {}
    for name, value in metrics.items():
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        # A database cursor's rowcount is -1 when it does not know.
        if math.isfinite(number) and (name != "rows" or number >= 0) and len(numbers) < MOST_ENTRIES:
            numbers[str(name)] = number
        elif value is not None:
            log.warning("the metric %s is left out: %.40r is no usable number, or there are too many", name, value)
    return numbers
