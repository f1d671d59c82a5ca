"""The harness against three Kafka brokers with a managed cluster's policies: ACLs, an idle timeout, quotas and racks.

It also checks transactions.
"""

import re
import subprocess
import time
from pathlib import Path

import pytest

from support import clients, linerate
from support.kafka import started_kafka
from support.releases import is_before

pytestmark = [pytest.mark.policies, pytest.mark.usefixtures("in_tmp_path")]

# It sends 4,000 records. A later flag overrides one of these.
SMALL = "--rate 2000/s --min-rate 0% --producers 4 --partitions 3 --replication-factor 3 --warmup 0s --duration 2s"
TRANSACTIONS = (
    f"{SMALL} --producers 12 --topic-config min.insync.replicas=2 --abort-share 0.25 --transaction-every 200ms"
)


def authorizer_of(release):
    if is_before(release, "2.4"):
        return "kafka.security.auth.SimpleAclAuthorizer"
    if is_before(release, "3.5"):
        return "kafka.security.authorizer.AclAuthorizer"
    return "org.apache.kafka.metadata.authorizer.StandardAuthorizer"


@pytest.fixture(scope="module")
def managed_cluster(kafka_release):
    settings = [
        f"authorizer.class.name={authorizer_of(kafka_release)}",
        "super.users=User:ANONYMOUS",
        "connections.max.idle.ms=2000",
        "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
        "transaction.state.log.replication.factor=3",
        "transaction.state.log.min.isr=2",
        "transaction.state.log.num.partitions=6",
        "listener.name.ssl.max.connection.creation.rate=10",
    ]
    with started_kafka(brokers=3, secure=True, settings=settings, release=kafka_release) as kafka:
        yield kafka


@pytest.fixture
def kafka(managed_cluster):
    managed_cluster.mend()
    return managed_cluster


def failure(line):
    """Returns what it said."""
    done = linerate.attempt(f"{line} --out out")
    assert done.returncode != 0, done.stdout
    return done.stdout + done.stderr


def received(line):
    return linerate.measure(line)["verify"]["received"]


def write_some_records(kafka, topic, out="out"):
    linerate.measure(f"produce --brokers {kafka.brokers} --topic {topic} {SMALL} --duration 100ms --acks all", out=out)


def allow(kafka, user, rights):
    kafka.tool("AclCommand", f"--add --resource-pattern-type prefixed --allow-principal User:{user} {rights}")
    time.sleep(1)


def assert_only_committed_records_were_read(result, records):
    verify = result["verify"]
    assert verify["received"] == verify["acknowledged"]
    assert verify["aborted"] == result["transactions"]["aborted_records"]
    assert verify["acknowledged"] + verify["aborted"] == records
    assert result["transactions"]["aborted"] > 0


# Snappy has no levels, so that setting must be passed over whatever it holds.
@pytest.mark.parametrize(("codec", "level"), [("gzip", 1), ("snappy", "snappy"), ("lz4", 17), ("zstd", 9)])
def test_a_codec_with_javas_settings(kafka, codec, level):
    settings = [
        f"compression.type={codec}",
        f"compression.{codec}.level={level}",
        "batch.size=16384",
        "linger.ms=50",
        "fetch.min.bytes=20000",
        "fetch.max.wait.ms=300",
        "send.buffer.bytes=65536",
        "acks=all",
    ]
    Path("client.properties").write_text("\n".join(settings) + "\n")
    assert received(f"run --brokers {kafka.brokers} --client-config client.properties {SMALL} --keys uniform") == 4000


def test_acks_0_acknowledges_nothing_and_all_arrives(kafka):
    verify = linerate.measure(f"run --brokers {kafka.brokers} {SMALL} --topic unacknowledged --acks 0")["verify"]
    assert verify["acknowledged"] == 0
    assert verify["received"] == 4000


def test_a_write_that_is_refused_at_acks_0_is_named(kafka):
    tiny = "--topic tiny --topic-config max.message.bytes=200"
    assert "never reached the log" in failure(f"produce --brokers {kafka.brokers} {SMALL} {tiny} --acks 0 --timeout 3s")


def test_connections_that_are_closed_while_idle_cost_nothing(kafka):
    write_some_records(kafka, "idle")
    result = linerate.measure(f"run --brokers {kafka.brokers} --topic idle {SMALL} --rate 1/s --duration 10s --acks 1")
    assert result["verify"]["acknowledged"] == 10
    assert result["verify"]["received"] == 10
    assert result["generator"].get("first_error") is None
    assert result["consumers"].get("first_error") is None


def test_each_missing_right_is_named_and_the_least_rights_are_enough(kafka):
    """The user's rights grow step by step. No other test logs in as this user."""
    write_some_records(kafka, "events")
    config = kafka.client_config("sasl.properties")
    events = f"{config} {SMALL} --topic events"
    assert "check this user's ACLs" in failure(f"run {events}")

    allow(kafka, "linerate", "--operation Write --topic events")
    assert re.search("may not read.*--shared-topic", failure(f"produce {events}"))
    assert "check this user's ACLs" in failure(f"run {events} --shared-topic")

    allow(kafka, "linerate", "--operation Read --topic events")
    assert received(f"run {events}") == 4000
    assert "ACLs allow as a prefix" in failure(f"run {events} --transactional-id app")

    allow(kafka, "linerate", "--operation Write --transactional-id app")
    assert received(f"run {events} --transactional-id app") == 4000

    allow(
        kafka, "linerate", "--operation Create --operation Delete --operation Write --operation Read --topic linerate-"
    )
    assert received(f"run {config} {SMALL}") == 4000
    linerate.succeed(f"clean {config} --delete")


@pytest.mark.kafka_since("2.4")
def test_a_consumer_fetches_from_the_follower_in_its_rack(kafka):
    kafka.tool("TopicCommand", "--create --topic near --replica-assignment 1:2")
    result = linerate.measure(
        f"run --brokers {kafka.brokers} --topic near --rack rack-2 {SMALL} --acks all --duration 5s"
    )
    served = {broker["id"]: broker["consume"]["records"] for broker in result["brokers"] if broker["consume"]}
    # The leader serves until it knows that the follower has caught up.
    assert served[2] > served.get(1, 0)


@pytest.mark.kafka_since("2.7")
def test_a_limit_of_10_connections_a_second_is_waited_out(kafka):
    allow(kafka, "CN=client", "--operation All --topic limited")
    config = kafka.client_config("mutual.properties")
    result = linerate.measure(f"run {config} {SMALL} --topic limited --partitions 1 --producers 120")
    assert result["verify"]["received"] == 4000
    assert result["connect_seconds"] > 4


@pytest.mark.kafka_since("2.7")
def test_a_controller_quota_is_waited_out(kafka):
    kafka.set_quota("slow", "controller_mutation_rate=20")
    Path("slow.properties").write_text("client.id=slow\n")
    load = f"{SMALL} --topics 100 --replication-factor 1"
    result = linerate.measure(f"run --brokers {kafka.brokers} --client-config slow.properties {load}")
    assert result["verify"]["received"] == 4000
    assert result["cluster"]["partitions"] == 300


def test_transactions_read_as_another_client_reads_them(kafka):
    result = linerate.measure(f"run --brokers {kafka.brokers} {TRANSACTIONS} --topic orders --keys uniform")
    assert_only_committed_records_were_read(result, 4000)
    by_kcat = clients.read_topic(kafka.brokers, "orders", "-X", "isolation.level=read_committed")
    assert by_kcat.count(b"\n") == result["verify"]["acknowledged"]


def test_transactions_by_count_at_full_speed(kafka):
    load = "--partitions 3 --replication-factor 3 --producers 4 --rate max --records 20000"
    result = linerate.measure(f"run --brokers {kafka.brokers} {load} --transaction-every 500 --abort-share 0.25")
    assert_only_committed_records_were_read(result, 20_000)


def test_an_open_transaction_is_told_of(kafka):
    topic = f"--brokers {kafka.brokers} --topic open"
    write_some_records(kafka, "open")
    # The timeout kills it inside its first transaction.
    with pytest.raises(subprocess.TimeoutExpired):
        linerate.attempt(f"produce {topic} {SMALL} --duration 20s --transaction-every 20s --out killed", timeout=3)
    write_some_records(kafka, "open", out="behind")

    warnings = linerate.measure(f"consume {topic}")["warnings"]
    assert "open_transaction" in [warning["code"] for warning in warnings]
    said = failure(f"consume {topic} --expect behind --timeout 2s")
    assert re.search("^FAIL consume: The run could not finish.*open transaction", said, re.MULTILINE)


def test_transactions_with_a_broker_killed(kafka):
    load = f"run --brokers {kafka.brokers} {TRANSACTIONS} --topic payments"
    # Kafka makes its log of transactions on first use, and needs all three brokers for that.
    linerate.measure(f"{load} --duration 500ms")
    with kafka.killing_broker(3, after_seconds=4):
        result = linerate.measure(f"{load} --duration 20s")
    assert_only_committed_records_were_read(result, 40_000)
    assert result["cluster"]["leader_changes"] > 0
