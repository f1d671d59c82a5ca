"""Apache Kafka on loopback, through scripts/kafka.sh."""

import contextlib
import json
import socket
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from support import clients
from support.programs import ENVIRONMENT, ROOT, output_of

# A cluster's ports span this many. They lie below those that the kernel hands out to connections.
PORTS_EACH = 30
FIRST_PORTS = range(20_000, 20_900, PORTS_EACH)


class Kafka:
    """Its files are in `folder`. A secure one has sasl.properties and mutual.properties there, for clients."""

    def __init__(self, folder: Path, first_port: int, start_words: list[str], variables: dict[str, str]) -> None:
        self.folder = folder
        self.controller = f"127.0.0.1:{first_port + 3}"
        self.start_words = start_words
        self.environment = ENVIRONMENT | variables | {"KAFKA_FOLDER": str(folder), "KAFKA_PORT": str(first_port)}
        self.is_whole = False

    def control(self, *words: str) -> str:
        return output_of([ROOT / "scripts/kafka.sh", *words], env=self.environment).strip()

    def start(self) -> None:
        self.brokers = self.control("start", *self.start_words)
        self.is_whole = True

    def pause(self) -> None:
        self.control("pause")

    def resume(self) -> None:
        self.control("resume")

    def mend(self) -> None:
        """Starts afresh if a broker has been killed, so that a test which kills one need not come last."""
        if not self.is_whole:
            self.control("stop")
            self.start()

    @contextlib.contextmanager
    def killing_broker(self, number: int, after_seconds: float) -> Iterator[None]:
        self.is_whole = False
        timer = threading.Timer(after_seconds, self.control, ["kill", str(number)])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()

    def process_id(self, broker: int) -> int:
        return int((self.folder / "pids").read_text().split()[broker - 1])

    def client_setting(self, file: str, name: str) -> str:
        lines = (self.folder / file).read_text().splitlines()
        [value] = [line.removeprefix(f"{name}=") for line in lines if line.startswith(f"{name}=")]
        return value

    @property
    def password(self) -> str:
        """Of its user and of all its stores."""
        return self.client_setting("mutual.properties", "ssl.keystore.password")

    def client_config(self, file: str, *lines: str) -> str:
        """Copies one of its clients' files to the current folder, with `lines` added. Returns the flag for that."""
        Path("client.properties").write_text((self.folder / file).read_text() + "".join(f"{line}\n" for line in lines))
        return "--client-config client.properties"

    def tool(self, name: str, line: str, text: str = "") -> str:
        """The present tools serve every release of the broker."""
        return clients.tool(name, self.brokers, line, text)

    def set_quota(self, client_id: str, quota: str) -> None:
        entity = ["--entity-type", "clients", "--entity-name", client_id]
        clients.java(
            "kafka.admin.ConfigCommand", "--bootstrap-server", self.brokers, "--alter", *entity, "--add-config", quota
        )

    def topics(self) -> set[str]:
        listing = json.loads(output_of(["kcat", "-L", "-J", "-b", self.brokers]))
        return {topic["topic"] for topic in listing["topics"]}


@contextlib.contextmanager
def claimed_ports() -> Iterator[int]:
    """Gives the first port of a span. It holds the last, which Kafka does not use, to keep other tests away."""
    for first in FIRST_PORTS:
        try:
            claim = socket.create_server(("127.0.0.1", first + PORTS_EACH - 1))
        except OSError:
            continue
        with claim:
            yield first
        return
    raise RuntimeError(f"no ports are free for Kafka from {FIRST_PORTS.start} to {FIRST_PORTS.stop}")


@contextlib.contextmanager
def started_kafka(
    brokers: int = 1,
    secure: bool = False,
    settings: Sequence[str] = (),
    release: str | None = None,
    partition_mib: int = 32,
) -> Iterator[Kafka]:
    with tempfile.TemporaryDirectory() as name, claimed_ports() as first_port:
        folder = Path(name)
        (folder / "more.properties").write_text("".join(f"{line}\n" for line in settings))
        variables = {
            "KAFKA_PROPERTIES": str(folder / "more.properties"),
            "KAFKA_VERSION": release or "",
            "KAFKA_PARTITION_MIB": str(partition_mib),
        }
        start_words = [str(brokers), "secure"] if secure else [str(brokers)]
        kafka = Kafka(folder, first_port, start_words, variables)
        try:
            kafka.start()
            yield kafka
        finally:
            kafka.control("stop")
