"""Runs the guide from a log file to MinIO's S3 as a reader would."""

import contextlib
import os
import re
import shlex
import signal
import subprocess

import pytest

from support import linerate
from support.programs import CONDA, ROOT

pytestmark = pytest.mark.warehouses

PAGE = ROOT / "docs/pipeline/guides/logs-to-s3.md"


def blocks(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL))


def install_programs(folder):
    folder.mkdir()
    (folder / "linerate").symlink_to(linerate.BINARY)
    (folder / "minio").symlink_to(CONDA / "minio")
    # conda-forge does not sign its build of httpfs.
    (folder / "duckdb").write_text(f'#!/bin/sh\nexec {shlex.quote(str(CONDA / "duckdb"))} -unsigned "$@"\n')
    (folder / "duckdb").chmod(0o755)


def test_the_guide_to_s3_gives_the_answer_on_its_page(tmp_path):
    install_programs(tmp_path / "bin")
    environment = {
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with (tmp_path / "said").open("w") as log:
        words = ["sh", "-e", "-c", blocks("sh")]
        reader = subprocess.Popen(words, stdout=log, stderr=log, cwd=tmp_path, env=environment, process_group=0)
    try:
        status = reader.wait(120)
    finally:
        # A page that fails leaves its servers in the shell's process group.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(reader.pid, signal.SIGKILL)
    said = (tmp_path / "said").read_text()
    assert status == 0, said
    assert re.findall(r"^day,.*", said, re.MULTILINE | re.DOTALL) == [blocks("csv")]
