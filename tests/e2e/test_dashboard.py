"""The dashboard as people use it: in Chromium, with every service running."""

import csv
import io
import re
import shutil
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import ago, wait_for

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, a dialog opens, or a page does what its security policy forbids."""
    faults = []
    with browser.new_context(timezone_id="UTC") as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


def api(system, path, **query):
    reply = system.http.get(system.url("dashboard", f"/api/v1/{path}"), params=query, timeout=60)
    return reply.json() if reply.ok else {}


def visit(page, system, path, **query):
    page.goto(system.url("dashboard", f"{path}?{urlencode(query)}"))


def nightly(night, join_minutes):
    """A run of three stages, whose second has two tasks. Night 0 has just ended."""
    start = datetime.now(UTC) - timedelta(days=night, minutes=31 + join_minutes)
    parts = [
        ({"stage": "extract"}, 0, 10),
        ({"stage": "transform", "task": "clean"}, 10, 20),
        ({"stage": "transform", "task": "join"}, 20, 20 + join_minutes),
        ({"stage": "transform"}, 10, 20 + join_minutes),
        ({"stage": "load"}, 20 + join_minutes, 30 + join_minutes),
        ({"metrics": {"rows": 1000}, "labels": {"log": "https://logs.example/1"}}, 0, 30 + join_minutes),
    ]
    return [
        {
            "name": "sales",
            "owner": "Banana Squad",
            "status": "Completed",
            "run_id": f"night-{night}",
            "started_at": (start + timedelta(minutes=began)).isoformat(),
            "time": (start + timedelta(minutes=ended)).isoformat(),
            **part,
        }
        for part, began, ended in parts
    ]


def give(page, label, **fields):
    menu = page.locator("details.menu", has=page.locator("summary", has_text=label))
    menu.locator("summary").click()
    for name, value in fields.items():
        menu.get_by_label(name).fill(value)
    with page.expect_navigation():
        menu.get_by_role("button", name=label).click()


def test_from_now_to_the_slow_task_and_a_comparison(local, page):
    local.configure('[[job]]\nmatch = "sales"\nmethod = "three_sigma"').start()
    local.post(*(event for night in range(14, 1, -1) for event in nightly(night, 10)))
    visit(page, local, "/")
    expect(page.locator("h1")).to_have_text("Nothing needs attention")

    local.post(*nightly(0, 55))
    expect(page.locator("h1")).to_have_text("1 thing needs attention")
    wait_for(lambda: api(local, "run", job="sales", run_id="night-0").get("standing") == "Alert")
    expect(page.locator("#troubles h2")).to_have_text("Banana Squad")
    page.locator("#troubles a.cause").first.click()
    expect(page.locator("#timeline .name")).to_have_text(["sales", "extract", "transform", "clean", "join", "load"])
    slow = page.locator("#timeline a.nested", has_text="Alert")
    expect(slow).to_contain_text(re.compile("join.*55 min.*usually 10 min"))
    slow.click()
    expect(page.locator("h1")).to_have_text("transform › join")  # noqa: RUF001

    page.get_by_role("link", name="Run of").click()
    expect(page.get_by_role("link", name="https://logs.example/1")).to_be_visible()
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#verdict")).to_have_text(
        "This run took 45 min longer. The largest part is transform (+45 min), and within it join (+45 min)."
    )
    page.locator("#steps").get_by_role("link", name="join").click()
    expect(page.locator('[data-metric="duration_s"] .dot')).to_have_count(14)
    expect(page.locator('[data-metric="duration_s"] .ring')).to_have_count(1)


def test_notes_keep_their_history_through_a_rebuild(system, page):
    system.start()
    system.post({"name": "sales", "status": "Failed", "message": "disk full", "source_to_target": ["A:B"]})
    wait_for(lambda: api(system, "table", name="B"))
    visit(page, system, "/table", name="B")
    for text, reviewed in [("Filled nightly", False), ("Filled hourly\nRing the DBA", True)]:
        page.get_by_text("Edit", exact=True).click()
        page.locator("textarea[name=text]").fill(text)
        page.get_by_label("Classification").fill("fact")
        page.get_by_label("Other attributes").fill("growth: 3% a month")
        page.get_by_label("I have reviewed").set_checked(reviewed)
        with page.expect_navigation():
            page.get_by_role("button", name="Save").click()
        wait_for(lambda: [e for e in api(system, "table", name="B")["entry"]["edits"] if e["text"] == text])  # noqa: B023
        page.reload()
    expect(page.get_by_text("Reviewed", exact=True)).to_be_visible()
    edits = api(system, "table", name="B")["entry"]["edits"]
    assert [edit["attributes"] for edit in edits] == [{"classification": "fact", "growth": "3% a month"}] * 2

    stale = {"about": "Table", "subject": "B", "text": "unaware", "replaces": edits[1]["event_id"]}
    assert system.http.post(system.url("dashboard", "/api/v1/notes"), json=stale, timeout=60).status_code == 409

    assert system.stop() == 0
    for file in system.data_dir.glob("dashboard.sqlite*"):
        file.unlink()
    system.start("dashboard")
    assert api(system, "table", name="B")["entry"]["edits"] == edits
    assert api(system, "now")["counts"] == {"Failed": 1}
    page.get_by_label("Search", exact=True).fill("dba")
    page.keyboard.press("Enter")
    expect(page.locator("main li")).to_contain_text(["Ring the DBA"])


def test_a_killed_dashboard_goes_on_where_it_stopped(local):
    local.start("sidecar", "stats", "dashboard")
    for first in (0, 300):
        runs = range(first, first + 300)
        local.post(
            *({"name": f"job {n % 7}", "status": "Completed", "run_id": str(n), "metrics": {"rows": 2}} for n in runs)
        )
        local.kill("dashboard")
        local.start("dashboard")

    def totals():
        totals = api(local, "reports", **{"from": ago(days=1)[:10], "to": ago(days=-1)[:10]})["totals"]
        return totals["runs"] >= 600 and (totals["runs"], totals["rows"])

    assert wait_for(totals) == (600, 1200)


def test_odd_names_stay_text_in_pages_links_and_csv(local, page):
    names = ["<img src=x onerror=alert(1)>", "a/../b?c=d&e#f %2F+", '=HYPERLINK("x")', "naïve 'job' \\ 日本"]
    local.start()
    for name in names:
        text = {"owner": name, "run_id": name, "message": name, "labels": {name: name}}
        local.post({"name": name, "status": "Failed", "source_to_target": [{"target": name}], **text})
    wait_for(lambda: api(local, "now")["counts"] == {"Failed": len(names)})

    for name in names:
        visit(page, local, "/")
        page.locator("#troubles a.name").get_by_text(name, exact=True).click()
        expect(page.locator("h1")).to_have_text(name)
        page.locator("tbody a").first.click()
        expect(page.locator("pre")).to_have_text(name)
        page.get_by_role("link", name="Impact").click()
        page.locator("#downstream a").click()
        expect(page.locator(".crumbs")).to_have_text("Table")
        expect(page.locator("h1")).to_have_text(name)
    for path in ["/", "/catalogue", "/lineage", "/reports"]:
        visit(page, local, path)
        assert page.locator("main img").count() == 0

    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig"))))
    assert rows and all(row["job"] == row["owner"] and row["job"][0] != "=" for row in rows)
    period = {"from": ago(days=1)[:10], "to": ago(days=-1)[:10]}
    export = local.http.get(local.url("dashboard", "/reports.csv"), params=period, timeout=60)
    cells = {row["job"] for row in csv.DictReader(io.StringIO(export.content.decode("utf-8-sig")))}
    assert cells == {names[0], names[1], "'" + names[2], names[3]}


def test_buttons_accept_a_new_normal_release_a_refresh_and_mute(local, page, receiver):
    local.configure(f"""
        [[job]]
        match = "load"
        method = "three_sigma"

        [[refresh]]
        name = "cube"
        after = ["load"]
        checks = ["check"]
        webhook = {{ url = "{receiver.url}" }}
    """).start()
    load = {"name": "load", "status": "Completed"}
    local.post(*({**load, "time": ago(days=days), "metrics": {"rows": 1000}} for days in range(14, 1, -1)))
    local.post({**load, "metrics": {"rows": 5000}})
    local.post({"name": "check", "status": "Completed", "outcome": "Fail"})
    wait_for(lambda: api(local, "now")["counts"] == {"Failed": 1, "Blocked": 1, "Abnormal": 1})

    visit(page, local, "/refresh", name="cube")
    give(page, "Release", Reason="the check is wrong")
    expect(page.locator(".heading .badge")).to_have_text("Succeeded")
    assert len(receiver.calls) == 1
    visit(page, local, "/job", name="load")
    give(page, "Accept new normal")
    give(page, "Rebuild baseline")
    visit(page, local, "/job", name="check")
    give(page, "Mute")
    visit(page, local, "/")
    expect(page.locator("h1")).to_have_text("Nothing needs attention")

    release, accept, rebuild, mute = local.expect("commands", 4)
    assert (release["action"], release["reason"], accept["action"]) == ("Release", "the check is wrong", "Accept")
    assert len(rebuild["history"]) == 14 and mute["until"] > ago()
    wait_for(lambda: any(key.startswith("aspire_job_muted") and on for key, on in local.metrics("stats").items()))


def test_a_phone_shows_local_times_and_says_when_the_page_is_stale(local, browser):
    local.start()
    local.post(*nightly(2, 10), *nightly(0, 10))
    run = wait_for(lambda: api(local, "run", job="sales", run_id="night-0").get("run", {}).get("ended_at"))
    with browser.new_context(timezone_id="Asia/Tokyo", viewport={"width": 375, "height": 700}) as phone:
        phone.set_default_timeout(PATIENCE_MS)
        page = phone.new_page()
        visit(page, local, "/run", job="sales", run_id="night-0")
        in_tokyo = datetime.fromisoformat(run).astimezone(ZoneInfo("Asia/Tokyo"))
        expect(page.locator(".figure", has_text="Ended")).to_contain_text(f"{in_tokyo:%H:%M}")
        for path in ["/run", "/compare", "/job", "/cycles", "/reports", "/lineage", "/refreshes", "/catalogue", "/"]:
            page.goto(local.url("dashboard", f"{path}?name=sales&job=sales&run_id=night-0"))
            assert page.evaluate("document.documentElement.scrollWidth") == 375, path

        local.stop()
        expect(page.get_by_role("alert")).to_contain_text("The dashboard does not answer.")
        local.start()
        expect(page.locator("#stale")).to_be_hidden()


def test_a_form_on_another_site_gives_no_command(local, page, receiver):
    local.start("dashboard")
    form = f"""<form method=post action="{local.url("dashboard", "/commands")}">
        <input name=action value=Retire><input name=subject value=load><button>Go</button></form>"""
    receiver.answer = lambda _: (200, {"Content-Type": "text/html"}, form.encode())
    page.goto(receiver.url)
    with page.expect_response(local.url("dashboard", "/commands")) as reply:
        page.get_by_role("button").click()
    assert reply.value.status == 403
    assert local.tail("commands") == []


def test_only_an_operators_token_changes_anything_and_its_name_is_recorded(local):
    for name, access in [("viewer", "read"), ("steward", "operate")]:
        local.env[name.upper()] = f"{name}-0123456789abcdef"
        token = f'[[security.token]]\nname = "{name}"\naccess = "{access}"\nsecret = {{ env = "{name.upper()}" }}\n'
        local.configure(local.config.read_text() + token)
    local.start("dashboard")

    def statuses(auth):
        note = {"about": "Table", "subject": "B", "text": "mine"}
        options = {"auth": auth, "allow_redirects": False, "timeout": 60}
        replies = [
            local.http.get(local.url("dashboard", "/api/v1/now"), **options),
            local.http.post(local.url("dashboard", "/api/v1/notes"), json=note, **options),
            local.http.post(local.url("dashboard", "/notes"), data={**note, "subject": "C"}, **options),
            local.http.post(local.url("dashboard", "/commands"), data={"action": "Retire", "subject": "a"}, **options),
        ]
        return ["done" if reply.ok else reply.status_code for reply in replies]

    assert statuses(None) == [401] * 4
    assert statuses(("", local.env["VIEWER"])) == ["done", 403, 403, 403]
    assert statuses(("", local.env["STEWARD"])) == ["done"] * 4
    assert [record["by"] for record in local.tail("notes") + local.tail("commands")] == ["steward"] * 3


def test_a_bad_note_or_command_is_refused_with_its_cause(local):
    local.start("dashboard")
    note = {"about": "Job", "subject": "load"}
    for path, body, status, cause in [
        ("/api/v1/notes", {"json": {**note, "text": "x" * 20_001}}, 400, "at most 20000 bytes"),
        ("/api/v1/notes", {"json": {**note, "about": "Cube"}}, 400, "Job or Table"),
        ("/api/v1/notes", {"json": {**note, "by": "somebody else"}}, 400, "unknown field `by`"),
        ("/notes", {"data": {**note, "attributes": "no colon"}}, 400, "name: value"),
        ("/commands", {"data": {"action": "Mute", "subject": "load"}}, 400, "mute needs"),
        ("/commands", {"data": {"action": "Fire", "subject": "cube"}}, 404, "No refresh"),
    ]:
        reply = local.http.post(local.url("dashboard", path), timeout=60, **body)
        assert (reply.status_code, cause in reply.text) == (status, True), reply.text
    assert local.tail("notes") + local.tail("commands") == []


def test_buttons_retry_pause_resume_fire_leave_out_unmute_and_retire(local, page, receiver):
    local.configure(f'[[refresh]]\nname = "cube"\nafter = ["load"]\nwebhook = {{ url = "{receiver.url}" }}').start()
    receiver.answer = lambda _: 200 if len(receiver.calls) > 1 else 400
    local.post({"name": "load", "status": "Completed", "run_id": "1", "metrics": {"rows": 1000}})
    wait_for(lambda: "Failed" in str(api(local, "job", name="cube").get("troubles")), "the refresh's own run")
    assert api(local, "now")["counts"] == {"Failed": 1}

    visit(page, local, "/refresh", name="cube")
    give(page, "Retry")
    local.expect("refreshes", status="Succeeded")
    give(page, "Pause")
    local.expect("refreshes", paused=True)
    give(page, "Resume")
    give(page, "Fire now")
    local.expect("refreshes", 2, status="Succeeded")
    assert len(receiver.calls) == 3

    visit(page, local, "/run", job="load", run_id="1")
    give(page, "Leave out of baseline")
    visit(page, local, "/job", name="load")
    for button in ("Mute", "Unmute", "Retire"):
        give(page, button)
    actions = [command["action"] for command in local.expect("commands", 8)]
    assert actions == ["Retry", "Pause", "Resume", "Fire", "Exclude", "Mute", "Unmute", "Retire"]
