"""Exports from a database: which rows are settled, and what becomes of each type."""

import json
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from support.exports import Exports
from support.programs import eventually
from support.warehouses import Database, Mariadb, Postgres, Rows, output_of

pytestmark = pytest.mark.warehouses

WRITERS = 8
ROUNDS = 5
# The export's limit on the rows that it remembers.
RECENT_ROWS_MAX = 500_000


def series(database: Database, first: int, last: int) -> str:
    """A table whose column `seq` has these numbers."""
    if isinstance(database, Postgres):
        return f"generate_series({first}, {last}) seq"
    if isinstance(database, Mariadb):
        return f"seq_{first}_to_{last}"
    thousand = "(with recursive up (n) as (select 0 union all select n + 1 from up where n < 999) select n from up)"
    return f"(select {first} + 1000 * a.n + b.n seq from {thousand} a, {thousand} b having seq <= {last}) numbers"


def reading(database: Database, table: str, column: str) -> list[str]:
    """The flags for an export to the folder `TABLE_COLUMN`."""
    return [f"--input={database.url()}", f"--table={table}", f"--since-column={column}", f"--to={table}_{column}"]


def exported(database: Database, folder: str, select: str, rest: str = "") -> Rows:
    rows = duckdb.execute(
        f"select {select} from read_parquet(?) {rest}", [f"{database.folder}/{folder}/*.parquet"]
    ).fetchall()
    return [tuple(map(str, row)) for row in rows]


def test_no_row_is_missed_beside_eight_writers(exports: Exports, database: Database) -> None:
    """Without an overlap, only the wait for open transactions can keep a row from being missed."""
    if isinstance(database, Postgres):
        serial = "bigserial"
        pause = "select pg_sleep({});"
        stamps = "fine = now(), coarse = now()"
        times = "fine timestamptz default now(), coarse timestamp(0) default now()"
    else:
        serial = "bigint auto_increment"
        pause = "do sleep({});"
        stamps = "fine = now(6), coarse = now()"
        times = "fine timestamp(6) default current_timestamp(6), coarse datetime default current_timestamp"
    database.sql(f"""
        create table ledger (id {serial} primary key, amount int);
        create table balances (id {serial} primary key, amount int, {times});
        insert into ledger (amount) values (0), (0); insert into balances (amount) select 0 from {series(database, 1, 30)};
    """)
    is_over = threading.Event()

    def write(seed: int) -> None:
        draw = random.Random(seed)
        with database.session() as execute:
            while not is_over.is_set():
                before, after = (pause.format(round(draw.random() ** 4 * limit, 3)) for limit in (0.2, 0.6))
                # Each changes only one old row, so that none can deadlock.
                execute(f"""
                    begin; {before} update balances set amount = amount + 1, {stamps} where id = {draw.randint(1, 30)};
                    insert into ledger (amount) values ({seed}); insert into balances (amount) values ({seed});
                    {after} {"rollback" if draw.random() < 0.1 else "commit"};
                """)

    copy = [f"--to={database.url()}", "--to-table=balances_copy", "--latest-by=id"]
    runs = [
        [*reading(database, *each), "--since-overlap=0"]
        for each in [("ledger", "id"), ("balances", "fine"), ("balances", "coarse")]
    ]
    runs.append([*reading(database, "balances", "fine"), *copy])
    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(write, seed) for seed in range(WRITERS)]
        try:
            for _ in range(ROUNDS):
                for export in [exports.spawn("export", *flags) for flags in runs]:
                    exports.finish(export)
        finally:
            is_over.set()
    for writer in writers:
        writer.result()
    for flags in runs:
        exports.run(*flags)
    ledger, balances = (database.query(table, "id, amount", "order by id") for table in ("ledger", "balances"))
    assert exported(database, "ledger_id", "id, amount", "order by id") == ledger
    latest = "qualify row_number() over (partition by id order by source_line desc) = 1 order by id"
    for column in ("fine", "coarse"):
        assert exported(database, f"balances_{column}", "id, amount", latest) == balances
        # No version arrives twice.
        assert exported(database, f"balances_{column}", "record", "group by all having count(*) > 1") == []
    assert database.query("balances_copy", "id, amount", "order by id") == balances


def test_a_long_transaction_holds_no_other_row_back_and_its_own_follows(exports: Exports, database: Database) -> None:
    serial = "serial" if isinstance(database, Postgres) else "int auto_increment"
    database.sql(f"create table slow (id {serial} primary key, n int);")
    flags = [*reading(database, "slow", "id"), "--since-overlap=0"]
    with database.session() as execute:
        execute(
            "begin; insert into slow (n) values (1);"
            + ("prepare transaction 'slow';" if isinstance(database, Postgres) else "")
        )
        try:
            database.sql("insert into slow (n) values (2), (3), (4);")
            assert "3 written" in exports.run(*flags)
        finally:
            execute("commit prepared 'slow';" if isinstance(database, Postgres) else "commit;")
    exports.run(*flags)
    assert exported(database, "slow_id", "n", "order by n") == [("1",), ("2",), ("3",), ("4",)]
    database.sql("insert into slow values (-1, 0);")
    for _ in range(2):
        # A row below the settled ones fails every later run, until that loss is accepted.
        assert "lacks at least 1" in exports.run(*flags, status=1)
    exports.run(*flags, "--allow-missing-rows")
    assert "nothing new" in exports.run(*flags)


def test_the_newest_time_is_not_settled(exports: Exports, database: Database) -> None:
    """A load gives all its rows one time, and commits them in chunks."""
    for column, kind in [("at", "timestamp" if isinstance(database, Postgres) else "datetime"), ("day", "date")]:
        database.sql(
            f"create table loads (id int, {column} {kind}); insert into loads values (1, '2020-01-01'), (2, '2020-01-02');"
        )
        flags = [*reading(database, "loads", column), "--since-overlap=0"]
        exports.run(*flags)
        database.sql(f"update loads set {column} = '2020-01-02' where id = 1;")
        assert "export: 1 read" in exports.run(*flags)
        database.sql("drop table loads;")


def test_a_local_time_that_no_clock_has_shown_is_not_settled(exports: Exports, database: Database) -> None:
    """The server's zone is 9 hours ahead of UTC."""
    now = datetime.now(UTC).replace(tzinfo=None)
    kind = "timestamp" if isinstance(database, Postgres) else "datetime"
    database.sql(f"create table plans (id int, at {kind});")
    flags = [*reading(database, "plans", "at"), "--since-overlap=0"]
    for hours in (12, 13, 10):
        database.sql(f"insert into plans values ({hours}, '{now + timedelta(hours=hours)}');")
        assert "export: 1 read" in exports.run(*flags)


def test_a_future_mark_fails_the_run_or_has_a_copy_read_again(exports: Exports, database: Database) -> None:
    """An earlier release has taken a row of 2099 for its mark."""
    for number, (kind, latest) in enumerate(
        [("timestamptz" if isinstance(database, Postgres) else "datetime", False), ("date", True)]
    ):
        table = f"ahead{number}"
        copy = f"ahead{number}_copy"
        database.sql(
            f"create table {table} (id int, n int, at {kind}); insert into {table} values (1, 0, '2020-01-01'), (2, 0, '2099-01-01');"
        )
        flags = [
            *reading(database, table, "at"),
            f"--to={database.url()}",
            f"--to-table={copy}",
            *(["--latest-by=id"] if latest else []),
        ]
        exports.run(*flags)
        own = f"where table_name = '{copy}'"
        stored = json.loads("".join(row[0] for row in database.query("linerate_checkpoints", "checkpoint", own)))
        del stored["checksum"]
        stored |= {"format": 1, "marks": {"since": {"value": "2099-01-01", "rows": None}}}
        database.sql(
            f"update linerate_checkpoints set checkpoint = '{json.dumps(stored)}' {own}; update {table} set n = 1, at = '2020-01-02' where id = 1;"
        )
        if latest:
            exports.run(*flags)
            assert database.query(copy, "n", "order by id") == [("1",), ("0",)]
        else:
            assert "was in the future" in exports.run(*flags, "--allow-missing-rows", status=1)


def test_only_a_change_to_a_chosen_column_exports_a_row_again(exports: Exports, database: Database) -> None:
    database.sql("""
        create table visits (id int primary key, page int, seen int); insert into visits values (1, 1, 0), (2, 2, 0);
        create table pages (id int primary key, page int, record text);
    """)
    flags = [
        *reading(database, "visits", "id"),
        "--column=id=$.id:int,page=$.page:int",
        f"--to={database.url()}",
        "--to-table=pages",
    ]
    exports.run(*flags)
    for change in ("alter table pages drop column record;", "update visits set seen = 1;"):
        database.sql(change)
        assert "nothing new" in exports.run(*flags)
    database.sql("update visits set page = 3 where id = 1;")
    # A change to a chosen column does export its row again.
    assert "1 refused" in exports.run(*flags, status=1)


def test_a_replica_is_refused_unless_the_overlap_is_given(exports: Exports, database: Database) -> None:
    database.sql("create table mirrored (id int primary key); insert into mirrored values (1);")
    flags = reading(database, "mirrored", "id")
    standby = database.folder / "data/standby.signal"

    def set_replica(is_replica: bool) -> None:
        if not isinstance(database, Postgres):
            database.sql(f"set global read_only = {is_replica};")
            return
        database.crash()
        if is_replica:
            standby.touch()
        else:
            standby.unlink()
        database.start()

    set_replica(True)
    try:
        assert "it is a replica" in exports.run(*flags, status=2)
        assert "1 written" in exports.run(*flags, "--since-overlap=100")
    finally:
        set_replica(False)


def test_a_copy_by_a_date_stays_equal_with_null_and_future_dates(exports: Exports, database: Database) -> None:
    database.sql("""
        create table dated (id int primary key, n int, day date);
        insert into dated values (0, 0, '2019-12-31'), (1, 0, '2020-01-01'), (2, 0, '2099-01-01'), (3, 0, null), (4, 0, current_date);
    """)
    flags = [
        *reading(database, "dated", "day"),
        "--since-overlap=0",
        f"--to={database.url()}",
        "--to-table=dated_copy",
        "--latest-by=id",
    ]
    for change, news in [
        ("", "5 read"),
        ("update dated set n = 1 where id > 1; insert into dated values (5, 0, current_date);", "4 read"),
        ("update dated set n = 0 where id = 4;", "1 read"),
        ("alter table dated add note text;", "nothing new"),
        ("insert into dated (id, n, day) values (6, 0, '2019-01-01');", "7 read"),
    ]:
        database.sql(change)
        assert f"export: {news}" in exports.run(*flags)
        assert database.query("dated_copy", "id, n", "order by id") == database.query(
            "dated", "id, n", "order by id"
        ), change


@pytest.mark.only("postgres")
def test_rows_that_cannot_be_remembered_fail_the_run_and_arrive_once_settled(
    exports: Exports, database: Postgres
) -> None:
    database.sql(f"create table batches as select seq id, 1 batch from {series(database, 1, RECENT_ROWS_MAX + 5)};")
    flags = reading(database, "batches", "batch")
    assert "5 of the input's rows wait" in exports.run(*flags, status=1)
    database.sql("insert into batches values (0, 2);")
    assert "export: 6 read" in exports.run(*flags)
    database.sql("alter table batches add at timestamptz;")
    flags = reading(database, "batches", "at")
    # Rows without a value do not wait.
    assert "lacks 6 of the input's rows whose `at` is null" in exports.run(*flags, status=1)
    database.sql("update batches set at = now();")
    # They arrive with a value, which is settled since it has so many rows.
    assert "export: 500,006 read" in exports.run(*flags, "--since-overlap=0")


@pytest.mark.only("postgres")
def test_a_local_time_is_not_settled_while_its_hour_can_come_again(exports: Exports, database: Postgres) -> None:
    """In the database's own zone, the clocks go back in an hour."""
    change = datetime.now(UTC) + timedelta(hours=2)
    day = change.timetuple().tm_yday - 1
    database.sql(f"""
        alter database lake set timezone = 'AAA0BBB,{(day + 180) % 360},{day}/{change:%H:%M}';
        create table shifts (at timestamp);
    """)
    try:
        for minutes in (10, 20):
            earlier = f"localtimestamp - interval '{minutes} minutes' - seq * interval '1 minute'"
            database.sql(f"insert into shifts select {earlier} from {series(database, 0, 1)};")
            assert "export: 2 read" in exports.run(*reading(database, "shifts", "at"), "--since-overlap=0")
    finally:
        database.sql("alter database lake reset timezone;")


def test_a_count_of_days_is_a_date_once_its_unit_is_stated(exports: Exports, database: Database) -> None:
    database.sql("create table counted (id int primary key, day int); insert into counted values (1, 20466);")
    flags = [*reading(database, "counted", "id"), "--column=day=date($.day)"]
    exports.run(*flags, status=1)
    exports.run(*flags, "--time-unit=days", "--retry-rejected")
    assert exported(database, "counted_id", "day") == [("2026-01-13",)]


def test_a_partial_view_of_a_table_fails_the_export(exports: Exports, database: Database) -> None:
    database.sql(
        "create table whole (id int primary key, tenant int, amount int); insert into whole values (1, 1, 5), (2, 2, 6), (3, 2, 7);"
    )
    flags = [
        f"--input={database.url().replace('linerate', 'reader', 1)}",
        "--table=whole",
        "--since-column=id",
        "--to=whole",
        "--since-overlap=0",
    ]
    if isinstance(database, Postgres):
        output_of(database.client("admin"), "create user reader password 'p@ss/word';")
    else:
        database.sql("create user reader identified by 'p@ss/word';")
    database.sql("grant select (id, tenant) on whole to reader;")
    # A column that is not granted fails the export.
    assert "denied" in exports.run(*flags, status=2)
    database.sql("grant select on whole to reader;")
    if isinstance(database, Postgres):
        database.sql("alter table whole enable row level security; create policy own on whole using (tenant = 1);")
        said = exports.run(*flags, status=2)
        assert "row-level security" in said
        assert "whose owner is exempt" in said
        database.sql("alter table whole disable row level security;")
    # The right to select is enough for a small table.
    assert "3 written" in exports.run(*flags)


@pytest.mark.only("mariadb", "mysql")
def test_a_row_that_is_too_long_fails_the_export_and_the_others_are_whole(exports: Exports, database: Database) -> None:
    database.sql("""
        create table files (id int primary key, changed int, body longblob, more json);
        insert into files values (1, 2, repeat('a', 3 << 20), '{}'), (2, 1, 'b', json_array(repeat('a', 1 << 20))), (3, 3, repeat('a', 9 << 20), null);
    """)
    assert "1 too_large" in exports.run(*reading(database, "files", "changed"), status=1)
    found = exported(database, "files_changed", "id, length(body), length(more) > 1 << 20", "order by id")
    assert found == [("1", str(2 + (6 << 20)), "False"), ("2", "4", "True")]


@pytest.mark.only("mariadb", "mysql")
def test_a_copy_keeps_every_type(exports: Exports, database: Database) -> None:
    """A copy into a table of the same types must be equal, byte for byte."""
    values = {
        "tinyint": "-128", "tinyint unsigned": "255", "smallint": "-32768", "mediumint unsigned": "16777215", "int": "-1",
        "bigint": "-9223372036854775808", "bigint unsigned": "18446744073709551615", "boolean": "true",
        "decimal(65, 30)": "'-12345678901234567890123456789012345.123456789012345678901234567890'",
        "decimal(9, 2) unsigned": "1.5", "float": "16777216e-3", "double": "1.7976931348623157e308",
        "bit(1)": "1", "bit(63)": "9223372036854775807", "bit(64)": "18446744073709551615",
        "date": "'1000-01-01'", "datetime(6)": "'9999-12-31 23:59:59.999999'", "timestamp(3) null": "'2026-01-13 06:10:59.977'",
        "time(6)": "'-838:59:58.999999'", "year": "2155", "char(3) charset latin1": "'é'", "varchar(9) charset utf8mb4": "'😀 '",
        "binary(3)": "x'00ff'", "varbinary(3)": "x'5c78'", "tinyblob": "''", "blob": "x'00'", "mediumblob": "x'80'", "longblob": "x'27'",
        "tinytext": "''", "text": r"'a\0\\x00'", "mediumtext": "'null'", "longtext": "'{}'",
        "enum('a', 'not unsigned')": "'not unsigned'", "set('a', 'b')": "'a,b'", "json": """'{"a": [1.5, null, "é", 18446744073709551615]}'""",
        "geometry": "st_geomfromtext('point(1 2)', 4326)", "point": "point(1.5, 2)", "linestring": "linestring(point(0, 0), point(1, 1))",
        "polygon": "st_geomfromtext('polygon((0 0, 1 0, 1 1, 0 0))')", "multipoint": "multipoint(point(0, 0))",
        "multilinestring": "st_geomfromtext('multilinestring((0 0, 1 1))')", "geometrycollection": "geometrycollection(point(0, 0))",
        "multipolygon": "st_geomfromtext('multipolygon(((0 0, 1 0, 1 1, 0 0)))')",
    }  # fmt: skip
    if isinstance(database, Mariadb):
        values |= {"uuid": "'123e4567-e89b-12d3-a456-426655440000'", "inet4": "'192.0.2.1'", "inet6": "'2001:db8::1'"}
    else:
        values |= {"vector(2)": "string_to_vector('[1.5, -2]')"}
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(values))
    database.sql(f"""
        create table every (id int primary key, {columns}); create table every_copy like every;
        insert into every values (1, {", ".join(values.values())}); insert into every (id) values (2);
    """)
    exports.run(*reading(database, "every", "id"))
    exports.run(*reading(database, "every", "id"), f"--to={database.url()}", "--to-table=every_copy")
    select = ", ".join(
        f"hex(cast({f'c{n} + 0e0' if kind == 'float' else f'c{n}'} as binary))" for n, kind in enumerate(values)
    )
    original, copy = (
        [dict(zip(values, row)) for row in database.query(table, select, "order by id")]
        for table in ("every", "every_copy")
    )
    assert len(copy) == 2
    assert [a.items() ^ b.items() for a, b in zip(original, copy) if a != b] == []


def test_a_copy_keeps_odd_types_and_odd_input_is_noticed(exports: Exports, database: Database) -> None:
    if isinstance(database, Postgres):
        columns = "a jsonb, b int[], c bytea, d bit(3), e date, record text"
        values = r"""'"123"', '{1,2}', '\x00ff', '101', 'infinity', 'r'"""
    else:
        columns = "a json, b int(5) zerofill, c blob, d bit(8), e date, record text"
        values = """'"123"', 42, x'00ff', 5, '0000-00-00', 'r'"""
    database.sql(f"create table kinds (id int, {columns}); insert into kinds values (7, {values});")
    database.sql(f"create table kinds_copy (id int, {columns.replace('record', 'record_2')});")
    flags = [f"--input={database.url()}", "--table=kinds", "--since-column=id"]
    same = f"--to={database.url().replace('127.0.0.1', 'localhost')}"
    # The input is not written.
    assert "the table that it reads" in exports.run(*flags, same, status=2)
    flags += [same, "--to-table=kinds_copy", "--since-overlap=0"]
    # A date that is none rejects its row.
    assert "1 mistyped" in exports.run(*flags, status=1)
    database.sql("update kinds set e = null, id = 8; insert into kinds (id) values (9);")
    exports.run(*flags, "--max-rejected=50%")
    select = "a, b, c, d" if isinstance(database, Postgres) else "a, b, hex(c), d + 0"
    assert database.query("kinds_copy", f"{select}, record_2", "order by id") == database.query(
        "kinds", f"{select}, record", "order by id"
    )
    database.sql("update kinds set id = 1;")
    # An input that began again is noticed.
    assert "Export to a new table" in exports.run(*flags, status=1)


def test_each_row_is_exported_once_after_an_outage_of_the_input(exports: Exports, database: Database) -> None:
    """The export is stopped in the middle of its rows, while the database crashes."""
    database.sql(
        f"create table many (n int primary key, filler text); insert into many select seq, repeat('x', 100) from {series(database, 1, 300_000)};"
    )
    flags = [f"--input={database.url()}", "--table=many", "--since-column=n", "--to=many"]
    export = exports.spawn("export", *flags, "--commit-every=1ms", "--timeout=120s")
    eventually("it commits", lambda: any(database.folder.glob("many/*.parquet")))
    export.send_signal(signal.SIGSTOP)
    database.crash()
    export.send_signal(signal.SIGCONT)
    exports.await_text(export, "trying again")
    database.start()
    exports.finish(export)
    found = duckdb.execute(
        "select count(*), count(distinct n) from read_parquet(?)", [f"{database.folder}/many/*.parquet"]
    ).fetchall()
    assert found == [(300_000, 300_000)]


def test_rows_survive_a_copy_and_a_round_trip_through_parquet(exports: Exports, database: Database) -> None:
    """From a table to Parquet in two runs, and from there through DuckDB's JSON into a second table."""
    time_type = "timestamptz" if isinstance(database, Postgres) else "datetime(6)"
    text_type = "text" if isinstance(database, Postgres) else "text charset utf8mb4"
    columns = f"id bigint primary key, name {text_type}, price decimal(30, 10), ratio double precision, born date, paid boolean, changed {time_type}"
    database.sql(f"""
        create table orders ({columns}); create table orders_again ({columns});
        insert into orders values
            (9223372036854775807, 'é一😀 "it''s"', 12345678901234567890.0123456789, 1e-300, '0001-01-01', true, '2026-01-13 06:10:59.977461'),
            (-1, '', 0, 0.1, '9999-12-31', false, '1969-12-31 23:59:59.5'),
            (2, null, null, null, null, null, '2026-01-14 00:00:00');
        insert into orders select seq, concat('n', seq), seq / 7.0, seq / 3e0, '2000-01-01', seq % 2 = 0, '2026-01-14 00:00:00' from {series(database, 10, 3009)};
    """)
    flags = [f"--input={database.url()}", "--table=orders", "--since-column=changed"]
    assert "3,003 read" in exports.run(*flags, "--to=orders")
    database.sql("""
        insert into orders (id, changed) values (3, '2026-01-14 00:00:00');
        update orders set name = 'changed', changed = '2026-01-15 00:00:00' where id = 10;
    """)
    for said in (": 2 read", ": nothing new"):
        assert said in exports.run(*flags, "--to=orders")
    latest = "select id, name, price, ratio, born::varchar born, paid, make_timestamp(epoch_us(changed))::varchar changed from read_parquet($files)"
    latest += " qualify row_number() over (partition by id order by source_line desc) = 1"
    table = duckdb.execute(latest, {"files": f"{database.folder}/orders/*.parquet"})
    names = [column[0] for column in table.description]
    records = [dict(zip(names, row)) for row in table.fetchall()]
    fields = "--column=id=$.id:int,name=$.name,price=$.price,ratio=$.ratio:double,born=$.born:date,paid=$.paid:boolean,changed=$.changed:timestamp"
    exports.run(exports.write_records("orders.json", records), fields, *database.flags("orders_again"))
    exports.run(*flags, f"--to={database.url()}", "--to-table=orders_copy", "--latest-by=id")
    select = "id, name is null, name, price, ratio, born, paid, changed"
    for copy in ("orders_again", "orders_copy"):
        original, found = (set(database.query(name, select)) for name in ("orders", copy))
        assert len(found) == 3004
        assert original ^ found == set(), copy


def test_an_input_that_begins_again_with_more_rows_fails(exports: Exports, database: Database) -> None:
    def fill(rows: int, text: str) -> None:
        database.sql(f"insert into again select seq, '{text}' from {series(database, 1, rows)}")

    flags = [*reading(database, "again", "id"), "--since-overlap=5"]
    database.sql("create table again (id int, v text)")
    fill(20, "a")
    for _ in range(3):
        exports.run(*flags)
    database.sql("truncate table again")
    fill(21, "b")
    for _ in range(2):
        assert "lacks at least 1" in exports.run(*flags, status=1)
    exports.run(*flags, "--allow-missing-rows")
    exports.run(*flags)


def test_a_renamed_column_is_refused(exports: Exports, database: Database) -> None:
    database.sql("create table respelt (id int, v text); insert into respelt values (1, 'a')")
    exports.run(*reading(database, "respelt", "id"))
    database.sql("alter table respelt rename column v to w")
    assert "renamed column" in exports.run(*reading(database, "respelt", "id"), status=2)
    assert exported(database, "respelt_id", "v") == [("a",)]
