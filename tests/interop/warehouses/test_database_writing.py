"""Exports into a database: its keys, its refusals, and tables that change."""

import json
import os
import random

import pytest

from support.exports import Exports
from support.programs import ROOT
from support.warehouses import Database, Postgres

pytestmark = pytest.mark.warehouses

FORMATS = ROOT / "tests/formats"
ODD_TEXTS = [
    "'); drop table odd; --",
    'a"b`c',
    "back\\slash\\",
    "\\N",
    "\\.",
    "tab\tline\nend\r",
    "é一😀",
    "%s ? $1",
    "",
]


@pytest.fixture
def checkpoints(exports: Exports, database: Database) -> None:
    """The first export into a database makes linerate's own tables there."""
    exports.run(exports.write_records("earliest.json", [{"n": 1}]), *database.flags("earliest"))


def in_hex(database: Database, column: str) -> str:
    return f"encode(convert_to({column}, 'UTF8'), 'hex')" if isinstance(database, Postgres) else f"lower(hex({column}))"


def test_latest_by_ends_as_its_model_after_kills(exports: Exports, database: Database) -> None:
    draw = random.Random(3)
    topic = exports.topic("accounts")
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
    assert sorted(database.query("accounts", "id, balance")) == expected


def test_odd_values_and_names_stay_text(exports: Exports, database: Database) -> None:
    source = exports.write_records("odd.json", [{"n": n, "text": text} for n, text in enumerate(ODD_TEXTS)])
    expected = [(str(n), text.encode().hex()) for n, text in enumerate(ODD_TEXTS)]
    for table, more in [("o'd\"d`; --", []), ("odd\\", ["--latest-by=order"])]:
        exports.run(source, "--column=order=$.text,n=$.n:int", *database.flags(table), *more)
        found = database.query(table, f"n, {in_hex(database, 't.order')}", "t order by n")
        assert found == expected


def test_a_refused_value_rejects_its_record_alone(exports: Exports, database: Database) -> None:
    database.sql("create table strict (n smallint primary key check (n <> 13), word varchar(5) not null);")
    good: list[dict[str, object]] = [{"n": n, "word": "fine"} for n in range(20, 1000)]
    bad: list[dict[str, object]] = [
        {"n": 13, "word": "a"},
        {"n": 70_000, "word": "a"},
        {"n": 1, "word": "too long"},
        {"n": 2},
        good[0],
    ]
    source = exports.write_records("strict.json", good[:500] + bad + good[500:])
    flags = [source, "--column=n=$.n:int,word=$.word", *database.flags("strict")]
    said = exports.run(*flags)
    kept = database.query("linerate_rejected", "rejection", "where table_name = 'strict' and reason = 'refused'")
    assert "985 read, 980 written, 5 rejected" in said
    assert database.query("strict", "count(*)") == [("980",)]
    assert [json.loads(json.loads(line)["record"]) for (line,) in kept] == bad
    widen = "alter word type text" if isinstance(database, Postgres) else "modify word text not null"
    # An earlier release made the table of rejected records without ids.
    database.sql(f"alter table strict {widen}; alter table linerate_rejected drop column id;")
    for _ in range(2):
        # A retry takes what has been mended, once, and keeps the rest.
        assert "985 read, 981 written, 4 rejected" in exports.run(*flags, "--retry-rejected")
    assert database.query("strict", "n, word", "where n < 20") == [("1", "too long")]
    assert database.query("linerate_rejected", "count(*)", "where table_name = 'strict'") == [("4",)]


def test_a_mistyped_record_arrives_with_its_key_time_and_header_once_mended(
    exports: Exports, database: Database
) -> None:
    topic = exports.topic("totals")
    topic.producer.produce(
        topic.name, json.dumps({"total": "12,50", "filler": "x" * 900_000}), b"k\xe9", headers={"till": "7"}
    )
    topic.send([("other", json.dumps({"total": 3}))])
    flags = [*topic.flags, "--column=total=$.total:double,till=@header.till:int", *database.flags("totals")]
    assert "1 mistyped" in exports.run(*flags, status=1)
    database.sql("update linerate_rejected set rejection = replace(rejection, '12,50', '12.50');")
    exports.run(*flags, "--retry-rejected")
    found = database.query("totals", "total, till, source_key", "where total > 3 and source_timestamp is not null")
    assert found == [("12.5", "7", "k\\xE9")]


def test_keys_that_are_nearly_alike_keep_their_rows(exports: Exports, database: Database) -> None:
    flags = [
        exports.write_records("cases.json", [{"id": key} for key in ("aB", "Ab", "aB ")]),
        "--column=id=$.id",
        "--latest-by=id",
    ]
    if not isinstance(database, Postgres):
        for number, kind in enumerate(["varchar(9)", "varchar(9) collate utf8mb4_bin"]):
            database.sql(f"create table loose{number} (id {kind} primary key);")
            assert "could share a row" in exports.run(*flags, *database.flags(f"loose{number}"), status=2)
    database.sql(f"create table exact (id {'text' if isinstance(database, Postgres) else 'varbinary(9)'} primary key);")
    exports.run(*flags, *database.flags("exact"))
    assert database.query("exact", "count(*)") == [("3",)]


@pytest.mark.usefixtures("checkpoints")
@pytest.mark.only("postgres")
def test_a_table_is_found_on_the_search_path_and_any_error_code_can_refuse_one_record(
    exports: Exports, database: Postgres
) -> None:
    database.sql("""
        create schema linerate; create table public.on_path (n int);
        create function public.refuse() returns trigger language plpgsql
            as $$ begin if new.n = 2 then raise internal_error; end if; return new; end $$;
        create trigger refuse before insert on public.on_path for each row execute function public.refuse();
    """)
    source = exports.write_records("three.json", [{"n": n} for n in (1, 2, 3)])
    try:
        exports.run(source, "--column=n=$.n:int", *database.flags("on_path"), status=1)
        # This fails if the export has put anything there.
        database.sql("drop schema linerate;")
    finally:
        database.sql("drop schema if exists linerate cascade;")
    assert database.sql("select n from public.on_path order by n;") == [("1",), ("3",)]


@pytest.mark.only("postgres")
def test_a_name_that_would_be_cut_is_refused(exports: Exports, database: Postgres) -> None:
    source = exports.write_records("long_name.json", [{"n": n} for n in (1, 2, 3)])
    said = exports.run(source, f"--column={'n' * 64}=$.n", *database.flags("long_name"), status=2)
    assert "63 bytes" in said


@pytest.mark.usefixtures("checkpoints")
@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.only("postgres")
def test_a_copy_goes_on_from_an_earlier_checkpoint(exports: Exports, database: Postgres, version: str) -> None:
    """The checkpoint of each version has copied the first three rows."""
    database.sql(f"""
        drop table if exists older, older_copy; delete from linerate_checkpoints where table_name = 'older_copy';
        create table older (id int, changed timestamptz, note text);
        insert into older values (1, '2026-01-13 06:00+00', 'a'), (2, '2026-01-14 06:00+00', 'b'), (3, '2026-01-14 06:00+00', 'é');
        create table older_copy as select *, 'older' source_file, id::bigint source_line from older;
        insert into linerate_checkpoints values ('older_copy', 0, 1, $${(FORMATS / version / "sql-since-checkpoint.json").read_text()}$$);
        insert into older values (4, '2026-01-14 06:00+00', 'd'), (5, '2026-01-15 06:00+00', 'e');
    """)
    for _ in range(2):
        exports.run(
            f"--input={database.url()}", "--since-column=changed", *database.flags("older"), "--to-table=older_copy"
        )
    assert database.query("older_copy", "id", "order by id") == [(str(n),) for n in range(1, 6)]


def test_a_tables_own_keys_are_respected(exports: Exports, database: Database) -> None:
    """No key is made up, and no record takes the place of another key's row."""
    records: list[dict[str, object]] = [
        {"id": 1, "mail": "a"},
        {"id": 0, "mail": "b"},
        {"mail": "c"},
        {"id": 2, "mail": "a"},
    ]
    flags = [exports.write_records("keys.json", records), "--column=id=$.id:int,mail=$.mail", "--latest-by=id"]
    is_postgres = isinstance(database, Postgres)
    key = "id int unique" if is_postgres else "id int auto_increment primary key"
    database.sql(f"create table own ({key}, mail varchar(9)); create table mails ({key}, mail varchar(9) unique);")
    exports.run(*flags, *database.flags("own"), status=1)
    # A null key is refused, and 0 is a key.
    assert database.query("own", "id", "order by id") == [("0",), ("1",), ("2",)]
    said = exports.run(*flags, *database.flags("mails"), status=1 if is_postgres else 2)
    # A second unique index loses no row.
    assert ("2 written, 2 rejected" if is_postgres else "unique index `mail`") in said


def test_a_renamed_or_emptied_table_is_refused(exports: Exports, database: Database) -> None:
    source = exports.write_records("two.json", [{"n": 1}, {"n": 2}])
    exports.run(source, *database.flags("first"))
    database.sql("alter table first rename to renamed;")
    assert "no checkpoint" in exports.run(source, *database.flags("renamed"), status=2)
    # A table that is gone is filled again.
    assert "2 written" in exports.run(source, *database.flags("first"))
    if not isinstance(database, Postgres):
        database.sql(
            "create user stranger; grant all on linerate_checkpoints to stranger; grant all on linerate_rejected to stranger;"
        )
        exports.run(source, f"--to=mysql://stranger@{database.address}/lake", "--table=first", status=2)
        # A table that a user may not see keeps its checkpoint.
        assert "nothing new" in exports.run(source, *database.flags("first"))
    database.sql("delete from first;")
    assert "is empty" in exports.run(source, *database.flags("first"), status=2)
    database.sql("delete from linerate_checkpoints where table_name = 'first';")
    # An emptied table is filled again once its checkpoint is gone.
    assert "2 written" in exports.run(source, *database.flags("first"))


def test_only_tombstones_may_empty_a_table_of_the_latest_rows(exports: Exports, database: Database) -> None:
    topic = exports.topic("sessions")
    flags = [*topic.flags, "--column=id=@key", "--latest-by=id", *database.flags("sessions")]
    for value in ("{}", None, "{}"):
        topic.send([("a", value)])
        exports.run(*flags)
    database.sql("truncate sessions;")
    assert "is empty" in exports.run(*flags, status=2)


def test_latest_by_takes_a_live_file_after_its_rotated_one(exports: Exports, database: Database) -> None:
    exports.write_records("turns.log.1", [{"id": 1, "v": "old"}])
    os.utime(database.folder / "turns.log.1", (0, 0))
    exports.write_records("turns.log", [{"id": 1, "v": "new"}])
    exports.run("--input=turns.log*", "--column=id=$.id:int,v=$.v", "--latest-by=id", *database.flags("turns"))
    assert database.query("turns", "v") == [("new",)]
