"""Runs the binary under test.

A command is a `line`, which is split at its spaces, and `more` arguments, which are passed as they are.
"""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from support import programs

BINARY = Path(os.environ.get("LINERATE", programs.ROOT / "target/debug/linerate")).absolute()


def words(line: str, *more: str | Path) -> programs.Words:
    return [BINARY, *line.split(), *more]


def attempt(line: str, *more: str | Path, **options) -> subprocess.CompletedProcess[str]:
    return programs.run(words(line, *more), **options)


def succeed(line: str, *more: str | Path, **options) -> str:
    """Returns its standard output."""
    return programs.output_of(words(line, *more), **options)


def measure(line: str, *more: str | Path, out: str | Path = "out") -> Any:
    """Returns the result of a run that passes."""
    succeed(line, *more, "--out", out)
    return result_in(out)


def result_in(folder: str | Path) -> Any:
    return json.loads(Path(folder, "result.json").read_text())


def files_with(secrets: list[str], folder: Path) -> list[Path]:
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if any(secret.encode() in path.read_bytes() for secret in secrets)]
