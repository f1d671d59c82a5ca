"""Runs exports into a warehouse, and fills the topics that they read."""

import json
import random
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from support import linerate
from support.programs import eventually
from support.warehouses import Warehouse

KILLS = 30
PARTITIONS = 4


@dataclass
class Exports:
    brokers: str
    warehouse: Warehouse
    spawned: list[subprocess.Popen[str]] = field(default_factory=list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.spawned:
            process.kill()
            process.wait()

    def write_records(self, name: str, records: list[dict[str, object]]) -> str:
        """Returns the flag that reads them."""
        (self.warehouse.folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return f"--input={name}"

    def spawn(self, *words: str, variables: dict[str, str] | None = None) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [linerate.BINARY, *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=self.warehouse.folder,
            env=self.warehouse.environment | {"HOME": str(self.warehouse.folder)} | (variables or {}),
        )
        self.spawned.append(process)
        return process

    def finish(self, process: subprocess.Popen[str], *statuses: int) -> str:
        """Returns what it printed."""
        try:
            said, _ = process.communicate(timeout=180)
        finally:
            process.kill()
        assert process.returncode in (statuses or [0]), said
        return said

    def run(self, *flags: str, status: int = 0, variables: dict[str, str] | None = None) -> str:
        return self.finish(self.spawn("export", *flags, variables=variables), status)

    def stop(self, process: subprocess.Popen[str]) -> None:
        """An export that is still opening its table does not catch SIGTERM yet, so this waits until it does."""

        def catches_it() -> bool:
            caught = Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
            return bool(int(caught, 16) >> (signal.SIGTERM - 1) & 1)

        eventually("the export has begun", lambda: process.poll() is not None or catches_it())
        process.terminate()

    def await_text(self, process: subprocess.Popen[str], text: str) -> None:
        deadline = threading.Timer(150, process.kill)
        deadline.start()
        said = ""
        for line in process.stdout or []:
            said += line
            if text in line:
                break
        deadline.cancel()
        assert text in said

    def kill_often(self, flags: list[str], feed: Callable[[], object], inspect: Callable[[], object] = list) -> None:
        """Each export gets new input from `feed`, and `inspect` follows each. The last runs to its end."""
        draw = random.Random(7)
        kills = 0
        feed()
        self.run(*flags)
        feed()
        began = time.monotonic()
        self.run(*flags)
        # It follows how long a run takes, so that kills land all over one on any machine.
        reach = time.monotonic() - began
        while kills < KILLS:
            feed()
            process = self.spawn("export", *flags)
            time.sleep(reach * draw.random())
            process.kill()
            self.finish(process, 0, -signal.SIGKILL)
            inspect()
            kills += process.returncode != 0
            reach *= 1.08 if process.returncode else 0.8
        self.run(*flags)

    def topic(self, name: str) -> "Topic":
        return Topic(self.brokers, f"{self.warehouse.name.lower()}_{name}")


class Topic:
    def __init__(self, brokers: str, name: str) -> None:
        self.name = name
        self.flags = [f"--brokers={brokers}", f"--topic={name}"]
        admin = AdminClient({"bootstrap.servers": brokers})
        admin.create_topics([NewTopic(name, PARTITIONS)])[name].result()
        self.producer = Producer({"bootstrap.servers": brokers, "linger.ms": 1})

    def send(self, records: Iterable[tuple[str, str | None]]) -> None:
        """Each is a key and a value."""
        for key, value in records:
            self.producer.produce(self.name, value, key)
        assert self.producer.flush(60) == 0, f"records for {self.name} were not delivered"
