"""Starts the programs that scripts/interop/install.sh has unpacked, and linerate's own server."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

DEBIAN = (Path(__file__).parent / "../../target/interop/debian").resolve()
LIBRARIES = next(DEBIAN.glob("usr/lib/*-linux-gnu"))
ENVIRONMENT = os.environ | {"LD_LIBRARY_PATH": str(LIBRARIES)}

Words = Sequence[str | Path]


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@contextlib.contextmanager
def running(words: Words, log: Path = Path(os.devnull)) -> Iterator[subprocess.Popen[bytes]]:
    """Ends it with SIGTERM, unless it has ended."""
    with log.open("ab") as said, subprocess.Popen(words, stdout=said, stderr=said, env=ENVIRONMENT) as process:
        try:
            yield process
        finally:
            process.terminate()


def eventually(what: str, is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not is_so():
        if time.monotonic() > deadline:
            sys.exit(f"error: never happened: {what}")
        time.sleep(0.05)


def connect(address: str) -> socket.socket:
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), timeout=10)


def await_port(address: str) -> None:
    def is_open() -> bool:
        with contextlib.suppress(OSError), connect(address):
            return True
        return False

    eventually(f"{address} is served", is_open)


def serve_words(linerate: str, folder: Path, address: str) -> Words:
    return [linerate, "serve", "--data-dir", folder, "--listen", address, "--retention", "1GiB"]


def rsyslog_words(folder: Path, configuration: str) -> Words:
    (folder / "rsyslog.conf").write_text(f'global(workDirectory="{folder}")\n{configuration}')
    return [DEBIAN / "usr/sbin/rsyslogd", "-n", "-iNONE", "-M", LIBRARIES / "rsyslog", "-f", folder / "rsyslog.conf"]


def expect(what: str, expected: object, found: object) -> None:
    if expected != found:
        sys.exit(f"error: {what}: expected {expected}, got {found}")
    print(f"ok: {what}", flush=True)
