"""The events that the comparisons use, and how they are sent."""

import http.client
import itertools
import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

JOBS, RUNS = 5000, 200
Event = dict[str, Any]


def history(jobs: int = JOBS, runs: int = RUNS, live: bool = False, seed: int = 1) -> Iterator[Event]:
    """Every job starts, then every job ends, once an hour. One run in a hundred is slow, and one short of rows.

    `live` shrinks the hour to five minutes and ends about now, so that no event is historical and timers run.
    """
    draw, scale = random.Random(seed), 1 / 12 if live else 1
    first = datetime.now(UTC) - timedelta(hours=runs * scale) if live else datetime(2026, 1, 5, tzinfo=UTC)
    sizes = [(draw.uniform(60, 1200) * scale, 10 ** draw.uniform(3, 7)) for _ in range(jobs)]
    for run in range(runs):
        start = first + timedelta(hours=run * scale)
        shared = {
            "run_id": f"scheduled__{start:%Y-%m-%dT%H%M}"[: 26 if live else 24],
            "business_date": f"{start:%Y-%m-%d}",
        }
        common = [
            {
                "name": f"load_table_{job}",
                "owner": f"squad-{job % 40}",
                "labels": {"server": f"etl-{job % 12}"},
                "source_to_target": [{"source": f"ADW_STAGE.TABLE_{job}", "target": f"ADW_RDV.TABLE_{job}"}],
                **shared,
            }
            for job in range(jobs)
        ]
        yield from ({**fields, "status": "Started", "time": start.isoformat()} for fields in common)
        for fields, (usual_s, usual_rows) in zip(common, sizes, strict=True):
            seconds = round(usual_s * draw.gauss(1, 0.04) * (2 if draw.random() < 0.01 else 1), 3)
            rows = round(usual_rows * draw.gauss(1, 0.05) * (0.2 if draw.random() < 0.01 else 1))
            metrics = {"rows": rows, "cpu_s": round(seconds * draw.gauss(0.6, 0.01), 2)}
            end = start + timedelta(seconds=seconds)
            yield {**fields, "status": "Completed", "time": end.isoformat(), "metrics": metrics}


def bodies(events: Iterator[Event]) -> list[bytes]:
    """Request bodies of a thousand events."""
    return [json.dumps(batch).encode() for batch in iter(lambda: list(itertools.islice(events, 1000)), [])]


def post(connection: http.client.HTTPConnection, body: bytes) -> None:
    connection.request("POST", "/v1/events", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    text = reply.read()
    assert reply.status in (200, 202), text


def fill(port: int, requests: list[bytes]) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for body in requests:
        post(connection, body)
