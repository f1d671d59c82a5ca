"""Measures an export on two cores beside one, into PostgreSQL beside COPY, and its memory at ten times the input.

Usage: export_speed.py LINERATE [ROUNDS [PART...]]    (default: 5, and cores, copy and memory)

LINERATE is a release build with all features. It needs GNU time, and scripts/install-interop.sh must have run.
"""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import zstandard
from events import write_events

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/interop"))
from support.programs import ENVIRONMENT, Words
from support.warehouses import Database, Hdfs, Mariadb, Minio, Postgres, output_of, started

KEYS = "--partition-by=ts=date($.TimeStamp),stackid=$.Properties.StackId"
COLUMNS = "--column=at=$.TimeStamp:timestamp,level=$.EventType,client=$.Properties.ClientId:int,path=$.Properties.Path,ms=$.Properties.DurationMs:double"


def seconds_of(words: Words, text: str = "") -> float:
    began = time.perf_counter()
    output_of(words, text)
    return time.perf_counter() - began


def compare(name: str, rounds: int, ours: Callable[[], float], beside: Callable[[], float]) -> None:
    pairs = [(ours(), beside()) for _ in range(rounds)]
    ratios = sorted(theirs / own for own, theirs in pairs)
    times = " and ".join(f"{median(side):.2f} s" for side in zip(*pairs))
    print(f"{name}: {median(ratios):.2f} ({ratios[0]:.2f}-{ratios[-1]:.2f}), in {times}", flush=True)


def cores(linerate: Path, rounds: int) -> None:
    def on(count: int) -> float:
        allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
        seconds = seconds_of(["taskset", "-c", allowed, linerate, "export", "--input=events.json", "--to=table", KEYS])
        shutil.rmtree("table")
        os.sync()
        return seconds

    compare("two cores, beside one", rounds, lambda: on(2), lambda: on(1))


def copy(linerate: Path, rounds: int) -> None:
    """The server itself reads a CSV of the very rows that the export makes."""
    with started(Postgres) as postgres:

        def load(words: Words, text: str = "") -> float:
            output_of(postgres.client("admin"), "truncate events; truncate linerate_checkpoints; checkpoint;")
            return seconds_of(words, text)

        for name, fields in [("seven fields", [COLUMNS]), ("the whole record", [])]:
            export: Words = [linerate, "export", "--input=half.json", KEYS, *fields, *postgres.flags("events")]
            output_of(export)
            csv = f"'{postgres.folder}/ready.csv' (format csv);"
            output_of(postgres.client("admin"), f"copy events to {csv}")
            theirs = partial(load, postgres.client("admin"), f"copy events from {csv}")
            compare(f"PostgreSQL with {name}, beside COPY", rounds, partial(load, export), theirs)
            postgres.sql("drop table events;")


def peak_mib(linerate: Path, lines: int, times: int, flags: list[str], environment: dict[str, str]) -> int:
    with open("events.json", "rb") as events:
        Path("many.zst").write_bytes(zstandard.compress(b"".join(itertools.islice(events, lines)), 1) * times)
    words: Words = ["time", "--format=%M", linerate, "export", "--input=many.zst", KEYS, "--commit-every=1h", *flags]
    return int(subprocess.run(words, env=environment, capture_output=True, check=True).stderr.split()[-1]) >> 10


def memory(linerate: Path, _rounds: int) -> None:
    peaks = [peak_mib(linerate, 1_000_000, times, [f"--to=table{times}"], ENVIRONMENT) for times in (1, 10)]
    print("MiB for a folder, with 1,000,000 events and ten times as many:", *peaks, flush=True)
    shutil.rmtree("table1")
    shutil.rmtree("table10")
    for kind in (Minio, Hdfs, Postgres, Mariadb):
        with started(kind) as warehouse:
            lines = 200_000 if isinstance(warehouse, Database) else 1_000_000
            peaks = [peak_mib(linerate, lines, times, warehouse.flags(f"t{times}"), warehouse.environment) for times in (1, 10)]
            print(f"MiB for {warehouse.name}, with {lines:,} events and ten times as many:", *peaks, flush=True)


def main(linerate: Path, rounds: int, names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_events(Path("events.json"))
        with open("events.json", "rb") as events:
            Path("half.json").write_bytes(b"".join(itertools.islice(events, 1_000_000)))
        os.sync()
        for part in (cores, copy, memory):
            if not names or part.__name__ in names:
                part(linerate, rounds)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 5, sys.argv[3:])
