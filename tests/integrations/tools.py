"""Installs the third-party Python tools of the integration tests, each in its own cached environment.

`python tools.py airflow dbt` installs them ahead of a test run.
"""

import fcntl
import subprocess
import sys
import zlib
from pathlib import Path

CACHE = Path.home() / ".cache" / "aspire-servers"
REQUIREMENTS = {
    "airflow": [
        "apache-airflow==3.4.1",
        "apache-airflow-providers-openlineage==2.20.3",
        "apache-airflow-providers-sqlite",
        "apache-airflow-providers-standard",
    ],
    # Later versions of dbt-duckdb download a binary while they install.
    "dbt": ["dbt-core==1.10.*", "dbt-duckdb<1.10", "openlineage-dbt==1.54.0"],
}


def bin_dir(tool: str) -> Path:
    """The folder that holds the tool's commands and its `python`, installed on first use."""
    home = CACHE / tool
    installed = home / f"installed-{zlib.crc32(' '.join(REQUIREMENTS[tool]).encode()):08x}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{tool}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run(
                [home / "bin" / "pip", "install", "--quiet", "--no-compile", *REQUIREMENTS[tool]], check=True
            )
            installed.touch()
    return home / "bin"


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(bin_dir(name))
