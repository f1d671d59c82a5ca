"""Finds, runs and waits for the programs that scripts/install-interop.sh has fetched."""

import contextlib
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
INSTALLED = (ROOT / "target/interop").resolve()
DEBIAN = INSTALLED / "debian"
CONDA = INSTALLED / "conda/bin"
LIBRARIES = next(DEBIAN.glob("usr/lib/*-linux-gnu"))
# No program may use the credentials of whoever runs the tests, or look for any on the network.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "PG", "MYSQL_"))}
ENVIRONMENT["AWS_EC2_METADATA_DISABLED"] = "true"
# The programs that were unpacked from Debian's packages need their libraries.
DEBIAN_ENVIRONMENT = ENVIRONMENT | {"LD_LIBRARY_PATH": str(LIBRARIES)}
PATIENCE_SECONDS = 60

Words = Sequence[str | Path]


def run(
    words: Words, text: str = "", *, timeout: float = 900, env=ENVIRONMENT, cwd=None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        words, input=text, capture_output=True, text=True, timeout=timeout, env=env, cwd=cwd, check=False
    )


def output_of(words: Words, text: str = "", **options) -> str:
    """It must succeed."""
    done = run(words, text, **options)
    assert done.returncode == 0, f"{words[0]} ended with {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout


@contextlib.contextmanager
def running(words: Words, log: Path = Path(os.devnull), env=DEBIAN_ENVIRONMENT) -> Iterator[subprocess.Popen[bytes]]:
    """Ends it with SIGTERM, unless it has ended, and with SIGKILL if that is not enough."""
    with log.open("ab") as said, subprocess.Popen(words, stdout=said, stderr=said, env=env) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()


def eventually(what: str, is_so: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.05)


def soon(check: Callable[[], None]) -> None:
    """For what servers do in the background: the assertions of `check` must come to hold, and then hold again."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(AssertionError):
            check()
            break
        time.sleep(1)
    check()


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def port_of(address: str) -> int:
    return int(address.rsplit(":", 1)[1])


def connect(address: str) -> socket.socket:
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), timeout=10)


def await_port(address: str) -> None:
    def is_open() -> bool:
        with contextlib.suppress(OSError), connect(address):
            return True
        return False

    eventually(f"{address} is served", is_open)


def rsyslog_words(folder: Path, configuration: str) -> Words:
    (folder / "rsyslog.conf").write_text(f'global(workDirectory="{folder}")\n{configuration}')
    return [DEBIAN / "usr/sbin/rsyslogd", "-n", "-iNONE", "-M", LIBRARIES / "rsyslog", "-f", folder / "rsyslog.conf"]
