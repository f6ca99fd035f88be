from __future__ import annotations

import math
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

import pytest
from conftest import Server

import aspire


def test_a_run_reports_its_start_and_end(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("ASPIRE_OWNER", "finance")
    monkeypatch.setenv("ASPIRE_TOKEN", "t0ken\n")
    day = date(2027, 1, 2)
    with aspire.run("Bload1", client=server.client, source=["A", "B"], target="C", business_date=day) as r:
        r.rows = Decimal(12)
        r.labels["file"] = "a.csv"
    start, end = server.events
    assert (start["status"], end["status"], end["metrics"]) == ("Started", "Completed", {"rows": 12})
    assert (end["owner"], end["business_date"], end["labels"]) == ("finance", "2027-01-02", {"file": "a.csv"})
    assert end["source_to_target"] == [{"source": "A", "target": "C"}, {"source": "B", "target": "C"}]
    assert start["run_id"] == end["run_id"] == r.run_id and start["event_id"] != end["event_id"]
    assert end["started_at"] == start["time"] <= end["time"]
    assert server.authorization == "Bearer t0ken"


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (ValueError("bad row"), "Failed", "ValueError: bad row"),
        (OSError("postgres://me:hun@ter2@db/x is down"), "Failed", "OSError: postgres://me:***@db/x is down"),
        (OSError("Server=db;PWD=hunter 2;"), "Failed", "OSError: Server=db;PWD=***"),
        (OSError("403 for https://s3/key?sig=hunter2 !"), "Failed", "OSError: 403 for https://s3/key?*** !"),
        (SystemExit(3), "Failed", "SystemExit: 3"),
        (SystemExit(0), "Completed", None),
        (KeyboardInterrupt(), "Aborted", "KeyboardInterrupt"),
    ],
)
def test_an_exception_is_reported_and_raised(server: Server, error: BaseException, status: str, message: str) -> None:
    with pytest.raises(type(error)) as raised, aspire.run("Bload1", client=server.client):
        raise error
    assert raised.value is error
    assert (server.events[1]["status"], server.events[1].get("message")) == (status, message)


@pytest.mark.parametrize("rows", [math.nan, -1, "many", object()])
def test_a_bad_count_costs_only_itself(server: Server, rows: Any, caplog: pytest.LogCaptureFixture) -> None:
    with aspire.run("Bload1", client=server.client) as r:
        r.rows = rows
        r.metrics["bytes"] = 5
    assert (server.events[1]["status"], server.events[1]["metrics"]) == ("Completed", {"bytes": 5})
    assert "rows is left out" in caplog.text


def test_stages_and_tasks_share_the_run(server: Server) -> None:
    with aspire.run("J", client=server.client, attempt=2) as job, job.stage("S") as stage, stage.task("T") as task:
        task.rows = 1
        task.progress()
    assert [(event.get("stage"), event.get("task"), event["status"]) for event in server.events] == [
        (None, None, "Started"),
        ("S", None, "Started"),
        ("S", "T", "Started"),
        ("S", "T", "Running"),
        ("S", "T", "Completed"),
        ("S", None, "Completed"),
        (None, None, "Completed"),
    ]
    assert {(event["run_id"], event["attempt"]) for event in server.events} == {(job.run_id, 2)}


def test_a_check_passes_only_if_it_finishes(server: Server) -> None:
    aspire.check("Q", False, client=server.client)
    aspire.check("Q", "Warning", client=server.client)
    with aspire.run("Q", type="DQ", client=server.client) as q:
        q.outcome = False
    with pytest.raises(ZeroDivisionError), aspire.run("Q", type="DQ", client=server.client) as q:
        q.outcome = True
        raise ZeroDivisionError
    assert [event.get("outcome") for event in server.events] == ["Fail", "Warning", None, "Fail", None, "Fail"]


def test_a_time_is_sent_in_utc(server: Server) -> None:
    time = datetime(2027, 1, 2, 1, tzinfo=timezone(timedelta(hours=2)))
    aspire.emit("J", "Completed", time=time, business_date=time, client=server.client)
    assert (server.events[0]["time"], server.events[0]["business_date"]) == (
        "2027-01-01T23:00:00.000+00:00",
        "2027-01-02",
    )


def test_a_malformed_call_raises_and_sends_nothing(server: Server) -> None:
    with pytest.raises(ValueError, match="use one of Started"):
        aspire.emit("J", "Done")  # type: ignore[arg-type]
    with pytest.raises(ValueError, match="name is required"):
        aspire.run(" ")
    with pytest.raises(TypeError, match="unknown field row;"):
        aspire.run("J", row=1)  # type: ignore[call-arg]
    with pytest.raises(AttributeError):
        aspire.run("J").row = 1  # type: ignore[attr-defined]
    assert server.events == server.kept() == []
