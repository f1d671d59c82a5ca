"""Tokens, renewed sessions and Java's key stores against one Kafka broker. No run may show a secret."""

import secrets
import shutil
import time
from pathlib import Path

import pytest

from support import linerate
from support.kafka import started_kafka
from support.programs import ENVIRONMENT, eventually, output_of, port_of, running
from support.tokens import serving_tokens, unsigned_jwt

# Sessions can be renewed from 2.2 on.
pytestmark = [pytest.mark.policies, pytest.mark.kafka_since("2.2"), pytest.mark.usefixtures("in_tmp_path")]

OAUTH_MODULE = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
RUN = "run --partitions 4 --producers 4 --rate 1000/s --min-rate 0% --acks all --warmup 0s --out shown/result"
STORE_PASSWORD = secrets.token_hex(12)
KEY_PASSWORD = secrets.token_hex(12)
CLIENT_SECRET = secrets.token_hex(12)
WRONG_SECRET = secrets.token_hex(12)
EXPIRED_TOKEN = unsigned_jwt(int(time.time()) - 10)


@pytest.fixture(scope="module")
def kafka(kafka_release):
    settings = [
        "connections.max.reauth.ms=2000",
        "sasl.enabled.mechanisms=SCRAM-SHA-512,OAUTHBEARER",
        f'listener.name.sasl_ssl.oauthbearer.sasl.jaas.config={OAUTH_MODULE} required unsecuredLoginStringClaim_sub="broker";',
    ]
    with started_kafka(secure=True, settings=settings, release=kafka_release) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def stores(kafka):
    """Adds Java's stores to the broker's folder, and gives that."""
    passwords = {"BROKER": kafka.password, "STORE": STORE_PASSWORD, "KEY": KEY_PASSWORD}
    trust = "-importcert -noprompt -file ca.pem -storepass:env STORE"
    source = "-srckeystore client.p12 -srcstorepass:env BROKER -srcalias 1"
    for line in [
        f"{trust} -keystore trust.jks -storetype JKS",
        f"-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE {trust} -keystore open-trust.p12 -storetype PKCS12",
        f"-importkeystore {source} -destkeystore client.jks -deststoretype JKS -deststorepass:env STORE -destkeypass:env KEY",
    ]:
        output_of(["keytool", *line.split()], env=ENVIRONMENT | passwords, cwd=kafka.folder)
    return kafka.folder


@pytest.fixture(scope="module")
def endpoint(kafka):
    with serving_tokens(kafka.folder / "broker.pem", kafka.folder / "broker.key", CLIENT_SECRET) as endpoint:
        yield endpoint


@pytest.fixture
def logins(kafka, endpoint, in_tmp_path):
    return Logins(kafka, endpoint)


class Logins:
    """Makes a test's one run, with lines added to one of the broker's files for clients.

    All that the run says and writes goes to the folder `shown`, which must then hold no secret.
    """

    def __init__(self, kafka, endpoint):
        self.kafka = kafka
        self.endpoint = endpoint
        self.said = Path("shown/said")
        self.said.parent.mkdir()

    def start(self, length, file, lines):
        return running(linerate.words(f"{RUN} {length} {self.kafka.client_config(file, *lines)}"), self.said)

    def status_of(self, run):
        status = run.wait()
        # The claims differ from token to token, and the header does not.
        claims = [token.split(".")[1] for token in [EXPIRED_TOKEN, *self.endpoint.granted]]
        hidden = [self.kafka.password, STORE_PASSWORD, KEY_PASSWORD, CLIENT_SECRET, WRONG_SECRET, *claims]
        assert linerate.files_with(hidden, Path("shown")) == []
        return status

    def assert_passed(self, run):
        """Every record must be read, and none sent twice."""
        assert self.status_of(run) == 0, self.said.read_text()
        result = linerate.result_in("shown/result")
        assert result["verify"]["received"] > 0
        assert result["verify"]["received"] == result["verify"]["acknowledged"]
        assert result["verify"]["lost"] == 0
        assert result["generator"]["retried"] == 0

    def assert_works(self, file, *lines):
        with self.start("--records 200", file, lines) as run:
            self.assert_passed(run)

    def refusal(self, file, *lines):
        with self.start("--records 200", file, lines) as run:
            assert self.status_of(run) != 0, self.said.read_text()
        return self.said.read_text()

    def assert_renews(self, *lines):
        """A session lasts 2 s, so a producer's connection that lasts 5 s has renewed it twice."""
        port = port_of(self.kafka.client_setting("sasl.properties", "bootstrap.servers"))
        with self.start("--duration 8s", "sasl.properties", lines) as run:
            eventually(
                "it measures", lambda: " s measuring" in self.said.read_text() or run.poll() is not None, seconds=30
            )
            before = connections_to(port)
            Path("shown/processes").write_text(output_of(["ps", "-eww", "-o", "args"]))
            time.sleep(5)
            kept = before & connections_to(port)
            self.assert_passed(run)
        assert len(kept) >= 4, "too few connections outlived their sessions"


def connections_to(port):
    """The local addresses of those that are open."""
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return {local for _, local, remote, state, *_ in rows if remote.endswith(f":{port:04X}") and state == "01"}


def oauth(stores, options):
    trust = f'ssl.truststore.location="{stores}/trust.jks"'
    return ["sasl.mechanism=OAUTHBEARER", f"sasl.jaas.config={OAUTH_MODULE} required {trust} {options};"]


def test_jks_stores_with_a_password_for_the_key(logins, stores):
    logins.assert_works(
        "mutual.properties",
        f"ssl.truststore.location={stores}/trust.jks",
        f"ssl.truststore.password={STORE_PASSWORD}",
        f"ssl.keystore.location={stores}/client.jks",
        f"ssl.keystore.password={STORE_PASSWORD}",
        f"ssl.key.password={KEY_PASSWORD}",
    )


def test_a_wrong_password_for_the_key_is_refused(logins, stores):
    key_store = [f"ssl.keystore.location={stores}/client.jks", f"ssl.keystore.password={STORE_PASSWORD}"]
    assert "(ssl.key.password) cannot be opened" in logins.refusal("mutual.properties", *key_store)


@pytest.mark.parametrize("name", ["trust.jks", "open-trust.p12"])
def test_a_trust_store_without_its_password(logins, stores, name):
    logins.assert_works("mutual.properties", f"ssl.truststore.location={stores}/{name}", "ssl.truststore.password=")


@pytest.mark.parametrize("flags", ["", "-nomac -certpbe NONE -keypbe NONE"], ids=["encrypted", "unencrypted"])
def test_pkcs12_with_an_empty_password(logins, kafka, tmp_path, flags):
    store = tmp_path / "client.p12"
    export = f"openssl pkcs12 -export -in client.pem -inkey client.key -passout pass: {flags}"
    output_of([*export.split(), "-out", store], cwd=kafka.folder)
    logins.assert_works("mutual.properties", f"ssl.keystore.location={store}", "ssl.keystore.password=")


def test_a_folder_of_authorities(logins, kafka, tmp_path):
    authorities = tmp_path / "authorities"
    authorities.mkdir()
    shutil.copy(kafka.folder / "ca.pem", authorities)
    output_of(["openssl", "rehash", authorities])
    logins.assert_works("mutual.properties", "ssl.truststore.location=", f"ssl.ca.location={authorities}")


def test_oauthbearer_with_sessions_and_tokens_that_expire(logins, stores, endpoint):
    granted_before = len(endpoint.granted)
    client = f'clientId="linerate" clientSecret="{CLIENT_SECRET}" extension_logicalCluster="a"'
    logins.assert_renews(*oauth(stores, client), f"sasl.oauthbearer.token.endpoint.url={endpoint.url}")
    assert len(endpoint.granted) - granted_before >= 3, "the token was not refreshed twice"


def test_strimzis_properties(logins, stores, endpoint):
    client = (
        f'oauth.token.endpoint.uri="{endpoint.url}" oauth.client.id="linerate" oauth.client.secret="{CLIENT_SECRET}"'
    )
    logins.assert_works("sasl.properties", *oauth(stores, client))


def test_a_wrong_client_secret_is_refused(logins, stores, endpoint):
    lines = oauth(stores, f'clientId="linerate" clientSecret="{WRONG_SECRET}"')
    said = logins.refusal("sasl.properties", *lines, f"sasl.oauthbearer.token.endpoint.url={endpoint.url}")
    assert "HTTP 401, invalid_client" in said


def test_an_expired_token_is_refused(logins, stores):
    said = logins.refusal("sasl.properties", *oauth(stores, f'oauth.access.token="{EXPIRED_TOKEN}"'))
    assert "refused the token, which has expired" in said


def test_scram_with_sessions_that_expire(logins):
    logins.assert_renews()
