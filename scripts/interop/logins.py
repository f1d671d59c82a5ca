"""Stand-ins for logins.sh. Each listens on loopback, and first prints its port.

    logins.py tokens CERTIFICATE KEY    an OAuth token endpoint for the client `linerate`, whose
                                        secret is in CLIENT_SECRET; prints each token that it grants
    logins.py msk                       takes one OAUTHBEARER login as a broker would, and prints
                                        whether AWS's Python signer makes the same token
"""

import base64
import json
import os
import socket
import ssl
import struct
import sys
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock
from urllib.parse import parse_qs

TOKEN_SECONDS = 4
SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 17, 18, 36


def unsigned_jwt() -> str:
    """Kafka's default validator takes these."""
    now = int(time.time())
    parts = [{"alg": "none"}, {"sub": "linerate", "iat": now, "exp": now + TOKEN_SECONDS}]
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        client = base64.b64encode(f"linerate:{os.environ['CLIENT_SECRET']}".encode()).decode()
        if self.headers["Authorization"] == f"Basic {client}" and form["grant_type"] == ["client_credentials"]:
            token = unsigned_jwt()
            print(token, flush=True)
            self.answer(200, {"access_token": token, "token_type": "Bearer", "expires_in": TOKEN_SECONDS})
        else:
            self.answer(401, {"error": "invalid_client"})

    def answer(self, status: int, reply: dict[str, str | int]) -> None:
        body = json.dumps(reply).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def serve_tokens(certificate: str, key: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = HTTPServer(("127.0.0.1", 0), TokenEndpoint)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_port, flush=True)
    server.serve_forever()


def take_token() -> str:
    """Answers a client until it sends its token."""
    apis = b"".join(struct.pack(">hhh", api, 0, 1) for api in (SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE))
    answers = {API_VERSIONS: struct.pack(">hi", 0, 3) + apis, SASL_HANDSHAKE: struct.pack(">hi", 0, 0)}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        print(listener.getsockname()[1], flush=True)
        with listener.accept()[0] as client, client.makefile("rb") as requests:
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


def compare_msk_token() -> None:
    # Only this command needs a package.
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

    ours = signed_parts(take_token())
    signed_at = datetime.strptime(ours[1]["X-Amz-Date"][0], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    with mock.patch("botocore.auth.get_current_datetime", return_value=signed_at):
        theirs = signed_parts(MSKAuthTokenProvider.generate_auth_token(os.environ["AWS_REGION"])[0])
    print("same" if ours == theirs else "different")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["tokens", certificate, key]:
            serve_tokens(certificate, key)
        case ["msk"]:
            compare_msk_token()
        case _:
            sys.exit(__doc__)
