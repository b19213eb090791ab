"""Real Apache Kafka in KRaft mode, from Maven Central. It needs `java` and `mvn`."""

import hashlib
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from tests.support.certificates import self_signed
from tests.support.processes import Process, free_ports

POM = Path(__file__).with_name("pom.xml")
USER, PASSWORD = "flowcube", "only-for-tests"
JAVA = ["java", "-Xms64m", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
JAVA += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]


def jars() -> Path:
    """The folder of the broker's jars, which are fetched once per user."""
    cache = platformdirs.user_cache_path("flowcube-tests", ensure_exists=True)
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    with FileLock(cache / "kafka.lock"):
        if not folder.exists():
            partial = tempfile.mkdtemp(dir=cache)
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
            subprocess.run(["mvn", "-q", "-B", "-f", POM, goal, f"-DoutputDirectory={partial}"], check=True)
            Path(partial).rename(folder)
    return folder


@dataclass
class Cluster:
    """The addresses of each listener. `mutual_tls` accepts clients that show `certificate` and `key`."""

    brokers: list[Process]
    plain: list[str]
    sasl_tls: list[str]
    mutual_tls: list[str]
    certificate: Path
    key: Path


@contextmanager
def kafka_cluster(folder: Path, size: int = 1) -> Iterator[Cluster]:
    """Running brokers on loopback, each also a controller."""
    names = ("PLAINTEXT", "SASL_SSL", "SSL", "CONTROLLER")
    free = iter(free_ports(size * len(names)))
    ports = [{name: next(free) for name in names} for _ in range(size)]
    certificate, key, both = self_signed(folder)
    java = [*JAVA, "-cp", str(jars() / "*")]
    with ExitStack() as running:
        brokers = []
        for node, listeners in enumerate(ports):
            login = "org.apache.kafka.common.security.{} required {};"
            settings = {
                "process.roles": "broker,controller",
                "node.id": node,
                "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{p['CONTROLLER']}" for n, p in enumerate(ports)),
                "controller.listener.names": "CONTROLLER",
                "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in listeners.items()),
                "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL",
                "log.dirs": folder / f"kafka-{node}",
                "offsets.topic.replication.factor": min(3, size),
                "offsets.topic.num.partitions": 1,
                "group.initial.rebalance.delay.ms": 0,
                "log.cleaner.dedupe.buffer.size": 2 << 20,
                "log.index.size.max.bytes": 1 << 20,
                "num.network.threads": 1,
                "num.io.threads": 2,
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": both,
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": certificate,
                "listener.name.ssl.ssl.client.auth": "required",
                "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
                "listener.name.sasl_ssl.plain.sasl.jaas.config": login.format(
                    "plain.PlainLoginModule", f'user_{USER}="{PASSWORD}"'
                ),
                "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login.format("scram.ScramLoginModule", ""),
            }
            file = folder / f"kafka-{node}.properties"
            file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
            scram = f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"
            prepare = [
                "kafka.tools.StorageTool",
                "format",
                "-t",
                "Zmxvd2N1YmUtdGVzdGluZw",
                "-c",
                str(file),
                "-S",
                scram,
            ]
            subprocess.run([*java, *prepare], check=True, stdout=subprocess.DEVNULL)
            broker = Process([*java, "kafka.Kafka", file], folder / f"kafka-{node}.log", listeners["PLAINTEXT"])
            brokers.append(running.enter_context(broker))
        for broker in brokers:
            broker.wait_until_listening()
        plain, sasl_tls, mutual_tls = ([f"127.0.0.1:{node[name]}" for node in ports] for name in names[:3])
        yield Cluster(brokers, plain, sasl_tls, mutual_tls, certificate, key)
