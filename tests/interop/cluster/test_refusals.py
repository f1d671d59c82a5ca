"""Each mistake in a setup is named within 10 seconds."""

from support import linerate


def refusal(flags):
    done = linerate.attempt(f"run --records 1 {flags} --out out", timeout=10)
    assert done.returncode == 2, done.stderr
    return done.stderr


def test_a_wrong_password(kafka):
    config = kafka.client_config("sasl.properties", "sasl.password=wrong")
    assert "refused the user name or password" in refusal(config)


def test_an_untrusted_certificate(kafka):
    config = kafka.client_config("sasl.properties", f"ssl.truststore.location={kafka.folder}/client.pem")
    assert "untrusted TLS certificate" in refusal(config)


def test_a_missing_client_certificate(kafka):
    config = kafka.client_config("mutual.properties", "ssl.keystore.location=")
    assert "client certificate" in refusal(config)


def test_a_missing_login(kafka):
    config = kafka.client_config("sasl.properties", "security.protocol=SSL")
    assert "listener with SASL" in refusal(config)


def test_missing_tls(kafka):
    config = kafka.client_config("sasl.properties", "security.protocol=PLAINTEXT")
    assert "expects TLS" in refusal(config)


def test_needless_tls(kafka):
    config = kafka.client_config("sasl.properties")
    assert "listener with TLS" in refusal(f"{config} --brokers {kafka.brokers}")


def test_a_controllers_port(kafka):
    assert "KRaft controller" in refusal(f"--brokers {kafka.controller}")


def test_compaction_without_keys(kafka):
    assert "add --keys" in refusal(f"--brokers {kafka.brokers} --topic-config cleanup.policy=compact")


def test_too_many_replicas(kafka):
    assert "lower --replication-factor" in refusal(f"--brokers {kafka.brokers} --replication-factor 4")
