"""Three workers in network namespaces, started by scripts/workers.sh."""

import json
import re

import pytest

from support import clients, linerate
from support.browser import LOOKS, faults_of
from support.network import HOSTS, SSH, SWITCH_ADDRESS, started_network
from support.programs import ENVIRONMENT, ROOT, eventually, output_of, running
from support.server import Server

pytestmark = pytest.mark.light

NAME = "it's $HOME"


@pytest.fixture(scope="module")
def at_switch():
    with started_network() as words:
        yield words


@pytest.fixture(scope="module")
def merged(at_switch, tmp_path_factory):
    """The folder of the three workers' merged result."""
    folder = tmp_path_factory.mktemp("hosts")
    # The hosts look for the binary by this name, on their PATH.
    (folder / "linerate").symlink_to(linerate.BINARY)
    variables = {
        "PATH": f"{folder}:{ENVIRONMENT['PATH']}",
        "LINERATE": str(linerate.BINARY),
        "SSH": str(SSH),
        "LEAD": "8",
    }
    with Server("--retention 256MiB --shards 2", listen=f"{SWITCH_ADDRESS}:0", launcher=at_switch) as server:
        topic = f"--brokers {server.address} --topic load --partitions 8"
        load = f"{topic} --producers 50 --rate 10000/s --min-rate 0% --warmup 1s --duration 7s"
        workers = [ROOT / "scripts/workers.sh", folder / "merged", *HOSTS, "--", *load.split(), "--name", NAME]
        output_of([*at_switch, *workers], env=ENVIRONMENT | variables)
    return folder / "merged"


def test_three_hosts_merge_into_one_pass(merged):
    result = linerate.result_in(merged)
    assert result["verdict"] == "pass"
    assert [worker["host"] for worker in result["fleet"]["workers"]] == HOSTS


def test_arguments_reach_the_hosts_as_typed(merged):
    assert linerate.result_in(merged)["name"] == NAME


def test_together_they_keep_the_whole_schedule(merged):
    result = linerate.result_in(merged)
    assert result["verify"]["acknowledged"] == 80_000
    assert result["verify"]["received"] == 80_000
    assert result["generator"]["producers"] == 50


def test_the_bound_covers_a_clock_that_is_200_ms_ahead(merged):
    assert linerate.result_in(merged)["fleet"]["clock_bound_us"] >= 200_000


@pytest.mark.parametrize(("side", "tag"), [("produce", "ack"), ("consume", "end-to-end")])
def test_javas_hdrhistogram_finds_the_same_count_and_maximum(merged, side, tag):
    arguments = ["-i", merged / "latency.hlog", "-tag", tag, "-outputValueUnitRatio", "1"]
    percentiles = clients.java("org.HdrHistogram.HistogramLogProcessor", *arguments)
    [(maximum, count)] = re.findall(r"^#\[Max *= *(\d+).*count *= *(\d+)", percentiles, re.MULTILINE)
    latency = linerate.result_in(merged)[side]["latency_us"]
    assert int(maximum) == latency["max"]
    assert int(count) == latency["count"]


@pytest.mark.parametrize("look", LOOKS)
def test_a_browser_opens_the_merged_report(merged, browser, look):
    assert faults_of(browser, merged / "report.html", look) == []


def test_one_host_probes_the_link_to_another(at_switch, tmp_path):
    said = tmp_path / "said"
    with running([*at_switch, *linerate.words(f"probe --listen {SWITCH_ADDRESS}:0")], said):
        eventually("it listens", lambda: "\n" in said.read_text())
        peer = said.read_text().split()[2]
        probe = linerate.words(f"probe {peer} --only link --duration 100ms --json")
        found = json.loads(output_of([*at_switch, "ip", "netns", "exec", "host1", *probe]))
    assert found["link"]["send_bytes_per_second"] > 0
