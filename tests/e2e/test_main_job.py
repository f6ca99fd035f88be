"""The main job: an event in ASPIRE's own words ends in an outlier, an SLA event, a webhook and metrics."""

from harness import ago, wait_for


def report(status, time, **more):
    return {
        "Event Name": "Bload1",
        "Sainsburys Tech Owner": "Banana Squad",
        "Event Status": status,
        "Event DateTime": time,
        "Event Source To Target": ["ADW_XXX_XXX:ADW_AAA_BBB"],
        **more,
    }


def test_an_event_becomes_an_outlier_an_sla_event_a_refresh_and_metrics(system, receiver):
    system.configure(f"""
        [[job]]
        match = "Bload*"
        method = "three_sigma"

        [[refresh]]
        name = "sales-cube"
        after = ["Bload1"]
        webhook = {{ url = "{receiver.url}/refresh" }}
    """).start("sidecar", "stats", "trigger")
    for day in range(20, 10, -1):
        rows = {"rows": 990 if day % 2 else 1010}
        system.post(report("Started", ago(days=day, hours=1)), report("Completed", ago(days=day), metrics=rows))
    system.post(report("Started", ago(hours=2)), report("Completed", ago(), metrics={"rows": 12}))

    [outlier] = system.expect("outliers", metric="rows")
    assert (outlier["kind"], outlier["value"], outlier["expected"], outlier["owner"]) == (
        "Low",
        12,
        1000,
        "Banana Squad",
    )
    [sla] = system.expect("sla", metric="duration_s")
    assert sla["status"] == "Alert"
    assert abs(sla["seconds_in_status"] - 0.75 * 3600) < 10
    [refresh] = system.expect("refreshes", status="Succeeded")
    assert [call.headers["Idempotency-Key"] for call in receiver.calls] == [refresh["refresh_id"]]
    page = 'aspire_job_page{name="Bload1",owner="Banana Squad",reason="sla_alert"}'
    wait_for(lambda: system.metrics("stats").get(page) == 1, "the page's metric")
    assert [system.stop(service) for service in ("sidecar", "stats", "trigger")] == [0, 0, 0]
    assert [service for service in ("sidecar", "stats", "trigger") if "ERROR" in system.log(service)] == []
