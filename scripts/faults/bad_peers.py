"""Every kind of bad peer at once, against a server on loopback, until it is ended.

Usage: bad_peers.py PORT [churn]

With `churn` it only opens, uses and drops connections. The topic `bait` must hold records.
"""

import asyncio
import gzip
import itertools
import random
import resource
import socket
import struct
import sys
from collections.abc import Callable

PORT = int(sys.argv[1])
PRODUCE, FETCH, METADATA, OFFSET_COMMIT, JOIN_GROUP, DESCRIBE_GROUPS, CREATE_TOPICS = (
    0, 1, 3, 8, 11, 15, 19,
)  # fmt: skip
numbers = itertools.count()


def text(value: str) -> bytes:
    return struct.pack(">h", len(value)) + value.encode()


def array(entries: list[bytes]) -> bytes:
    return struct.pack(">i", len(entries)) + b"".join(entries)


def blob(value: bytes) -> bytes:
    return struct.pack(">i", len(value)) + value


def request(api: int, version: int, body: bytes) -> bytes:
    return blob(struct.pack(">hhi", api, version, 1) + text("bad") + body)


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def produce(records: list[bytes]) -> bytes:
    partitions = array([struct.pack(">i", 0) + blob(each) for each in records])
    return request(PRODUCE, 3, struct.pack(">hhi", -1, 1, 0) + array([text("bait") + partitions]))


def fetch(offset: int, min_bytes: int = 1, copies: int = 1) -> bytes:
    partitions = array([struct.pack(">iqi", 0, offset, 16 << 20)] * copies)
    head = struct.pack(">iiiib", -1, 30_000, min_bytes, 16 << 20, 0)
    return request(FETCH, 4, head + array([text("bait") + partitions]))


def bomb() -> bytes:
    covered = struct.pack(">hiqqqhii", 1, 0, 0, 0, -1, -1, -1, 1) + gzip.compress(bytes(70 << 20))
    return struct.pack(">q", 0) + blob(struct.pack(">ibI", 0, 2, crc32c(covered)) + covered)


def join() -> bytes:
    head = text(f"hog-{next(numbers) % 100}") + struct.pack(">i", 600_000) + text("") + text("x")
    return request(JOIN_GROUP, 0, head + array([text("x") + blob(bytes(900_000))]))


def commit() -> bytes:
    offsets = array([struct.pack(">iq", 0, 1) + text("\x01" * 512)])
    head = text(f"hog-{next(numbers)}-o") + struct.pack(">i", -1) + text("") + struct.pack(">q", -1)
    return request(OFFSET_COMMIT, 2, head + array([text("bait") + offsets]))


async def pester(make: Callable[[], bytes], linger: float) -> None:
    """Sends, never reads, hangs up after `linger` seconds, and starts again."""
    loop = asyncio.get_running_loop()
    await asyncio.sleep(random.random() * min(linger, 3))
    while True:
        with socket.socket() as peer:
            peer.setblocking(False)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
            if random.random() < 0.5:
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            try:
                await loop.sock_connect(peer, ("127.0.0.1", PORT))
                await asyncio.wait_for(loop.sock_sendall(peer, make()), 20)
            except OSError:
                pass
            await asyncio.sleep(linger)


def always(message: bytes) -> Callable[[], bytes]:
    return lambda: message


async def main() -> None:
    metadata = request(METADATA, 1, struct.pack(">i", -1))
    half_sent = always(struct.pack(">i", 200_000) + bytes(100_000))
    kinds = [(10, always(metadata), 0.2), (5, half_sent, 0.2), (5, always(fetch(0)), 0.5)]
    if sys.argv[2:] != ["churn"]:
        topic = text("../x") + struct.pack(">ih", 1, 1) + array([]) + array([])
        groups = array([text(f"hog-{number}") for number in range(100)])
        kinds = [
            (500, always(struct.pack(">i", 16_000_000)), 5),
            (5, always(b"\x7f\xff\xff\xff"), 0.5),
            (5, always(request(METADATA, 1, b"\x7f\xff\xff\xff")), 0.5),
            (5, always(b"GET / HTTP/1.1\r\n\r\n"), 0.5),
            (2, always(request(CREATE_TOPICS, 2, array([topic]) + bytes(5))), 0.5),
            (3000, half_sent, 10),
            (4, always(produce([bomb()] * 20)), 10),
            (4, always(produce([b""] * 130_000) * 4), 10),
            (100, lambda: fetch(random.randrange(600_000)) * 8, 10),
            (4, always(fetch(0, 1 << 30, 130_000)), 10),
            (4, join, 0.5),
            (4, commit, 0.02),
            (20, always(request(DESCRIBE_GROUPS, 0, groups) * 4), 5),
            (6000, always(b""), 20),
        ]
    peers = [pester(make, linger) for count, make, linger in kinds for _ in range(count)]
    await asyncio.gather(*peers)


_, most = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
asyncio.run(main())
