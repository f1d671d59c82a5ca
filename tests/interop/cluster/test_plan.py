"""Planned disk against the segment files that Kafka makes of a log, which kcat writes with no stamps."""

import json

import pytest

from support import clients, linerate
from support.programs import output_of


@pytest.fixture(scope="module")
def log(real_log, kafka, tmp_path_factory):
    if real_log:
        return real_log
    folder = tmp_path_factory.mktemp("events")
    linerate.measure(
        f"produce --brokers {kafka.brokers} --topic {folder.name} --partitions 1 --producers 1 --records 10000",
        out=folder,
    )
    path = folder / "events.log"
    path.write_bytes(clients.read_topic(kafka.brokers, folder.name))
    return path


def stored_bytes(kafka, log, sent_as, stored_as):
    topic = f"plan-{sent_as}-{stored_as}"
    kafka.tool(
        "TopicCommand",
        f"--create --topic {topic} --partitions 1 --replication-factor 1 --config compression.type={stored_as}",
    )
    batches = ["-X", f"compression.codec={sent_as}", "-X", "batch.size=65536", "-X", "linger.ms=1000"]
    output_of(["kcat", "-P", "-b", kafka.brokers, "-t", topic, *batches, "-l", log])
    return sum(segment.stat().st_size for segment in kafka.folder.glob(f"data/*/{topic}-0/*.log"))


@pytest.mark.parametrize(
    ("sent_as", "stored_as"), [("none", "producer"), ("lz4", "producer"), ("zstd", "producer"), ("none", "zstd")]
)
def test_the_plan_and_its_check_of_log_sizes_are_within_a_tenth(kafka, log, sent_as, stored_as):
    stored = stored_bytes(kafka, log, sent_as, stored_as)
    payload_bytes = len(log.read_bytes().replace(b"\n", b""))
    codecs = f"--compression {sent_as} --topic-config compression.type={stored_as}"
    for rate in (3000, 40_000):
        load = f"--partitions 4 --rate {rate}/s --min-rate 0% --warmup 0s --duration 1s"
        linerate.measure(f"run --brokers {kafka.brokers} {load} {codecs} --payload-file", log, out="run")
        # One second of this load is the log, once.
        plan = json.loads(linerate.succeed(f"plan run --ingest {payload_bytes}B/s --keep 1s --replication 1 --json"))
        assert 0.9 <= round(plan["stored_bytes"] / stored, 3) <= 1.1, f"from {rate} records/s"
        assert 0.9 <= round(plan["log_size_ratio"], 3) <= 1.1, f"from {rate} records/s"
