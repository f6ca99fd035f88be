"""OpenLineage's endpoints."""

import gzip
import json

import requests

from harness import ago


def event(state, name, run_id, minutes_ago, parent=None, **more):
    facets = {"parent": {"job": {"name": parent[0]}, "run": {"runId": parent[1]}}} if parent else {}
    return {
        "eventType": state,
        "eventTime": ago(minutes=minutes_ago),
        "job": {"namespace": "spark", "name": name},
        "run": {"runId": run_id, "facets": facets},
        **more,
    }


def test_a_run_sent_backwards_and_twice_refreshes_its_table_once(system, receiver):
    system.configure(f"""
        [[refresh]]
        name = "cube"
        after = [{{ table = "adw.sales" }}]
        webhook = {{ url = "{receiver.url}" }}
    """).start("sidecar", "stats", "trigger")
    sales = {"namespace": "bigquery", "name": "adw.sales", "outputFacets": {"outputStatistics": {"rowCount": 7}}}
    events = [
        event("COMPLETE", "app.insert", "b", 0.02, parent=("app", "a")),
        event("RUNNING", "app.insert", "b", 2, parent=("app", "a"), outputs=[sales]),
        event("START", "app", "a", 3),
        event("COMPLETE", "app", "a", 0),
    ]
    for one in events * 2:
        body = gzip.compress(json.dumps(one).encode())
        requests.post(
            system.url("sidecar", "/api/v1/lineage"), data=body, headers={"Content-Encoding": "gzip"}, timeout=60
        ).raise_for_status()

    system.expect("refreshes", status="Succeeded")
    job = system.expect("runs", name="app", stage=None, status="Completed")[-1]
    assert (job["name"], job["run_id"], job["metrics"]["rows"]["value"]) == ("app", "a", 7)
    assert (sum(run["name"] == "app" for run in system.runs()), len(receiver.calls)) == (2, 1)


def test_a_batch_keeps_its_good_events_and_names_the_bad(local):
    local.start("sidecar")

    def post(path, body):
        return requests.post(local.url("sidecar", path), data=body, timeout=60)

    bad = event("DONE", "b", "2", 0)
    no_run = {"eventTime": ago(), "job": {"name": "described"}}
    reply = post("/api/v1/lineage/batch", json.dumps([event("START", "a", "1", 0), bad, no_run])).json()
    assert (reply["status"], reply["summary"]["successful"], reply["summary"]["failed"]) == ("partial_success", 2, 1)
    [failure] = reply["failed_events"]
    assert (failure["index"], failure["retriable"]) == (1, False)
    assert "eventType" in failure["reason"]

    assert post("/api/v1/lineage/batch", "[]").json()["status"] == "success"
    assert post("/api/v1/lineage/batch", json.dumps([event("START", "cut", "3", 0)])[:-1]).status_code == 400
    assert post("/api/v1/lineage/batch", json.dumps([bad])).status_code == 400
    assert post("/api/v1/lineage", json.dumps(bad)).status_code == 400
    assert [status["name"] for status in local.expect("status")] == ["a"]


def test_a_squads_token_fixes_the_owner_and_speaks_only_for_its_jobs(local):
    local.env["BANANA"] = token = "the-token-of-banana-squad"
    local.configure("""
        [[security.token]]
        name = "banana"
        secret = { env = "BANANA" }
        access = "publish"
        squad = "Banana Squad"
        jobs = ["Bload*"]
    """).start("sidecar")
    for path in ("/api/v1/lineage", "/api/v1/lineage/batch"):
        for name, bearer, codes in [
            ("Bload1", "wrong", {401}),
            ("Aload1", token, {403}),
            ("Bload1", token, {200, 202}),
        ]:
            body, headers = [event("START", name, path, 0)], {"Authorization": f"Bearer {bearer}"}
            assert (
                requests.post(local.url("sidecar", path), json=body, headers=headers, timeout=60).status_code in codes
            )
    assert [(status["name"], status["owner"]) for status in local.expect("status", 2)] == [
        ("Bload1", "Banana Squad")
    ] * 2
