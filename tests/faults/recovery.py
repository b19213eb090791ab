"""After the last fault, every process must be back at work by itself."""

import time

from tests.faults.deployment import EDGES, INTENT, call
from tests.faults.host import PATIENCE
from tests.support.processes import eventually


def await_recovery(deployment):
    """Gives a second up to which all that the devices have measured is stored."""
    end = int(time.time()) + 2

    def awaited(what, condition):
        def holds():
            for process in (*deployment.services, deployment.front, *deployment.cluster.brokers):
                assert process.process.poll() is None, f"the process that wrote {process.log} ended by itself"
            return condition()

        try:
            return eventually(holds, PATIENCE)
        except AssertionError as error:
            error.add_note(f"while waiting for {what}")
            raise

    for device in deployment.devices.values():
        awaited(f"{device.name} to report its latest job", lambda d=device: _reports_after(deployment, d, end + 2))
    awaited("both collectors and the server to hold partitions", deployment.shares_the_topic)
    deployment.brokers.await_collected(deployment.kafka.group)
    awaited("the watcher to record every apply", lambda: not deployment.state.outbox())
    return end


def stop_cleanly(deployment):
    """SIGTERM ends each with code 0, and none has met an error that it did not expect."""
    for service in deployment.services:
        assert service.stop() == 0, f"{service.name} did not end cleanly"
    for log in deployment.logs.iterdir():
        _, found, trace = log.read_text().partition("Traceback")
        assert not found, f"{log} has a traceback{trace[:4000]}"


def _reports_after(deployment, device, second):
    reply = call(device.server, "/api/traffic", intent=INTENT, device=device.name, start=second, limit=1)
    jobs = reply.json()["jobs"] if reply else []
    return deployment.state.current().jobs([device.name])[0].hash in jobs if device.name in EDGES else jobs
