"""DuckDB and Spark read exported tables: every row, every type, and only the wanted partitions."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pytest

from support import linerate

pytestmark = pytest.mark.warehouses

ROWS = 30_000
FIRST_US = 1_389_593_459_977_460
DAY_US = 86_400_000_000
STACKS = ["Server1", "a/../b", "it's 50% = [x]", "Zürich 一", "a+b c", None]
TABLE = "it's; a $table"
EXPORT = [
    f"--to={TABLE}",
    "--partition-by=ts=date($.TimeStamp),stackid=$.Properties.StackId",
    "--column=n=$.n:int,half=$.half:double,even=$.even:boolean,at=$.TimeStamp:timestamp",
    "--column=note=$.note,day=date($.TimeStamp)",
]
Rows = list[tuple[Any, ...]]


@dataclass
class Reader:
    """Its queries see the table as `t`. The other two are its expressions for the columns `at` and `stackid`."""

    query: Callable[[str], Rows]
    microseconds: str = "unix_micros(`at`)"
    stack: str = "stackid"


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


def expected_row(n: int) -> tuple[Any, ...]:
    # The second half of the file follows a line that is no record.
    line_number = n + 1 + n // (ROWS // 2)
    microseconds = FIRST_US + n % 5 * DAY_US
    note = "é" * (n % 200) or None
    day = date(2014, 1, 13 + n % 5)
    return (
        line(n),
        "events.json",
        line_number,
        n / 2,
        n % 2 == 0,
        microseconds,
        note,
        day,
        day,
        STACKS[n % len(STACKS)],
    )


def export(table: Path, *flags: str) -> str:
    return linerate.succeed("export", *EXPORT, *flags, cwd=table.parent)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """In two commits with different codecs, and with bookkeeping of every kind beside the rows."""
    table = tmp_path_factory.mktemp("tables") / TABLE
    for codec, numbers in [("snappy", range(ROWS // 2)), ("zstd", range(ROWS // 2, ROWS))]:
        with table.with_name("events.json").open("a", encoding="utf-8") as file:
            print(*map(line, numbers), "not a record", sep="\n", file=file)
        export(table, "--input=events.json", f"--parquet-compression={codec}")
    (table / "_staging/part-0000000003-000000.parquet.staged").write_text("half a file")
    return table


def duckdb_query(table: Path, sql: str) -> Rows:
    view = "with t as (from read_parquet($files, hive_partitioning = true))"
    with duckdb.connect() as connection:
        return connection.execute(f"{view} {sql}", {"files": f"{table}/**/*.parquet"}).fetchall()


def spark_query(spark, sql: str) -> Rows:
    return [tuple(row) for row in spark.sql(sql).collect()]


@pytest.fixture(scope="module", params=["duckdb", "spark-by-folder", "spark-by-spark-ddl", "spark-by-hive-ddl", "hive"])
def reader(request, table):
    way = request.param
    if way == "duckdb":
        return Reader(partial(duckdb_query, table), 'epoch_us("at")')

    # A session has settings and views of its own.
    spark = request.getfixturevalue("spark").newSession()
    query = partial(spark_query, spark)
    if way == "spark-by-folder":
        spark.read.parquet(str(table)).createOrReplaceTempView("t")
        return Reader(query)

    dialect = "spark" if way == "spark-by-spark-ddl" else "hive"
    query("drop table if exists it_s__a__table")
    for statement in export(table, f"--print-ddl={dialect}").split(";")[:-1]:
        query(statement)
    if way == "hive":
        query("set spark.sql.hive.convertMetastoreParquet = false")
    query("create or replace temp view t as select * from it_s__a__table")
    if way == "hive":
        # Spark carries Hive 2.3, whose reader lacks Parquet's present type for timestamps.
        # It also gives the default partition's name in place of null.
        return Reader(query, f"{FIRST_US} + n % 5 * {DAY_US}", "nullif(stackid, '__HIVE_DEFAULT_PARTITION__')")
    return Reader(query)


def test_it_reads_every_row_and_type(reader):
    columns = f"record, source_file, source_line, half, even, {reader.microseconds}, note, day, ts, {reader.stack}"
    rows = reader.query(f"select {columns} from t order by n")
    assert len(rows) == ROWS
    for n, row in enumerate(rows):
        assert row == expected_row(n)


def test_it_reads_only_the_wanted_partition(reader, table):
    """All other partitions are spoilt, so the answer is right only if none of them is read."""
    files = sorted(table.glob("ts=*/*/*.parquet"))
    # An engine takes the table's schema from its first file.
    spared = [files[0], *(table / "ts=2014-01-15/stackid=a%2F..%2Fb").iterdir()]
    spoilt = {path: path.read_bytes() for path in files if path not in spared}
    try:
        for path, contents in spoilt.items():
            path.write_bytes(bytes(len(contents)))
        found = reader.query("select count(*), sum(n) from t where ts = date '2014-01-15' and stackid = 'a/../b'")
    finally:
        for path, contents in spoilt.items():
            path.write_bytes(contents)
    numbers = [n for n in range(ROWS) if n % 5 == 2 and n % len(STACKS) == 1]
    assert found == [(len(numbers), sum(numbers))]
