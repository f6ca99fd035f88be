"""Installs programs from conda-forge, each in its own cached environment. It needs `micromamba` on the PATH."""

import fcntl
import subprocess
from pathlib import Path

from tools import CACHE


def prefix(package: str) -> Path:
    """The environment that holds a package, such as "kustomize=5.8", installed on first use."""
    home = CACHE / package.replace("=", "-")
    installed = home / "installed.txt"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{home.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            subprocess.run(["micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", package], check=True)
            installed.write_text(package)
    return home
