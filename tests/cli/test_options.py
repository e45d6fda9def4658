"""Options that are lists, enums and paths, device kinds of a team's own, and what a case can expect."""

import json

import jsonschema
import pytest
from conftest import ROOT

GRAPH = "x = Placeholder() {dtype: float, shape: <1000>}\nout = Neg(x)\n"


@pytest.fixture
def echo(write, test_plugins):
    def words(**options):
        write("in.graph", GRAPH)
        config = {"passes": [{"pass": "echo", "options": options}]}
        write("configs/ours.json", json.dumps(config))
        flags = ["--pipeline", "configs/ours.json", "--plugins", test_plugins / "shipping"]
        return ["optimize", "in.graph", "-o", "out.pb", "--fetch", "out", *flags]

    return words


def test_defaults(grapnel, echo, test_plugins):
    assert "echo: mode=1 modes=2 sizes=1 sizes=2 ops=Relu table=\n" in grapnel(*echo()).stdout
    passes = json.loads(grapnel("plugins", "--plugins", test_plugins / "shipping", "--json").stdout)["passes"]
    [options] = [entry["options"] for entry in passes if entry["name"] == "echo"]
    shown = {option["name"]: (option["type"], option["default"]) for option in options}
    assert shown["mode"] == ("enum", "exact") and options[0]["choices"] == ["fast", "exact", "small"]
    assert (shown["sizes"], shown["folders"]) == (("list of int", [1, 2]), ("list of path", []))


def test_a_path_in_a_config_starts_from_that_config(grapnel, echo, tmp_path):
    words = echo(
        mode="small", modes=["fast", "exact"], sizes=[], rates=[0.5], table="t.csv", folders=["/a", ".."]
    )
    wanted = f"mode=2 modes=0 modes=1 rates=0.500000 ops=Relu table={tmp_path}/configs/t.csv folders=/a"
    assert f"{wanted} folders={tmp_path}\n" in grapnel(*words).stdout
    schema = json.loads((ROOT / "configs/pipeline.schema.json").read_text())
    jsonschema.validate(json.loads((tmp_path / "configs/ours.json").read_text()), schema)


def test_set_takes_commas_or_json(grapnel, echo, tmp_path):
    settings = ["mode=fast", "modes=", "sizes=3,4", 'ops=["a,b", "7"]', "table=t.csv"]
    done = grapnel(*echo(), *(f"--set=echo.{setting}" for setting in settings))
    assert f"mode=0 sizes=3 sizes=4 ops=a,b ops=7 table={tmp_path}/t.csv\n" in done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "exakt"}, 'mode: expected one of fast, exact, small, not "exakt"; did you mean "exact"?'),
        ({"mode": 1}, "mode: expected one of fast, exact, small, not 1"),
        (
            {"modes": ["fast", "smal"]},
            'modes[1]: expected one of fast, exact, small, not "smal"; did you mean',
        ),
        ({"sizes": 3}, "sizes: expected a list of int, not 3"),
        ({"sizes": [1, 101]}, "sizes[1]: expected an int from 0 up to 100, not 101"),
        ({"table": ["a"]}, 'table: expected a path, not ["a"]'),
    ],
)
def test_a_wrong_value_gets_its_place(refused, echo, options, message):
    assert f"ours.json: passes[0]: options: {message}" in refused(*echo(**options), status=2)


def test_the_memory_limit_of_a_pipeline_yields_to_the_flag(grapnel, write, test_plugins):
    write("in.graph", GRAPH)
    write("inner.json", '{"memory_limit": 1, "passes": ["survey"]}')
    write("ours.json", '{"memory_limit": "2KiB", "passes": [{"pipeline": "inner.json"}]}')
    words = [
        "optimize",
        "in.graph",
        "-o",
        "o.pb",
        "--pipeline",
        "ours.json",
        "--plugins",
        test_plugins / "shipping",
    ]
    assert "limit 2048\n" in grapnel(*words).stdout
    assert "limit 7\n" in grapnel(*words, "--memory-limit", 7).stdout


NPU = {"kind": "npu", "operations_per_second": 1e3, "bytes_per_second": 1e30, "link_bytes_per_second": 400}
PLACED = """x = Placeholder() {dtype: float, shape: <1000>}
here = Neg(x)
there = Neg(here) on "/device:NPU:0"
called = PartitionedCall(there) {f: @negate, Tout: [float]} on "/device:NPU:0"
out = Neg(x) on "/device:GPU:0"
function negate {
  a = _Arg() {T: float, index: 0}
  n = Neg(a)
  r = _Retval(n) {index: 0}
}"""


def test_a_device_of_its_own_kind(grapnel, refused, write):
    jsonschema.validate(NPU, json.loads((ROOT / "configs/device.schema.json").read_text()))
    write("team/npu.json", json.dumps(NPU))
    write("team/ours.json", '{"devices": ["npu.json"], "passes": []}')
    write("in.graph", PLACED)

    def cost(*flags):
        report = json.loads(grapnel("cost", "in.graph", "--json", *flags).stdout)
        return report["seconds"], {
            node["name"]: (node["device"], node["seconds"]) for node in report["nodes"]
        }

    total, nodes = cost("--pipeline", "team/ours.json")
    # The body of a call runs where the call is. The link takes 10 seconds for 4,000 bytes.
    assert nodes["there"] == nodes["called"] == ("NPU:0", pytest.approx(1)) and total == pytest.approx(
        12, 1e-3
    )
    assert nodes["here"][0] == "CPU:0" and nodes["here"][1] < 0.01 > nodes["out"][1]
    assert cost("--device", "team/npu.json")[1]["here"] == ("NPU:0", pytest.approx(1))
    write("bad.json", json.dumps({**NPU, "kind": "my npu"}))
    assert "bad.json: kind: expected" in refused("cost", "in.graph", "--device", "bad.json", status=2)
    write("team/ours.json", '{"devices": ["nvidia-t5"], "passes": []}')
    line = refused("cost", "in.graph", "--pipeline", "team/ours.json", status=2)
    assert "team/ours.json: devices: " in line and 'did you mean "nvidia-t4"' in line


@pytest.mark.parametrize(
    ("head", "complaint"),
    [
        ("--passes attach --set attach.fail=true\n# expect-failure: as it was told", None),
        ("--passes echo --set echo.mode=slow\n# expect-failure: expected one of", None),
        (
            "--passes complain\n# expect-remark: warning: out: it is negative\n# expect-remark: [complain/",
            None,
        ),
        ("--passes attach --set attach.fail=true", "as it was told to"),
        ("--passes attach --set attach.fail=true\n# expect-failure: other", 'fail with "other", not with'),
        ("--passes echo\n# expect-failure: anything", "and did not fail"),
        ("--passes echo\n# expect-remark: mode=2", 'no pass said "mode=2"'),
        ("--passes echo\n# expect-failure:", "needs a part of the text"),
        ("--passes echo\n# expect-error: oh", 'did you mean "# expect-failure:"?'),
        ("--passes attach", "+ # side file engine.bin: 6 bytes"),
    ],
)
def test_a_case_expects_a_failure_or_a_remark(grapnel, write, test_plugins, head, complaint):
    case = write("case.graph", f"# flags: {head}\n{GRAPH}")
    done = grapnel(
        "plugin", "test", case, "--plugins", test_plugins / "shipping", status=int(bool(complaint))
    )
    assert (complaint or "1 passed") in done.stdout
