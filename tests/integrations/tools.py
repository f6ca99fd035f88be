"""Installs the third-party Python tools of the integration tests, each in its own cached environment.

`python tools.py airflow dbt` installs them ahead of a test run.
"""

import fcntl
import subprocess
import sys
from pathlib import Path

CACHE = Path.home() / ".cache" / "aspire-servers"
REQUIREMENTS = {
    "airflow": [
        "apache-airflow==3.4.1",
        "apache-airflow-providers-openlineage==2.20.3",
        "apache-airflow-providers-standard",
    ],
    # Later versions of dbt-duckdb download a binary while they install.
    "dbt": ["dbt-core==1.10.*", "dbt-duckdb<1.10", "openlineage-dbt==1.54.0"],
}


def bin_dir(tool: str) -> Path:
    """The folder that holds the tool's commands and its `python`, installed on first use."""
    home = CACHE / tool
    installed = home / "installed.txt"
    wanted = "\n".join(REQUIREMENTS[tool])
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{tool}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_text() != wanted:
            subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
            subprocess.run([home / "bin" / "pip", "install", "--quiet", "--no-compile", *REQUIREMENTS[tool]], check=True)
            installed.write_text(wanted)
    return home / "bin"


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(bin_dir(name))
