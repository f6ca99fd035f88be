"""Times `aspire emit`, `aspire run` and `aspire verify`."""

import hashlib
import json
import random
import statistics
import tempfile
from pathlib import Path

import measure

from harness import BINARY, System

ROWS = 3_000_000
FIELDS = [
    {"name": "id", "type": "integer", "constraints": {"required": True}},
    {"name": "day", "type": "date", "constraints": {"minimum": "2020-01-01"}},
    {"name": "country", "constraints": {"enum": ["GB", "IE", "FR"]}},
    {"name": "product", "constraints": {"maxLength": 40}},
    {"name": "quantity", "type": "integer", "constraints": {"minimum": 1, "maximum": 99}},
    {"name": "amount", "type": "number", "constraints": {"minimum": 0}},
]


def median_of(times: int, system: System, *arguments: str) -> tuple[float, float]:
    """Seconds, and peak MB."""
    taken = [measure.command([BINARY, *arguments], cwd=system.folder, env=system.env) for _ in range(times)]
    return statistics.median(seconds for seconds, _ in taken), max(peak for _, peak in taken)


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


def main(system: System) -> None:
    print("| Command | Median time | Speed | Peak memory |\n|---|---|---|---|")
    for title, arguments in [
        ("`emit`, acknowledged", ["emit", "Bload1", "Completed", "--rows", "10", "--strict"]),
        ("`run` of `true`, both events acknowledged", ["run", "Bload2", "--strict", "--", "true"]),
    ]:
        print(f"| {title} | {median_of(100, system, *arguments)[0] * 1000:.1f} ms | | |")
    megabytes = write_delivery(system.folder) / 1e6
    for title, options in [
        ("count, size and SHA-256", []),
        ("those and a schema of 6 fields", ["--schema", "schema.json"]),
        ("those and a primary key", ["--schema", "keyed.json"]),
    ]:
        seconds, peak = median_of(3, system, "verify", "sales.csv", "--control", "sales.ctl", "--strict", *options)
        speed = megabytes / seconds
        print(f"| `verify` {megabytes:.0f} MB: {title} | {seconds:.2f} s | {speed:.0f} MB/s | {peak:.0f} MB |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, System(Path(scratch)) as installation:
        main(installation.start("sidecar"))
