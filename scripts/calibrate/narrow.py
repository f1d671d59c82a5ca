"""A loopback proxy whose speed towards the server falls to a quarter.

Usage: narrow.py LISTEN_PORT TARGET_PORT BYTES_PER_SECOND FROM_SECONDS UNTIL_SECONDS

The fall lasts from one time until the other. Like burst credits, the speed is back after a rest.
"""

import asyncio
import sys
import time

LISTEN_PORT, TARGET_PORT = map(int, sys.argv[1:3])
SPEED, FROM_SECONDS, UNTIL_SECONDS = map(float, sys.argv[3:])
CHUNK_BYTES = 64 << 10
# A sleep may overshoot by this much and lose no speed.
SLACK_SECONDS = 0.02


class Link:
    def __init__(self) -> None:
        self.connections = 0
        self.began = 0.0
        self.free_at = 0.0

    async def carry(self, size: int) -> None:
        now = time.monotonic()
        fallen = (now - self.began - FROM_SECONDS) / max(UNTIL_SECONDS - FROM_SECONDS, 1e-9)
        speed = SPEED * (1 - 0.75 * min(max(fallen, 0), 1))
        self.free_at = max(self.free_at, now - SLACK_SECONDS) + size / speed
        await asyncio.sleep(self.free_at - now)


LINK = Link()


async def relay(source: asyncio.StreamReader, sink: asyncio.StreamWriter, is_narrow: bool) -> None:
    try:
        while chunk := await source.read(CHUNK_BYTES):
            if is_narrow:
                await LINK.carry(len(chunk))
            sink.write(chunk)
            await sink.drain()
    finally:
        sink.close()


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    if LINK.connections == 0:
        LINK.began = time.monotonic()
    LINK.connections += 1
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", TARGET_PORT)
    await asyncio.gather(relay(reader, far_writer, True), relay(far_reader, writer, False), return_exceptions=True)
    LINK.connections -= 1


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", LISTEN_PORT)
    await server.serve_forever()


asyncio.run(main())
