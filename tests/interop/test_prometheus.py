"""Has a real Prometheus scrape a run, an export and a shipper, and puts the dashboard's queries to it.

It also kills a long run after a minute, which must leave a partial result.
"""

import json
import threading
import time
import urllib.parse
import urllib.request
from dataclasses import dataclass
from typing import Any

import pytest

from support import linerate
from support.programs import DEBIAN, ROOT, eventually, free_address, output_of, running
from support.server import Server

pytestmark = pytest.mark.light

DASHBOARD = ROOT / "deploy/grafana-dashboard.json"
COMMANDS = ["run", "export", "ship"]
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


@dataclass
class Prometheus:
    address: str
    # The address that it scrapes for each of the commands.
    targets: dict[str, str]

    def query(self, expression: str, end: float) -> list[float]:
        """Its values over the minute before `end`."""
        span = {"query": expression, "start": end - 60, "end": end, "step": 1}
        found = json.loads(get(f"http://{self.address}/api/v1/query_range?{urllib.parse.urlencode(span)}"))
        return [float(value) for series in found["data"]["result"] for _, value in series["values"] if value != "NaN"]


@dataclass
class Scraped:
    # What each of the commands served while it ran.
    metrics: dict[str, str]
    result: Any
    ended_at: float


@pytest.fixture(scope="module")
def server():
    """Each shard is a broker, and heartbeats go only to a cluster of several."""
    with Server("--retention 1GiB --shards 2") as server:
        yield server


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    prometheus = Prometheus(free_address(), {command: free_address() for command in COMMANDS})
    job = {
        "job_name": "linerate",
        "scrape_interval": "1s",
        "static_configs": [{"targets": list(prometheus.targets.values())}],
    }
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = [
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/tsdb",
        f"--web.listen-address={prometheus.address}",
    ]
    with running([DEBIAN / "usr/bin/prometheus", *flags], folder / "said"):
        eventually("Prometheus scrapes", lambda: prometheus.query("up", time.time()))
        yield prometheus


@pytest.fixture(scope="module")
def scraped(server, prometheus, tmp_path_factory):
    """Runs the three commands while Prometheus scrapes them. The run must pass."""

    def started(command, flags, *more):
        line = f"{command} --brokers {server.address} --metrics {prometheus.targets[command]} {flags}"
        return running(linerate.words(line, *more), folder / f"{command}.said")

    folder = tmp_path_factory.mktemp("scraped")
    (folder / "a.log").write_text("a line\n")
    load = "--topic logs --producers 4 --rate 1000/s..5000/s --min-rate 0% --duration 10s"
    group = "--group app --watch-group app --commit-interval 500ms"
    with (
        started("ship", "--follow", "--input", f"web={folder}/a.log", "--state", folder / "state"),
        started("run", f"{load} {group}", "--out", folder / "run") as run,
    ):
        time.sleep(4)
        with started("export", "--topic logs --follow --commit-every 1s", "--to", folder / "table"):
            time.sleep(3)
            metrics = {
                command: get(f"http://{target}/metrics").decode() for command, target in prometheus.targets.items()
            }
            assert run.wait() == 0, (folder / "run.said").read_text()
    time.sleep(2)
    return Scraped(metrics, linerate.result_in(folder / "run"), time.time())


@pytest.fixture(scope="module", autouse=True)
def killed_run(server, tmp_path_factory):
    """A long run that is killed after 65 s. It starts before the other tests, which then fill the wait."""
    out = tmp_path_factory.mktemp("killed") / "out"
    with running(
        linerate.words(f"run --brokers {server.address} --rate 100/s --producers 1 --duration 2h --out", out)
    ) as process:
        killer = threading.Timer(65, process.kill)
        killer.start()
        yield process, out
        killer.cancel()


@pytest.mark.parametrize("command", COMMANDS)
def test_promtool_accepts_the_metrics(scraped, command):
    output_of([DEBIAN / "usr/bin/promtool", "check", "metrics"], scraped.metrics[command])


def test_the_counters_end_equal_to_the_results(prometheus, scraped):
    def last_value(name, labels):
        return prometheus.query(
            f'linerate_{name}_total{{{labels},instance="{prometheus.targets["run"]}"}}', scraped.ended_at
        )[-1]

    for outcome in ["received", "lost", "duplicated"]:
        assert last_value("verified_records", f'outcome="{outcome}"') == scraped.result["verify"][outcome]
    for side in ["produce", "consume"]:
        for name in ["records", "payload_bytes", "wire_bytes", "requests", "errors"]:
            assert last_value(name, f'side="{side}",window="measured"') == scraped.result[side][name]


def test_all_queries_of_the_dashboard_return_data(prometheus, scraped):
    written = [target["expr"] for panel in json.loads(DASHBOARD.read_text())["panels"] for target in panel["targets"]]
    expressions = [text.replace("$__rate_interval", "4s").replace("$instance", ".*") for text in written]
    assert [text for text in expressions if not prometheus.query(text, scraped.ended_at)] == []


def test_a_killed_run_leaves_its_first_minute(killed_run):
    process, out = killed_run
    process.wait()
    result = linerate.result_in(out)
    assert result["verdict"] == "interrupted"
    assert round(result["consume"]["records_per_second"]) == 100
