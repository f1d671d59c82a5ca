"""Sends odd requests to real nginx, Apache and rsyslog, and checks the rows that their logs give.

Usage: real_logs.py LINERATE
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from programs import (
    DEBIAN,
    await_port,
    connect,
    eventually,
    expect,
    free_address,
    rsyslog_words,
    running,
)

LINERATE = sys.argv[1]
AGENTS = ["plain/1", 'say "hi" \\', "café ☕", "a\ttab", '] "GET', "$host %h"]
FORWARDED = "192.0.2.1, 198.51.100.7"
# Bytes that are not text, and then requests that are not HTTP.
JUNK = [b"GET /junk HTTP/1.0\r\nUser-Agent: \xff\xfe\r\n\r\n", b"\x16\x03\x01\x02\x00\x01\xfc\r\n\r\n", b'GET /a b" c\r\n\r\n']
NGINX_FORMAT = """'$http_x_forwarded_for $remote_user [$time_iso8601] "$request" ' '$status $body_bytes_sent $request_time "$http_user_agent"'"""
NGINX_JSON = """'{"time":"$time_iso8601","path":"$request_uri","request":"$request","agent":"$http_user_agent"}'"""
APACHE_STOCK = r'"%v:%p %h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\""'
APACHE_FORMAT = r'"%{X-Forwarded-For}i %{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t \"%r\" %>s %D \"%{User-Agent}i\""'


def send(address: str, message: bytes) -> None:
    with connect(address) as connection, contextlib.suppress(OSError):
        connection.sendall(message)
        connection.shutdown(1)
        while connection.recv(4096):
            pass


def send_requests(address: str) -> None:
    await_port(address)
    for number, agent in enumerate(AGENTS):
        send(address, f'GET /{number}?q="é" HTTP/1.0\r\nHost: site\r\nUser-Agent: {agent}\r\nX-Forwarded-For: {FORWARDED}\r\n\r\n'.encode())
    for junk in JUNK:
        send(address, junk)


def rows(log: Path, columns: str, *flags: str) -> list[tuple[object, ...]]:
    """Each line must be a row, with a time of the last minute."""
    table, named = log.with_suffix(".table"), [f"--column={name}=$.{name}" for name in columns.split()]
    export = [LINERATE, "export", "--input", str(log), "--to", str(table), "--column=t=$.time:timestamp", "--max-rejected=0", *named, *flags]
    done = subprocess.run(export, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"error: {log.name}: {done.stdout}{done.stderr}")
    query = f"select {', '.join(columns.split())} from '{table}/*.parquet' where abs(epoch(t) - {time.time()}) < 60 order by source_line"
    return duckdb.execute(query).fetchall()


def check_access_log(log: Path, *flags: str, host: str | None = None) -> None:
    found = rows(log, "path agent" + (" host" if host else ""), *flags)
    expected = [(f'/{number}?q="é"', agent, *([host] if host else [])) for number, agent in enumerate(AGENTS)]
    start = next((at for at, row in enumerate(found) if row[1] == AGENTS[0]), 0)
    expect(log.name, (expected, log.read_bytes().count(b"\n")), (found[start : start + len(AGENTS)], len(found)))


def check_nginx(work: Path) -> None:
    address = free_address()
    formats = {"own": NGINX_FORMAT, "own-escaped": f"escape=json {NGINX_FORMAT}", "json": NGINX_JSON, "json-escaped": f"escape=json {NGINX_JSON}"}
    directives = {name: f"log_format {name} {text};" for name, text in formats.items()}
    logs = " ".join(f"access_log {work}/nginx-{name}.log {name};" for name in [*formats, "combined"])
    folders = " ".join(f"{kind}_temp_path {work};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    site = f"http {{ {folders} {' '.join(directives.values())} {logs} server {{ listen {address}; return 204; }} }}"
    (work / "nginx.conf").write_text(f"daemon off; master_process off; pid {work}/nginx.pid; events {{}} {site}")
    with running([DEBIAN / "usr/sbin/nginx", "-e", work / "nginx.errors", "-c", work / "nginx.conf"]):
        send_requests(address)
    check_access_log(work / "nginx-combined.log", "--format=apache", host="127.0.0.1")
    check_access_log(work / "nginx-own.log", f"--log-format={directives['own']}", host=FORWARDED)
    check_access_log(work / "nginx-json.log")
    # Here nginx writes bytes as they came, so only a wanted value that has them is in doubt.
    for name, flags in [("own-escaped", [f"--log-format={directives['own-escaped']}"]), ("json-escaped", [])]:
        log = work / f"nginx-{name}.log"
        expect(f"{log.name}, with bytes that are not text", log.read_bytes().count(b"\n"), len(rows(log, "time", *flags)))
        clean = log.with_name(f"{log.stem}-text.log")
        clean.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[: len(AGENTS)]))
        check_access_log(clean, *flags)


def check_apache(work: Path) -> None:
    address, modules = free_address(), DEBIAN / "usr/lib/apache2/modules"
    lines = [f"LoadModule {name}_module {modules}/mod_{name}.so" for name in ["mpm_prefork", "authz_core"]]
    lines += [f"Listen {address}", "ServerName site", f"PidFile {work}/apache.pid", f"ErrorLog {work}/apache.errors", f"DocumentRoot {work}", "User #65534", "Group #65534"]
    lines += [f"CustomLog {work}/apache-vhost.log {APACHE_STOCK}", f"CustomLog {work}/apache-own.log {APACHE_FORMAT}"]
    (work / "apache.conf").write_text("\n".join(lines))
    with running([DEBIAN / "usr/sbin/apache2", "-X", "-d", work, "-f", work / "apache.conf"]):
        send_requests(address)
        eventually("Apache has logged", lambda: (work / "apache-own.log").read_bytes().count(b"\n") >= len(AGENTS) + len(JUNK))
    check_access_log(work / "apache-vhost.log", "--format=apache", host="127.0.0.1")
    check_access_log(work / "apache-own.log", f"--log-format=LogFormat {APACHE_FORMAT} own", host=FORWARDED)


def check_rsyslog(work: Path) -> None:
    address, now = free_address(), time.gmtime()
    templates = ["TraditionalFileFormat", "FileFormat", "SyslogProtocol23Format"]
    configuration = f'module(load="imtcp") input(type="imtcp" address="127.0.0.1" port="{address.split(":")[1]}")\n'
    configuration += "".join(f'action(type="omfile" file="{work}/rsyslog-{name}.log" template="RSYSLOG_{name}")\n' for name in templates)
    texts = [agent.replace("\t", " ") for agent in AGENTS] + ["a: b[1]: c"]
    old, new = time.strftime("<34>%b %e %T web su[12]:", now), time.strftime('<34>1 %FT%TZ web su 12 ID [a@1 k="\\]"]', now)
    with running(["env", "TZ=UTC", *rsyslog_words(work, configuration)]):
        await_port(address)
        send(address, "".join(f"{start} {text}\n" for text in texts for start in [old, new]).encode())
        logs = [work / f"rsyslog-{name}.log" for name in templates]
        eventually("rsyslog has logged", lambda: all(log.exists() and log.read_text().count("a: b") == 2 for log in logs))
    for log in logs:
        found = [(*row[:3], str(row[3]).strip()) for row in rows(log, "host app pid message", "--format=syslog") if row[0] == "web"]
        expect(log.name, [("web", "su", "12", text) for text in texts for _ in range(2)], found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for check in [check_nginx, check_apache, check_rsyslog]:
            check(Path(folder))
