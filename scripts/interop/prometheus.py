#!/usr/bin/env python3
"""Has a real Prometheus scrape a run, an export and a shipper, and puts the dashboard's queries to it.

Usage: prometheus.py LINERATE    (scripts/interop/install.sh must have run)

It also kills a long run after a minute, which must leave a partial result.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from programs import DEBIAN, await_port, expect, free_address, running, serve_words

DASHBOARD = Path(__file__).parent / "../../deploy/grafana-dashboard.json"
PROGRAMS = DEBIAN / "usr/bin"
LINERATE = sys.argv[1]
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(url: str) -> bytes:
    deadline = time.monotonic() + 60
    while True:
        try:
            with OPENER.open(url, timeout=10) as reply:
                return reply.read()
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def query(prometheus: str, expression: str, seconds: float) -> list[float]:
    """Its values over the last `seconds`."""
    span = {"query": expression, "start": time.time() - seconds, "end": time.time(), "step": 1}
    found = json.loads(get(f"http://{prometheus}/api/v1/query_range?{urllib.parse.urlencode(span)}"))
    return [float(value) for series in found["data"]["result"] for _, value in series["values"] if value != "NaN"]


def check_scrapes(work: Path, topic: list[str], prometheus: str, targets: list[str]) -> None:
    load = ["--producers", "4", "--rate", "1000/s..5000/s", "--min-rate", "0%", "--duration", "10s", "--group", "app", "--watch-group", "app", "--commit-interval", "500ms"]
    (work / "a.log").write_text("a line\n")
    shipper = [LINERATE, "ship", *topic[:2], "--input", f"web={work}/a.log", "--state", f"{work}/state", "--follow", "--metrics", targets[2]]
    with running(shipper), running([LINERATE, "run", *topic, *load, "--metrics", targets[0], "--out", f"{work}/run"]) as run:
        time.sleep(4)
        with running([LINERATE, "export", *topic, "--to", f"{work}/table", "--follow", "--commit-every", "1s", "--metrics", targets[1]]):
            time.sleep(3)
            for target in targets:
                checked = subprocess.run([f"{PROGRAMS}/promtool", "check", "metrics"], input=get(f"http://{target}/metrics"), check=False)
                expect("promtool accepts the metrics", 0, checked.returncode)
            expect("the run passes", 0, run.wait())
    time.sleep(2)
    result: dict[str, Any] = json.loads((work / "run/result.json").read_text())
    counters = {f'verified_records_total{{outcome="{name}",': result["verify"][name] for name in ["received", "lost", "duplicated"]}
    for side in ["produce", "consume"]:
        for name in ["records", "payload_bytes", "wire_bytes", "requests", "errors"]:
            counters[f'{name}_total{{side="{side}",window="measured",'] = result[side][name]
    ends = {name: query(prometheus, f'linerate_{name}instance="{targets[0]}"}}', 60)[-1] for name in counters}
    expect("the counters end equal to the result's", counters, ends)
    expressions = [target["expr"] for panel in json.loads(DASHBOARD.read_text())["panels"] for target in panel["targets"]]
    empty = [text for text in expressions if not query(prometheus, text.replace("$__rate_interval", "4s").replace("$instance", ".*"), 60)]
    expect(f"all {len(expressions)} queries of the dashboard return data", [], empty)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        work, prometheus, targets = Path(folder), free_address(), [free_address() for _ in range(3)]
        brokers = ["--brokers", free_address()]
        stack.enter_context(running(serve_words(LINERATE, work / "data", brokers[1])))
        await_port(brokers[1])
        soak = stack.enter_context(running([LINERATE, "run", *brokers, "--rate", "100/s", "--producers", "1", "--duration", "2h", "--out", f"{work}/soak"]))
        killed_at = time.monotonic() + 65
        job = {"job_name": "linerate", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
        (work / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        flags = [f"--config.file={work}/prometheus.yml", f"--storage.tsdb.path={work}/tsdb", f"--web.listen-address={prometheus}"]
        stack.enter_context(running([f"{PROGRAMS}/prometheus", *flags]))
        while not query(prometheus, "up", 5):
            time.sleep(0.5)
        check_scrapes(work, [*brokers, "--topic", "logs"], prometheus, targets)

        time.sleep(max(0.0, killed_at - time.monotonic()))
        soak.kill()
        partial = json.loads((work / "soak/result.json").read_text())
        expect("a killed run leaves its first minute", ("interrupted", 100), (partial["verdict"], round(partial["consume"]["records_per_second"])))


if __name__ == "__main__":
    main()
