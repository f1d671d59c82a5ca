"""Exports to an erasure-coded folder of HDFS, and to folders that fill up. CI does not run these."""

from pathlib import Path

import pytest

from support.exports import Exports
from support.programs import eventually
from support.warehouses import Hdfs, output_of, run, started

pytestmark = pytest.mark.hdfs_setups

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


@pytest.fixture(scope="module")
def hdfs(spark):
    with started(SmallHdfs) as hdfs:
        hdfs.spark = spark
        eventually(
            "all DataNodes are up",
            lambda: "Live datanodes (3)" in run([*hdfs.tool("hdfs.tools.DFSAdmin"), "-report"]).stdout,
        )
        yield hdfs


@pytest.fixture
def exports(hdfs):
    with Exports("", hdfs) as exports:
        yield exports


def test_an_erasure_coded_table_has_its_rows(exports: Exports, hdfs: SmallHdfs) -> None:
    output_of([*hdfs.tool("fs.FsShell"), "-mkdir", "-p", "/lake/coded"])
    output_of([*hdfs.tool("hdfs.tools.ECAdmin"), "-enablePolicy", "-policy", POLICY])
    output_of([*hdfs.tool("hdfs.tools.ECAdmin"), "-setPolicy", "-path", "/lake/coded", "-policy", POLICY])
    for count in (1, 2):
        (hdfs.folder / "coded.json").write_text("{}\n" * count)
        exports.run("--input=coded.json", *hdfs.flags("coded"))
    assert hdfs.query("coded", "count(*)") == [("2",)]


def test_a_table_outgrows_its_folder_of_manifests_and_keeps_them_all(exports: Exports, hdfs: SmallHdfs) -> None:
    count = FOLDER_ITEMS_MAX + 2
    for n in range(count):
        with (hdfs.folder / "full.json").open("a") as file:
            print(f'{{"k":{n % 2},"n":{n}}}', file=file)
        exports.run("--input=full.json", "--partition-by=k=$.k", *hdfs.flags("full"))
    listed = output_of([*hdfs.tool("fs.FsShell"), "-ls", "-R", "/lake/full"]).splitlines()
    manifests = sum("_manifests/" in line and line.endswith(".json") for line in listed)
    assert hdfs.query("full", "count(*)") == [(str(count),)]
    assert manifests == count


def test_another_full_folder_is_a_refusal_and_no_outage(exports: Exports, hdfs: SmallHdfs) -> None:
    count = FOLDER_ITEMS_MAX + 2
    (hdfs.folder / "wide.json").write_text("".join(f'{{"k":{n}}}\n' for n in range(count)))
    said = exports.run("--input=wide.json", "--partition-by=k=$.k", *hdfs.flags("wide"), status=2)
    assert "move away" in said
    assert "trying again" not in said
