"""Points every command and scenario at a live application's topic and groups, on Kafka."""

import threading
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from support import linerate
from support.kafka import started_kafka
from support.programs import ROOT, eventually, running

pytestmark = [pytest.mark.light, pytest.mark.usefixtures("in_tmp_path")]

SCENARIOS = sorted(path.stem for path in (ROOT / "scenarios").glob("*.toml"))
SERIES = [
    "run --repeat 2",
    "run --sweep linger=1ms,5ms",
    "run --find-max",
    "run --chaos-command true",
    "ab --new=--linger=5ms",
]
TOPIC = "orders"
LIVE_GROUP = "billing"
RESTING_GROUP = "audit"
PARTITIONS = range(3)
RESTING_OFFSET = 7
HEARTBEAT_SECONDS = 3


class Application:
    """Writes a numbered record every 10 ms, and reads them in a group. A second group has commits and no members."""

    def __init__(self, brokers: str) -> None:
        self.cluster = {"bootstrap.servers": brokers}
        self.admin = AdminClient(self.cluster)
        self.sent = 0
        self.received: list[int] = []
        self.assignments = 0
        # Whoever holds it keeps the application from writing.
        self.writing = threading.Lock()
        self.is_over = threading.Event()
        self.thread = threading.Thread(target=self.work, daemon=True)
        self.resting = Consumer(self.cluster | {"group.id": RESTING_GROUP})
        self.resting_offsets = [TopicPartition(TOPIC, partition, RESTING_OFFSET) for partition in PARTITIONS]

    def start(self) -> None:
        self.admin.create_topics([NewTopic(TOPIC, len(PARTITIONS))])[TOPIC].result()
        self.thread.start()
        eventually("the application reads", lambda: len(self.received) > len(PARTITIONS) * RESTING_OFFSET)
        self.resting.commit(offsets=self.resting_offsets, asynchronous=False)

    def stop(self) -> None:
        self.is_over.set()
        self.resting.close()
        self.thread.join(60)

    def work(self) -> None:
        producer = Producer(self.cluster | {"enable.idempotence": True})
        consumer = Consumer(
            self.cluster | {"group.id": LIVE_GROUP, "auto.offset.reset": "earliest", "auto.commit.interval.ms": 200}
        )
        consumer.subscribe([TOPIC], on_assign=self.count_assignment)
        while not self.is_over.wait(0.01):
            if self.writing.acquire(blocking=False):
                producer.produce(TOPIC, str(self.sent), partition=self.sent % len(PARTITIONS))
                self.sent += 1
                self.writing.release()
            producer.poll(0)
            self.received += [
                int(message.value() or b"") for message in consumer.consume(100, 0) if not message.error()
            ]
        consumer.close()

    def count_assignment(self, *_: object) -> None:
        self.assignments += 1

    def assert_undisturbed(self) -> None:
        with self.writing:
            eventually("the application catches up", lambda: len(self.received) >= self.sent)
            assert sorted(self.received) == list(range(self.sent)), "it must get each of its records once"
            logs = [self.resting.get_watermark_offsets(partition, timeout=30) for partition in self.resting_offsets]
            assert sum(start for start, _ in logs) == 0, "its topic has lost records"
            assert sum(end for _, end in logs) == self.sent, "its topic holds the records of others"
        assert self.assignments == 1, "its group has rebalanced"
        commits = self.resting.committed(self.resting_offsets, timeout=30)
        assert {commit.offset for commit in commits} == {RESTING_OFFSET}, "the resting group has moved"


@pytest.fixture(scope="module")
def kafka():
    with started_kafka() as kafka:
        yield kafka


@pytest.fixture(scope="module")
def application(kafka):
    application = Application(kafka.brokers)
    try:
        application.start()
        yield application
        # A member hears of a rebalance only with its next heartbeat, which may follow the last test.
        time.sleep(HEARTBEAT_SECONDS + 1)
        application.assert_undisturbed()
    finally:
        application.stop()


def attempt(kafka, line):
    return linerate.attempt(f"{line} --brokers {kafka.brokers}", timeout=120)


def careless_writers() -> Iterator[str]:
    loads = [f"{command} {scenario}" for command in ["run", "produce"] for scenario in SCENARIOS]
    others = ["run --worker 1/2 --start-at SOON", f"run --watch-group {LIVE_GROUP}", "run --transaction-every 10"]
    for line in [*loads, *SERIES, *others]:
        yield f"{line} --topic {TOPIC}"
    yield "run streams.toml"


def careless_readers() -> Iterator[str]:
    yield from (f"run {scenario}" for scenario in SCENARIOS if scenario != "warehouse")
    yield from SERIES
    yield "run --group-protocol consumer"
    yield f"run --topic {TOPIC} --shared-topic"
    yield f"consume --topic {TOPIC}"


@pytest.mark.parametrize("line", list(careless_writers()))
def test_writing_to_its_topic_is_refused(kafka, application, line):
    Path("streams.toml").write_text(f"rate = '10/s'\n[[stream]]\ntopic = '{TOPIC}'\n[[stream]]\n")
    done = attempt(kafka, line.replace("SOON", str(int(time.time()) + 50)))
    assert done.returncode == 2, done.stderr
    assert "--shared-topic" in done.stderr
    application.assert_undisturbed()


@pytest.mark.parametrize("line", list(careless_readers()))
@pytest.mark.parametrize("group", [LIVE_GROUP, RESTING_GROUP])
def test_joining_its_groups_is_refused(kafka, application, group, line):
    done = attempt(kafka, f"{line} --group {group}")
    assert done.returncode == 2, done.stderr
    assert "--shared-group" in done.stderr
    application.assert_undisturbed()


@pytest.mark.parametrize(
    "line",
    [
        f"consume --topic {TOPIC} --client-config theirs.properties",
        f"consume --topic {TOPIC} --group mine",
        f"watch --group {LIVE_GROUP} --duration 3s",
        f"profile --topic {TOPIC} --out profiled",
        f"export --topic {TOPIC} --to table --max-rejected 100%",
    ],
)
def test_a_command_only_reads(kafka, application, line):
    Path("theirs.properties").write_text(f"group.id={LIVE_GROUP}\n")
    done = attempt(kafka, line)
    assert done.returncode == 0, done.stdout + done.stderr
    application.assert_undisturbed()


def test_clean_deletes_only_a_killed_runs_topics(kafka, application):
    def own_topics() -> set[str]:
        return {name for name in application.admin.list_topics(timeout=30).topics if name.startswith("linerate-")}

    load = f"run --brokers {kafka.brokers} --rate 10/s --producers 1 --partitions 1 --duration 1h"
    with running(linerate.words(f"{load} --out live")):
        eventually("a run has its topics", lambda: len(own_topics()) == 2)
        in_use = own_topics()
        with running(linerate.words(f"{load} --out killed")) as killed:
            eventually("another has", lambda: len(own_topics()) == 4)
            killed.kill()
        cleaned = attempt(kafka, "clean --delete")
        assert cleaned.returncode == 0, cleaned.stderr
        eventually("only the live run's topics are left", lambda: own_topics() == in_use)
    application.assert_undisturbed()
