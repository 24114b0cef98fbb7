import contextlib
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from driftmill.config import Config
from driftmill.devbroker import java
from driftmill.devbroker.broker import BrokerUnavailable, LocalBroker
from driftmill.errors import UserError
from driftmill.kafka.connection import consumer_settings, producer_settings
from tests.programs import free_port, running_broker, unavailable

BROKER = [sys.executable, "-m", "driftmill", "broker"]


@contextlib.contextmanager
def broker_command(scratch, *arguments):
    try:
        java.find_java()
        java.fetch_jars()
    except BrokerUnavailable as error:
        unavailable(str(error))
    command = [*BROKER, "--port", str(free_port()), *arguments]
    with psutil.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        try:
            assert b"is ready at 127.0.0.1:" in process.stdout.readline()
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def still_running(processes):
    running = []
    for process in psutil.wait_procs(processes, timeout=5)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


def test_only_committed_messages_come_back_after_a_crash():
    with running_broker() as kafka:
        config = Config(broker=kafka.address)
        producer = Producer(producer_settings(config) | {"transactional.id": "t"})
        producer.init_transactions(60)
        for value, end in [(b"aborted", producer.abort_transaction), (b"kept", producer.commit_transaction)]:
            producer.begin_transaction()
            producer.produce("topic", value)
            producer.flush(60)
            end(60)
        kafka.kill()
        assert not kafka.running
        kafka.start()
        consumer = Consumer(consumer_settings(config, "group"))
        consumer.assign([TopicPartition("topic", 0, 0)])
        assert consumer.poll(60).value() == b"kept"
        consumer.close()
        directory = kafka.directory
        guard = psutil.Process(kafka._guard.pid)
        java = guard.children()
        guard.kill()
    assert still_running(java) == []
    assert not directory.exists()


def test_it_listens_on_loopback_and_leaves_nothing_behind_a_killed_parent(tmp_path):
    with broker_command(tmp_path) as process:
        children = process.children(recursive=True)
        sockets = [each for child in children for each in child.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        assert list(tmp_path.iterdir())
        process.kill()
    assert still_running(children) == []
    assert list(tmp_path.iterdir()) == []


def test_a_directory_serves_one_broker_and_outlasts_it(tmp_path):
    directory = tmp_path / "données du broker"
    with broker_command(tmp_path, "--dir", str(directory)) as process:
        with pytest.raises(UserError, match="another broker is using"):
            LocalBroker(directory=directory).start()
        children = process.children(recursive=True)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    assert still_running(children) == []
    assert (directory / "kafka-data" / "meta.properties").exists()


def test_a_busy_port_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        result = subprocess.run([*BROKER, "--port", str(port)], capture_output=True, text=True)
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert f"127.0.0.1:{port}: address already in use" in line


@pytest.mark.parametrize(
    ("banner", "message"),
    [
        ('openjdk version "11.0.2" 2019-01-15', "is Java 11"),
        ('java version "1.8.0_391"', "is Java 8"),
        ("Unable to locate a Java Runtime.", "none is installed"),
    ],
)
def test_an_unfit_java_is_named(tmp_path, monkeypatch, banner, message):
    java = tmp_path / "java"
    java.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
    java.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(BrokerUnavailable, match=message):
        LocalBroker().start()


def test_a_failed_download_leaves_no_cache(tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError("no network")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "driftmill" / "kafka-unfinished-earlier").mkdir(parents=True)
    monkeypatch.setattr("jgo.util.http.get", offline)
    with pytest.raises(BrokerUnavailable, match=r"cannot fetch the jars.*no network"):
        java.fetch_jars()
    assert [path.name for path in (tmp_path / "driftmill").iterdir()] == ["kafka.lock"]
