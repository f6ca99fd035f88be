"""Records what this version stores, for every later version to open: record.py FORMAT_NAME

The topics and the state hold the same bytes on Kafka as in the local log, so a data folder covers both.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

import requests

from harness import Kafka, System, ago, free_port, wait_for

HERE = Path(__file__).parent


def completed(name: str, number: int, rows: int) -> dict[str, object]:
    times = {"started_at": ago(hours=20 - number / 2, minutes=5), "time": ago(hours=20 - number / 2)}
    return {
        "name": name,
        "owner": "Banana Squad",
        "status": "Completed",
        "run_id": str(number),
        "metrics": {"rows": rows},
        **times,
    }


def fill(system: System) -> None:
    system.start()
    for number in range(30):
        system.post(*(completed(name, number, 1000 + number * 7 % 20) for name in ("textbook", "adaptive")))
    system.post(completed("textbook", 30, 5) | {"started_at": ago(hours=6)})
    system.post({"name": "open", "status": "Started", "run_id": "1", "labels": {"server": "etl-1"}})
    system.post({"name": "first", "status": "Completed", "business_date": "2027-01-01"})
    system.cli("job", "mute", "textbook", "--for", "1h")
    note = {"about": "Job", "subject": "textbook", "text": "Loads the ledger"}
    requests.post(system.url("dashboard", "/api/v1/notes"), json=note).raise_for_status()
    for topic in ("outliers", "sla", "refreshes"):
        system.expect(topic)
    wait_for(lambda: "Loads the ledger" in requests.get(system.url("dashboard", "/api/v1/job?name=textbook")).text)
    assert system.stop() == 0


with tempfile.TemporaryDirectory() as folder:
    config = (HERE / "aspire.toml").read_text()
    with System(Path(folder)) as system:
        fill(system.configure(config))
    with System(Path(folder), Kafka(f"127.0.0.1:{free_port()}")) as cut_off:
        cut_off.start("sidecar").post(
            {"name": "open", "status": "Completed", "run_id": "1"},
            {"name": "second", "status": "Completed", "business_date": "2027-01-01"},
            completed("textbook", 0, 1000),
            completed("textbook", 38, 0),
            completed("adaptive", 38, 0),
        )
        assert cut_off.stop("sidecar") == 0
    with tarfile.open(HERE / f"{sys.argv[1]}.tar.xz", "w:xz") as archive:
        for file in sorted(system.data_dir.glob("*.sqlite*")):
            archive.add(file, file.name)
