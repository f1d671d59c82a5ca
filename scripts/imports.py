#!/usr/bin/env python3
"""Fails if a module imports one that imports it, or a crate uses one that is not below it."""

import re
import sys
import tomllib
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# From the top. A crate may use only those after it.
LAYERS = [
    ".", "harness", "results", "loadgen", "pipeline/ship", "pipeline/export", "consume", "ingest",
    "support/probe", "pipeline/logfiles", "support/settings", "support/client", "storage", "support/metrics",
    "support/json", "support/wire", "support/net", "support/ring",
]  # fmt: skip

Module = tuple[str, ...]


def product_code(file: Path) -> str:
    """The file without its tests, strings, comments, visibility markers and the paths that macros hand to callers."""
    text = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", file.read_text())[0]
    noise = r'r#".*?"#|\'"\'|"(?:\\.|[^"\\])*"|//[^\n]*|pub\(in [\w:]+\)|\$crate[\w:]+'
    return re.sub(noise, "", text, flags=re.DOTALL)


def expand(tree: str) -> Iterator[Module]:
    """`a::{b, c::d}` gives a::b and a::c::d."""
    prefix, brace, rest = tree.partition("{")
    start = tuple(re.findall(r"\w+", re.sub(r"\bas \w+", "", prefix)))
    if not brace:
        yield start
        return
    depth, item = 0, ""
    for char in rest[: rest.rindex("}")] + ",":
        depth += (char == "{") - (char == "}")
        if char == "," and depth == 0:
            yield from (start + path for path in expand(item) if path)
            item = ""
        else:
            item += char


def imports(crate: Path) -> dict[Module, set[Module]]:
    """For each module, the other modules of its crate that it names."""
    files = {}
    for file in (crate / "src").rglob("*.rs"):
        parts = file.relative_to(crate / "src").with_suffix("").parts
        if "tests" not in parts:
            files[parts[:-1] if parts[-1] in ("lib", "main", "mod") else parts] = file

    def target(module: Module, path: Module) -> Module:
        here = module
        for step in path:
            if step == "crate":
                here = ()
            elif step == "super":
                here = here[:-1]
            elif (*here, step) in files:
                here = (*here, step)
            elif step != "self":
                break
        return here

    found = {}
    for module, file in files.items():
        code = product_code(file)
        trees = re.findall(r"\buse ([^;]+);", code)
        trees += re.findall(r"\b\w+(?:::\w+)+", re.sub(r"\buse [^;]+;", "", code))
        found[module] = {target(module, path) for tree in trees for path in expand(tree)} - {module}
    return found


def faults() -> Iterator[str]:
    patterns = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["members"]
    members = [str(path.relative_to(ROOT)) for pattern in patterns for path in ROOT.glob(pattern)]
    yield from (f"{name} is not in LAYERS" for name in members if name not in LAYERS)
    for index, name in enumerate(LAYERS):
        used = tomllib.loads((ROOT / name / "Cargo.toml").read_text())["dependencies"]
        above = [other for other in LAYERS[:index] if f"linerate-{Path(other).name}" in used]
        yield from (f"{name} uses {other}, which is above it" for other in above)
        try:
            TopologicalSorter(imports(ROOT / name)).prepare()
        except CycleError as error:
            circle = " -> ".join("::".join(module) or "crate" for module in reversed(error.args[1]))
            yield f"{name}: {circle}"


if __name__ == "__main__":
    sys.exit("\n".join(f"error: {fault}" for fault in faults()) or None)
