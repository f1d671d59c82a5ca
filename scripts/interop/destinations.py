"""Checks that each record lands once in MinIO, HDFS, PostgreSQL, MariaDB and MySQL, whatever fails.

Usage: destinations.py LINERATE [--access-log FILE] [NAME...]    (default: generated lines, and all five)
"""

import argparse
import itertools
import json
import re
import tempfile
import threading
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import connections
import databases
import inputs
from exports import KILLS, Exports, Topic
from programs import await_port, eventually, expect, free_address, running, serve_words
from warehouses import Database, Hdfs, Mariadb, Minio, Mysql, Postgres, started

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
        return [json.dumps({"n": n, "at": f"2014-01-{13 + n % 3}", "filler": "x" * 300}) for n in range(self.count - count, self.count)]

    def send(self, topic: Topic, count: int) -> None:
        topic.send((event[:20], event) for event in self.take(count))

    def expect_once(self, exports: Exports, table: str, what: str) -> None:
        found = exports.warehouse.query(table, "count(*), count(distinct n), min(n), max(n)")
        expected = [tuple(map(str, (self.count, self.count, 0, self.count - 1)))]
        expect(f"{exports.warehouse.name}: {self.count} records are there once, {what}", expected, found)


def check_access_log(exports: Exports, log: Path) -> None:
    matches = filter(None, map(COMBINED_LINE.fullmatch, log.read_text().splitlines()))
    days = Counter(str(datetime.strptime(match[1], "%d/%b/%Y:%H:%M:%S %z").astimezone(UTC).date()) for match in matches)
    fields = ["--format=apache", "--partition-by=day=date($.time)", "--column=status=$.status:int"]
    exports.run(f"--input={log}", *fields, *exports.warehouse.flags("access"))
    expected = [(day, str(count)) for day, count in sorted(days.items())]
    found = exports.warehouse.query("access", "day, count(*)", "group by day order by day")
    expect(f"{exports.warehouse.name}: an access log has {dict(expected)}", expected, found)


def check_kills(exports: Exports) -> None:
    events, log = Events(), exports.warehouse.folder / "events.json"

    def feed() -> None:
        with log.open("a") as file:
            print(*events.take(EACH), "no record", sep="\n", file=file)

    # If a row were seen too early, it would later be doubled or taken back.
    seen: list[tuple[int, ...]] = []

    def inspect() -> None:
        seen.append(tuple(map(int, exports.warehouse.query("killed", "count(*), count(distinct n)")[0])))

    flags = [f"--input={log}", *FIELDS, *exports.warehouse.flags("killed")]
    exports.kill_often([*flags, "--commit-every=1ms"], feed, inspect)
    expect(f"{exports.warehouse.name}: queries between kills see each row once, and for good", sorted((rows, rows) for rows, _ in seen), seen)
    events.expect_once(exports, "killed", f"after {KILLS} kills")
    totals = f"{events.count:,} written, {events.count // EACH} rejected"
    expect(f"{exports.warehouse.name}: its checkpoint counts {totals}", True, totals in exports.run(*flags))


def check_outage(exports: Exports) -> None:
    """Records come all the while, so that the crash finds a commit under way."""
    events, topic, is_over = Events(), exports.topic("outage"), threading.Event()

    def feed() -> None:
        while not is_over.wait(0.02):
            events.send(topic, 50)

    flags = [*topic.flags, *FIELDS, *exports.warehouse.flags("outage")]
    export = exports.spawn("export", *flags, "--follow", "--commit-every=10ms", "--timeout=120s")
    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    time.sleep(3)
    exports.warehouse.crash()
    exports.await_text(export, "trying again")
    exports.warehouse.start()
    exports.await_text(export, "is back")
    is_over.set()
    feeder.join()
    eventually("the export catches up", lambda: int(exports.warehouse.query("outage", "count(*)")[0][0]) >= events.count)
    export.terminate()
    exports.expect_said("it counts each record once", f"{events.count:,} read, {events.count:,} written", exports.finish(export))
    events.expect_once(exports, "outage", "after an outage")


def check_two_exporters(exports: Exports) -> None:
    """They start at the same moment, first on a table that is not there yet."""
    events, topic = Events(), exports.topic("rivals")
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
        exports.expect_said("one of two exports is fenced", "another export", exports.finish(fenced, 2))
        exports.finish(other)
    exports.run(*flags)
    events.expect_once(exports, "rivals", "after two exports at once")


def check_workers(exports: Exports) -> None:
    events, topic = Events(), exports.topic("shared")
    flags = [*topic.flags, *FIELDS, *exports.warehouse.flags("shared")]
    for _ in range(2):
        events.send(topic, 5000)
        for worker in [exports.spawn("export", *flags, f"--worker={number}/3") for number in (1, 2, 3)]:
            exports.finish(worker)
    exports.expect_said("a lone export may not join workers", "--worker I/3", exports.run(*flags, status=2))
    events.expect_once(exports, "shared", "from three workers")


def check_topics(exports: Exports) -> None:
    topics = {exports.topic(f"app{number}"): Events() for number in (1, 2)}
    for count, (topic, events) in enumerate(topics.items(), 100):
        events.send(topic, count)
    is_database = isinstance(exports.warehouse, Database)
    pattern = f"--topic={exports.warehouse.name.lower()}_app.*"
    exports.run(f"--brokers={exports.brokers}", pattern, *FIELDS, *exports.warehouse.flags("of_{topic}" if is_database else "of"))
    for topic, events in topics.items():
        events.expect_once(exports, f"of{'_' if is_database else '/'}{topic.name}", "in their topic's own table")


def check_scenario(exports: Exports) -> None:
    load = ["--rate=2000/s", "--producers=4", "--warmup=0s", "--duration=2s", "--retention=64MiB"]
    exports.finish(exports.spawn("run", "warehouse", *load, "--out=measured", *exports.warehouse.flags("measured")))
    received = json.loads((exports.warehouse.folder / "measured/result.json").read_text())["verify"]["received"]
    written = "".join(path.read_text() for path in (exports.warehouse.folder / "measured").iterdir())
    expect(f"{exports.warehouse.name}: no result holds the password", [], databases.passwords_in(written))
    found = exports.warehouse.query("measured", "count(*)")
    expect(f"{exports.warehouse.name}: the warehouse scenario lands its {received} records", [(str(received),)], found)


def write_access_log(path: Path) -> Path:
    zones = itertools.cycle(["+0000", "-0700", "+0530"])
    lines = (f'192.0.2.1 - - [{17 + n % 4}/May/2015:{n % 24:02}:05:03 {next(zones)}] "GET /{n} HTTP/1.1" 200 5 "-" "curl"' for n in range(10_000))
    path.write_text("\n".join(lines) + "\n")
    return path


def main() -> None:
    kinds = {kind.__name__.lower(): kind for kind in (Minio, Postgres, Mariadb, Mysql, Hdfs)}
    parser = argparse.ArgumentParser()
    parser.add_argument("linerate", type=Path)
    parser.add_argument("--access-log", type=Path)
    parser.add_argument("names", nargs="*", default=kinds)
    given = parser.parse_intermixed_args()
    linerate, brokers = str(given.linerate.resolve()), free_address()
    with tempfile.TemporaryDirectory() as folder, running(serve_words(linerate, Path(folder, "data"), brokers)):
        log = given.access_log or write_access_log(Path(folder, "access.log"))
        await_port(brokers)
        for name in given.names:
            with started(kinds[name]) as warehouse, Exports(linerate, brokers, warehouse) as exports:
                check_access_log(exports, log.resolve())
                for check in (check_kills, check_outage, check_two_exporters, check_workers, check_topics, check_scenario):
                    check(exports)
                if isinstance(warehouse, Database):
                    for module in (databases, connections, inputs):
                        module.check(exports, warehouse)


if __name__ == "__main__":
    main()
