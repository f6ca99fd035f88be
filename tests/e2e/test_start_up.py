"""Configuration errors, and the other reasons not to start."""

import sqlite3
from contextlib import closing

import pytest

from harness import free_port


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('time_zone = "UTC"\n\n[sidecar]\nspool = 3', ["line 4", "sidecar.spool", "spool_max_mb"]),
        ('time_zone = "Europe/Londen"', ["line 1", "time_zone", "Europe/London"]),
        ('[[job]]\nmatch = "a"\n[[job]]\nmatch = "b"\nmethod = "sigma"', ["line 5", "job[1].method", "three_sigma"]),
        ('[[job]]\nmatch = "a"\ndue = "every day"', ["line 3", "job[0].due"]),
        ('[kafka]\nbrokers = "127.0.0.1:1"\npartitions = 0', ["line 3", "kafka.partitions"]),
        ('[[refresh]]\nname = "cube"\naftr = ["a"]', ["line 3", "aftr"]),
        ('[[refresh]]\nname = "cube"\nwebhook = { url = "http://127.0.0.1/?key=hunter2 }', ["line 3"]),
    ],
)
def test_a_bad_config_names_the_key_and_line_and_quotes_no_secret(local, text, words):
    refused = local.configure(text).cli("all", check=False)
    assert refused.returncode == 1
    assert [word for word in ["aspire.toml", *words] if word not in refused.stderr] == [], refused.stderr
    assert "hunter2" not in refused.stderr


def test_a_variable_overrides_the_file_and_a_bad_one_is_named(local):
    local.configure('[sidecar]\nowner = "file"')
    refused = local.cli("sidecar", check=False, env=local.env | {"ASPIRE_SIDECAR_SPOOL_MAX_MB": "lots"})
    assert "ASPIRE_SIDECAR_SPOOL_MAX_MB" in refused.stderr
    local.env |= {"ASPIRE_SIDECAR_OWNER": "Banana Squad", "ASPIRE_SIDECAR_PORT": "tcp://set-by-kubernetes"}
    local.start("sidecar").post({"name": "job", "status": "Started"})
    assert local.expect("status")[0]["owner"] == "Banana Squad"


def test_a_second_copy_on_one_data_dir_refuses_to_start(local):
    local.start()
    for service in ("sidecar", "stats", "trigger", "dashboard"):
        elsewhere = local.env | {f"ASPIRE_{service.upper()}_LISTEN": f"127.0.0.1:{free_port()}"}
        refused = local.cli(service, check=False, env=elsewhere)
        assert refused.returncode == 1
        assert f"another {service} is already running" in refused.stderr
    assert "cannot listen on" in local.cli("stats", check=False).stderr


@pytest.mark.parametrize("name", ["log.sqlite", "spool.sqlite", "dashboard.sqlite"])
def test_a_file_of_a_newer_format_is_refused_and_left_untouched(local, name):
    assert local.start().stop() == 0
    with closing(sqlite3.connect(local.data_dir / name)) as file:
        file.execute("PRAGMA user_version = 99")
    before = (local.data_dir / name).read_bytes()
    refused = local.cli("all", check=False)
    assert refused.returncode == 1
    assert "99" in refused.stderr and "newer" in refused.stderr
    assert (local.data_dir / name).read_bytes() == before


def test_tail_says_when_there_is_no_log(local):
    assert "there is no log in" in local.cli("tail", "runs", "--until-end", check=False).stderr
