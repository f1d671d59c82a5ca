"""The checks of destinations.py that are for writing a database."""

import json
import random
from pathlib import Path

from exports import KILLS, Exports
from programs import expect
from warehouses import Database, Postgres

FORMATS = Path(__file__).parent / "../../tests/formats"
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
    flags = [source, "--column=n=$.n:int,word=$.word", *database.flags("strict")]
    said = exports.run(*flags)
    kept = database.query("linerate_rejected", "rejection", "where table_name = 'strict' and reason = 'refused'")
    expect(
        f"{database.name}: a refused value rejects its record alone",
        (True, [("980",)], bad),
        ("985 read, 980 written, 5 rejected" in said, database.query("strict", "count(*)"), [json.loads(json.loads(line)["record"]) for (line,) in kept]),
    )
    widen = "alter word type text" if isinstance(database, Postgres) else "modify word text not null"
    # An earlier release made the table of rejected records without ids.
    database.sql(f"alter table strict {widen}; alter table linerate_rejected drop column id;")
    for _ in range(2):
        exports.expect_said("a retry takes what has been mended", "985 read, 981 written, 4 rejected", exports.run(*flags, "--retry-rejected"))
    found = database.query("strict", "n, word", "where n < 20"), database.query("linerate_rejected", "count(*)", "where table_name = 'strict'")
    expect(f"{database.name}: once, and keeps the rest", ([("1", "too long")], [("4",)]), found)


def check_mistyped_values(exports: Exports, database: Database) -> None:
    topic = exports.topic("totals")
    topic.producer.produce(topic.name, json.dumps({"total": "12,50", "filler": "x" * 900_000}), b"k\xe9", headers={"till": "7"})
    topic.send([("other", json.dumps({"total": 3}))])
    flags = [*topic.flags, "--column=total=$.total:double,till=@header.till:int", *database.flags("totals")]
    exports.expect_said("a mistyped value rejects its record, and fails the export", "1 mistyped", exports.run(*flags, status=1))
    database.sql("update linerate_rejected set rejection = replace(rejection, '12,50', '12.50');")
    exports.run(*flags, "--retry-rejected")
    found = database.query("totals", "total, till, source_key", "where total > 3 and source_timestamp is not null")
    expect(f"{database.name}: once mended, it arrives with its key, time and header", [("12.5", "7", "k\\xE9")], found)


def check_collations(exports: Exports, database: Database) -> None:
    flags = [write_records(database, "cases.json", [{"id": key} for key in ("aB", "Ab", "aB ")]), "--column=id=$.id", "--latest-by=id"]
    if not isinstance(database, Postgres):
        for number, kind in enumerate(["varchar(9)", "varchar(9) collate utf8mb4_bin"]):
            database.sql(f"create table loose{number} (id {kind} primary key);")
            exports.expect_said(f"a key of {kind} is refused", "could share a row", exports.run(*flags, *database.flags(f"loose{number}"), status=2))
    database.sql(f"create table exact (id {'text' if isinstance(database, Postgres) else 'varbinary(9)'} primary key);")
    exports.run(*flags, *database.flags("exact"))
    expect(f"{database.name}: keys that are nearly alike keep their rows", [("3",)], database.query("exact", "count(*)"))


def check_postgres_setups(exports: Exports, database: Postgres) -> None:
    database.sql("""
        create schema linerate; create table public.on_path (n int);
        create function public.refuse() returns trigger language plpgsql
            as $$ begin if new.n = 2 then raise internal_error; end if; return new; end $$;
        create trigger refuse before insert on public.on_path for each row execute function public.refuse();
    """)
    source = write_records(database, "three.json", [{"n": n} for n in (1, 2, 3)])
    exports.run(source, "--column=n=$.n:int", *database.flags("on_path"), status=1)
    what = "Postgres: a table is found on the search path, and any code can refuse one record"
    expect(what, [("1",), ("3",)], database.sql("drop schema linerate; select n from public.on_path order by n;"))
    said = exports.run(source, f"--column={'n' * 64}=$.n", *database.flags("long_name"), status=2)
    exports.expect_said("a name that it would cut is refused", "63 bytes", said)


def check_earlier_copy(exports: Exports, database: Postgres, version: str) -> None:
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
        exports.run(f"--input={database.url()}", "--since-column=changed", *database.flags("older"), "--to-table=older_copy")
    expect(f"Postgres: a copy of version {version} goes on", [(str(n),) for n in range(1, 6)], database.query("older_copy", "id", "order by id"))


def check_own_keys(exports: Exports, database: Database) -> None:
    """No key is made up, and no record takes the place of another key's row."""
    records: list[dict[str, object]] = [{"id": 1, "mail": "a"}, {"id": 0, "mail": "b"}, {"mail": "c"}, {"id": 2, "mail": "a"}]
    flags = [write_records(database, "keys.json", records), "--column=id=$.id:int,mail=$.mail", "--latest-by=id"]
    is_postgres = isinstance(database, Postgres)
    key = "id int unique" if is_postgres else "id int auto_increment primary key"
    database.sql(f"create table own ({key}, mail varchar(9)); create table mails ({key}, mail varchar(9) unique);")
    exports.run(*flags, *database.flags("own"), status=1)
    expect(f"{database.name}: a null key is refused, and 0 is a key", [("0",), ("1",), ("2",)], database.query("own", "id", "order by id"))
    said = exports.run(*flags, *database.flags("mails"), status=1 if is_postgres else 2)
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
    exports.expect_said("an emptied one is refused", "is empty", exports.run(source, *database.flags("first"), status=2))
    database.sql("delete from linerate_checkpoints where table_name = 'first';")
    exports.expect_said("and filled again without its checkpoint", "2 written", exports.run(source, *database.flags("first")))


def check_emptied_by_tombstones(exports: Exports, database: Database) -> None:
    topic = exports.topic("sessions")
    flags = [*topic.flags, "--column=id=@key", "--latest-by=id", *database.flags("sessions")]
    for value in ("{}", None, "{}"):
        topic.send([("a", value)])
        exports.run(*flags)
    database.sql("truncate sessions;")
    exports.expect_said("only tombstones may empty a table of the latest rows", "is empty", exports.run(*flags, status=2))


def check(exports: Exports, database: Database) -> None:
    for each in (check_latest_by, check_text_stays_text, check_refused_values, check_mistyped_values, check_own_keys):
        each(exports, database)
    for each in (check_collations, check_changed_tables, check_emptied_by_tombstones):
        each(exports, database)
    if isinstance(database, Postgres):
        check_postgres_setups(exports, database)
        for version in ("1", "2"):
            check_earlier_copy(exports, database, version)
