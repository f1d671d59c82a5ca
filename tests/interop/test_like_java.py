"""linerate's Produce requests beside those of Kafka's Java producer, for each codec.

Both get the same properties, lines and rate, and a proxy counts what they put on the wire.
"""

import contextlib
import random
import socket
import struct
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import linerate
from support.clients import JARS, SOURCES
from support.programs import Words, output_of, port_of
from support.server import Server

pytestmark = pytest.mark.usefixtures("in_tmp_path")

TOLERANCE = 0.15
RECORDS = 40_000
RATE = 10_000
PRODUCE = b"\0\0"
SETTINGS = [
    "compression.type=none",
    "compression.type=gzip",
    "compression.type=snappy",
    "compression.type=lz4",
    "compression.type=zstd",
    "compression.type=lz4 compression.lz4.level=12",
    "compression.type=zstd compression.zstd.level=9 linger.ms=100 batch.size=1000000",
]


@dataclass
class Traffic:
    requests: int = 0
    bytes: int = 0


class CountingProxy:
    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.traffic = Traffic()

    def serve(self, port: int) -> None:
        """Returns once the listener is shut down."""
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                server = socket.create_connection(("127.0.0.1", port))
                for source, sink in (client, server), (server, client):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.relay, args=(source, sink, source is client), daemon=True).start()

    def relay(self, source: socket.socket, sink: socket.socket, has_requests: bool) -> None:
        with contextlib.suppress(OSError), source.makefile("rb") as frames:
            while length := frames.read(4):
                frame = length + frames.read(struct.unpack(">i", length)[0])
                if has_requests and frame[4:6] == PRODUCE:
                    self.traffic.requests += 1
                    self.traffic.bytes += len(frame)
                sink.sendall(frame)
            sink.shutdown(socket.SHUT_WR)

    def traffic_of(self, words: Words) -> Traffic:
        self.traffic = Traffic()
        output_of(words)
        return self.traffic


@pytest.fixture(scope="module")
def proxy():
    """It stands before linerate's server."""
    proxy = CountingProxy()
    with proxy.listener, Server(f"--advertise {proxy.address}") as server:
        threading.Thread(target=proxy.serve, args=(port_of(server.address),), daemon=True).start()
        yield proxy
        proxy.listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module")
def lines(real_log, tmp_path_factory):
    if real_log:
        return real_log
    choose = random.Random(1)
    path = tmp_path_factory.mktemp("lines") / "lines.log"
    with path.open("w") as file:
        for _ in range(20_000):
            host = f"10.0.{choose.randrange(9)}.{choose.randrange(255)}"
            request = f"GET /items/{choose.randrange(9999)} HTTP/1.1"
            answer = f"{choose.choice([200, 200, 304, 404])} {choose.randrange(50_000)}"
            print(f'{host} - - "{request}" {answer} "Mozilla/5.0 (X11; Linux x86_64)"', file=file)
    return path


@pytest.mark.parametrize(
    ("settings", "stamp"),
    [*((settings, "record") for settings in SETTINGS), (SETTINGS[0], "batch"), (SETTINGS[3], "batch")],
)
def test_it_sends_as_many_requests_and_bytes_as_java(proxy, lines, settings, stamp):
    """A batch's stamp is compared with records that have no header at all."""
    common = [f"bootstrap.servers={proxy.address}", "acks=1", "batch.size=16384", "linger.ms=1000"]
    Path("client.properties").write_text("\n".join(common + settings.split()))
    load = f"--topic ours --partitions 1 --producers 1 --records {RECORDS} --rate {RATE}/s --min-rate 0%"
    load += f" --stamp {stamp}"
    ours = proxy.traffic_of(
        linerate.words(f"produce --client-config client.properties {load} --out out --payload-file", lines)
    )
    producer = ["java", "-cp", JARS, SOURCES / "PacedProducer.java"]
    java = proxy.traffic_of([*producer, "client.properties", "theirs", lines, str(RECORDS), str(RATE), stamp])
    print(f"ours: {ours}; Java's: {java}")
    assert abs(ours.requests / java.requests - 1) <= TOLERANCE
    assert abs(ours.bytes / java.bytes - 1) <= TOLERANCE
