"""A plugin that goes wrong is named, and its edits are dropped."""

import json
import re
import subprocess

import pytest
from conftest import BINARY

FAULTS = {
    "segfault": "segmentation fault",
    "abort": "aborted",
    "throw": "it threw this",
    "exit": "called exit",
    "quick_exit": "exited with status 0",
    "hang": "timeout",
    "eat": "memory cap",
    "bad_handle": "invalid node handle",
    "bad_slot": "read input 7",
    "bad_port": "used output 3",
    "cycle": "cycle",
    "dangling": "which was removed",
    "lost_fetch": '"scores"',
    "wrong_type": "gives int32",
    "wrong_arity": "has 2 inputs, but takes 1",
    "unknown_op": 'no op "NoSuchOp"',
    "endless_rule": 'the rule "sigmoids renewed" still applies',
    "wrong_elements": "as another type",
    "model_edit": "only a model pass may",
}


@pytest.fixture
def optimize(classifier, test_plugins, write):
    """The words of a run with the faulty step between two sound ones."""

    def words(how, **keys):
        limits = {"hang": {"timeout_seconds": 0.2}, "eat": {"memory_cap": "64MiB"}}.get(how, {})
        step = {"pass": "fault", "options": {"how": how}, **limits, **keys}
        write("faulty.json", json.dumps({"passes": ["prune", step, "constant_folding"]}))
        flags = ["--fetch", "scores", "--pipeline", "faulty.json", "--plugins", test_plugins / "faults"]
        return ["optimize", classifier, "-o", "out.pb", *flags]

    return words


@pytest.mark.parametrize("how", FAULTS)
def test_a_faulty_pass(grapnel, refused, optimize, classifier, tmp_path, how):
    line = refused(*optimize(how))
    assert 'pass "fault"' in line and "faults.so" in line and FAULTS[how] in line
    assert not (tmp_path / "out.pb").exists()

    assert FAULTS[how] in grapnel(*optimize(how, on_error="skip")).stderr
    grapnel(
        "optimize", classifier, "-o", "plain.pb", "--fetch", "scores", "--passes", "prune,constant_folding"
    )
    assert (tmp_path / "out.pb").read_bytes() == (tmp_path / "plain.pb").read_bytes()


def test_a_child_gives_what_the_host_would(grapnel, optimize, tmp_path):
    assert "chatter" not in grapnel(*optimize("print")).stdout
    isolated = (tmp_path / "out.pb").read_bytes()
    grapnel(*optimize("print"), "--in-process")
    assert b"/cpu:0" in isolated and isolated == (tmp_path / "out.pb").read_bytes()


def test_a_crash_in_process_names_the_pass_too(refused, optimize):
    assert "faults.so): crashed" in refused(*optimize("segfault"), "--in-process")


@pytest.mark.parametrize("how", ["segfault", "throw", "exit"])
@pytest.mark.parametrize(
    ("attr", "handler"), [("shapes", 'function "fault.shapes"'), ("cost", 'handler "fault.costs"')]
)
def test_a_faulty_handler(refused, write, test_plugins, attr, handler, how):
    write("in.graph", f'x = Placeholder() {{dtype: float}}\ny = Faulty(x) {{{attr}: "{how}"}}')
    line = refused("cost", "in.graph", "--plugins", test_plugins / "faults")
    assert handler in line and "faults.so" in line and FAULTS[how] in line


def test_the_reproducer_fails_in_the_same_way(grapnel, refused, optimize, tmp_path):
    script = re.search(r"sh '(.*)'$", refused(*optimize("cycle")))[1]
    again = subprocess.run(
        ["sh", script],
        env={"GRAPNEL": BINARY, "TMPDIR": tmp_path, "PATH": "/usr/bin:/bin"},
        capture_output=True,
        text=True,
    )
    assert again.returncode == 1 and "cycle" in again.stderr
    assert "loss" not in grapnel("inspect", script.replace("run.sh", "input.pb"), "--listing").stdout


def test_bisect_and_dumps_find_the_step(grapnel, optimize, tmp_path):
    assert "not running step 2: fault" in grapnel(*optimize("abort"), "--bisect", 1).stderr
    grapnel(*optimize(""), "--dump-after", "all")
    dumps = sorted((tmp_path / "out.pb.dumps").iterdir())
    assert [dump.name for dump in dumps] == ["001-prune.pb", "002-fault.pb", "003-constant_folding.pb"]
    assert '+ gate = Sigmoid(normalized) on "/cpu:0"' in grapnel("diff", *dumps[:2]).stdout


def test_explain_says_why_a_pass_declined(grapnel, write, test_plugins):
    write("in.graph", "x = Placeholder() {dtype: float}\n" + "".join(f"n{i} = Neg(x)\n" for i in range(300)))
    flags = ["--passes", "probe.double_negation", "--plugins", test_plugins / "probes", "--explain", "n299"]
    assert (
        "probe.double_negation: its input is no negation"
        in grapnel("optimize", "in.graph", "-o", "o.pb", *flags).stdout
    )


def test_plugin_check(grapnel, write, test_plugins):
    write("in.graph", "x = Placeholder() {dtype: float}\na = Neg(x)\nb = Neg(a)")
    assert "FAIL" not in grapnel("plugin", "check", test_plugins / "probes/probes.so", "in.graph").stdout
    report = grapnel("plugin", "check", test_plugins / "faults/faults.so", "in.graph", status=1).stdout
    assert "FAIL  fault on in.graph keeps the graph valid" in report
    assert "FAIL  restless on in.graph is deterministic" in report
    assert "FAIL  restless on in.graph reaches a fixed point" in report
