"""The checks of destinations.py that are for connecting to a database."""

import shutil

from databases import passwords_in, write_records
from exports import Exports
from programs import DEBIAN, await_port, eventually, expect, free_address, running
from warehouses import PASSWORD, Database, Mysql, Postgres, output_of


def check_logins(exports: Exports, database: Database) -> None:
    flags = [write_records(database, "one.json", [{"n": 1}]), "--table=secure"]
    trusting = f"{database.url()}?sslmode=verify-full&sslrootcert="
    for what, url, cause in [
        ("a wrong password", database.url("wrong-p@ss"), "correct the user, the password"),
        ("another authority's certificate", f"{trusting}other.pem", "certificate"),
        ("another host's certificate", f"{trusting}ca.pem".replace("127.0.0.1", "localhost"), "certificate"),
    ]:
        said = exports.run(*flags, f"--to={url}", status=2)
        exports.expect_said(f"{what} is refused", cause, said)
        expect(f"{database.name}: with no password in the message", [], passwords_in(said))
    said = exports.run(*flags, f"--to={trusting}ca.pem")
    expect(f"{database.name}: a verified connection lands its row", ([("1",)], []), (database.query("secure", "count(*)"), passwords_in(said)))


def check_host_address(exports: Exports, database: Postgres) -> None:
    """With `hostaddr`, the connection uses the network though its host is a socket's folder."""
    flags = [write_records(database, "one.json", [{"n": 1}]), "--table=addressed"]
    url = f"{database.url()}?host={database.folder}&hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert="
    exports.expect_said("the certificate is checked beside hostaddr", "certificate", exports.run(*flags, f"--to={url}other.pem", status=2))
    exports.run(*flags, f"--to={url}ca.pem")


def check_refused_topic(exports: Exports, database: Postgres) -> None:
    """The table that is refused comes first."""
    topics = [exports.topic(name) for name in ("closed", "open")]
    for topic in topics:
        topic.send([("a", "{}")])
    output_of(database.client("admin"), f"create table {topics[0].name} (record text);")
    flags = [f"--brokers={exports.brokers}", f"--topic={','.join(topic.name for topic in topics)}", "--table={topic}"]
    said = exports.run(*flags, f"--to={database.url('wrong')}", status=2)
    expect("Postgres: a refused login ends all topics at once", False, "leave out" in said)
    exports.expect_said("a refused table is left out", f"leave out `{topics[0].name}`:", exports.run(*flags, f"--to={database.url()}", status=2))
    expect("Postgres: and the next topic is exported", [("1",)], database.query(topics[1].name, "count(*)"))


def check_emptied_in_outage(exports: Exports, database: Postgres) -> None:
    emptied, sound = topics = [exports.topic(name) for name in ("drained", "kept")]
    flags = [f"--brokers={exports.brokers}", f"--topic={emptied.name},{sound.name}", *database.flags("{topic}")]

    def await_rows(name: str, count: int) -> None:
        eventually(f"{name} has {count} rows", lambda: database.query(name, "count(*)") == [(str(count),)])

    exports.run(*flags)
    export = exports.spawn("export", *flags, "--follow", "--commit-every=10ms")
    for topic in topics:
        topic.send([("a", "{}")])
        await_rows(topic.name, 1)
    database.sql(f"delete from {emptied.name}; select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'linerate';")
    sound.send([("b", "{}")])
    await_rows(sound.name, 2)
    exports.stop(export)
    exports.expect_said("a table that is emptied in an outage ends only its own topic", f"leave out `{emptied.name}`:", exports.finish(export, 2))


def check_verified_bulk(exports: Exports, database: Database) -> None:
    """For MySQL such a connection goes through a tunnel of the export's own."""
    url = f"{database.url()}?sslrootcert=ca.pem"
    source = write_records(database, "bulk.json", [{"n": n, "filler": "x" * 100_000} for n in range(100)])
    exports.run(source, f"--to={url}", "--table=bulk")
    exports.run(f"--input={url}", "--table=bulk", "--since-column=source_line", "--column=record_2=$.record", f"--to={url}", "--to-table=bulk_copy")
    found = database.sql("select count(*) from bulk join bulk_copy on record = record_2;")
    expect(f"{database.name}: 10 MB go both ways on a verified connection", [("100",)], found)


def check_defaults(exports: Exports, database: Database) -> None:
    """Nothing but the scheme is in the URL."""
    if isinstance(database, Postgres):
        file, text = ".pgpass", f"127.0.0.1:{database.port}:lake:linerate:{PASSWORD}"
        variables = {"PGHOST": "127.0.0.1", "PGPORT": database.port, "PGDATABASE": "lake", "PGUSER": "linerate", "PGSSLROOTCERT": "ca.pem"}
    else:
        file, text = ".my.cnf", f"[client]\nuser=linerate\npassword='{PASSWORD}'\nport={database.port}\nssl-ca=ca.pem\n[mysql]\ndatabase=lake"
        variables = {"MYSQL_HOST": "127.0.0.1"}
    (database.folder / file).touch(0o600)
    (database.folder / file).write_text(text)
    exports.run(write_records(database, "one.json", [{"n": 1}]), f"--to={database.scheme}://", "--table=by_default", variables=variables)
    (database.folder / file).unlink()
    expect(f"{database.name}: it connects by its client's variables and {file}", [("1",)], database.query("by_default", "count(*)"))


def check_unknown_login(exports: Exports, database: Mysql) -> None:
    database.sql("create user ann identified with sha256_password by 'secret';")
    said = exports.run("--input=one.json", f"--to=mysql://ann:secret@{database.address}/lake", "--table=t", status=2)
    expect("Mysql: a kind of login that the driver lacks is no outage", [True, False], ["sha256_password" in said, "trying again" in said])


def set_up_tls(database: Postgres, certificate: str, protocol_max: str) -> None:
    shutil.copy(database.folder / certificate, database.folder / "server.pem")
    admin = database.client("admin")
    output_of(admin, f"alter system set ssl_max_protocol_version = '{protocol_max}'; select pg_reload_conf();")
    eventually("the server has reloaded", lambda: output_of(admin, "show ssl_max_protocol_version;").strip() == protocol_max)


def check_old_certificate(exports: Exports, database: Postgres) -> None:
    """PostgreSQL's manual has long made such a one, of version 1."""
    folder = database.folder
    request = output_of(["openssl", "req", "-new", "-key", folder / "server.key", "-subj", "/CN=old"])
    # OpenSSL 3.2 and later make version 1 only on request.
    asks = ["-x509v1"] if "-x509v1" in output_of(["sh", "-c", "openssl req -help 2>&1"]) else []
    make = ["req", "-x509", *asks, "-in", "/dev/stdin", "-key"] if asks else ["x509", "-req", "-signkey"]
    old = output_of(["openssl", *make, folder / "server.key"], request)
    expect("Postgres: the certificate is of version 1", True, "Version: 1" in output_of(["openssl", "x509", "-text"], old))
    (folder / "old.pem").write_text(old)
    shutil.copy(folder / "server.pem", folder / "new.pem")
    for protocol in ("TLSv1.2", "TLSv1.3"):
        set_up_tls(database, "old.pem", protocol)
        exports.run("--input=one.json", f"--to={database.url()}?sslmode=require", "--table=secure")
        exports.run("--input=one.json", f"--to={database.url()}?sslrootcert=ca.pem", "--table=secure", status=2)
    set_up_tls(database, "new.pem", "")


def check_pooler(exports: Exports, database: Postgres) -> None:
    """It has two sessions on the server, and gives each transaction the other one."""
    address = free_address()
    settings = {"listen_addr": "127.0.0.1", "listen_port": address.split(":")[1], "unix_socket_dir": "", "auth_type": "any"}
    settings |= {"pool_mode": "transaction", "default_pool_size": "2", "server_round_robin": "1"}
    lines = ["[databases]", f"lake = host={database.folder} port={database.port} user=linerate", "[pgbouncer]"]
    (database.folder / "pooler.ini").write_text("\n".join([*lines, *(f"{key} = {value}" for key, value in settings.items()), ""]))
    url = f"postgres://linerate@{address}/lake"
    with running([*database.program("psql")[:-1], DEBIAN / "usr/sbin/pgbouncer", database.folder / "pooler.ini"]):
        await_port(address)
        source = write_records(database, "pooled.json", [{"n": n, "at": "2026-01-13T06:00:00Z"} for n in range(20_000)])
        exports.run(source, "--column=n=$.n:int,at=$.at:timestamp", f"--to={url}", "--table=pooled", "--commit-every=1ms")
        exports.run(f"--input={url}", "--table=pooled", "--since-column=n", f"--to={url}", "--to-table=pooled_copy", "--commit-every=1ms")
        left = output_of([*database.program("psql"), "-XAt", url], "show lock_timeout; show timezone;\n" * 2).split()
    found = database.query("pooled_copy", "count(*)", "where at = '2026-01-13T06:00:00Z'")
    expect("Postgres: it works through PgBouncer, and leaves no setting behind", ([("20000",)], ["0", "Asia/Tokyo"] * 2), (found, left))


def check(exports: Exports, database: Database) -> None:
    for each in (check_logins, check_verified_bulk, check_defaults):
        each(exports, database)
    if isinstance(database, Mysql):
        check_unknown_login(exports, database)
    if isinstance(database, Postgres):
        for own in (check_host_address, check_refused_topic, check_emptied_in_outage):
            own(exports, database)
        check_pooler(exports, database)
        check_old_certificate(exports, database)
