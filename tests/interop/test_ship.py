"""Ships a log that real logrotate rotates, while the shipper is killed and the broker goes away.

A writer adds 50,000 lines a second. The table must then have each line once, by DuckDB.
"""

import gzip
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

from support import linerate
from support.kafka import started_kafka
from support.programs import DEBIAN, DEBIAN_ENVIRONMENT, Words, free_address, output_of, running
from support.server import Server

pytestmark = pytest.mark.shipper

LINES_A_WRITE = 500
WRITE_EVERY = 0.01
KILLS = 50
MODES = {
    "create": "create",
    "compress": "create\ncompress",
    "delaycompress": "create\ncompress\ndelaycompress",
    "dateext": "create\ndateext\ndateformat -%Y%m%d-%s",
    "copytruncate": "copytruncate",
    "copytruncate-compress": "copytruncate\ncompress",
    "copy": "copy",
    "copytruncate-extension": "copytruncate\nextension .log",
    "copytruncate-olddir": "copytruncate\ncompress\ndelaycompress\nolddir archive/app",
}


def write_lines(path: Path, is_over: threading.Event) -> int:
    """Like nginx, it goes on writing to a renamed file until logrotate tells it to open the new one. Returns its count."""
    count = 0
    due = time.monotonic()
    reopen = path.with_name("reopen")
    while not is_over.is_set():
        with path.open("ab", buffering=0) as log:
            reopen.unlink(missing_ok=True)
            while not is_over.is_set() and not reopen.exists():
                lines = "".join(f'{{"n":{count + number},"path":"/index.html"}}\n' for number in range(LINES_A_WRITE))
                log.write(lines.encode())
                count += LINES_A_WRITE
                due += WRITE_EVERY
                time.sleep(max(0.0, due - time.monotonic()))
    return count


def rotate(work: Path, mode: str) -> None:
    reopen = f"postrotate\ntouch {work}/reopen; while [ -e {work}/reopen ]; do sleep 0.01; done\nendscript"
    (work / "rotation").write_text(
        f"{work}/a.log {{\nrotate 100\n{MODES[mode]}\n{'' if 'copy' in mode else reopen}\n}}\n"
    )
    (work / "archive/app").mkdir(parents=True)
    (work / "rotation").chmod(0o600)
    for _ in range(5):
        time.sleep(1.5)
        output_of(
            [DEBIAN / "usr/sbin/logrotate", "-f", "-s", work / "status", work / "rotation"], env=DEBIAN_ENVIRONMENT
        )


def kill_often(shipper: Words, said: Path, take_broker_away, bring_broker_back) -> None:
    dice = random.Random(1)
    for kill in range(KILLS):
        with running([*shipper, "--follow"], said) as process:
            # One life in ten is long enough to save its position and to see a rotation.
            time.sleep(dice.uniform(0.02, 0.15) if kill % 10 else 1.3)
            if kill == 20:
                take_broker_away()
            if kill == 25:
                bring_broker_back()
            assert process.poll() is None, f"the shipper ended: {said.read_text()}"
            process.kill()


def gather_kept_lines(work: Path) -> Path:
    with (work / "kept").open("wb") as kept:
        for path in work.glob("**/a.*"):
            lines = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            kept.write(lines[: lines.rfind(b"\n") + 1])
    return work / "kept"


def assert_ships_each_line_once(mode: str, work: Path, brokers: str, take_broker_away, bring_broker_back) -> None:
    files = ["--input", f"{mode}={work}/**/a.*", "--state", work / "state"]
    shipper = linerate.words(f"ship --brokers {brokers} --partitions 3 --compression lz4", *files)
    is_over = threading.Event()
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write_lines, work / "a.log", is_over)
        rotator = pool.submit(rotate, work, mode)
        # The writer outlasts logrotate, which waits for it to open each new file.
        try:
            kill_often(shipper, work / "said", take_broker_away, bring_broker_back)
        finally:
            try:
                rotator.result()
            finally:
                is_over.set()
    output_of(shipper)
    linerate.succeed(f"export --brokers {brokers} --topic {mode} --column n=$.n:int --to", work / "table")

    table = f"read_parquet('{work}/table/**/*.parquet')"
    kept = f"read_ndjson('{gather_kept_lines(work)}')"
    [(rows, distinct)] = duckdb.execute(f"select count(*), count(distinct n) from {table}").fetchall()
    [(missing,)] = duckdb.execute(f"select count(*) from {kept} anti join {table} using (n)").fetchall()
    assert distinct == rows
    assert missing == 0
    written = writer.result()
    # Between its copy and its cut, copytruncate loses lines that no program may have read.
    if "copy" not in mode:
        assert rows == written


@pytest.fixture(scope="module")
def kafka():
    with started_kafka(partition_mib=256) as kafka:
        yield kafka


@pytest.mark.parametrize("mode", MODES)
def test_each_line_arrives_once_through_linerates_server(mode, tmp_path):
    with Server("--retention 1GiB", listen=free_address()) as server:
        assert_ships_each_line_once(mode, tmp_path, server.address, server.kill, server.start)


@pytest.mark.parametrize("mode", MODES)
def test_each_line_arrives_once_through_kafka(mode, tmp_path, kafka):
    try:
        assert_ships_each_line_once(mode, tmp_path, kafka.brokers, kafka.pause, kafka.resume)
    finally:
        kafka.resume()
