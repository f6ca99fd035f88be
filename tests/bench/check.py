"""Times `aspire check` on a CSV run log of a million rows. Usage: check.py PATH_TO_ASPIRE [ROWS]"""

import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

JOBS = 5000


def write_log(path: Path, rows: int) -> None:
    """Daily runs. One in a hundred is slow, and one in a hundred is short of rows."""
    draw = random.Random(1)
    sizes = [(draw.uniform(60, 1200), 10 ** draw.uniform(3, 7)) for _ in range(JOBS)]
    with path.open("w") as log:
        log.write("name,run_id,status,started_at,time,rows\n")
        for row in range(rows):
            day, job = divmod(row, JOBS)
            usual_seconds, usual_rows = sizes[job]
            start = datetime(2026, 1, 5) + timedelta(days=day, seconds=job)
            seconds = round(usual_seconds * draw.gauss(1, 0.04) * (2 if draw.random() < 0.01 else 1))
            count = round(usual_rows * draw.gauss(1, 0.05) * (0.2 if draw.random() < 0.01 else 1))
            log.write(f"load_table_{job},run{day},Completed,{start},{start + timedelta(seconds=seconds)},{count}\n")


def measure(command: list[str]) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes."""
    began = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(binary: str, rows: str = "1000000") -> None:
    with tempfile.TemporaryDirectory() as folder:
        log, config = Path(folder, "runs.csv"), Path(folder, "aspire.toml")
        write_log(log, int(rows))
        print("| method | output | seconds | CPU seconds | peak MB |\n|---|---|---|---|---|")
        for method, flags in [("adaptive", []), ("three_sigma", []), ("adaptive", ["--json"])]:
            config.write_text(f'[[job]]\nmatch = "*"\nmethod = "{method}"\n')
            seconds, cpu, peak = measure([binary, "check", str(log), "--config", str(config), *flags])
            print(f"| {method} | {'JSON' if flags else 'table'} | {seconds:.1f} | {cpu:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
