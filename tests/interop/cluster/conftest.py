"""The tests in this folder run the harness against three Apache Kafka brokers, which they share."""

import pytest

from support.kafka import started_kafka


@pytest.fixture(scope="package")
def three_brokers():
    with started_kafka(brokers=3, secure=True) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def kafka(three_brokers):
    three_brokers.mend()
    return three_brokers


@pytest.fixture(autouse=True)
def in_own_folder(in_tmp_path):
    """Every test here writes its files to the current folder."""
