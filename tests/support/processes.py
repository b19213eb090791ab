"""Servers that a test starts, kills and starts again, and waiting for things to happen."""

import socket
import subprocess
import time
from contextlib import ExitStack


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [held.getsockname()[1] for held in sockets]


def eventually(condition, seconds=120):
    """Poll until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.1)
    return result


class Process:
    """A command whose output goes to the file `log`. As a context, it is started and at last killed."""

    def __init__(self, command, log, port=None, **options):
        self.command, self.log, self.port, self.options = [str(word) for word in command], log, port, options
        self.process = None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.options)
        return self

    def wait_until_listening(self):
        def listening():
            assert self.process.poll() is None, self.log.read_text()[-4000:]
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        eventually(listening)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
