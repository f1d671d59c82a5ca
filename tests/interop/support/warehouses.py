"""Starts MinIO, HDFS, PostgreSQL, MariaDB and MySQL on loopback, and reads their tables without linerate."""

import contextlib
import json
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from support import programs
from support.programs import (
    CONDA,
    DEBIAN,
    DEBIAN_ENVIRONMENT,
    ENVIRONMENT,
    INSTALLED,
    Words,
    await_port,
    eventually,
    free_address,
)

MYSQL = INSTALLED / "mysql/bin"
PASSWORD = "p@ss/word"
MYSQL_OUTPUT = ["--batch", "--raw", "--skip-column-names", "--unbuffered"]
Rows = list[tuple[str, ...]]


def run(words: Words, text: str = "") -> subprocess.CompletedProcess[str]:
    return programs.run(words, text, env=DEBIAN_ENVIRONMENT)


def output_of(words: Words, text: str = "") -> str:
    return programs.output_of(words, text, env=DEBIAN_ENVIRONMENT)


def passwords_in(text: str) -> list[str]:
    return [start for start in ("p@ss", "p%40ss") if start in text]


class Warehouse(ABC):
    crash_signal = signal.SIGKILL

    def __init__(self, folder: Path) -> None:
        self.name = type(self).__name__
        self.folder = folder
        self.address = free_address()
        self.port = self.address.split(":")[1]
        self.environment = dict(ENVIRONMENT)
        self.processes: list[subprocess.Popen[bytes]] = []

    @abstractmethod
    def prepare(self) -> None:
        """Makes its empty data folder."""

    @abstractmethod
    def start(self) -> None:
        """Returns once it serves."""

    @abstractmethod
    def flags(self, table: str) -> list[str]:
        """Those that make an export write `table`."""

    @abstractmethod
    def query(self, table: str, select: str, rest: str = "") -> Rows:
        """Every value as text."""

    def spawn(self, words: Words, **variables: str) -> None:
        environment = DEBIAN_ENVIRONMENT | variables
        with (self.folder / "server.log").open("ab") as log:
            self.processes.append(subprocess.Popen(words, stdout=log, stderr=log, env=environment))

    def crash(self) -> None:
        while self.processes:
            process = self.processes.pop()
            process.send_signal(self.crash_signal)
            process.wait()

    def mend(self) -> None:
        """Starts it again, if a test has failed while it was down."""
        if not self.processes:
            self.start()

    def close(self) -> None:
        self.crash()


class Minio(Warehouse):
    def prepare(self) -> None:
        (self.folder / "data/lake").mkdir(parents=True)
        self.environment |= {
            "AWS_ACCESS_KEY_ID": "linerate",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_ENDPOINT_URL": f"http://{self.address}",
        }

    def start(self) -> None:
        words: Words = [CONDA / "minio", "server", "--address", self.address, self.folder / "data"]
        self.spawn(
            words, MINIO_ROOT_USER="linerate", MINIO_ROOT_PASSWORD=PASSWORD, MINIO_UPDATE="off", MINIO_BROWSER="off"
        )
        await_port(self.address)

    def flags(self, table: str) -> list[str]:
        return [f"--to=s3://lake/{table}"]

    def query(self, table: str, select: str, rest: str = "") -> Rows:
        secret = f"type s3, key_id 'linerate', secret '{PASSWORD}', endpoint '{self.address}', url_style 'path', use_ssl false"
        query = f"select columns(*)::varchar from (select {select} from 's3://lake/{table}/**/*.parquet' {rest})"
        script = f".output /dev/null\nload httpfs; create secret ({secret});\n.output\n{query};"
        # conda-forge does not sign its build of the extension.
        printed = output_of([CONDA / "duckdb", "-unsigned", "-bail", "-json"], script)
        return [tuple(row.values()) for row in json.loads(printed or "[]")]


class Hdfs(Warehouse):
    data_node_count = 2
    # Whoever wants to query it sets this to a Spark session.
    spark: Any = None

    def more_settings(self) -> dict[str, object]:
        return {}

    def java(self, node: str) -> Words:
        classes = f"{self.folder}:{INSTALLED}/hadoop/*"
        main = f"org.apache.hadoop.hdfs.server.{node.lower()}.{node}"
        return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m", "-cp", classes, main]

    def prepare(self) -> None:
        self.data_nodes = [free_address() for _ in range(self.data_node_count)]
        settings = {
            "fs.defaultFS": f"hdfs://{self.address}",
            "hadoop.tmp.dir": self.folder / "data",
            "dfs.replication": 2,
            "dfs.heartbeat.interval": "1s",
            # Otherwise closing a file often waits half a second for a report. It takes two replicas.
            "dfs.namenode.file.close.num-committed-allowed": 1,
            "dfs.namenode.safemode.extension": 0,
            "dfs.namenode.http-address": "127.0.0.1:0",
            "dfs.datanode.http.address": "127.0.0.1:0",
            "dfs.datanode.ipc.address": "127.0.0.1:0",
        } | self.more_settings()
        properties = (
            f"<property><name>{name}</name><value>{value}</value></property>" for name, value in settings.items()
        )
        (self.folder / "hdfs-site.xml").write_text(f"<configuration>{''.join(properties)}</configuration>")
        (self.folder / "log4j.properties").write_text(
            "log4j.rootLogger=WARN,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\n"
            "log4j.appender.out.layout=org.apache.log4j.SimpleLayout\n"
        )
        # The jars leave out the nodes' web pages, without whose folders they do not start.
        for name in ("hdfs", "datanode", "static"):
            (self.folder / "webapps" / name).mkdir(parents=True)
        output_of([*self.java("NameNode"), "-format"])

    def start(self) -> None:
        self.spawn(self.java("NameNode"))
        for number, address in enumerate(self.data_nodes):
            self.spawn(
                [
                    *self.java("DataNode"),
                    f"-Ddfs.datanode.address={address}",
                    f"-Ddfs.datanode.data.dir={self.folder}/blocks{number}",
                ]
            )
        await_port(self.address)

    def flags(self, table: str) -> list[str]:
        return [f"--to=hdfs://{self.address}/lake/{table}"]

    def query(self, table: str, select: str, rest: str = "") -> Rows:
        self.spark.read.parquet(f"hdfs://{self.address}/lake/{table}").createOrReplaceTempView("t")
        return [tuple(map(str, row)) for row in self.spark.sql(f"select {select} from t {rest}").collect()]


class Database(Warehouse):
    """It takes TLS, with a certificate for 127.0.0.1 from the authority in `ca.pem`."""

    scheme: str
    name_quote: str

    @abstractmethod
    def client(self) -> Words:
        """It reads statements, and prints bare rows with tabs between their values."""

    def make_certificates(self) -> None:
        new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        signed: Words = [
            *("-CA", self.folder / "ca.pem", "-CAkey", self.folder / "ca.key"),
            *("-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"),
        ]
        for name, more in [("ca", []), ("other", []), ("server", signed)]:
            files: Words = ["-keyout", self.folder / f"{name}.key", "-out", self.folder / f"{name}.pem"]
            output_of([*new, "-subj", f"/CN={name}", *files, *more])

    def await_client(self) -> None:
        eventually(f"{self.name} answers", lambda: run(self.client(), "select 1;").returncode == 0)

    def url(self, password: str = PASSWORD) -> str:
        return f"{self.scheme}://linerate:{quote(password, safe='')}@{self.address}/lake"

    def flags(self, table: str) -> list[str]:
        return [f"--to={self.url()}", f"--table={table}"]

    def sql(self, statements: str) -> Rows:
        return [tuple(line.split("\t")) for line in output_of(self.client(), statements).splitlines()]

    @contextlib.contextmanager
    def session(self) -> Iterator[Callable[[str], None]]:
        """Gives a function that runs statements without results, all on one connection."""
        with subprocess.Popen(
            self.client(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=DEBIAN_ENVIRONMENT
        ) as client:

            def execute(statements: str) -> None:
                print(statements, "select 'done';", file=client.stdin, flush=True)
                if "done\n" not in (client.stdout or []):
                    raise RuntimeError(f"{self.name} failed at {statements}")

            yield execute

    def query(self, table: str, select: str, rest: str = "") -> Rows:
        quoted = self.name_quote + table.replace(self.name_quote, self.name_quote * 2) + self.name_quote
        return self.sql(f"select {select} from {quoted} {rest};")


class Postgres(Database):
    scheme = "postgres"
    name_quote = '"'
    # It then ends all its processes at once, and recovers as from a crash.
    crash_signal = signal.SIGQUIT

    def program(self, name: str) -> Words:
        """It refuses to run as root."""
        return [
            "unshare",
            "--map-user=65534",
            "--map-group=65534",
            next(DEBIAN.glob(f"usr/lib/postgresql/*/bin/{name}")),
        ]

    def prepare(self) -> None:
        self.make_certificates()
        login = ["--username=admin", "--auth-local=trust", "--auth-host=scram-sha-256"]
        output_of(
            [*self.program("initdb"), "--no-sync", "--no-locale", "--encoding=UTF8", *login, self.folder / "data"]
        )
        statements = f"create user linerate password '{PASSWORD}'\ncreate database lake owner linerate\n"
        output_of([*self.program("postgres"), "--single", "-D", self.folder / "data", "postgres"], statements)

    def start(self) -> None:
        tls = ["--ssl=on", f"--ssl_cert_file={self.folder}/server.pem", f"--ssl_key_file={self.folder}/server.key"]
        place: Words = ["-D", self.folder / "data", "-k", self.folder, "-h", "127.0.0.1", "-p", self.port]
        self.spawn(
            [
                *self.program("postgres"),
                *place,
                *tls,
                "--jit=off",
                "--max_prepared_transactions=1",
                "--timezone=Asia/Tokyo",
            ]
        )
        self.await_client()

    def client(self, user: str = "linerate") -> Words:
        place: Words = ["-h", self.folder, "-p", self.port, "lake", user]
        return [*self.program("psql"), "-XqAt", "-F", "\t", "-v", "ON_ERROR_STOP=1", *place]


class Mariadb(Database):
    scheme = "mysql"
    name_quote = "`"

    def options(self) -> Words:
        return [
            "--no-defaults",
            f"--basedir={DEBIAN}/usr",
            f"--datadir={self.folder}/data",
            "--innodb-log-file-size=16M",
        ]

    def prepare(self) -> None:
        self.make_certificates()
        output_of(
            [
                DEBIAN / "usr/bin/mariadb-install-db",
                *self.options(),
                "--auth-root-authentication-method=normal",
                "--skip-test-db",
            ]
        )
        (self.folder / "init.sql").write_text(
            f"create database if not exists lake;\ngrant all on lake.* to linerate identified by '{PASSWORD}';\n"
            "grant process on *.* to linerate;\n"
        )

    def start(self) -> None:
        tls = [f"--ssl-cert={self.folder}/server.pem", f"--ssl-key={self.folder}/server.key"]
        place = [f"--socket={self.folder}/socket", "--bind-address=127.0.0.1", f"--port={self.port}"]
        more = [f"--init-file={self.folder}/init.sql", "--user=root", "--default-time-zone=+09:00"]
        self.spawn([DEBIAN / "usr/sbin/mariadbd", *self.options(), *place, *tls, *more])
        self.await_client()

    def client(self) -> Words:
        login = [f"--socket={self.folder}/socket", "--user=root", "--default-character-set=utf8mb4"]
        return [DEBIAN / "usr/bin/mariadb", "--no-defaults", *login, *MYSQL_OUTPUT, "lake"]


class Mysql(Database):
    """As a hosted one is set up, with a primary key in every table."""

    scheme = "mysql"
    name_quote = "`"

    def server(self) -> Words:
        small = ["--innodb-redo-log-capacity=16M", "--performance-schema=OFF", "--skip-log-bin", "--mysqlx=OFF"]
        return [MYSQL / "mysqld", "--no-defaults", f"--datadir={self.folder}/data", "--user=root", *small]

    def prepare(self) -> None:
        self.make_certificates()
        (self.folder / "init.sql").write_text(
            f"create database lake;\ncreate user linerate identified by '{PASSWORD}';\n"
            "grant all on lake.* to linerate;\ngrant process on *.* to linerate;\n"
        )
        output_of([*self.server(), "--initialize-insecure", f"--init-file={self.folder}/init.sql"])

    def start(self) -> None:
        tls = [f"--ssl-cert={self.folder}/server.pem", f"--ssl-key={self.folder}/server.key"]
        place = [f"--socket={self.folder}/socket", "--bind-address=127.0.0.1", f"--port={self.port}"]
        self.spawn([*self.server(), *place, *tls, "--default-time-zone=+09:00", "--sql-require-primary-key=ON"])
        self.await_client()

    def client(self) -> Words:
        login = [f"--socket={self.folder}/socket", "--user=root", "--default-character-set=utf8mb4"]
        lenient = "--init-command=set sql_require_primary_key = off, sql_mode = 'STRICT_ALL_TABLES'"
        return [MYSQL / "mysql", "--no-defaults", *login, lenient, *MYSQL_OUTPUT, "lake"]


Kind = TypeVar("Kind", bound=Warehouse)


@contextlib.contextmanager
def started(kind: type[Kind]) -> Iterator[Kind]:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(kind(Path(folder))) as warehouse:
        warehouse.prepare()
        warehouse.start()
        yield warehouse
