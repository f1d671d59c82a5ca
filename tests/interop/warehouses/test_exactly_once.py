"""Each record lands once in MinIO, HDFS, PostgreSQL, MariaDB and MySQL, whatever fails."""

import itertools
import json
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

from support import linerate
from support.exports import Exports, Topic
from support.programs import eventually
from support.warehouses import Database, passwords_in

pytestmark = pytest.mark.warehouses

FIELDS = ["--partition-by=day=date($.at)", "--column=n=$.n:int"]
# Enough for an export to make several commits of them.
EACH = 2000
COMBINED_LINE = re.compile(r'\S+ \S+ \S+ \[([^]]+)\] "(?:[^"\\]|\\.)*" \d+ \S+(?: "(?:[^"\\]|\\.)*"){2}')


class Events:
    """They are numbered from 0, and fall on three days."""

    def __init__(self) -> None:
        self.count = 0

    def take(self, count: int) -> list[str]:
        self.count += count
        return [
            json.dumps({"n": n, "at": f"2014-01-{13 + n % 3}", "filler": "x" * 300})
            for n in range(self.count - count, self.count)
        ]

    def send(self, topic: Topic, count: int) -> None:
        topic.send((event[:20], event) for event in self.take(count))

    def assert_once_in(self, exports: Exports, table: str) -> None:
        found = exports.warehouse.query(table, "count(*), count(distinct n), min(n), max(n)")
        assert found == [tuple(map(str, (self.count, self.count, 0, self.count - 1)))]


@pytest.fixture
def access_log(real_log, tmp_path):
    if real_log:
        return real_log
    zones = itertools.cycle(["+0000", "-0700", "+0530"])
    with (tmp_path / "access.log").open("w") as file:
        for n in range(10_000):
            moment = f"{17 + n % 4}/May/2015:{n % 24:02}:05:03 {next(zones)}"
            print(f'192.0.2.1 - - [{moment}] "GET /{n} HTTP/1.1" 200 5 "-" "curl"', file=file)
    return tmp_path / "access.log"


def test_an_access_log_lands_in_its_days(exports: Exports, access_log: Path) -> None:
    matches = filter(None, map(COMBINED_LINE.fullmatch, access_log.read_text().splitlines()))
    days = Counter(str(datetime.strptime(match[1], "%d/%b/%Y:%H:%M:%S %z").astimezone(UTC).date()) for match in matches)
    fields = ["--format=apache", "--partition-by=day=date($.time)", "--column=status=$.status:int"]
    exports.run(f"--input={access_log}", *fields, *exports.warehouse.flags("access"))
    expected = [(day, str(count)) for day, count in sorted(days.items())]
    found = exports.warehouse.query("access", "day, count(*)", "group by day order by day")
    assert found == expected


def test_kills_neither_lose_nor_double_a_record(exports: Exports) -> None:
    events = Events()
    log = exports.warehouse.folder / "events.json"

    def feed() -> None:
        with log.open("a") as file:
            print(*events.take(EACH), "no record", sep="\n", file=file)

    # If a row were seen too early, it would later be doubled or taken back.
    seen: list[tuple[int, ...]] = []

    def inspect() -> None:
        seen.append(tuple(map(int, exports.warehouse.query("killed", "count(*), count(distinct n)")[0])))

    flags = [f"--input={log}", *FIELDS, *exports.warehouse.flags("killed")]
    exports.kill_often([*flags, "--commit-every=1ms"], feed, inspect)
    # Queries between kills see each row once, and for good.
    assert seen == sorted((rows, rows) for rows, _ in seen)
    events.assert_once_in(exports, "killed")
    totals = f"{events.count:,} written, {events.count // EACH} rejected"
    assert totals in exports.run(*flags)


def test_an_outage_neither_loses_nor_doubles_a_record(exports: Exports) -> None:
    """Records come all the while, so that the crash finds a commit under way."""
    events = Events()
    topic = exports.topic("outage")
    is_over = threading.Event()

    def feed() -> None:
        while not is_over.wait(0.02):
            events.send(topic, 50)

    flags = [*topic.flags, *FIELDS, *exports.warehouse.flags("outage")]
    export = exports.spawn("export", *flags, "--follow", "--commit-every=10ms", "--timeout=120s")
    with ThreadPoolExecutor() as pool:
        feeder = pool.submit(feed)
        try:
            time.sleep(3)
            exports.warehouse.crash()
            exports.await_text(export, "trying again")
            exports.warehouse.start()
            exports.await_text(export, "is back")
        finally:
            is_over.set()
    feeder.result()
    eventually(
        "the export catches up", lambda: int(exports.warehouse.query("outage", "count(*)")[0][0]) >= events.count
    )
    export.terminate()
    assert f"{events.count:,} read, {events.count:,} written" in exports.finish(export)
    events.assert_once_in(exports, "outage")


def test_one_of_two_exports_is_fenced(exports: Exports) -> None:
    """They start at the same moment, first on a table that is not there yet."""
    events = Events()
    topic = exports.topic("rivals")
    flags = [*topic.flags, *FIELDS, *exports.warehouse.flags("rivals")]
    for _ in range(4):
        pair = [exports.spawn("export", *flags, "--follow", "--commit-every=1ms") for _ in range(2)]
        for _ in range(1200):
            events.send(topic, 50)
            time.sleep(0.05)
            if any(export.poll() is not None for export in pair):
                break
        fenced, other = sorted(pair, key=lambda export: export.poll() is None)
        exports.stop(other)
        assert "another export" in exports.finish(fenced, 2)
        exports.finish(other)
    exports.run(*flags)
    events.assert_once_in(exports, "rivals")


def test_three_workers_share_a_topic(exports: Exports) -> None:
    events = Events()
    topic = exports.topic("shared")
    flags = [*topic.flags, *FIELDS, *exports.warehouse.flags("shared")]
    for _ in range(2):
        events.send(topic, 5000)
        for worker in [exports.spawn("export", *flags, f"--worker={number}/3") for number in (1, 2, 3)]:
            exports.finish(worker)
    # A lone export may not join workers.
    assert "--worker I/3" in exports.run(*flags, status=2)
    events.assert_once_in(exports, "shared")


def test_each_topic_has_its_own_table(exports: Exports) -> None:
    topics = {exports.topic(f"app{number}"): Events() for number in (1, 2)}
    for count, (topic, events) in enumerate(topics.items(), 100):
        events.send(topic, count)
    is_database = isinstance(exports.warehouse, Database)
    pattern = f"--topic={exports.warehouse.name.lower()}_app.*"
    exports.run(
        f"--brokers={exports.brokers}",
        pattern,
        *FIELDS,
        *exports.warehouse.flags("of_{topic}" if is_database else "of"),
    )
    for topic, events in topics.items():
        events.assert_once_in(exports, f"of{'_' if is_database else '/'}{topic.name}")


def test_the_warehouse_scenario_lands_its_records_and_shows_no_password(exports: Exports) -> None:
    load = ["--rate=2000/s", "--min-rate=0%", "--producers=4", "--warmup=0s", "--duration=2s", "--retention=64MiB"]
    exports.finish(exports.spawn("run", "warehouse", *load, "--out=measured", *exports.warehouse.flags("measured")))
    received = linerate.result_in(exports.warehouse.folder / "measured")["verify"]["received"]
    written = "".join(path.read_text() for path in (exports.warehouse.folder / "measured").iterdir())
    assert passwords_in(written) == []
    found = exports.warehouse.query("measured", "count(*)")
    assert found == [(str(received),)]
