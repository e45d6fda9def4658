"""optimize, inspect, convert, diff and plugins, on good input."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY


def ops_of(grapnel, path):
    return json.loads(grapnel("inspect", path, "--json").stdout)["graphs"][0]["ops"]


def test_optimize_shrinks_the_example_and_says_how(grapnel, classifier, tmp_path):
    done = grapnel("optimize", classifier, "-o", "out.pb", "--fetch", "scores", "--report", "report.json")
    ops = ops_of(grapnel, "out.pb")
    assert ops["Sigmoid"] == 1
    assert not {"Identity", "Rsqrt", "SquaredDifference", "Pack"} & ops.keys()
    assert "constant_folding" in done.stdout and done.stderr == ""
    steps = json.loads((tmp_path / "report.json").read_text())["steps"]
    assert steps[0]["nodes_before"] == 22 and steps[-1]["nodes_after"] == sum(ops.values())
    assert all(a["nodes_after"] == b["nodes_before"] for a, b in zip(steps, steps[1:], strict=False))
    assert any(step["changed"] and step["counters"] for step in steps)


def test_the_same_bytes_come_out_again(grapnel, classifier, tmp_path):
    for source, target in [(classifier, "a.pb"), (classifier, "b.pb"), ("a.pb", "c.pb")]:
        grapnel("optimize", source, "-o", target, "--fetch", "scores")
    assert len({(tmp_path / name).read_bytes() for name in ("a.pb", "b.pb", "c.pb")}) == 1


def test_without_fetches_every_unread_node_stays(grapnel, classifier):
    assert "every node that nothing reads is kept" in grapnel("optimize", classifier, "-o", "out.pb").stderr
    assert "SquaredDifference" in ops_of(grapnel, "out.pb")


def test_an_input_that_is_no_longer_read_can_still_be_fed(grapnel, write, tmp_path):
    write("in.graph", "x = Placeholder() {dtype: float, shape: <3>}\nout = Shape(x)")
    grapnel("optimize", "in.graph", "-o", "a.pb", "--fetch", "out")
    grapnel("optimize", "a.pb", "-o", "b.pb", "--fetch", "out")
    assert ops_of(grapnel, "a.pb") == {"Const": 1, "Placeholder": 1}
    assert (tmp_path / "a.pb").read_bytes() == (tmp_path / "b.pb").read_bytes()


def test_convert_goes_through_text_and_tells_the_kind_from_the_content(grapnel, classifier, tmp_path):
    grapnel("convert", classifier, "-o", "a.pb")
    grapnel("convert", "a.pb", "-o", "b.pbtxt")
    (tmp_path / "b.pbtxt").rename(tmp_path / "text with spaces é.pb")
    grapnel("convert", "text with spaces é.pb", "-o", "c.pb")
    assert (tmp_path / "a.pb").read_bytes() == (tmp_path / "c.pb").read_bytes()


def test_a_text_graph_may_be_saved_on_windows(grapnel, classifier, write):
    write("windows.pbtxt", b"\xef\xbb\xbf" + classifier.read_bytes().replace(b"\n", b"\r\n"))
    assert grapnel("diff", classifier, "windows.pbtxt").stdout == "0 nodes removed, 0 added, 0 changed\n"


def test_unknown_fields_and_ops_survive(grapnel, refused, write, tmp_path):
    node = b"\x0a\x01a\x12\x07Mystery\xfa\x07\x04node"
    write("in.pb", b"\x0a" + bytes([len(node)]) + node + b"\xfa\x07\x05graph")
    grapnel("optimize", "in.pb", "-o", "out.pb")
    assert (tmp_path / "out.pb").read_bytes() == (tmp_path / "in.pb").read_bytes()
    assert "text would lose" in refused("convert", "in.pb", "-o", "out.pbtxt")


def test_inspect_finds_the_ends(grapnel, classifier):
    graph = json.loads(grapnel("inspect", classifier, "--json").stdout)["graphs"][0]
    assert graph["inputs"][0] == {
        "name": "features",
        "dtype": "float",
        "shape": [-1, 2, 2],
        "op": "Placeholder",
    }
    assert [node["name"] for node in graph["outputs"]] == ["loss"]
    assert "float<?,2,2>" in grapnel("inspect", classifier).stdout


def test_inspect_shows_a_dataset_as_stages(grapnel, write):
    types = "{output_types: [int64], output_shapes: [<>]}"
    write(
        "data.graph",
        f"n = Const() {{value: int64<>[5]}}\nrange = RangeDataset(n, n, n) {types}\n"
        f"take = TakeDataset(range, n) {types}\ndataset = _Retval(take) {{index: 0}}",
    )
    described = json.loads(grapnel("inspect", "data.graph", "--json").stdout)
    assert described["kind"] == "dataset"
    last = described["graphs"][0]["dataset_stages"][-1]
    assert last == {"name": "take", "op": "TakeDataset", "reads": ["range"], "settings": {"count": 5}}


def test_names_cannot_drive_the_terminal(grapnel, write):
    write("in.graph", '"a\\033[2J" = Placeholder() {dtype: float}')
    assert "\x1b" not in grapnel("inspect", "in.graph").stdout


def test_diff_lists_what_changed(grapnel, write):
    write("a.graph", "x = Placeholder() {dtype: float}\ngone = Neg(x)\ny = Relu(gone)")
    write("b.graph", "x = Placeholder() {dtype: float}\ny = Relu(x)\nnew = Abs(y)")
    assert grapnel("diff", "a.graph", "b.graph").stdout.splitlines() == [
        "- gone = Neg(x)",
        "- y = Relu(gone)",
        "+ y = Relu(x)",
        "+ new = Abs(y)",
        "1 nodes removed, 1 added, 1 changed",
    ]


def test_plugins_lists_options_and_files(grapnel, test_plugins):
    listed = json.loads(grapnel("plugins", "--json", "--plugins", test_plugins / "probes").stdout)
    passes = {entry["name"]: entry for entry in listed["passes"]}
    assert passes["prune"]["file"].endswith("prune.so") and passes["strip_debug"]["gives_up"]
    most = passes["probe.scale"]["options"][1]
    assert (most["name"], most["type"], most["default"], most["maximum"]) == ("most", "int", 100, 100)


@pytest.mark.parametrize(
    "command", ["", "optimize", "cost", "calibrate", "inspect", "convert", "diff", "plugin new"]
)
def test_help_has_examples(grapnel, command):
    assert f"Examples:\n  grapnel {command}" in grapnel(*command.split(), "--help").stdout


def test_version_names_the_abi(grapnel):
    assert "plugin ABI 1.1" in grapnel("--version").stdout


def test_a_long_run_shows_progress_on_a_terminal(classifier, test_plugins, write, tmp_path):
    step = {"pass": "fault", "options": {"how": "hang"}, "timeout_seconds": 1.5, "on_error": "skip"}
    config = write("slow.json", json.dumps({"passes": [step]}))
    ours, theirs = pty.openpty()
    words = [
        "optimize",
        classifier,
        "-o",
        tmp_path / "out.pb",
        "--pipeline",
        config,
        "--plugins",
        test_plugins / "faults",
    ]
    subprocess.run([BINARY, *words], stderr=theirs, stdout=subprocess.DEVNULL, check=True, timeout=120)
    os.close(theirs)
    assert b"step 1: fault on 22 nodes" in os.read(ours, 1 << 16)


def test_a_plugin_that_is_opened_on_demand_holds_just_its_own_pass(grapnel):
    found = json.loads(grapnel("plugins", "--json").stdout)
    folder = Path(found["plugins"][0]["file"]).parent
    lines = (folder / "bundled.txt").read_text().splitlines()
    on_demand = {str(folder / line.removesuffix(" on demand")) for line in lines if " " in line}
    passes = [(entry["file"], entry["name"]) for entry in found["passes"] if entry["file"] in on_demand]
    assert on_demand and sorted(passes) == sorted((file, Path(file).stem) for file in on_demand)
    others = [*found["handlers"], *(plugin for plugin in found["plugins"] if plugin["op_signatures"])]
    assert not on_demand & {entry["file"] for entry in others}


def test_convert_writes_no_file_that_would_be_read_as_a_listing(refused, classifier):
    assert "never written" in refused("convert", classifier, "-o", "model.graph", status=2)
