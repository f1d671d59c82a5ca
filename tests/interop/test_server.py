"""linerate's server against six Kafka clients and Kafka's tools, on io_uring and on epoll."""

import hashlib
import time
from pathlib import Path

import pytest

from support import clients, linerate
from support.clients import CLIENTS, CODECS
from support.programs import ROOT, output_of
from support.server import Server

pytestmark = [pytest.mark.server, pytest.mark.usefixtures("in_tmp_path")]

# The number of shards, and what the server is started through.
VARIANTS = {
    "one-shard": (1, []),
    "two-shards": (2, []),
    "epoll": (2, [ROOT / "scripts/without-io-uring.py"]),
}


@pytest.fixture(scope="module", params=VARIANTS)
def server(request):
    shards, launcher = VARIANTS[request.param]
    with Server(f"--retention 512MiB --shards {shards}", launcher=launcher) as server:
        yield server
        server.stop()


@pytest.fixture
def log(real_log, tmp_path):
    if real_log:
        return real_log
    path = tmp_path / "lines.log"
    path.write_text("".join(f"line {number} of a log with some ünïcode in it\n" for number in range(1, 200_001)))
    return path


def consumed(server, topic):
    """The result of linerate's own reading of a topic."""
    return linerate.measure(f"consume --brokers {server.address} --topic {topic}")


def lines(label):
    """200 distinct lines that compress well even one at a time."""
    return [f"{number:08} {label} {'padding ' * 100}" for number in range(1, 201)]


def lines_read(client, server, topic, count):
    return sorted(line.decode() for line in clients.consume(client, server.address, topic, count))


def test_kcat_and_linerate_read_what_kcat_wrote_before_a_restart(server, log):
    output_of(["kcat", "-P", "-b", server.address, "-t", "lines", "-l", log], timeout=60)
    server.restart()
    read = clients.read_topic(server.address, "lines")
    assert hashlib.sha256(read).digest() == hashlib.sha256(log.read_bytes()).digest()
    assert consumed(server, "lines")["verify"]["unstamped"] == log.read_bytes().count(b"\n")


def test_kcat_counts_the_records_that_linerate_reports(server):
    sent = linerate.measure(f"produce --brokers {server.address} --topic stamped --records 123457")
    server.restart()
    assert clients.read_topic(server.address, "stamped").count(b"\n") == sent["produce"]["records"]


@pytest.mark.parametrize("codec", CODECS)
def test_java_reads_what_linerate_compressed(server, codec):
    load = f"--compression {codec} --records 5000 --partitions 1 --producers 1"
    linerate.measure(f"produce --brokers {server.address} --topic {codec} {load}")
    assert len(clients.consume("java", server.address, codec, 5000)) == 5000


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_uses_every_codec_and_resumes_in_its_group_after_a_restart(server, client):
    topic = client
    clients.tool("TopicCommand", server.address, f"--create --topic {topic} --partitions 4")
    sent = []
    bytes_before = 0
    for codec in [*CODECS, "none"]:
        clients.produce(client, server.address, topic, codec, lines(codec))
        sent += lines(codec)
        bytes_after = consumed(server, topic)["consume"]["wire_bytes"]
        assert bytes_after > bytes_before, f"it wrote nothing with {codec}"
        # Some clients stop compressing in silence when they mistrust a broker.
        if codec != "none":
            assert bytes_after - bytes_before < 80_000, f"it did not compress with {codec}"
        bytes_before = bytes_after
    assert lines_read(client, server, topic, 1000) == sorted(sent)

    server.restart()
    clients.produce(client, server.address, topic, "none", lines("later"))
    assert lines_read(client, server, topic, 200) == lines("later")


def test_kafkas_perf_tests_and_offsets_by_time(server):
    load = "--topic perf --num-records 50000"
    clients.tool("ProducerPerformance", server.address, f"{load} --record-size 200 --throughput -1")
    assert consumed(server, "perf")["consume"]["records"] == 50_000
    figures = clients.tool("ConsumerPerformance", server.address, load).splitlines()[-1].split(", ")
    assert figures[4] == "50000"
    assert clients.tool("GetOffsetShell", server.address, "--topic perf --time 1") == "perf:0:0\n"


def test_kafkas_tools_describe_a_topic_and_its_group(server):
    linerate.measure(
        f"produce --brokers {server.address} --topic described --partitions 4 --producers 4 --records 1200"
    )
    clients.consume("java", server.address, "described", 1200)
    assert clients.tool("TopicCommand", server.address, "--describe --topic described").count("Leader: ") == 4

    groups = "consumer.group.ConsumerGroupCommand"
    assert clients.tool(groups, server.address, "--list").splitlines().count("described") == 1
    rows = map(str.split, clients.tool(groups, server.address, "--describe --group described").splitlines())
    assert sum(int(row[3]) for row in rows if row[:1] == ["described"]) == 1200


def test_an_idle_server_does_not_count_as_waiting_for_io(server):
    readings = []
    for _ in range(40):
        time.sleep(0.03)
        readings.append(int(Path("/proc/stat").read_text().split("procs_blocked")[1].split()[0]))
    # The kernel's count is the whole machine's, so it is the lowest readings that tell.
    assert sorted(readings)[4] == 0


def test_clients_read_past_a_repair():
    with Server("--retention 512MiB --shards 1") as server:
        load = "--partitions 1 --producers 1 --records 100 --rate max --batch-size 1B"
        linerate.measure(f"produce --brokers {server.address} --topic rotten {load}")
        server.stop()
        # This damages the first batch, which the repair then writes off.
        with (server.data / "log/00000000.segment").open("r+b") as segment:
            segment.seek(150)
            segment.write(b"rot")
        linerate.succeed("check --repair", server.data)
        server.start()
        assert clients.read_topic(server.address, "rotten").count(b"\n") == 99
        assert len(clients.consume("java", server.address, "rotten", 99)) == 99
        server.stop()
