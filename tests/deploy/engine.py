"""A Docker engine for one test run, and a compose project on it."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.namespaces import Namespace
from tests.support.processes import Process, eventually, free_ports

ROOT = Path(__file__).parents[2]


def what_is_missing():
    tools = ("dockerd", "docker", "docker-compose", "mmdebstrap", "nsenter", "ip", "mvn")
    return ", ".join([tool for tool in tools if not shutil.which(tool)] + ["root"] * (os.geteuid() != 0))


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


def start_engine(cleanup):
    """Start dockerd in a new network namespace, with its own folders. Gives the namespace and DOCKER_HOST."""
    namespace = Namespace(cleanup)
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="engine-")))
    host = f"unix://{folder}/socket"
    places = {"data-root": folder / "data", "exec-root": folder / "run", "pidfile": folder / "pid"}
    settings = {name: str(path) for name, path in places.items()} | {"hosts": [host], "cgroup-parent": namespace.name}
    (folder / "daemon.json").write_text(json.dumps(settings))
    # `ip netns exec` would hide the cgroups. With a mount namespace of its own, the engine leaves no mount behind.
    enter = ["nsenter", f"--net=/run/netns/{namespace.name}", "unshare", "--mount"]
    engine = Process([*enter, "dockerd", "--config-file", folder / "daemon.json"], folder / "log").start()
    cleanup.callback(_remove_cgroup, namespace.name)
    cleanup.callback(engine.stop)

    def answers():
        assert engine.process.poll() is None, engine.log.read_text()[-4000:]
        return subprocess.run(["docker", "-H", host, "version"], capture_output=True).returncode == 0

    eventually(answers)
    return namespace, host


def _remove_cgroup(name):
    for hierarchy in {path.resolve() for path in Path("/sys/fs/cgroup").glob(f"*/{name}")}:
        with suppress(OSError):
            hierarchy.rmdir()


class Project:
    def __init__(self, program, files, environment):
        (self.port,) = free_ports(1)
        self.environment = os.environ | environment | {"FLOWCUBE_PORT": str(self.port)}
        self.command = [*program, "--project-name", f"flowcube-test-{secrets.token_hex(4)}"]
        self.command += [word for file in files for word in ("--file", str(ROOT / file))]

    def __call__(self, *arguments, **options):
        return run(*self.command, *arguments, env=self.environment, **options)

    def health(self):
        """Of each service that runs."""
        return {row["Service"]: row["Health"] for row in map(json.loads, self("ps", "--format", "json").splitlines())}

    @contextmanager
    def up(self, log):
        """`docker compose up`, in the foreground. Leaving the block is Ctrl-C."""
        with Process([*self.command, "up"], log, env=self.environment, stdin=subprocess.DEVNULL) as process:
            yield process
            process.process.terminate()
            process.process.wait(180)
