"""Checks that DuckDB and Spark read exported tables: every row, every type, and only the wanted partitions.

Usage: tables.py LINERATE FOLDER
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from datetime import date
from itertools import zip_longest
from pathlib import Path
from typing import Any

import duckdb
from spark import local_spark

ROWS = 30_000
FIRST_US, DAY_US = 1_389_593_459_977_460, 86_400_000_000
STACKS = ["Server1", "a/../b", "it's 50% = [x]", "Zürich 一", "a+b c", None]
TABLE = "it's; a $table"
EXPORT = [
    f"--to={TABLE}",
    "--partition-by=ts=date($.TimeStamp),stackid=$.Properties.StackId",
    "--column=n=$.n:int,half=$.half:double,even=$.even:boolean,at=$.TimeStamp:timestamp",
    "--column=note=$.note,day=date($.TimeStamp)",
]
Query = Callable[[str], list[tuple[Any, ...]]]


def line(n: int) -> str:
    event = {
        "TimeStamp": f"2014-01-{13 + n % 5}T06:10:59.97746Z",
        "Properties": {"StackId": STACKS[n % len(STACKS)]},
        "n": n,
        "half": n / 2,
        "even": n % 2 == 0,
        "note": "é" * (n % 200) or None,
    }
    return json.dumps(event, ensure_ascii=n % 7 == 0)


def expect(what: str, expected: list[Any], found: list[Any]) -> None:
    for wanted, got in zip_longest(expected, found):
        if wanted != got:
            sys.exit(f"error: {what}: expected {wanted}, got {got}")
    print("ok:", what, flush=True)


def export(linerate: Path, *flags: str) -> str:
    return subprocess.check_output([linerate, "export", *EXPORT, *flags], text=True)


def write_table(linerate: Path) -> None:
    """In two commits with different codecs, and with bookkeeping of every kind beside the rows."""
    for codec, numbers in [("snappy", range(ROWS // 2)), ("zstd", range(ROWS // 2, ROWS))]:
        with open("events.json", "a", encoding="utf-8") as file:
            print(*map(line, numbers), "not a record", sep="\n", file=file)
        export(linerate, "--input=events.json", f"--parquet-compression={codec}")
    Path(TABLE, "_staging/part-0000000003-000000.parquet.staged").write_text("half a file")


def check_rows(engine: str, query: Query, microseconds: str, stack: str = "stackid") -> None:
    expected = [
        (line(n), "events.json", n + 1 + n // (ROWS // 2), n / 2, n % 2 == 0)
        + (FIRST_US + n % 5 * DAY_US, "é" * (n % 200) or None)
        + (date(2014, 1, 13 + n % 5),) * 2
        + (STACKS[n % len(STACKS)],)
        for n in range(ROWS)
    ]
    columns = (
        f"record, source_file, source_line, half, even, {microseconds}, note, day, ts, {stack}"
    )
    expect(
        f"{engine} reads every row and type", expected, query(f"select {columns} from t order by n")
    )


def check_pruning(engine: str, query: Query) -> None:
    """All other partitions are spoilt, so the answer is right only if none of them is read."""
    files = sorted(Path(TABLE).glob("ts=*/*/*.parquet"))
    # An engine takes the table's schema from its first file.
    spared = [files[0], *Path(TABLE, "ts=2014-01-15/stackid=a%2F..%2Fb").iterdir()]
    spoilt = {path: path.read_bytes() for path in files if path not in spared}
    for path, contents in spoilt.items():
        path.write_bytes(bytes(len(contents)))
    numbers = [n for n in range(ROWS) if n % 5 == 2 and n % len(STACKS) == 1]
    found = query(
        "select count(*), sum(n) from t where ts = date '2014-01-15' and stackid = 'a/../b'"
    )
    expect(
        f"{engine} reads 2 of {len(files)} files for one partition",
        [(len(numbers), sum(numbers))],
        found,
    )
    for path, contents in spoilt.items():
        path.write_bytes(contents)


def check_duckdb() -> None:
    def query(sql: str) -> list[tuple[Any, ...]]:
        table = "with t as (from read_parquet($files, hive_partitioning = true))"
        with duckdb.connect() as connection:
            return connection.execute(
                f"{table} {sql}", {"files": f"{TABLE}/**/*.parquet"}
            ).fetchall()

    check_rows("DuckDB", query, 'epoch_us("at")')
    check_pruning("DuckDB", query)


def check_spark(linerate: Path) -> None:
    spark = local_spark().enableHiveSupport().getOrCreate()

    def query(sql: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in spark.sql(sql).collect()]

    def check(way: str, microseconds: str = "unix_micros(`at`)", stack: str = "stackid") -> None:
        check_rows(way, query, microseconds, stack)
        check_pruning(way, query)

    spark.read.parquet(TABLE).createOrReplaceTempView("t")
    check("Spark, given the folder,")
    for dialect in ("spark", "hive"):
        query("drop table if exists it_s__a__table")
        for statement in export(linerate, f"--print-ddl={dialect}").split(";")[:-1]:
            query(statement)
        query("create or replace temp view t as select * from it_s__a__table")
        check(f"Spark, given --print-ddl={dialect},")
    query("set spark.sql.hive.convertMetastoreParquet = false")
    query("create or replace temp view t as select * from it_s__a__table")
    # Spark carries Hive 2.3, whose reader lacks Parquet's present type for timestamps.
    # It also gives the default partition's name in place of null.
    check(
        "Hive's own reader, but for timestamps,",
        f"{FIRST_US} + n % 5 * {DAY_US}",
        "nullif(stackid, '__HIVE_DEFAULT_PARTITION__')",
    )
    spark.stop()


def main(linerate: Path, folder: Path) -> None:
    os.chdir(folder)
    write_table(linerate)
    check_duckdb()
    check_spark(linerate)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
