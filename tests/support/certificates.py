import subprocess
from pathlib import Path


def self_signed(folder: Path, name: str = "server") -> tuple[Path, Path, Path]:
    """A certificate for 127.0.0.1 that is its own authority, its key, and a file with both."""
    certificate, key, both = (folder / f"{name}.{ending}" for ending in ("crt", "key", "pem"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-subj", f"/CN={name}", "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    both.write_text(key.read_text() + certificate.read_text())
    return certificate, key, both
