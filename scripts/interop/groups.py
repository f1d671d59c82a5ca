#!/usr/bin/env python3
"""Checks consumer groups against Kafka 4: watching applications on librdkafka and Java, and joining.

Usage: groups.py LINERATE BROKER [CHECK...]    (default: all; scripts/interop/install.sh must have run)

The checks mostly wait, so several run at once, each with a topic and a group of its own.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
INSTALLED = HERE / "../../target/interop"
LINERATE, BROKER, *WANTED = sys.argv[1:]
WORK = tempfile.TemporaryDirectory()
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx128m", "-cp", f"{INSTALLED}/jars/*:{WORK.name}"]
APPLICATIONS = {"librdkafka": [f"{INSTALLED}/python/bin/python", f"{HERE}/application.py"], "java": [*JAVA, "Application"]}
AT_ONCE = 6
MEMBERS = 4
CEILING_TOLERANCE = 0.15

Result = dict[str, Any]


def linerate(command: str, name: str, flags: str, may_fail: bool = False) -> Result:
    out = Path(WORK.name, name)
    words = [LINERATE, command, "--brokers", BROKER, "--topic", name, *flags.split(), "--out", str(out)]
    words += [] if command == "watch" else ["--min-rate", "0%"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=900, check=False)
    if done.returncode > may_fail:
        raise RuntimeError(done.stdout + done.stderr[-2000:])
    return json.loads((out / "result.json").read_text())


def require(is_so: bool, found: object) -> None:
    if not is_so:
        raise RuntimeError(found)


@contextlib.contextmanager
def application(client: str, name: str, arguments: str, members: int = MEMBERS) -> Iterator[None]:
    """Makes the topic `name`, and runs a group of that name on it once all its members have joined."""
    linerate("produce", name, f"--partitions {MEMBERS} --producers {MEMBERS} --records {MEMBERS}")
    words = [*APPLICATIONS[client], BROKER, name, name, str(members), *arguments.split()]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 90
            while True:
                [group] = linerate("watch", name, f"--group {name} --duration 1s", may_fail=True)["watched"]
                working = sum(member["partitions"] > 0 for member in group["members"])
                if working == min(members, MEMBERS) or ("restarting" in arguments and working):
                    break
                require(time.monotonic() < deadline, "its members did not join")
            yield
        finally:
            process.kill()


def diagnosis(client: str, arguments: str, load: str, expected: str | None, name: str, members: int = MEMBERS) -> str:
    with application(client, name, arguments, members):
        result = linerate("run", name, f"--watch-group {name} --producers {MEMBERS} --duration 15s {load}")
    found = result["watched"][0]["diagnosis"]
    require(found["cause"] == expected, result["watched"][0] | {"series": None})
    return found["summary"]


def lag_agrees(client: str, name: str) -> str:
    with application(client, name, "0 stuck"):
        during = linerate("produce", name, f"--watch-group {name} --producers {MEMBERS} --rate 1000/s --duration 4s")
        time.sleep(2)
        tool = [*JAVA, "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", "--bootstrap-server", BROKER]
        table = subprocess.run([*tool, "--describe", "--group", name], capture_output=True, text=True, check=True).stdout
        [after] = linerate("watch", name, f"--group {name} --duration 500ms", may_fail=True)["watched"]
    theirs = {int(row[2]): int(row[5]) for row in map(str.split, table.splitlines()) if row[:1] == [name]}
    ours = {partition["partition"]: partition["lag_records"] for partition in after["partitions"]}
    at_end = max(partition["lag_records"] for partition in during["watched"][0]["partitions"])
    require(ours == theirs and at_end > 1000 and abs(at_end - max(theirs.values())) <= 50, (ours, theirs, at_end))
    return f"{ours}, and {at_end} as the load ended"


def ceiling(client: str, name: str) -> str:
    known = MEMBERS * 1000 / 4
    with application(client, name, "4"):
        result = linerate("run", name, f"--watch-group {name} --producers {MEMBERS} --find-max --slo lag=2s")
    found = result["search"]["highest_records_per_second"]
    require(abs(found / known - 1) <= CEILING_TOLERANCE, result["search"])
    return f"{found} of {known} in {len(result['search']['steps'])} steps"


def rebalances(flags: str, seconds: int, name: str) -> str:
    load = f"--partitions 6 --producers 6 --rate 2000/s --duration {seconds}s --chaos rebalance --chaos-every 200ms"
    result = linerate("run", name, f"--group {name} --consumers 3 {load} {flags}")
    group, verify = result["group"], result["verify"]
    require(len(result["strikes"]) >= 20 and group["redelivered"] > 0 and verify["received"] == verify["acknowledged"], (group, verify))
    return f"{group}; the longest pause took {max(strike['down_seconds'] for strike in result['strikes']):.1f} s"


def shared(properties: str, flags: str, name: str) -> str:
    with application("java", name, f"0 {properties}", members=1):
        result = linerate("run", name, f"--group {name} --shared-group --producers {MEMBERS} --rate 1000/s --duration 6s --watch-group {name} {flags}")
    shares = [round(member["share"], 2) for member in result["watched"][0]["members"]]
    others = result["group"]["read_by_others"] / result["verify"]["acknowledged"]
    require(len(shares) == 2 and min(shares) > 0 and 0.4 <= others <= 0.6, (shares, result["group"]))
    return f"{others:.2f} of the records went to Java"


def checks() -> Iterator[tuple[str, Callable[[str], str]]]:
    for client in APPLICATIONS:
        yield f"ceiling-{client}", partial(ceiling, client)
    yield "range", partial(rebalances, "--assignor range", 75)
    yield "sticky", partial(rebalances, "--assignor cooperative-sticky", 90)
    yield "consumer", partial(rebalances, "--group-protocol consumer", 75)
    yield "shared-range", partial(shared, "", "")
    sticky = "partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor"
    yield "shared-sticky", partial(shared, sticky, "--assignor cooperative-sticky")
    yield "shared-consumer", partial(shared, "group.protocol=consumer", "--group-protocol consumer")
    # A member handles 250 records a second. The skew gives one partition over half of the records.
    skew = "--keys zipf --key-count 3"
    for client in APPLICATIONS:
        yield f"lag-{client}", partial(lag_agrees, client)
        yield f"slow-{client}", partial(diagnosis, client, "4", "--rate 2000/s", "application")
        yield f"slow-and-skewed-{client}", partial(diagnosis, client, "4", f"--rate 4000/s {skew}", "application")
        yield f"hot-{client}", partial(diagnosis, client, "4", f"--rate 800/s {skew}", "hot_partition")
        yield f"light-and-skewed-{client}", partial(diagnosis, client, "4", f"--rate 200/s {skew}", None)
        yield f"stuck-{client}", partial(diagnosis, client, "4 stuck", "--rate 800/s", "stuck_member")
        yield f"storm-{client}", partial(diagnosis, client, "4 restarting", "--rate 800/s", "rebalances")
        yield f"healthy-{client}", partial(diagnosis, client, "4", "--rate 800/s", None)
    yield "idle", partial(diagnosis, "librdkafka", "4 group.protocol=consumer", "--rate 2000/s", "idle_members", members=6)


def passes(name: str, check: Callable[[str], str]) -> bool:
    try:
        print(f"ok: {name}: {check(name)}", flush=True)
    except RuntimeError as error:
        print(f"error: {name}: {error}", flush=True)
        return False
    return True


def main() -> None:
    subprocess.run(["javac", "-cp", f"{INSTALLED}/jars/*", "-d", WORK.name, HERE / "Application.java"], check=True)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        outcomes = [pool.submit(passes, name, check) for name, check in checks() if not WANTED or name in WANTED]
    sys.exit(0 if outcomes and all(outcome.result() for outcome in outcomes) else 1)


if __name__ == "__main__":
    main()
