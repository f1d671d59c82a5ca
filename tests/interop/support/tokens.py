"""An OAuth token endpoint on loopback, for the client `linerate`."""

import base64
import contextlib
import json
import ssl
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs

TOKEN_SECONDS = 4


def unsigned_jwt(issued_at: int) -> str:
    """Kafka's default validator takes these."""
    parts = [{"alg": "none"}, {"sub": "linerate", "iat": issued_at, "exp": issued_at + TOKEN_SECONDS}]
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


class TokenRequest(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        client = base64.b64encode(f"linerate:{self.server.client_secret}".encode()).decode()
        if self.headers["Authorization"] == f"Basic {client}" and form["grant_type"] == ["client_credentials"]:
            token = unsigned_jwt(int(time.time()))
            self.server.granted.append(token)
            self.answer(200, {"access_token": token, "token_type": "Bearer", "expires_in": TOKEN_SECONDS})
        else:
            self.answer(401, {"error": "invalid_client"})

    def answer(self, status: int, reply: dict[str, str | int]) -> None:
        body = json.dumps(reply).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class TokenEndpoint(HTTPServer):
    def __init__(self, certificate: Path, key: Path, client_secret: str) -> None:
        super().__init__(("127.0.0.1", 0), TokenRequest)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}/token"
        self.client_secret = client_secret
        self.granted: list[str] = []


@contextlib.contextmanager
def serving_tokens(certificate: Path, key: Path, client_secret: str) -> Iterator[TokenEndpoint]:
    with TokenEndpoint(certificate, key, client_secret) as endpoint:
        threading.Thread(target=endpoint.serve_forever, daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.shutdown()
