"""Hands each packet that is routed to a TUN device back to the kernel, some time later.

Usage: delay_line.py DEVICE MILLISECONDS

Not every kernel has netem, which would do the same.
"""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque

TUNSETIFF = 0x400454CA
IFF_TUN_NO_PI = 0x1001
PACKETS_MAX = 100_000


def main(device: str, delay: float) -> None:
    tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", device.encode(), IFF_TUN_NO_PI))
    held: deque[tuple[float, bytes]] = deque(maxlen=PACKETS_MAX)
    while True:
        wait = max(0, held[0][0] - time.monotonic()) if held else None
        if select.select([tun], [], [], wait)[0]:
            held.append((time.monotonic() + delay, os.read(tun, 65536)))
        while held and held[0][0] <= time.monotonic():
            os.write(tun, held.popleft()[1])


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]) / 1000)
