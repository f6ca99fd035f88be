"""Times `aspire emit`, `aspire run` and `aspire verify`. Usage: publish.py PATH_TO_ASPIRE"""

from __future__ import annotations

import hashlib
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS = 3_000_000
FIELDS = [
    {"name": "id", "type": "integer", "constraints": {"required": True}},
    {"name": "day", "type": "date", "constraints": {"minimum": "2020-01-01"}},
    {"name": "country", "constraints": {"enum": ["GB", "IE", "FR"]}},
    {"name": "product", "constraints": {"maxLength": 40}},
    {"name": "quantity", "type": "integer", "constraints": {"minimum": 1, "maximum": 99}},
    {"name": "amount", "type": "number", "constraints": {"minimum": 0}},
]


def measure(command: list[str], times: int, folder: Path, environment: dict[str, str]) -> tuple[float, float]:
    """The median seconds, and the peak memory in MB. The command must succeed."""
    seconds, peak = [], 0.0
    for _ in range(times):
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{command} returned {process.returncode}")
        peak = max(peak, usage.ru_maxrss / 1000)
    return statistics.median(seconds), peak


def write_delivery(folder: Path) -> int:
    draw = random.Random(1)
    tails = [
        f",2027-01-{draw.randint(1, 28):02},{draw.choice(['GB', 'IE', 'FR'])},"
        f'"Product {draw.randint(1, 99999)}, large",{draw.randint(1, 99)},{draw.uniform(0, 999):.2f}\n'
        for _ in range(10_000)
    ]
    with (folder / "sales.csv").open("w") as file:
        file.write("id,day,country,product,quantity,amount\n")
        file.writelines(f"{row}{tails[row % len(tails)]}" for row in range(ROWS))
    with (folder / "sales.csv").open("rb") as data:
        digest = hashlib.file_digest(data, "sha256").hexdigest()
    size = (folder / "sales.csv").stat().st_size
    (folder / "sales.ctl").write_text(f"records={ROWS}\nsize={size}\nsha256={digest}\n")
    (folder / "schema.json").write_text(json.dumps({"fields": FIELDS}))
    (folder / "keyed.json").write_text(json.dumps({"fields": FIELDS, "primaryKey": "id"}))
    return size


def main(aspire: str, folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    (folder / "bench.toml").write_text(f'data_dir = "data"\n[sidecar]\nlisten = "{address}"\n')
    environment = {"PATH": os.environ["PATH"], "ASPIRE_URL": f"http://{address}", "ASPIRE_OUTBOX": str(folder / "out")}
    quiet = subprocess.DEVNULL
    sidecar = subprocess.Popen([aspire, "sidecar", "--config", "bench.toml"], cwd=folder, env=environment, stderr=quiet)
    try:
        emit = [aspire, "emit", "Bload1", "Completed", "--rows", "10", "--strict"]
        while subprocess.run(emit, cwd=folder, env=environment, stderr=quiet, check=False).returncode:
            if sidecar.poll() is not None:
                sys.exit("the sidecar did not start")
            time.sleep(0.1)
        print("| command | median time | speed | peak memory |\n|---|---|---|---|")
        for title, command in [
            ("`emit`, acknowledged", emit),
            ("`run` of `true`, both events acknowledged", [aspire, "run", "Bload2", "--strict", "--", "true"]),
        ]:
            print(f"| {title} | {measure(command, 100, folder, environment)[0] * 1000:.1f} ms | | |")
        megabytes = write_delivery(folder) / 1e6
        for title, options in [
            ("count, size and SHA-256", []),
            ("those and a schema of 6 fields", ["--schema", "schema.json"]),
            ("those and a primary key", ["--schema", "keyed.json"]),
        ]:
            command = [aspire, "verify", "sales.csv", "--control", "sales.ctl", "--strict", *options]
            seconds, peak = measure(command, 3, folder, environment)
            speed = megabytes / seconds
            print(f"| `verify` {megabytes:.0f} MB: {title} | {seconds:.2f} s | {speed:.0f} MB/s | {peak:.0f} MB |")
    finally:
        sidecar.terminate()
        sidecar.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(str(Path(sys.argv[1]).resolve()), Path(scratch))
