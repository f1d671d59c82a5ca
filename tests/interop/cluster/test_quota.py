"""Runs under a quota on a producer's bytes."""

import pytest

from support import linerate
from support.programs import soon


@pytest.fixture(scope="module")
def limited(kafka, tmp_path_factory):
    """The properties of a client that has a quota."""
    kafka.set_quota("limited", "producer_byte_rate=100000")
    path = tmp_path_factory.mktemp("quota") / "limited.properties"
    path.write_text("client.id=limited\n")
    return path


def test_a_quota_is_noticed(kafka, limited):
    def the_run_is_throttled():
        load = "--partitions 1 --producers 1 --in-flight 1 --rate max --records 6000"
        result = linerate.measure(f"run --brokers {kafka.brokers} {load} --client-config", limited)
        assert result["generator"].get("throttled_seconds", 0) > 0

    soon(the_run_is_throttled)


def test_the_gate_fails_a_run_under_a_quota_and_tells_of_it(kafka, limited):
    # Each broker counts for itself, so all trials share one partition.
    load = "--topic gated --partitions 1 --producers 1 --rate 500KB/s --min-rate 0% --warmup 0s --duration 1500ms"
    trials = f"run --brokers {kafka.brokers} {load} --repeat 3"
    linerate.succeed(f"{trials} --out free")
    throttled = linerate.attempt(f"{trials} --out limited --client-config", limited)
    assert throttled.returncode in (0, 1), throttled.stderr

    gate = linerate.attempt("compare free limited")
    assert gate.returncode == 1, gate.stdout
    assert "this measured a quota" in gate.stdout
