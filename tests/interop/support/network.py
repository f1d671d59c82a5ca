"""Three hosts around a switch, all in network namespaces. It needs no privilege."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from support.programs import Words, output_of

HOSTS = ["host1", "host2", "host3"]
SWITCH_ADDRESS = "10.9.0.254"
SSH = Path(__file__).parent / "ssh.sh"


def wiring() -> Iterator[str]:
    # `ip netns` keeps its names in /run.
    yield "mount -t tmpfs none /run"
    yield "ip link set lo up"
    yield "ip link add switch up type bridge"
    yield f"ip address add {SWITCH_ADDRESS}/24 dev switch"
    for number, host in enumerate(HOSTS, 1):
        yield f"ip netns add {host}"
        yield f"ip link add port{number} up master switch type veth peer eth0 netns {host}"
        yield f"ip -n {host} address add 10.9.0.{number}/24 dev eth0"
        yield f"ip -n {host} link set eth0 up"


@contextlib.contextmanager
def started_network() -> Iterator[Words]:
    """Gives the words that run a command at the switch."""
    # The namespaces last until this process finds its input closed.
    holder = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", "echo ready; exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        # Entering any earlier would change the machine's own network.
        if process.stdout.readline() != "ready\n":
            raise RuntimeError("cannot make namespaces; allow unprivileged user namespaces")
        at_switch = ["nsenter", f"--target={process.pid}", "--user", "--net", "--mount", "--preserve-credentials"]
        for line in wiring():
            output_of([*at_switch, *line.split()])
        yield at_switch
