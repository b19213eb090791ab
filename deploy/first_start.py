"""Draws the deployment's secrets and makes its workspace. Whatever exists is left as it is.

Each folder of /secrets is a volume that only the services which need it mount. Their users differ, so any may read it.
"""

import hashlib
import os
import secrets
import shutil
import tempfile
from pathlib import Path

from flowcube_intents.starter import create_workspace


def keep(name: str, text: str) -> str:
    """What the file holds. A new one gets `text`, whole or not at all."""
    path = Path("/secrets", name)
    if not path.exists():
        with (draft := path.with_suffix(".draft")).open("w") as file:
            print(text, file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(path)
    return path.read_text().strip()


def draw(name: str) -> str:
    return keep(name, secrets.token_hex(24))


def main() -> None:
    for name in ("agent/token", "store/password", "grafana/admin-password"):
        draw(name)
    module, password = "org.apache.kafka.common.security.plain.PlainLoginModule", draw("agent/kafka-password")
    keep("agent/kafka.jaas", f'KafkaServer {{ {module} required user_flowcube="{password}"; }};')
    # ClickHouse's image runs this when its volume is new.
    digest = hashlib.sha256(draw("grafana/clickhouse-password").encode()).hexdigest()
    keep(
        "store/grafana.sql",
        f"CREATE USER IF NOT EXISTS grafana IDENTIFIED WITH sha256_hash BY '{digest}' SETTINGS readonly = 2;\n"
        "GRANT SELECT ON flowcube.* TO grafana;",
    )
    if not Path("inventory.yaml").exists():
        with tempfile.TemporaryDirectory() as starter:
            create_workspace(Path(starter))
            Path(starter, "flowcube.yaml").unlink()  # That one comes from the compose file.
            Path(starter).chmod(0o755)
            shutil.copytree(starter, Path(), dirs_exist_ok=True)


if __name__ == "__main__":
    main()
