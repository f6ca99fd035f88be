"""`aspire demo` stages what it says, raises nothing else, and carries on after a restart."""

import json

import pytest
import requests

from harness import wait_for

PAST_OUTLIERS = {"pos_transactions", "customer_segments", "product_master", "general_ledger"}


def test_the_first_minute_and_a_second_start(local):
    local.start("demo")
    wait_for(lambda: "online_slots has hung" in local.log("demo"), "the story to be told", timeout=240)

    assert local.expect("refreshes", refresh="sales-cube", status="Succeeded")
    assert "The BI server was asked to refresh sales-cube." in local.log("demo")
    local.expect("refreshes", refresh="stock-report", status="Blocked")
    assert not [r for r in local.tail("refreshes") if r["refresh"] == "stock-report" and r["status"] == "Requested"]

    local.expect("outliers", name="online_clicks", metric="rows", kind="Low", value=0)
    local.expect("outliers", name="online_loyalty", metric="duration_s", kind="High")
    local.expect("sla", name="online_loyalty", status="Alert", running=False)
    local.expect("sla", name="online_slots", status="Alert", running=True, pages=True)
    daytime = {record["name"] for record in local.tail("outliers") if record["name"].startswith("online_")}
    assert daytime == {"online_clicks", "online_loyalty"}

    for link in [word for word in local.log("demo").split() if word.startswith(local.url("dashboard"))]:
        wait_for(lambda link=link: requests.get(link, timeout=30).ok, link)

    assert local.stop("demo") == 0
    sent = len(local.tail("status"))
    local.start("demo")
    local.expect("status", count=2, where=lambda event: not event["historical"], name="online_orders", status="Started")
    assert len(local.tail("status")) < sent + 200, "the history is sent once"


@pytest.mark.parametrize("until", ["2027-01-02T03:00:00Z", "2027-05-19T15:00:00Z"])
def test_the_history_raises_only_what_it_stages(local, until):
    events = local.folder / "events.jsonl"
    events.write_text(local.cli("demo", "--print", until).stdout)
    records = [json.loads(line) for line in local.cli("check", events, "--json").stdout.splitlines()]

    assert {record["name"] for record in records if record["topic"] == "outliers"} == PAST_OUTLIERS
    assert {record["name"] for record in records if record["topic"] == "sla"} == {"general_ledger"}
    assert any(
        record["metrics"].get("disk_pct", {}).get("crosses_limit_on") for record in records if "revision" in record
    )
