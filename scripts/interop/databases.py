"""The checks of destinations.py that are for databases alone."""

import json
import random
import signal

import duckdb
from exports import KILLS, Exports
from programs import eventually, expect
from warehouses import Database, Postgres

ODD_TEXTS = ["'); drop table odd; --", 'a"b`c', "back\\slash\\", "\\N", "\\.", "tab\tline\nend\r", "é一😀", "%s ? $1", ""]


def write_records(database: Database, name: str, records: list[dict[str, object]]) -> str:
    """Returns the flag that reads them."""
    (database.folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return f"--input={name}"


def passwords_in(text: str) -> list[str]:
    return [start for start in ("p@ss", "p%40ss") if start in text]


def in_hex(database: Database, column: str) -> str:
    return f"encode(convert_to({column}, 'UTF8'), 'hex')" if isinstance(database, Postgres) else f"lower(hex({column}))"


def check_latest_by(exports: Exports, database: Database) -> None:
    draw, topic = random.Random(3), exports.topic("accounts")
    # Some differ only in letter case, or in a space at their end.
    keys = [f"{start}{number}{end}" for number in range(100) for start in "kK" for end in ("", " ")]
    model: dict[str, int | None] = {}

    def feed() -> None:
        changes = [(draw.choice(keys), None if draw.random() < 0.3 else draw.randrange(10**9)) for _ in range(300)]
        model.update(changes)
        topic.send((key, None if value is None else json.dumps({"balance": value})) for key, value in changes)

    columns = ["--column=id=@key,balance=$.balance:int", "--latest-by=id", "--commit-every=1ms"]
    exports.kill_often([*topic.flags, *columns, *database.flags("accounts")], feed)
    expected = sorted((key, str(value)) for key, value in model.items() if value is not None)
    what = f"{database.name}: --latest-by has the model's {len(expected)} keys, after {KILLS} kills"
    expect(what, expected, sorted(database.query("accounts", "id, balance")))


def check_text_stays_text(exports: Exports, database: Database) -> None:
    source = write_records(database, "odd.json", [{"n": n, "text": text} for n, text in enumerate(ODD_TEXTS)])
    expected = [(str(n), text.encode().hex()) for n, text in enumerate(ODD_TEXTS)]
    for table, more in [("o'd\"d`; --", []), ("odd\\", ["--latest-by=order"])]:
        exports.run(source, "--column=order=$.text,n=$.n:int", *database.flags(table), *more)
        found = database.query(table, f"n, {in_hex(database, 't.order')}", "t order by n")
        expect(f"{database.name}: odd values stay text in the table {table}", expected, found)


def check_refused_values(exports: Exports, database: Database) -> None:
    database.sql("create table strict (n smallint primary key check (n <> 13), word varchar(5) not null);")
    good: list[dict[str, object]] = [{"n": n, "word": "fine"} for n in range(20, 1000)]
    bad: list[dict[str, object]] = [{"n": 13, "word": "a"}, {"n": 70_000, "word": "a"}, {"n": 1, "word": "too long"}, {"n": 2}, good[0]]
    source = write_records(database, "strict.json", good[:500] + bad + good[500:])
    said = exports.run(source, "--column=n=$.n:int,word=$.word", *database.flags("strict"))
    kept = database.query("linerate_rejected", "rejection", "where table_name = 'strict' and reason = 'refused'")
    expect(
        f"{database.name}: a refused value rejects its record alone",
        (True, [("980",)], bad),
        ("985 read, 980 written, 5 rejected" in said, database.query("strict", "count(*)"), [json.loads(json.loads(line)["record"]) for (line,) in kept]),
    )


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


def check_own_keys(exports: Exports, database: Database) -> None:
    """No key is made up, and no record takes the place of another key's row."""
    records: list[dict[str, object]] = [{"id": 1, "mail": "a"}, {"id": 0, "mail": "b"}, {"mail": "c"}, {"id": 2, "mail": "a"}]
    flags = [write_records(database, "keys.json", records), "--column=id=$.id:int,mail=$.mail", "--latest-by=id"]
    is_postgres = isinstance(database, Postgres)
    key = "id int unique" if is_postgres else "id int auto_increment primary key"
    database.sql(f"create table own ({key}, mail varchar(9)); create table mails ({key}, mail varchar(9) unique);")
    exports.run(*flags, *database.flags("own"))
    expect(f"{database.name}: a null key is refused, and 0 is a key", [("0",), ("1",), ("2",)], database.query("own", "id", "order by id"))
    said = exports.run(*flags, *database.flags("mails"), status=0 if is_postgres else 2)
    exports.expect_said("a second unique index loses no row", "2 written, 2 rejected" if is_postgres else "unique index `mail`", said)


def check_changed_tables(exports: Exports, database: Database) -> None:
    source = write_records(database, "two.json", [{"n": 1}, {"n": 2}])
    exports.run(source, *database.flags("first"))
    database.sql("alter table first rename to renamed;")
    exports.expect_said("a renamed table is refused", "no checkpoint", exports.run(source, *database.flags("renamed"), status=2))
    exports.expect_said("a dropped one is filled again", "2 written", exports.run(source, *database.flags("first")))
    if not isinstance(database, Postgres):
        database.sql("create user stranger; grant all on linerate_checkpoints to stranger; grant all on linerate_rejected to stranger;")
        exports.run(source, f"--to=mysql://stranger@{database.address}/lake", "--table=first", status=2)
        exports.expect_said("one that a user may not see keeps its checkpoint", "nothing new", exports.run(source, *database.flags("first")))
    database.sql("delete from first;")
    exports.expect_said("an emptied one draws a warning", "The table was empty", exports.run(source, *database.flags("first")))


def check_odd_input(exports: Exports, database: Database) -> None:
    if isinstance(database, Postgres):
        columns, values = 'a jsonb, b int[], c bytea, d bit(3), e date, record text', r"""'"123"', '{1,2}', '\x00ff', '101', 'infinity', 'r'"""
    else:
        columns, values = "a json, b int(5) zerofill, c blob, d bit(8), e date, record text", """'"123"', 42, x'00ff', 5, '0000-00-00', 'r'"""
    database.sql(f"create table kinds (id int, {columns}); insert into kinds values (7, {values});")
    database.sql(f"create table kinds_copy (id int, {columns.replace('record', 'record_2')});")
    flags = [f"--input={database.url()}", "--table=kinds", "--since-column=id"]
    same = f"--to={database.url().replace('127.0.0.1', 'localhost')}"
    exports.expect_said("the input is not written", "the table that it reads", exports.run(*flags, same, status=2))
    exports.expect_said("a date that is none is counted", "`e` is null for 1 value", exports.run(*flags, same, "--to-table=kinds_copy"))
    select = "a, b, c, d" if isinstance(database, Postgres) else "a, b, hex(c), d + 0"
    expect(f"{database.name}: a copy keeps odd types", database.query("kinds", f"{select}, record"), database.query("kinds_copy", f"{select}, record_2"))
    database.sql("update kinds set id = 1;")
    exports.expect_said("an input that began again is noticed", "No row's `id` reaches 7", exports.run(*flags, same, "--to-table=kinds_copy"))


def check_input_outage(exports: Exports, database: Database) -> None:
    """The export is stopped in the middle of its rows, while the database crashes."""
    series = "generate_series(1, 300000) seq" if isinstance(database, Postgres) else "seq_1_to_300000"
    database.sql(f"create table many (n int primary key, filler text); insert into many select seq, repeat('x', 100) from {series};")
    flags = [f"--input={database.url()}", "--table=many", "--since-column=n", "--to=many"]
    export = exports.spawn("export", *flags, "--commit-every=1ms", "--timeout=120s")
    eventually("it commits", lambda: any(database.folder.glob("many/*.parquet")))
    export.send_signal(signal.SIGSTOP)
    database.crash()
    export.send_signal(signal.SIGCONT)
    exports.await_text(export, "trying again")
    database.start()
    exports.finish(export)
    found = duckdb.execute("select count(*), count(distinct n) from read_parquet(?)", [f"{database.folder}/many/*.parquet"]).fetchall()
    expect(f"{database.name}: each row is exported once, after an outage of the input", [(300_000, 300_000)], found)


def check_round_trip(exports: Exports, database: Database) -> None:
    """From a table to Parquet in two runs, and from there through DuckDB's JSON into a second table."""
    time_type, series = ("timestamptz", "generate_series(10, 3009) seq") if isinstance(database, Postgres) else ("datetime(6)", "seq_10_to_3009")
    text_type = "text" if isinstance(database, Postgres) else "text charset utf8mb4"
    columns = f"id bigint primary key, name {text_type}, price decimal(30, 10), ratio double precision, born date, paid boolean, changed {time_type}"
    database.sql(f"""
        create table orders ({columns}); create table orders_again ({columns});
        insert into orders values
            (9223372036854775807, 'é一😀 "it''s"', 12345678901234567890.0123456789, 1e-300, '0001-01-01', true, '2026-01-13 06:10:59.977461'),
            (-1, '', 0, 0.1, '9999-12-31', false, '1969-12-31 23:59:59.5'),
            (2, null, null, null, null, null, '2026-01-14 00:00:00');
        insert into orders select seq, concat('n', seq), seq / 7.0, seq / 3e0, '2000-01-01', seq % 2 = 0, '2026-01-14 00:00:00' from {series};
    """)
    flags = [f"--input={database.url()}", "--table=orders", "--since-column=changed"]
    expect(f"{database.name}: a first run reads every row", True, "3,003 read" in exports.run(*flags, "--to=orders"))
    database.sql("""
        insert into orders (id, changed) values (3, '2026-01-14 00:00:00');
        update orders set name = 'changed', changed = '2026-01-15 00:00:00' where id = 10;
    """)
    for said in (": 2 read", ": nothing new"):
        expect(f"{database.name}: the next run says{said}", True, said in exports.run(*flags, "--to=orders"))
    latest = "select id, name, price, ratio, born::varchar born, paid, make_timestamp(epoch_us(changed))::varchar changed from read_parquet($files)"
    latest += " qualify row_number() over (partition by id order by source_line desc) = 1"
    table = duckdb.execute(latest, {"files": f"{database.folder}/orders/*.parquet"})
    names = [column[0] for column in table.description]
    records = [dict(zip(names, row)) for row in table.fetchall()]
    fields = "--column=id=$.id:int,name=$.name,price=$.price,ratio=$.ratio:double,born=$.born:date,paid=$.paid:boolean,changed=$.changed:timestamp"
    exports.run(write_records(database, "orders.json", records), fields, *database.flags("orders_again"))
    exports.run(*flags, f"--to={database.url()}", "--to-table=orders_copy", "--latest-by=id")
    select = "id, name is null, name, price, ratio, born, paid, changed"
    for copy, way in [("orders_again", "a round trip through Parquet"), ("orders_copy", "a copy")]:
        original, found = (set(database.query(name, select)) for name in ("orders", copy))
        expect(f"{database.name}: 3,004 rows survive {way}", (3004, set()), (len(found), original ^ found))


def check(exports: Exports, database: Database) -> None:
    for each in (check_latest_by, check_text_stays_text, check_refused_values, check_own_keys, check_changed_tables, check_logins):
        each(exports, database)
    for each in (check_odd_input, check_input_outage, check_round_trip):
        each(exports, database)
