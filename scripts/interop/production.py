#!/usr/bin/env python3
"""Points every command and scenario at a live application's topic and group, on Kafka.

Usage: production.py LINERATE BROKER    (with the Python that scripts/interop/install.sh sets up)
"""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from programs import eventually, expect, running

LINERATE, BROKER = str(Path(sys.argv[1]).resolve()), sys.argv[2]
SCENARIOS = sorted(path.stem for path in (Path(__file__).parent / "../../scenarios").glob("*.toml"))
CLUSTER = {"bootstrap.servers": BROKER}
TOPIC, LIVE_GROUP, RESTING_GROUP = "orders", "billing", "audit"
PARTITIONS = range(3)
RESTING_OFFSET = 7


class Application:
    """Writes a numbered record every 10 ms, and reads them in a group."""

    def __init__(self) -> None:
        self.sent = 0
        self.received: list[int] = []
        self.assignments = 0
        self.is_writing = True
        self.consumer = Consumer(CLUSTER | {"group.id": LIVE_GROUP, "auto.offset.reset": "earliest", "auto.commit.interval.ms": 200})
        self.thread = threading.Thread(target=self.work, daemon=True)
        self.thread.start()

    def work(self) -> None:
        producer = Producer(CLUSTER | {"enable.idempotence": True})
        self.consumer.subscribe([TOPIC], on_assign=self.count_assignment)
        while self.is_writing or len(self.received) < self.sent:
            if self.is_writing:
                producer.produce(TOPIC, str(self.sent), partition=self.sent % len(PARTITIONS))
                self.sent += 1
            time.sleep(0.01)
            producer.poll(0)
            self.received += [int(message.value() or b"") for message in self.consumer.consume(100, 0) if not message.error()]

    def count_assignment(self, *_: object) -> None:
        self.assignments += 1


def careless_lines() -> Iterator[tuple[str, str]]:
    """Each with the flag that its refusal must name."""
    loads = [f"{command} {scenario}" for command in ["run", "produce"] for scenario in SCENARIOS]
    series = ["run --repeat 2", "run --sweep linger=1ms,5ms", "run --find-max", "run --chaos-command true", "ab --new=--linger=5ms"]
    start = f"--start-at {int(time.time()) + 50}"
    for line in [f"run --worker 1/2 {start}", *loads, *series, f"run --watch-group {LIVE_GROUP}", "run --transaction-every 10"]:
        yield f"{line} --topic {TOPIC}", "--shared-topic"
    yield "run streams.toml", "--shared-topic"
    for group in [LIVE_GROUP, RESTING_GROUP]:
        readers = [f"run {scenario}" for scenario in SCENARIOS if scenario != "warehouse"]
        for line in [*readers, *series, "run --group-protocol consumer", f"run --topic {TOPIC} --shared-topic", f"consume --topic {TOPIC}"]:
            yield f"{line} --group {group}", "--shared-group"


def linerate(work: Path, line: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([LINERATE, *line.split(), "--brokers", BROKER], cwd=work, capture_output=True, text=True, timeout=120, check=False)


def check_commands(work: Path) -> None:
    (work / "streams.toml").write_text(f"rate = '10/s'\n[[stream]]\ntopic = '{TOPIC}'\n[[stream]]\n")
    lines = list(careless_lines())
    outcomes = [(line, flag, linerate(work, line)) for line, flag in lines]
    unrefused = [(line, done.stderr) for line, flag, done in outcomes if done.returncode != 2 or flag not in done.stderr]
    expect(f"{len(lines)} careless commands are refused", [], unrefused)

    (work / "theirs.properties").write_text(f"group.id={LIVE_GROUP}\n")
    for line in [
        f"consume --topic {TOPIC} --client-config theirs.properties",
        f"consume --topic {TOPIC} --group mine",
        f"watch --group {LIVE_GROUP} --duration 3s",
        f"profile --topic {TOPIC} --out profiled",
        f"export --topic {TOPIC} --to table --max-rejected 100%",
    ]:
        done = linerate(work, line)
        expect(f"`{line}` only reads", "", done.stdout + done.stderr if done.returncode else "")


def check_clean(work: Path, admin: AdminClient) -> None:
    def own_topics() -> set[str]:
        return {name for name in admin.list_topics(timeout=30).topics if name.startswith("linerate-")}

    load = [LINERATE, "run", "--brokers", BROKER, "--rate", "10/s", "--producers", "1", "--partitions", "1", "--duration", "1h"]
    with running([*load, "--out", work / "live"]):
        eventually("a run has its topics", lambda: len(own_topics()) == 2)
        in_use = own_topics()
        with running([*load, "--out", work / "killed"]) as killed:
            eventually("another has", lambda: len(own_topics()) == 4)
            killed.kill()
        expect("clean passes", 0, linerate(work, "clean --delete").returncode)
        eventually("only the live run's topics are left", lambda: own_topics() == in_use)


def main() -> None:
    admin = AdminClient({**CLUSTER})
    admin.create_topics([NewTopic(TOPIC, len(PARTITIONS))])[TOPIC].result()
    application = Application()
    eventually("the application reads", lambda: len(application.received) > len(PARTITIONS) * RESTING_OFFSET)
    resting = Consumer(CLUSTER | {"group.id": RESTING_GROUP})
    partitions = [TopicPartition(TOPIC, partition, RESTING_OFFSET) for partition in PARTITIONS]
    resting.commit(offsets=partitions, asynchronous=False)

    with tempfile.TemporaryDirectory() as folder:
        check_commands(Path(folder))
        check_clean(Path(folder), admin)

    application.is_writing = False
    application.thread.join(60)
    expect(f"the application got each of its {application.sent} records once", list(range(application.sent)), sorted(application.received))
    expect("its group never rebalanced", 1, application.assignments)
    logs = [resting.get_watermark_offsets(partition, timeout=30) for partition in partitions]
    expect("its topic holds its records and no others", (0, application.sent), tuple(map(sum, zip(*logs, strict=True))))
    expect("the resting group is where it was", {RESTING_OFFSET}, {commit.offset for commit in resting.committed(partitions, timeout=30)})
    application.consumer.close()
    resting.close()


if __name__ == "__main__":
    main()
