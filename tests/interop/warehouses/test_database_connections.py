"""Connecting to a database: logins, certificates, defaults and a pooler."""

import shutil

import pytest

from support.exports import Exports
from support.programs import DEBIAN, await_port, eventually, free_address, running
from support.warehouses import PASSWORD, Database, Mysql, Postgres, output_of, passwords_in

pytestmark = pytest.mark.warehouses


def one_record(exports: Exports) -> str:
    return exports.write_records("one.json", [{"n": 1}])


def verified_url(database: Database, authority: str) -> str:
    return f"{database.url()}?sslmode=verify-full&sslrootcert={authority}"


def refusal(exports: Exports, url: str) -> str:
    """It must not show the password."""
    said = exports.run(one_record(exports), f"--to={url}", "--table=refused", status=2)
    assert passwords_in(said) == []
    return said


def test_a_wrong_password_is_refused(exports: Exports, database: Database) -> None:
    assert "correct the user, the password" in refusal(exports, database.url("wrong-p@ss"))


def test_another_authoritys_certificate_is_refused(exports: Exports, database: Database) -> None:
    assert "certificate" in refusal(exports, verified_url(database, "other.pem"))


def test_another_hosts_certificate_is_refused(exports: Exports, database: Database) -> None:
    assert "certificate" in refusal(exports, verified_url(database, "ca.pem").replace("127.0.0.1", "localhost"))


def test_a_verified_connection_lands_its_row(exports: Exports, database: Database) -> None:
    said = exports.run(one_record(exports), f"--to={verified_url(database, 'ca.pem')}", "--table=secure")
    assert database.query("secure", "count(*)") == [("1",)]
    assert passwords_in(said) == []


@pytest.mark.only("postgres")
def test_the_certificate_is_checked_beside_hostaddr(exports: Exports, database: Postgres) -> None:
    """With `hostaddr`, the connection uses the network though its host is a socket's folder."""
    flags = [one_record(exports), "--table=addressed"]
    url = f"{database.url()}?host={database.folder}&hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert="
    assert "certificate" in exports.run(*flags, f"--to={url}other.pem", status=2)
    exports.run(*flags, f"--to={url}ca.pem")


@pytest.mark.only("postgres")
def test_a_refused_table_is_left_out_and_the_next_topic_is_exported(exports: Exports, database: Postgres) -> None:
    """The table that is refused comes first."""
    topics = [exports.topic(name) for name in ("closed", "open")]
    for topic in topics:
        topic.send([("a", "{}")])
    output_of(database.client("admin"), f"create table {topics[0].name} (record text);")
    flags = [f"--brokers={exports.brokers}", f"--topic={','.join(topic.name for topic in topics)}", "--table={topic}"]
    said = exports.run(*flags, f"--to={database.url('wrong')}", status=2)
    # A refused login ends all topics at once.
    assert "leave out" not in said
    assert f"leave out `{topics[0].name}`:" in exports.run(*flags, f"--to={database.url()}", status=2)
    assert database.query(topics[1].name, "count(*)") == [("1",)]


@pytest.mark.only("postgres")
def test_a_table_that_is_emptied_in_an_outage_ends_only_its_own_topic(exports: Exports, database: Postgres) -> None:
    emptied, sound = topics = [exports.topic(name) for name in ("drained", "kept")]
    flags = [f"--brokers={exports.brokers}", f"--topic={emptied.name},{sound.name}", *database.flags("{topic}")]

    def await_rows(name: str, count: int) -> None:
        eventually(f"{name} has {count} rows", lambda: database.query(name, "count(*)") == [(str(count),)])

    exports.run(*flags)
    export = exports.spawn("export", *flags, "--follow", "--commit-every=10ms")
    for topic in topics:
        topic.send([("a", "{}")])
        await_rows(topic.name, 1)
    database.sql(
        f"delete from {emptied.name}; select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'linerate';"
    )
    sound.send([("b", "{}")])
    await_rows(sound.name, 2)
    exports.stop(export)
    assert f"leave out `{emptied.name}`:" in exports.finish(export, 2)


def test_10_mb_go_both_ways_on_a_verified_connection(exports: Exports, database: Database) -> None:
    """For MySQL such a connection goes through a tunnel of the export's own."""
    url = f"{database.url()}?sslrootcert=ca.pem"
    source = exports.write_records("bulk.json", [{"n": n, "filler": "x" * 100_000} for n in range(100)])
    exports.run(source, f"--to={url}", "--table=bulk")
    exports.run(
        f"--input={url}",
        "--table=bulk",
        "--since-column=source_line",
        "--column=record_2=$.record",
        f"--to={url}",
        "--to-table=bulk_copy",
    )
    found = database.sql("select count(*) from bulk join bulk_copy on record = record_2;")
    assert found == [("100",)]


def test_it_connects_by_its_clients_variables_and_file(exports: Exports, database: Database) -> None:
    """Nothing but the scheme is in the URL."""
    if isinstance(database, Postgres):
        file = ".pgpass"
        text = f"127.0.0.1:{database.port}:lake:linerate:{PASSWORD}"
        variables = {
            "PGHOST": "127.0.0.1",
            "PGPORT": database.port,
            "PGDATABASE": "lake",
            "PGUSER": "linerate",
            "PGSSLROOTCERT": "ca.pem",
        }
    else:
        file = ".my.cnf"
        text = f"[client]\nuser=linerate\npassword='{PASSWORD}'\nport={database.port}\nssl-ca=ca.pem\n[mysql]\ndatabase=lake"
        variables = {"MYSQL_HOST": "127.0.0.1"}
    (database.folder / file).touch(0o600)
    (database.folder / file).write_text(text)
    try:
        exports.run(one_record(exports), f"--to={database.scheme}://", "--table=by_default", variables=variables)
    finally:
        (database.folder / file).unlink()
    assert database.query("by_default", "count(*)") == [("1",)]


@pytest.mark.only("mysql")
def test_a_kind_of_login_that_the_driver_lacks_is_no_outage(exports: Exports, database: Mysql) -> None:
    database.sql("create user ann identified with sha256_password by 'secret';")
    said = exports.run(one_record(exports), f"--to=mysql://ann:secret@{database.address}/lake", "--table=t", status=2)
    assert "sha256_password" in said
    assert "trying again" not in said


def set_up_tls(database: Postgres, certificate: str, protocol_max: str) -> None:
    shutil.copy(database.folder / certificate, database.folder / "server.pem")
    admin = database.client("admin")
    output_of(admin, f"alter system set ssl_max_protocol_version = '{protocol_max}'; select pg_reload_conf();")
    eventually(
        "the server has reloaded", lambda: output_of(admin, "show ssl_max_protocol_version;").strip() == protocol_max
    )


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
@pytest.mark.only("postgres")
def test_an_old_certificate_encrypts_but_is_not_verified(exports: Exports, database: Postgres, protocol: str) -> None:
    """PostgreSQL's manual has long made such a one, of version 1."""
    folder = database.folder
    request = output_of(["openssl", "req", "-new", "-key", folder / "server.key", "-subj", "/CN=old"])
    # OpenSSL 3.2 and later make version 1 only on request.
    asks = ["-x509v1"] if "-x509v1" in output_of(["sh", "-c", "openssl req -help 2>&1"]) else []
    make = ["req", "-x509", *asks, "-in", "/dev/stdin", "-key"] if asks else ["x509", "-req", "-signkey"]
    old = output_of(["openssl", *make, folder / "server.key"], request)
    assert "Version: 1" in output_of(["openssl", "x509", "-text"], old)
    (folder / "old.pem").write_text(old)
    shutil.copy(folder / "server.pem", folder / "new.pem")
    flags = [one_record(exports), "--table=old_certificate"]
    try:
        set_up_tls(database, "old.pem", protocol)
        exports.run(*flags, f"--to={database.url()}?sslmode=require")
        exports.run(*flags, f"--to={database.url()}?sslrootcert=ca.pem", status=2)
    finally:
        set_up_tls(database, "new.pem", "")


@pytest.mark.only("postgres")
def test_it_works_through_pgbouncer_and_leaves_no_setting_behind(exports: Exports, database: Postgres) -> None:
    """It has two sessions on the server, and gives each transaction the other one."""
    address = free_address()
    settings = {
        "listen_addr": "127.0.0.1",
        "listen_port": address.split(":")[1],
        "unix_socket_dir": "",
        "auth_type": "any",
    }
    settings |= {"pool_mode": "transaction", "default_pool_size": "2", "server_round_robin": "1"}
    lines = ["[databases]", f"lake = host={database.folder} port={database.port} user=linerate", "[pgbouncer]"]
    (database.folder / "pooler.ini").write_text(
        "\n".join([*lines, *(f"{key} = {value}" for key, value in settings.items()), ""])
    )
    url = f"postgres://linerate@{address}/lake"
    with running([*database.program("psql")[:-1], DEBIAN / "usr/sbin/pgbouncer", database.folder / "pooler.ini"]):
        await_port(address)
        source = exports.write_records("pooled.json", [{"n": n, "at": "2026-01-13T06:00:00Z"} for n in range(20_000)])
        exports.run(
            source, "--column=n=$.n:int,at=$.at:timestamp", f"--to={url}", "--table=pooled", "--commit-every=1ms"
        )
        exports.run(
            f"--input={url}",
            "--table=pooled",
            "--since-column=n",
            f"--to={url}",
            "--to-table=pooled_copy",
            "--commit-every=1ms",
        )
        left = output_of([*database.program("psql"), "-XAt", url], "show lock_timeout; show timezone;\n" * 2).split()
    found = database.query("pooled_copy", "count(*)", "where at = '2026-01-13T06:00:00Z'")
    assert found == [("20000",)]
    assert left == ["0", "Asia/Tokyo"] * 2
