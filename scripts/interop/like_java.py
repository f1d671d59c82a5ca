#!/usr/bin/env python3
"""Compares linerate's Produce requests with those of Kafka's Java producer, for each codec.

Usage: like_java.py LINERATE [LOG_FILE]    (default: generated lines)

Both get the same properties, lines and rate, and a proxy counts what they put on the wire.
"""

import contextlib
import random
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
JARS = HERE / "../../target/interop/jars/*"
TOLERANCE = 0.15
RECORDS, RATE = 40_000, 10_000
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
        while True:
            client, server = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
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

    def traffic_of(self, *command: object) -> Traffic:
        self.traffic = Traffic()
        subprocess.run([str(word) for word in command], check=True, capture_output=True)
        return self.traffic


def write_lines(path: Path) -> Path:
    choose = random.Random(1)
    path.write_text("".join(
        f'10.0.{choose.randrange(9)}.{choose.randrange(255)} - - "GET /items/{choose.randrange(9999)} HTTP/1.1" '
        f'{choose.choice([200, 200, 304, 404])} {choose.randrange(50_000)} "Mozilla/5.0 (X11; Linux x86_64)"\n'
        for _ in range(20_000)
    ))
    return path


def compare(linerate: str, lines: Path, work: Path, proxy: CountingProxy) -> bool:
    properties, are_alike = work / "client.properties", True
    for settings in SETTINGS:
        common = [f"bootstrap.servers={proxy.address}", "acks=1", "batch.size=16384", "linger.ms=1000"]
        properties.write_text("\n".join(common + settings.split()))
        ours = proxy.traffic_of(
            linerate, "produce", "--client-config", properties, "--topic", "logs", "--partitions", 1, "--producers", 1,
            "--payload-file", lines, "--records", RECORDS, "--rate", f"{RATE}/s", "--min-rate", "0%", "--out", work / "out",
        )
        java = proxy.traffic_of("java", "-cp", JARS, HERE / "PacedProducer.java", properties, "logs", lines, RECORDS, RATE)
        ratios = ours.requests / java.requests, ours.bytes / java.bytes
        is_alike = all(abs(ratio - 1) <= TOLERANCE for ratio in ratios)
        are_alike &= is_alike
        print(
            f"{'ok' if is_alike else 'error'}: {settings}: {ours.requests} requests against Java's {java.requests}"
            f" ({ratios[0]:.3f}), and {ratios[1]:.3f} of its bytes"
        )
    return are_alike


def main() -> None:
    linerate, proxy = sys.argv[1], CountingProxy()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        lines = Path(sys.argv[2]) if len(sys.argv) > 2 else write_lines(work / "lines.log")
        serve = [linerate, "serve", "--data-dir", f"{work}/data", "--listen", "127.0.0.1:0", "--advertise", proxy.address]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                port = int(server.stdout.readline().rsplit(":", 1)[1])
                threading.Thread(target=proxy.serve, args=(port,), daemon=True).start()
                are_alike = compare(linerate, lines, work, proxy)
            finally:
                server.terminate()
    sys.exit(0 if are_alike else 1)


if __name__ == "__main__":
    main()
