"""One scenario, unchanged, on linerate's server and on Kafka with each kind of security."""

from pathlib import Path

import pytest

from support import linerate
from support.clients import CODECS
from support.programs import output_of, soon

SCENARIO = Path(__file__).parent / "any-cluster.toml"


def run_on(kafka, flags):
    """The run must pass, and leave no topic behind. What it says and writes goes to the folder `out`."""
    topics_before = kafka.topics()
    done = linerate.attempt("run", SCENARIO, *flags.split(), "--out", "out")
    assert done.returncode == 0, done.stdout + done.stderr
    Path("out/said").write_text(done.stdout + done.stderr)

    def no_topic_is_left():
        assert kafka.topics() - topics_before == set()

    soon(no_topic_is_left)
    return linerate.result_in("out")


def assert_used_three_brokers(result, security):
    assert result["verify"]["received"] == 30_000
    assert result["cluster"]["brokers"] == 3
    assert result["cluster"]["replicas"] == 3
    assert result["cluster"]["topic_settings"]["min.insync.replicas"] == "2"
    assert result["cluster"]["security"] == security


def test_on_linerates_server():
    result = linerate.measure("run", SCENARIO, "--retention", "64MiB")
    assert result["verify"]["received"] == 30_000
    assert result["cluster"]["brokers"] == 1
    assert result["cluster"]["replicas"] == 1
    assert result["cluster"].get("topic_settings", {}).get("min.insync.replicas") is None
    assert result["cluster"]["security"] == "PLAINTEXT"


def test_on_three_brokers(kafka):
    assert_used_three_brokers(run_on(kafka, f"--brokers {kafka.brokers}"), "PLAINTEXT")


def test_with_tls_and_scram_it_shows_no_password(kafka):
    assert_used_three_brokers(run_on(kafka, kafka.client_config("sasl.properties")), "SASL_SSL, SCRAM-SHA-512")
    assert linerate.files_with([kafka.password], Path("out")) == []


def test_with_mutual_tls(kafka):
    assert_used_three_brokers(run_on(kafka, kafka.client_config("mutual.properties")), "SSL")


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_with_another_mechanism(kafka, mechanism):
    config = kafka.client_config("sasl.properties", f"sasl.mechanism={mechanism}")
    assert run_on(kafka, f"{config} --records 100")["verify"]["received"] == 200


def test_with_an_encrypted_pem_key(kafka, tmp_path):
    key = tmp_path / "locked.key"
    output_of(
        [
            "openssl",
            "pkcs8",
            "-topk8",
            "-in",
            kafka.folder / "client.key",
            "-out",
            key,
            "-passout",
            f"pass:{kafka.password}",
        ]
    )
    config = kafka.client_config(
        "mutual.properties", f"ssl.key.location={key}", f"ssl.certificate.location={kafka.folder}/client.pem"
    )
    assert run_on(kafka, f"{config} --records 100")["verify"]["received"] == 200


@pytest.mark.parametrize("codec", CODECS)
def test_with_a_codec_on_two_topics(kafka, codec):
    result = run_on(kafka, f"--brokers {kafka.brokers} --records 5000 --topics 2 --compression {codec}")
    assert result["verify"]["received"] == 10_000
