"""Ships a log that real logrotate rotates, while the shipper is killed and the broker goes away.

Usage: ship.py LINERATE [KAFKA_ADDRESS]    (default: linerate's own server)

A writer adds 50,000 lines a second. The table must then have each line once, by DuckDB.
"""

import contextlib
import gzip
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import duckdb
from programs import (
    DEBIAN,
    ENVIRONMENT,
    await_port,
    expect,
    free_address,
    running,
    serve_words,
)

LINERATE, *KAFKA = sys.argv[1:]
LINES_A_WRITE, WRITE_EVERY = 500, 0.01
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


class Writer(threading.Thread):
    """Like nginx, it goes on writing to a renamed file until logrotate tells it to open the new one."""

    def __init__(self, path: Path) -> None:
        super().__init__(daemon=True)
        self.path, self.count, self.is_stopped = path, 0, False

    def run(self) -> None:
        due, signal = time.monotonic(), self.path.with_name("reopen")
        while not self.is_stopped:
            with self.path.open("ab", buffering=0) as log:
                signal.unlink(missing_ok=True)
                while not self.is_stopped and not signal.exists():
                    lines = "".join(f'{{"n":{self.count + number},"path":"/index.html"}}\n' for number in range(LINES_A_WRITE))
                    log.write(lines.encode())
                    self.count, due = self.count + LINES_A_WRITE, due + WRITE_EVERY
                    time.sleep(max(0.0, due - time.monotonic()))


def rotate(work: Path, mode: str) -> None:
    reopen = f"postrotate\ntouch {work}/reopen; while [ -e {work}/reopen ]; do sleep 0.01; done\nendscript"
    (work / "rotation").write_text(f"{work}/a.log {{\nrotate 100\n{MODES[mode]}\n{'' if 'copy' in mode else reopen}\n}}\n")
    (work / "archive/app").mkdir(parents=True)
    (work / "rotation").chmod(0o600)
    for _ in range(5):
        time.sleep(1.5)
        subprocess.run([DEBIAN / "usr/sbin/logrotate", "-f", "-s", work / "status", work / "rotation"], check=True, env=ENVIRONMENT)


def set_brokers(is_up: bool, servers: contextlib.ExitStack, work: Path, address: str) -> None:
    if KAFKA:
        subprocess.run([Path(__file__).parent / "../kafka.sh", "resume" if is_up else "pause"], check=True)
    elif is_up:
        server = servers.enter_context(running(serve_words(LINERATE, work / "data", address)))
        servers.callback(server.kill)
        await_port(address)
    else:
        servers.close()


def check(mode: str, work: Path, servers: contextlib.ExitStack) -> None:
    address, writer, dice = KAFKA[0] if KAFKA else free_address(), Writer(work / "a.log"), random.Random(1)
    shipper = [LINERATE, "ship", "--brokers", address, "--input", f"{mode}={work}/**/a.*", "--state", f"{work}/state", "--partitions", "3", "--compression", "lz4"]
    set_brokers(True, servers, work, address)
    rotator = threading.Thread(target=rotate, args=(work, mode), daemon=True)
    writer.start()
    rotator.start()
    for kill in range(KILLS):
        with running([*shipper, "--follow"], work / "said") as process:
            # One life in ten is long enough to save its position and to see a rotation.
            time.sleep(dice.uniform(0.02, 0.15) if kill % 10 else 1.3)
            if kill in (20, 25):
                set_brokers(kill == 25, servers, work, address)
            if process.poll() is not None:
                sys.exit(f"error: {mode}: the shipper ended: {(work / 'said').read_text()}")
            process.kill()
    rotator.join()
    writer.is_stopped = True
    writer.join()
    last = subprocess.run(shipper, check=False, capture_output=True, text=True)
    if last.returncode:
        sys.exit(f"error: {mode}: the last shipper failed: {last.stdout}{last.stderr}")
    export = [LINERATE, "export", "--brokers", address, "--topic", mode, "--to", f"{work}/table", "--column", "n=$.n:int"]
    said = subprocess.run(export, check=True, capture_output=True, text=True).stdout
    twice = next((line.split()[2] for line in said.splitlines() if "sent twice" in line), "0")

    # Between its copy and its cut, copytruncate loses lines that no program may have read.
    with (work / "kept").open("wb") as kept:
        for path in work.glob("**/a.*"):
            lines = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            kept.write(lines[: lines.rfind(b"\n") + 1])
    table, files = f"read_parquet('{work}/table/**/*.parquet')", f"read_ndjson('{work}/kept')"
    [(rows, distinct)] = duckdb.execute(f"select count(*), count(distinct n) from {table}").fetchall()
    [(missing,)] = duckdb.execute(f"select count(*) from {files} anti join {table} using (n)").fetchall()
    expected = rows if "copy" in mode else writer.count
    expect(f"{mode}: {rows} of {writer.count} lines are there once, with {twice} sent twice", (expected, expected, 0), (rows, distinct, missing))


def main() -> None:
    for mode in MODES:
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as servers:
            check(mode, Path(folder), servers)


if __name__ == "__main__":
    main()
