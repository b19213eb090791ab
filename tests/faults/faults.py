"""Each kind of fault. A function injects one, lifts it, and returns once its target can take the next.

Lifting is all the help that there is: a process that was killed is started again, as a supervisor would.
"""

import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.faults import host
from tests.faults.deployment import INTENT_FILE, call, intent, workspace
from tests.faults.host import PATIENCE, Service
from tests.support.command import flowcube
from tests.support.processes import eventually

UNREPORTED = 10
"""How many seconds a killed agent may not have reported yet. It takes 2.25 s unless the machine is busy."""
CATCHING_UP = 5
"""Seconds after a freeze in which an agent reports its backlog. A kill within them would rightly lose all of it."""


def kill_service(deployment, random, service):
    with _killed(deployment, service):
        time.sleep(random.uniform(0, 3))


def restart_service(deployment, random, service):
    """As in an upgrade: SIGTERM, which loses only the time that the process is away."""
    stopped = time.time()
    assert service.stop() == 0, f"{service.name} did not end cleanly"
    _revive(deployment, service, stopped - 1)


def kill_broker(deployment, random):
    broker = random.choice(deployment.cluster.brokers)
    broker.kill()
    time.sleep(random.uniform(1, 12))
    broker.start()
    deployment.brokers.await_in_sync()


def kill_store(deployment, random):
    deployment.front.kill()
    time.sleep(random.uniform(1, 5))
    deployment.front.start().wait_until_listening()


def freeze(deployment, random, process):
    """At times for longer than a capture ring holds, and than the group waits for a collector."""
    with host.frozen(process):
        time.sleep(random.uniform(2, 9))
    time.sleep(CATCHING_UP)


def cut_service(deployment, random, service):
    _cut(deployment, random, service.packets)


def cut_store(deployment, random):
    _cut(deployment, random, f"tcp dport {deployment.front.port}")


def cut_broker(deployment, random):
    _cut(deployment, random, f"tcp dport {random.choice(deployment.cluster.brokers).port}")
    deployment.brokers.await_in_sync()


def fill_store_disk(deployment, random):
    host.fill(deployment.store_disk, random.uniform(2, 6))


def fill_server_disk(deployment, random):
    host.fill(deployment.server.workspace, random.uniform(2, 6))


def fill_agent_disk(deployment, random, service):
    host.fill(service.workspace, random.uniform(2, 6))
    # What had to wait in memory would be lost to a kill, and rightly.
    eventually(
        lambda: (reply := call(service, "/metrics")) and "flowcube_agent_spool_bytes 0.0" in reply.text, PATIENCE
    )


def rebalance(deployment, random):
    """One more collector joins the group, works, and leaves."""
    with deployment.collector("guest") as guest:
        guest.wait_until_ready()
        time.sleep(random.uniform(0, 3))
        assert guest.stop() == 0, "a collector did not end cleanly"


def replay(deployment, random):
    """A collector of a new group stores the whole topic again, from offset 0."""
    group = f"replay-{random.randbytes(4).hex()}"
    with deployment.collector("replay", group=group):
        deployment.brokers.await_collected(group)


def deliver_late(deployment, random):
    deployment.mail.send_late(random, 6)


def send_corrupt(deployment, random):
    deployment.mail.send_corrupt(random)


def send_oversized(deployment, random):
    deployment.mail.send_oversized(random)


def interrupt_migration(deployment, random):
    """Kill a command, and with it the embedded engine, among the statements that set up a new store."""
    folder, wanted = deployment.folder / "migration", _schema(deployment.solo.workspace)
    for _ in range(5):
        shutil.rmtree(folder, ignore_errors=True)
        tables = random.randrange(1, len(wanted) - 2)
        with Service(workspace(folder), ["changes"], deployment.logs / "migration.log", ready=""):
            _watch(lambda tables=tables: len(_definitions(folder)) >= tables)
        if len(_definitions(folder)) < len(wanted):
            flowcube("-C", folder, "changes")
            assert _schema(folder) == wanted, f"a migration that was killed after {tables} tables did not resume"
            return
    raise AssertionError("every migration was over before it could be killed")


def interrupt_apply(deployment, random):
    """Kill the server once it has saved the file, is in the transaction, or has committed. Then apply again."""
    server, head = deployment.server, deployment.state.head()
    text, journal = intent(days=30 + head), server.workspace / ".flowcube" / "state.sqlite-journal"
    request = {"edits": [{"file": INTENT_FILE, "text": text}], "reason": f"number {head + 1}"}
    moment = random.choice(
        [lambda: (server.workspace / INTENT_FILE).read_text() == text, journal.exists, lambda: False]
    )
    with ThreadPoolExecutor(1) as background:
        applying = background.submit(call, server, "/api/apply", request)
        _watch(lambda: moment() or applying.done())
        with _killed(deployment, server):
            applying.result()
    eventually(lambda: call(server, "/api/apply", request), PATIENCE)
    assert deployment.state.head() == head + 1, "an apply that was killed and repeated is not one changeset"


@contextmanager
def _killed(deployment, service):
    assert service.process.poll() is None, f"{service.name} ended by itself"
    killed = time.time()
    service.kill()
    yield
    _revive(deployment, service, killed - UNREPORTED)


def _revive(deployment, service, unwatched_since):
    service.start()
    if service not in deployment.collectors:  # Those are ready only while Kafka and the store are.
        service.wait_until_ready()
    for device in deployment.devices.values():
        if device.agent is service:
            device.outages.append((unwatched_since, time.time() + 1))


def _cut(deployment, random, packets):
    """At times for longer than a publisher waits for Kafka."""
    with host.cut(deployment.namespace, packets, one_way=random.random() < 0.5):
        time.sleep(random.uniform(2, 13))


def _watch(condition):
    """Wait for something that is soon over."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def _definitions(folder):
    return list((folder / ".flowcube" / "store" / "metadata" / "flowcube").glob("*.sql"))


def _schema(folder):
    return {file.name: re.sub(r"UUID '.*?'", "", file.read_text()) for file in _definitions(folder)}
