import json
import os
import threading
from contextlib import ExitStack, contextmanager

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from flowcube_collector import catalog
from flowcube_collector.consumer import GroupMember
from flowcube_collector.kafka import KafkaPublisher
from flowcube_collector.store import Store
from flowcube_sketches.errors import InputError, LimitError, UnavailableError
from tests.support.clickhouse import new_database
from tests.support.command import FLOWCUBE, flowcube
from tests.support.kafka import PASSWORD, USER
from tests.support.processes import Process, eventually, free_ports
from tests.support.reports import START, answer, bulk, report, top_report


def send(settings, folder, reports):
    publisher = KafkaPublisher(settings, folder)
    publisher.publish(reports)
    publisher.flush()


@contextmanager
def collecting(settings, store, folder):
    member, stop = GroupMember(settings, folder), threading.Event()
    thread = threading.Thread(target=member.run, args=(store, stop))
    thread.start()
    try:
        yield member
    finally:
        stop.set()
        thread.join()


def test_junk_between_reports_is_set_aside(kafka_settings, store, tmp_path):
    send(kafka_settings, tmp_path, [top_report({80: 5})])
    producer = Producer({"bootstrap.servers": kafka_settings.brokers[0]})
    for junk in (b"junk", None):
        producer.produce(kafka_settings.topic, junk, b"talkers/edge-1")
    producer.flush()
    large = report(bulk(os.urandom(5 << 20)), intent="large", key=("vlan",))
    send(kafka_settings, tmp_path, [large, top_report({80: 7}, START + 10)])
    with collecting(kafka_settings, store, tmp_path):
        eventually(lambda: answer(store).totals.bytes == 12 and answer(store, "large").reports)
        eventually(lambda: catalog.dead_letters(store, 5)[0] == 2)
    assert all(letter.origin.startswith(kafka_settings.topic) for letter in catalog.dead_letters(store, 5)[1])


def test_offsets_are_not_committed_before_the_insert(kafka_settings, store, tmp_path):
    send(kafka_settings, tmp_path, [top_report({80: 5})])
    store.execute("RENAME TABLE reports TO away")
    with pytest.raises(UnavailableError):
        GroupMember(kafka_settings, tmp_path).run(store, threading.Event())
    store.execute("RENAME TABLE away TO reports")
    with collecting(kafka_settings, store, tmp_path):
        eventually(lambda: answer(store).totals.bytes == 5)


@pytest.mark.parametrize("login", ["PLAIN", "SCRAM-SHA-512", "certificate"])
def test_tls_with_each_way_to_sign_in(kafka, kafka_settings, store, tmp_path, monkeypatch, login):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    tls = {"ca_file": str(kafka.certificate)}
    if login == "certificate":
        tls |= {"cert_file": str(kafka.certificate), "key_file": str(kafka.key)}
        settings = kafka_settings.replace(brokers=kafka.mutual_tls, tls=tls)
    else:
        sasl = {"mechanism": login, "user": USER, "password": {"env": "KAFKA_PASSWORD"}}
        settings = kafka_settings.replace(brokers=kafka.sasl_tls, tls=tls, sasl=sasl)
    send(settings, tmp_path, [top_report({80: 5})])
    with collecting(settings, store, tmp_path):
        eventually(lambda: answer(store).totals.bytes == 5)


def test_a_failure_to_connect_names_its_cause(kafka, kafka_settings, tmp_path, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", "a guess")
    monkeypatch.setattr("flowcube_collector.kafka.PATIENCE", 1)
    guess = kafka_settings.replace(brokers=kafka.sasl_tls, sasl={"user": USER, "password": {"env": "KAFKA_PASSWORD"}})

    def fails_with(settings, words):
        with pytest.raises(UnavailableError) as failure:
            send(settings, tmp_path, [report()])
        assert "a guess" not in str(failure.value)
        return words in str(failure.value)

    for settings, words in [
        (guess.replace(tls={"ca_file": str(kafka.certificate)}), "invalid credentials"),
        (guess.replace(tls={}), "certificate verify failed"),
        (kafka_settings.replace(brokers=f"127.0.0.1:{free_ports(1)[0]}"), "Connection refused"),
    ]:
        eventually(lambda: fails_with(settings, words), 30)  # noqa: B023
    with pytest.raises(InputError, match=r"ssl\.ca\.location"):
        send(guess.replace(tls={"ca_file": "missing.crt"}), tmp_path, [report()])


def test_a_report_too_large_for_the_topic_costs_no_other(kafka_settings, store, tmp_path):
    admin = AdminClient({"bootstrap.servers": kafka_settings.brokers[0]})
    admin.create_topics([NewTopic(kafka_settings.topic, 1)])[kafka_settings.topic].result()
    large = report(bulk(os.urandom(2 << 20)), intent="large", key=("vlan",))
    with pytest.raises(LimitError, match=r"max\.message\.bytes"):
        send(kafka_settings, tmp_path, [top_report({80: 5}), large, top_report({80: 7}, START + 10)])
    with collecting(kafka_settings, store, tmp_path):
        eventually(lambda: answer(store).totals.bytes == 12)


def test_collectors_join_leave_and_die_under_load(kafka_settings, clickhouse_url, tmp_path):
    stop, rounds = threading.Event(), []

    def load():
        publisher = KafkaPublisher(kafka_settings, tmp_path)
        while not stop.wait(0.1) and len(rounds) < 3000:
            window = START + 10 * len(rounds)
            publisher.publish(top_report({80: 2, 53: 1}, window, device=f"d{n}", live=True) for n in range(16))
            publisher.flush()
            rounds.append(window)

    with new_database(clickhouse_url) as settings, Store(settings, tmp_path) as store, ExitStack() as running:
        sections = {"store": settings.plain, "kafka": kafka_settings.plain}
        (tmp_path / "flowcube.yaml").write_text(json.dumps(sections))

        def join():
            log = tmp_path / f"collector-{free_ports(1)[0]}.log"
            collector = running.enter_context(Process([FLOWCUBE, "-C", tmp_path, "collect"], log))
            eventually(lambda: "collecting from partitions" in log.read_text())
            return collector

        def progress():
            before = answer(store).reports
            eventually(lambda: answer(store).reports > before)

        thread = threading.Thread(target=load)
        thread.start()
        running.callback(stop.set)
        first, second = join(), join()
        progress()
        assert first.stop() == 0
        join()
        progress()
        second.kill()
        progress()
        stop.set()
        thread.join()
        eventually(lambda: answer(store).reports >= 16 * len(rounds))
        found = answer(store)
    assert (found.totals.bytes, found.flows[0].upper, found.gap) == (48 * len(rounds), 32 * len(rounds), False)


def test_collect_needs_kafka(tmp_path):
    (tmp_path / "flowcube.yaml").write_text("{}")
    assert "has no kafka section" in flowcube("-C", tmp_path, "collect", expect=1).stderr
