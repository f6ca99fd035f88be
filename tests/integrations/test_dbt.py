"""Real dbt, on DuckDB, reports a build through OpenLineage and through its results file."""

import os
import subprocess

import tools

from harness import wait_for

TOKEN = "a-token-for-the-dbt-test"
PROJECT = {
    "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
    "seeds/raw.csv": "id,store\n1,a\n1,\n2,b\n",
    "models/sales.sql": "select * from {{ ref('raw') }}",
    "models/stores.sql": "select distinct store from {{ ref('raw') }}",
    "models/totals.sql": "select count(*) as n from {{ ref('sales') }}",
    "models/schema.yml": """
version: 2
models:
  - {name: sales, columns: [{name: id, data_tests: [unique]}]}
  - {name: stores, columns: [{name: store, data_tests: [{not_null: {config: {severity: warn}}}]}]}
""",
}


def build(folder, system, *command):
    for name, text in PROJECT.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    env = os.environ | {
        "PATH": f"{tools.bin_dir('dbt')}:{os.environ['PATH']}",
        "OPENLINEAGE_URL": system.url("sidecar"),
        "OPENLINEAGE_API_KEY": TOKEN,
        "DO_NOT_TRACK": "1",
    }
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 1, done.stdout + done.stderr


def assert_build_is_reported(system):
    expected = {
        None: ("Failed", "Fail"),
        "seed.shop.raw": ("Completed", None),
        "model.shop.sales": ("Completed", None),
        "model.shop.stores": ("Completed", None),
        "model.shop.totals": ("Aborted", None),
        "test.shop.unique_sales_id": ("Failed", "Fail"),
        "test.shop.not_null_stores_store": ("Completed", "Warning"),
    }

    def reported():
        """A test's name ends in a hash."""
        runs = system.runs()
        return {run["stage"] and ".".join(run["stage"].split(".")[:3]): (run["status"], run["outcome"]) for run in runs}

    try:
        wait_for(lambda: reported() == expected, "the build's runs")
    finally:
        assert reported() == expected
    assert {run["name"] for run in system.runs()} == {"dbt-run-shop"}


def test_structured_logs_and_the_results_file_tell_the_same(local, tmp_path):
    running = local.start("sidecar", "stats")
    build(tmp_path / "shop", running, "dbt-ol", "--consume-structured-logs", "build")
    assert_build_is_reported(running)
    [check] = (run for run in running.runs() if "unique_sales_id" in (run["stage"] or ""))
    assert check["source_to_target"] == [{"source": None, "target": "shop.main.sales"}]

    other = running.replica().start("sidecar", "stats")
    other.cli("import", tmp_path / "shop/target/run_results.json")
    assert_build_is_reported(other)
    assert other.expect("runs", stage="seed.shop.raw")[-1]["metrics"]["rows"]["value"] == 3


def test_the_default_mode_reports_a_failed_test_and_a_warning_under_a_token(local, tmp_path):
    local.env["DBT_TOKEN"] = TOKEN
    running = local.configure("""
        [[security.token]]
        name = "dbt"
        secret = { env = "DBT_TOKEN" }
        access = "publish"
        squad = "Banana Squad"
    """).start("sidecar", "stats")
    build(tmp_path / "shop", running, "dbt-ol", "build")
    running.expect("runs", name="dbt-run-shop", stage=None, status="Failed", outcome="Fail")
    checks = {run["source_to_target"][0]["target"]: run["outcome"] for run in running.runs() if run["type"] == "DQ"}
    assert checks == {"shop.main.sales": "Fail", "shop.main.stores": "Warning"}
