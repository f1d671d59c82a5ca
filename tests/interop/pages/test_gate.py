"""`compare` as a gate. Its verdicts come from figures that are set here, so the machine's speed decides nothing."""

import json
from pathlib import Path

import pytest

from support import linerate
from support.programs import output_of

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def write_result(name, gate, speed, **scenario):
    result = linerate.result_in(gate / "base/1")
    result["trials"] = [{"produce": speed + spread} for spread in (0, 1, 0.5)]
    result["scenario"] |= scenario
    Path(name).write_text(json.dumps(result))


def test_it_passes_a_build_against_its_own_trials(gate):
    done = linerate.attempt("compare", gate / "base", gate / "base")
    assert done.returncode == 0, done.stdout + done.stderr


def test_it_fails_a_slowdown_of_a_fifth_with_one_failure_in_junit(gate):
    write_result("base.json", gate, speed=100)
    write_result("slower.json", gate, speed=80)
    done = linerate.attempt("compare base.json slower.json --format junit")
    assert done.returncode == 1, done.stderr
    assert output_of(["xmllint", "--xpath", "count(//testcase/failure)", "-"], done.stdout).strip() == "1"


def test_it_refuses_another_workload(gate):
    write_result("base.json", gate, speed=100)
    write_result("unlike.json", gate, speed=80, producers=1)
    done = linerate.attempt("compare base.json unlike.json")
    assert done.returncode == 2
    assert "differ in producers" in done.stderr
