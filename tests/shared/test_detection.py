"""The default method on the detection yardstick, through `aspire check`. Add -s to see the tables of docs/limits.md."""

import csv
import json
import os
import subprocess
import sys
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean

from harness import BINARY, ROOT

DETECTION = Path(os.environ.get("TEST_SHARED", ROOT.parent / "shared")) / "detection"
WEEK = 7 * 86_400


def read(name):
    with (DETECTION / name).open(newline="") as file:
        return list(csv.DictReader(file))


def test_faults_are_caught_with_few_false_alerts():
    command = [sys.executable, DETECTION / "evaluate.py", BINARY, "--json"]
    score = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    for group, figures in {"all": score, **score["groups"]}.items():
        print(f"{group:12}", *(f"{key} {figures[key]:.3f}" for key in ("precision", "recall", "f1", "fa_1000")))
    print(score["kinds"], score["median_delay"], score["f1_strict"], score["fa_1000_strict"], sep="\n")

    assert score["f1"] >= 0.83
    assert score["fa_1000"] <= 0.5
    caught, empty_loads = score["kinds"]["empty"]
    assert caught == empty_loads


def test_the_expected_value_beats_the_naive_forecasts(local):
    labels = read("labels.csv")
    groups = {r["series"]: r for r in labels if r["role"] == "series" and r["kind"] in ("duration", "daily", "hourly")}
    values = {(r["series"], int(r["time"])): float(r["value"]) for r in read("series.csv") if r["series"] in groups}
    with (local.folder / "events.jsonl").open("w") as events:
        for (name, time), value in values.items():
            event = {"name": name, "status": "Completed", "run_id": str(time), "metrics": {"size": value}}
            print(json.dumps(event | {"time": datetime.fromtimestamp(time, UTC).isoformat()}), file=events)
    for span in labels:
        if span["role"] in ("fault", "ignore") and span["series"] in groups:
            for time in range(int(span["start"]), int(span["end"]) + 1, int(span["step"])):
                values.pop((span["series"], time), None)

    misses = defaultdict(lambda: defaultdict(list))
    for record in map(json.loads, local.cli("check", "events.jsonl", "--json", timeout=600).stdout.splitlines()):
        if record["topic"] == "runs":
            name, time = record["name"], int(record["run_id"])
            value, last, week_ago = (values.get((name, time - back)) for back in (0, int(groups[name]["step"]), WEEK))
            if None not in (value, last, week_ago):
                guesses = (record["metrics"]["size"]["expected"], last, week_ago)
                misses[groups[name]["kind"]][name].append((value, *(abs(guess - value) for guess in guesses)))

    assert len(misses) == 3
    for group, series in misses.items():
        totals = [list(map(sum, zip(*runs, strict=True))) for runs in series.values()]
        adaptive, last, week_ago = (mean(100 * total[column] / total[0] for total in totals) for column in (1, 2, 3))
        print(f"{group:12} adaptive {adaptive:.1f}%  last run {last:.1f}%  a week before {week_ago:.1f}%")
        assert adaptive < min(last, week_ago)
