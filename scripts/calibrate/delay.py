"""A loopback proxy that delays each way, for kernels without netem.

Usage: delay.py LISTEN_PORT TARGET_PORT MILLISECONDS
"""

import asyncio
import sys

LISTEN_PORT, TARGET_PORT, MILLISECONDS = map(int, sys.argv[1:])
CHUNK_BYTES = 4 << 20
CHUNKS_MAX = 256


async def relay(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()
    in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(CHUNKS_MAX)

    async def deliver() -> None:
        while True:
            due, chunk = await in_flight.get()
            await asyncio.sleep(due - loop.time())
            if not chunk:
                return sink.close()
            sink.write(chunk)
            await sink.drain()

    delivery = asyncio.create_task(deliver())
    chunk = b"first"
    while chunk:
        chunk = await source.read(CHUNK_BYTES)
        await in_flight.put((loop.time() + MILLISECONDS / 1000, chunk))
    await delivery


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", TARGET_PORT)
    ways = relay(reader, far_writer), relay(far_reader, writer)
    await asyncio.gather(*ways, return_exceptions=True)


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", LISTEN_PORT)
    await server.serve_forever()


asyncio.run(main())
