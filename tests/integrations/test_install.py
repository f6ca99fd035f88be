"""Both ways to install give a binary that runs the demo outside the checkout. Each makes a release build."""

import subprocess

import pytest
import requests

from harness import ROOT, wait_for

pytestmark = pytest.mark.timeout(3600)


def runs_the_demo(binary, system):
    with (system.folder / "demo.log").open("wb") as log:
        system.processes["demo"] = subprocess.Popen(
            [binary, "demo"], cwd=system.folder, env=system.env, stdout=log, stderr=log
        )
    system.wait_until_ready("demo")
    wait_for(lambda: system.metrics("dashboard")["aspire_dashboard_records_total"] > 0, "the simulated runs")
    for path in ("/", "/assets/style.css"):
        requests.get(system.url("dashboard", path), timeout=60).raise_for_status()
    return system.stop("demo") == 0


def test_the_release_archive_runs_the_demo(local, tmp_path):
    archive = ROOT / subprocess.check_output([ROOT / "scripts/dist"], text=True).strip()
    subprocess.run(["sha256sum", "--check", f"{archive.name}.sha256"], cwd=archive.parent, check=True)
    subprocess.run(["tar", "-xzf", archive, "-C", tmp_path], check=True)
    folder = tmp_path / archive.name.removesuffix(".tar.gz")
    assert (folder / "deploy/prometheus/rules.yml").exists() and (folder / "LICENSE").exists()
    assert runs_the_demo(folder / "aspire", local)


def test_cargo_installs_the_last_commit_and_it_runs_the_demo(local, tmp_path):
    source = ["--git", ROOT.as_uri(), "--rev", subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT).strip()]
    # With the checkout's target folder, cargo would install whatever was last built there.
    places = ["--root", tmp_path / "installed"]
    subprocess.run(["cargo", "install", "--locked", *source, *places, "aspire"], cwd=tmp_path, check=True)
    assert runs_the_demo(tmp_path / "installed/bin/aspire", local)
