"""linerate's token for Amazon MSK, beside that of AWS's own signer.

The keys are made up, and nothing but a listener on loopback is contacted.
"""

import base64
import os
import secrets
import socket
import struct
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

from support import linerate
from support.programs import ENVIRONMENT, running

pytestmark = [pytest.mark.policies, pytest.mark.usefixtures("in_tmp_path")]

SASL_HANDSHAKE = 17
API_VERSIONS = 18
SASL_AUTHENTICATE = 36
PROPERTIES = """\
security.protocol=SASL_PLAINTEXT
sasl.mechanism=OAUTHBEARER
sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler
"""


def take_token(listener: socket.socket) -> str:
    """Answers a client as a broker would, until it sends its token."""
    apis = b"".join(struct.pack(">hhh", api, 0, 1) for api in (SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE))
    answers = {API_VERSIONS: struct.pack(">hi", 0, 3) + apis, SASL_HANDSHAKE: struct.pack(">hi", 0, 0)}
    listener.settimeout(30)
    with listener, listener.accept()[0] as client, client.makefile("rb") as requests:
        while True:
            request = requests.read(int.from_bytes(requests.read(4)))
            api = int.from_bytes(request[:2])
            if api == SASL_AUTHENTICATE:
                return request.split(b"auth=Bearer ")[1].rstrip(b"\x01").decode()
            answer = request[4:8] + answers[api]
            client.sendall(len(answer).to_bytes(4) + answer)


def signed_parts(token: str) -> tuple[str, dict[str, list[str]]]:
    """The address and the parameters. Their order and the user agent are not signed."""
    address, query = base64.urlsafe_b64decode(token + "==").decode().split("?")
    return address, {name: values for name, values in parse_qs(query).items() if name != "User-Agent"}


def test_an_msk_token_is_the_same_as_that_of_awss_signer_and_no_key_shows():
    secret_key = secrets.token_hex(12)
    session = secrets.token_hex(12)
    environment = ENVIRONMENT | {
        "AWS_ACCESS_KEY_ID": "AKIDEXAMPLE",
        "AWS_SECRET_ACCESS_KEY": secret_key,
        "AWS_SESSION_TOKEN": f"{session}/+=",
        "AWS_REGION": "eu-west-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    Path("client.properties").write_text(PROPERTIES)
    listener = socket.create_server(("127.0.0.1", 0))
    line = (
        f"run --client-config client.properties --brokers 127.0.0.1:{listener.getsockname()[1]} --timeout 1s --out out"
    )
    with running(linerate.words(line), Path("said"), environment) as run:
        address, parameters = signed_parts(take_token(listener))
        run.wait(60)

    signed_at = datetime.strptime(parameters["X-Amz-Date"][0], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        mock.patch("botocore.auth.get_current_datetime", return_value=signed_at),
    ):
        theirs, _ = MSKAuthTokenProvider.generate_auth_token("eu-west-1")
    assert (address, parameters) == signed_parts(theirs)
    assert linerate.files_with([secret_key, session], Path()) == []
