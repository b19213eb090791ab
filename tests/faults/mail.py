"""Messages that the harness itself puts on the topic: late reports, and ones that cannot be read."""

import time

from confluent_kafka import Producer
from msgspec.structs import replace

from flowcube_collector import wire
from flowcube_collector.kafka import MAX_BATCH_BYTES
from tests.faults.host import PATIENCE
from tests.faults.wire import PORTS
from tests.support.reports import top_report

DEVICES = ("late-1", "late-2")
DAY = 86400


class Mail:
    """`reports` are all that it has sent, by identity, and `unreadable` is where each bad message lies."""

    def __init__(self, kafka, job):
        self.reports, self.unreadable = {}, set()
        self._kafka, self._job = kafka, job
        config = {"enable.idempotence": True, "compression.type": "zstd", "message.max.bytes": 2 * MAX_BATCH_BYTES}
        self._producer = Producer({"bootstrap.servers": ",".join(kafka.brokers), "log_level": 2} | config)
        # Two in one hour and two in one minute, so that buckets of every span have several children.
        first = int(time.time()) // DAY * DAY - 2 * DAY
        self._minutes = [first, first + 60, first + 600, first + 7200, first + DAY, first + DAY + 3600]

    def send_late(self, random, count):
        """Reports for buckets that may be rolled up already, shuffled among copies of earlier ones."""
        minutes = [*self._minutes, int(time.time()) // 60 * 60 - 120]
        fresh = [self._report(random, random.choice(minutes) + random.randrange(60)) for _ in range(count)]
        self.reports |= {report.identity: report for report in fresh}
        reports = fresh + random.choices(list(self.reports.values()), k=count // 2)
        random.shuffle(reports)
        self._send(random, map(wire.encode, reports))

    def send_corrupt(self, random):
        report = self._report(random, self._minutes[0])
        whole = wire.encode(report)
        middle = len(whole) // 2
        messages = [
            None,
            random.randbytes(200),
            whole[: random.randrange(len(whole))],
            whole[:middle] + bytes([whole[middle] ^ 0xFF]) + whole[middle + 1 :],
            wire.MAGIC + bytes([wire.VERSION + 1]) + whole[4:],
            wire.encode(replace(report, bytes=0)),
        ]
        self.unreadable |= self._send(random, messages)

    def send_oversized(self, random):
        """One message past the limit, and a small one that expands past the other limit."""
        header = wire.MAGIC + bytes([wire.VERSION])
        messages = header + bytes(wire.MAX_MESSAGE_BYTES), header + wire.zstd.compress(bytes(wire.MAX_REPORT_BYTES + 1))
        self.unreadable |= self._send(random, messages)

    def _report(self, random, window):
        truth = {port: random.randrange(1, 10**6) for port in random.sample(PORTS, 800)}
        job = self._job
        place = {"intent": job.intent, "device": random.choice(DEVICES), "stream": random.randbytes(8).hex()}
        return top_report(truth, window, every=job.every, job=job.hash, meaning=job.meaning, **place)

    def _send(self, random, messages):
        """Each goes to any partition, so no order holds. Gives their places once the brokers have them."""
        outcomes = []
        for message in messages:
            partition = random.randrange(self._kafka.partitions)
            self._producer.produce(
                self._kafka.topic, message, partition=partition, on_delivery=lambda *outcome: outcomes.append(outcome)
            )
        assert not self._producer.flush(PATIENCE), "Kafka takes no messages"
        assert not any(error for error, _ in outcomes), outcomes
        return {f"{sent.topic()}/{sent.partition()}/{sent.offset()}" for _, sent in outcomes}
