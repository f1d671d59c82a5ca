"""Sends odd requests to real nginx, Apache and rsyslog, and checks the rows that their logs give."""

import contextlib
import shutil
import time
from pathlib import Path

import duckdb
import pytest

from support import linerate
from support.programs import DEBIAN, await_port, connect, eventually, free_address, port_of, rsyslog_words, running

pytestmark = pytest.mark.light

AGENTS = ["plain/1", 'say "hi" \\', "café ☕", "a\ttab", '] "GET', "$host %h"]
FORWARDED = "192.0.2.1, 198.51.100.7"
# Bytes that are not text, and then requests that are not HTTP.
JUNK = [
    b"GET /junk HTTP/1.0\r\nUser-Agent: \xff\xfe\r\n\r\n",
    b"\x16\x03\x01\x02\x00\x01\xfc\r\n\r\n",
    b'GET /a b" c\r\n\r\n',
]
NGINX_FORMAT = """'$http_x_forwarded_for $remote_user [$time_iso8601] "$request" ' '$status $body_bytes_sent $request_time "$http_user_agent"'"""
NGINX_JSON = """'{"time":"$time_iso8601","path":"$request_uri","request":"$request","agent":"$http_user_agent"}'"""
APACHE_STOCK = r'"%v:%p %h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\""'
APACHE_FORMAT = r'"%{X-Forwarded-For}i %{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t \"%r\" %>s %D \"%{User-Agent}i\""'
NGINX_FORMATS = {
    "own": NGINX_FORMAT,
    "own-escaped": f"escape=json {NGINX_FORMAT}",
    "json": NGINX_JSON,
    "json-escaped": f"escape=json {NGINX_JSON}",
}
NGINX_DIRECTIVES = {name: f"log_format {name} {text};" for name, text in NGINX_FORMATS.items()}
RSYSLOG_TEMPLATES = ["TraditionalFileFormat", "FileFormat", "SyslogProtocol23Format"]
SYSLOG_MESSAGES = [agent.replace("\t", " ") for agent in AGENTS] + ["a: b[1]: c"]


def send(address: str, message: bytes) -> None:
    with connect(address) as connection, contextlib.suppress(OSError):
        connection.sendall(message)
        connection.shutdown(1)
        while connection.recv(4096):
            pass


def send_requests(address: str) -> None:
    await_port(address)
    for number, agent in enumerate(AGENTS):
        send(
            address,
            f'GET /{number}?q="é" HTTP/1.0\r\nHost: site\r\nUser-Agent: {agent}\r\nX-Forwarded-For: {FORWARDED}\r\n\r\n'.encode(),
        )
    for junk in JUNK:
        send(address, junk)


def line_count(log: Path) -> int:
    return log.read_bytes().count(b"\n")


def rows(log: Path, columns: str, *flags: str) -> list[tuple[object, ...]]:
    """Each line must be a row, with a time within a minute of the log's last write."""
    table = log.with_suffix(".table")
    named = [f"--column={name}=$.{name}" for name in columns.split()]
    linerate.succeed(
        "export --column=t=$.time:timestamp --max-rejected=0", "--input", log, "--to", table, *named, *flags
    )
    recent = f"abs(epoch(t) - {log.stat().st_mtime}) < 60"
    query = f"select {', '.join(columns.split())} from '{table}/*.parquet' where {recent} order by source_line"
    return duckdb.execute(query).fetchall()


def assert_has_the_requests(log: Path, *flags: str, host: str | None = None) -> None:
    found = rows(log, "path agent" + (" host" if host else ""), *flags)
    expected = [(f'/{number}?q="é"', agent, *([host] if host else [])) for number, agent in enumerate(AGENTS)]
    start = next((at for at, row in enumerate(found) if row[1] == AGENTS[0]), 0)
    assert found[start : start + len(AGENTS)] == expected
    assert len(found) == line_count(log)


@pytest.fixture(scope="module")
def nginx_logs(tmp_path_factory):
    work = tmp_path_factory.mktemp("nginx")
    address = free_address()
    logs = " ".join(f"access_log {work}/{name}.log {name};" for name in [*NGINX_FORMATS, "combined"])
    folders = " ".join(f"{kind}_temp_path {work};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    site = (
        f"http {{ {folders} {' '.join(NGINX_DIRECTIVES.values())} {logs} server {{ listen {address}; return 204; }} }}"
    )
    (work / "nginx.conf").write_text(f"daemon off; master_process off; pid {work}/nginx.pid; events {{}} {site}")
    with running([DEBIAN / "usr/sbin/nginx", "-e", work / "nginx.errors", "-c", work / "nginx.conf"]):
        send_requests(address)
    return work


@pytest.fixture(scope="module")
def apache_logs(tmp_path_factory):
    work = tmp_path_factory.mktemp("apache")
    address = free_address()
    modules = DEBIAN / "usr/lib/apache2/modules"
    lines = [
        f"LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so",
        f"LoadModule authz_core_module {modules}/mod_authz_core.so",
        f"Listen {address}",
        "ServerName site",
        f"PidFile {work}/apache.pid",
        f"ErrorLog {work}/apache.errors",
        f"DocumentRoot {work}",
        "User #65534",
        "Group #65534",
        f"CustomLog {work}/vhost.log {APACHE_STOCK}",
        f"CustomLog {work}/own.log {APACHE_FORMAT}",
    ]
    (work / "apache.conf").write_text("\n".join(lines))
    with running([DEBIAN / "usr/sbin/apache2", "-X", "-d", work, "-f", work / "apache.conf"]):
        send_requests(address)
        eventually("Apache has logged", lambda: line_count(work / "own.log") >= len(AGENTS) + len(JUNK))
    return work


@pytest.fixture(scope="module")
def rsyslog_logs(tmp_path_factory):
    """Each message is sent twice, in the old syntax and in the new."""
    work = tmp_path_factory.mktemp("rsyslog")
    address = free_address()
    logs = {name: work / f"{name}.log" for name in RSYSLOG_TEMPLATES}
    configuration = f'module(load="imtcp") input(type="imtcp" address="127.0.0.1" port="{port_of(address)}")\n'
    configuration += "".join(
        f'action(type="omfile" file="{log}" template="RSYSLOG_{name}")\n' for name, log in logs.items()
    )
    now = time.gmtime()
    old = time.strftime("<34>%b %e %T web su[12]:", now)
    new = time.strftime('<34>1 %FT%TZ web su 12 ID [a@1 k="\\]"]', now)
    with running(["env", "TZ=UTC", *rsyslog_words(work, configuration)]):
        await_port(address)
        send(address, "".join(f"{start} {text}\n" for text in SYSLOG_MESSAGES for start in [old, new]).encode())
        eventually(
            "rsyslog has logged",
            lambda: all(log.exists() and log.read_text().count("a: b") == 2 for log in logs.values()),
        )
    return work


def test_nginxs_combined_format(nginx_logs):
    assert_has_the_requests(nginx_logs / "combined.log", "--format=apache", host="127.0.0.1")


def test_nginx_with_a_format_of_its_own(nginx_logs):
    assert_has_the_requests(nginx_logs / "own.log", f"--log-format={NGINX_DIRECTIVES['own']}", host=FORWARDED)


def test_nginx_with_json(nginx_logs):
    assert_has_the_requests(nginx_logs / "json.log")


@pytest.mark.parametrize("name", ["own-escaped", "json-escaped"])
def test_nginx_with_bytes_that_are_not_text(nginx_logs, name):
    """Here nginx writes bytes as they came, so only a wanted value that has them is in doubt."""
    flags = [f"--log-format={NGINX_DIRECTIVES[name]}"] if name == "own-escaped" else []
    log = nginx_logs / f"{name}.log"
    assert len(rows(log, "time", *flags)) == line_count(log)
    only_text = nginx_logs / f"{name}-text.log"
    only_text.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[: len(AGENTS)]))
    shutil.copystat(log, only_text)
    assert_has_the_requests(only_text, *flags)


def test_apaches_format_with_virtual_hosts(apache_logs):
    assert_has_the_requests(apache_logs / "vhost.log", "--format=apache", host="127.0.0.1")


def test_apache_with_a_format_of_its_own(apache_logs):
    assert_has_the_requests(apache_logs / "own.log", f"--log-format=LogFormat {APACHE_FORMAT} own", host=FORWARDED)


@pytest.mark.parametrize("template", RSYSLOG_TEMPLATES)
def test_rsyslog(rsyslog_logs, template):
    all_rows = rows(rsyslog_logs / f"{template}.log", "host app pid message", "--format=syslog")
    found = [(app, pid, str(message).strip()) for host, app, pid, message in all_rows if host == "web"]
    assert found == [("su", "12", text) for text in SYSLOG_MESSAGES for _ in range(2)]
