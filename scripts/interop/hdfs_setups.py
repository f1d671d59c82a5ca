"""Checks exports to an erasure-coded folder of HDFS, and to folders that fill up. It takes a minute, and is not in CI.

Usage: hdfs_setups.py LINERATE
"""

import sys
from pathlib import Path

from exports import Exports
from programs import eventually, expect
from warehouses import Hdfs, output_of, run, started

FOLDER_ITEMS_MAX = 12
POLICY = "XOR-2-1-1024k"


class SmallHdfs(Hdfs):
    data_node_count = 3

    def more_settings(self) -> dict[str, object]:
        return {"dfs.namenode.fs-limits.max-directory-items": FOLDER_ITEMS_MAX}

    def prepare(self) -> None:
        super().prepare()
        # Hadoop's tools insist on it.
        (self.folder / "core-site.xml").write_text("<configuration/>")

    def tool(self, name: str) -> list[str | Path]:
        return [*self.java("NameNode")[:-1], f"org.apache.hadoop.{name}", "-fs", f"hdfs://{self.address}"]


def check_erasure_coding(exports: Exports, hdfs: SmallHdfs) -> None:
    output_of([*hdfs.tool("fs.FsShell"), "-mkdir", "-p", "/lake/coded"])
    output_of([*hdfs.tool("hdfs.tools.ECAdmin"), "-enablePolicy", "-policy", POLICY])
    output_of([*hdfs.tool("hdfs.tools.ECAdmin"), "-setPolicy", "-path", "/lake/coded", "-policy", POLICY])
    for count in (1, 2):
        (hdfs.folder / "coded.json").write_text("{}\n" * count)
        exports.run("--input=coded.json", *hdfs.flags("coded"))
    expect("an erasure-coded table has its rows", [("2",)], hdfs.query("coded", "count(*)"))


def check_full_folders(exports: Exports, hdfs: SmallHdfs) -> None:
    count = FOLDER_ITEMS_MAX + 2
    for n in range(count):
        with (hdfs.folder / "full.json").open("a") as file:
            print(f'{{"k":{n % 2},"n":{n}}}', file=file)
        exports.run("--input=full.json", "--partition-by=k=$.k", *hdfs.flags("full"))
    listed = output_of([*hdfs.tool("fs.FsShell"), "-ls", "-R", "/lake/full"]).splitlines()
    manifests = sum("_manifests/" in line and line.endswith(".json") for line in listed)
    expect("a table outgrows its folder of manifests, and keeps them all", ([(str(count),)], count), (hdfs.query("full", "count(*)"), manifests))
    (hdfs.folder / "wide.json").write_text("".join(f'{{"k":{n}}}\n' for n in range(count)))
    said = exports.run("--input=wide.json", "--partition-by=k=$.k", *hdfs.flags("wide"), status=2)
    expect("another full folder is a refusal, and no outage", [True, False], ["move away" in said, "trying again" in said])


def main() -> None:
    with started(SmallHdfs) as hdfs, Exports(str(Path(sys.argv[1]).resolve()), "", hdfs) as exports:
        eventually("all DataNodes are up", lambda: "Live datanodes (3)" in run([*hdfs.tool("hdfs.tools.DFSAdmin"), "-report"]).stdout)
        check_erasure_coding(exports, hdfs)
        check_full_folders(exports, hdfs)


if __name__ == "__main__":
    main()
