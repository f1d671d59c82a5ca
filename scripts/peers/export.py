"""Times linerate and DuckDB as they write the same partitioned Parquet from the same JSON file.

Usage: export.py LINERATE FOLDER

Prints a name and bytes of JSON a second for each. The events stay in FOLDER for the next call.
Pin it to one core with taskset.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import duckdb
from events import write_events

# Its two quickest ways to keep a record's text. It is given the better in each round.
READERS = [
    "select json::varchar as record, filename from read_ndjson_objects('events.json', filename = true)",
    (
        "select record, filename from read_csv('events.json', columns = {record: 'varchar'}, header = false,"
        " delim = E'\\x01', quote = '', escape = '', auto_detect = false, filename = true)"
    ),
]
COPY = """
    copy (
        select record, source_file, source_line, found[1]::timestamp::date as ts, found[2] as stackid
        from (
            select record, filename as source_file, row_number() over () as source_line,
                json_extract_string(record, ['$.TimeStamp', '$.Properties.StackId']) as found
            from ({reader})
        )
    ) to 'table' (format parquet, compression snappy, partition_by (ts, stackid))
"""
FINGERPRINT = """
    select count(*), count(distinct (ts, stackid)), sum(hash(record, source_file, source_line, ts, stackid))
    from read_parquet('table/**/*.parquet')
"""


def ours(linerate: Path) -> float:
    keys = "--partition-by=ts=date($.TimeStamp),stackid=$.Properties.StackId"
    began = time.perf_counter()
    subprocess.run(
        [linerate, "export", "--input=events.json", "--to=table", keys],
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - began


def theirs(reader: str) -> float:
    with duckdb.connect(config={"threads": 1}) as connection:
        began = time.perf_counter()
        connection.execute(COPY.format(reader=reader))
        return time.perf_counter() - began


def take_table() -> object:
    found = duckdb.execute(FINGERPRINT).fetchall()
    shutil.rmtree("table")
    os.sync()
    return found


def main(linerate: Path, folder: Path) -> None:
    os.chdir(folder)
    events = Path("events.json")
    if not events.exists():
        write_events(events)
        os.sync()
    seconds: dict[str, list[float]] = {"our-export": [], "duckdb-export": []}
    # Each side is run as often, so that taking the better is as kind to both.
    for reader in READERS:
        seconds["our-export"].append(ours(linerate))
        expected = take_table()
        seconds["duckdb-export"].append(theirs(reader))
        if take_table() != expected:
            sys.exit("the two tables do not have the same rows")
    for name, times in seconds.items():
        print(name, events.stat().st_size / min(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
