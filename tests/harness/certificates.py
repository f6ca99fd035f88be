"""A certificate authority of a test's own."""

import subprocess
from pathlib import Path

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.cert, self.key = self._make("authority", 30, "-addext", "keyUsage=keyCertSign")

    def issue(self, name: str, hosts: str = "IP:127.0.0.1,DNS:localhost", days: int = 30) -> tuple[Path, Path]:
        """The certificate's file, and its key's."""
        extensions = ["-addext", f"subjectAltName={hosts}", "-addext", "basicConstraints=CA:FALSE"]
        return self._make(name, days, "-CA", str(self.cert), "-CAkey", str(self.key), *extensions)

    def _make(self, name: str, days: int, *more: str) -> tuple[Path, Path]:
        cert, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        command = ["openssl", "req", "-x509", *NEW_KEY, "-subj", f"/CN={name}", "-days", str(days), *more]
        subprocess.run([*command, "-out", str(cert), "-keyout", str(key)], check=True, capture_output=True)
        return cert, key
