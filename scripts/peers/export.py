"""Times linerate and DuckDB as they write the same partitioned Parquet from the same JSON file.

Usage: export.py LINERATE FOLDER ROUNDS [SHAPE...]

Prints the round, a name and bytes of JSON a second, for each side and shape. Pin it to one core
with taskset.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import duckdb
from shapes import SHAPES, Field, Shape

# Its two quickest ways to keep a record's text. It is given the better in each round.
READERS = [
    "select json::varchar as record, filename from read_ndjson_objects('input.json', filename = true)",
    (
        "select record, filename from read_csv('input.json', columns = {record: 'varchar'}, header = false,"
        " delim = E'\\x01', quote = '', escape = '', auto_detect = false, filename = true)"
    ),
]
CASTS = {"string": "", "int": "::bigint", "double": "::double", "date": "::timestamp::date"}


def names(fields: list[Field]) -> str:
    return ", ".join(field.name for field in fields)


def ours(linerate: Path, shape: Shape) -> float:
    flags = [f"--partition-by={key.name}={key.path}:{key.kind}" for key in shape.partitions]
    flags += [f"--column={column.name}={column.path}:{column.kind}" for column in shape.columns]
    began = time.perf_counter()
    subprocess.run(
        [linerate, "export", "--input=input.json", "--to=table", *flags],
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - began


def theirs(reader: str, shape: Shape) -> float:
    fields = shape.partitions + shape.columns
    values = (f"found[{at}]{CASTS[field.kind]} as {field.name}" for at, field in enumerate(fields, 1))
    copy = f"""
        copy (
            select record, source_file, source_line, {", ".join(values)}
            from (
                select record, filename as source_file, row_number() over () as source_line,
                    json_extract_string(record, {[field.path for field in fields]}) as found
                from ({reader})
            )
        ) to 'table' (format parquet, compression snappy, partition_by ({names(shape.partitions)}))
    """
    with duckdb.connect(config={"threads": 1}) as connection:
        began = time.perf_counter()
        connection.execute(copy)
        return time.perf_counter() - began


def fingerprint(shape: Shape) -> object:
    return duckdb.execute(f"""
        select count(*), sum(hash(record, source_file, source_line, {names(shape.partitions + shape.columns)}))
        from read_parquet('table/**/*.parquet')
    """).fetchall()


def drop_table() -> None:
    shutil.rmtree("table")
    os.sync()


def one_round(linerate: Path, shape: Shape, compares_rows: bool) -> dict[str, float]:
    seconds: dict[str, list[float]] = {"our": [], "duckdb": []}
    # Each side is run as often, so that taking the better is as kind to both.
    for reader in READERS:
        seconds["our"].append(ours(linerate, shape))
        expected = compares_rows and fingerprint(shape)
        drop_table()
        seconds["duckdb"].append(theirs(reader, shape))
        if compares_rows and fingerprint(shape) != expected:
            sys.exit("the two tables do not have the same rows")
        drop_table()
    return {who: min(times) for who, times in seconds.items()}


def main(linerate: Path, folder: Path, rounds: int, shapes: list[str]) -> None:
    os.chdir(folder)
    records = Path("input.json")
    for name in shapes:
        SHAPES[name].write(records)
        os.sync()
        for count in range(1, rounds + 1):
            for who, seconds in one_round(linerate, SHAPES[name], count == 1).items():
                print(count, f"{who}-export-{name}", records.stat().st_size / seconds, sep="\t")
        records.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:] or [*SHAPES])
