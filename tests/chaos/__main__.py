"""The long run. Its files stay behind if it finds a problem."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from chaos.run import Plan, run

parser = argparse.ArgumentParser(prog="chaos", description=__doc__)
for name, default in vars(Plan(faults=200, events=1_000_000, jobs=10_000, events_per_s=2_500)).items():
    parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default)
folder = Path(tempfile.mkdtemp(prefix="aspire-chaos-"))
result = run(Plan(**vars(parser.parse_args())), folder)
for name, count in sorted(result.faults.items()):
    print(f"{count:5}  {name}")
print(
    f"{result.faults.total()} faults, {result.events:,} events; a takeover after kill -9 took {result.takeover_s:.1f} s"
)
if result.problems:
    sys.exit("\n".join([*result.problems, f"The logs are in {folder}"]))
print("Nothing was lost, invented or counted twice.")
shutil.rmtree(folder)
