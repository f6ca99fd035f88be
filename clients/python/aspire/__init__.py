"""Publishes the status of loads and data-quality checks to an ASPIRE events sidecar.

with aspire.run("Bload1") as r:
    r.rows = load()
"""

from ._client import Client, DeliveryError
from ._run import Run, check, emit, run

__all__ = ["Client", "DeliveryError", "Run", "check", "emit", "run"]
