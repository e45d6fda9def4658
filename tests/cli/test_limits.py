"""Each limit of docs/architecture.md, with little memory and little time to go past it."""

import json
import resource

import pytest
from conftest import BINARY

# The sanitizers reserve terabytes, and take a hundred times as long.
IS_SANITIZED = b"__asan_init" in BINARY.read_bytes()
INPUT = "x = Placeholder() {dtype: float, shape: <2>}\n"
HUGE = "float<1000000,1000000,1000000>[1]"


def confine():
    """Against a run that would never end. It is no measure of speed."""
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


def numbered(line, count):
    return "".join(line.replace("#", str(i)) for i in range(count))


def text_node(name, op, rest=""):
    return f'node {{ name: "{name}" op: "{op}" {rest} }}\n'


def function(name, *callees):
    calls = [f"c{i} = PartitionedCall(a) {{f: @{callee}, Tout: [float]}}" for i, callee in enumerate(callees)]
    total = ", ".join(["a", *(f"c{i}" for i in range(len(callees)))])
    lines = ["a = _Arg() {T: float, index: 0}", *calls, f"s = AddN({total})", "r = _Retval(s) {index: 0}"]
    return f"function {name} {{\n" + "\n".join(lines) + "\n}\n"


UNPACK = 'input: "x" attr { key: "T" value { type: DT_FLOAT } } attr { key: "num" value { i: 1000000 } }'
PAST_A_LIMIT = {
    "text.pbtxt": ('node { attr { key: "a" value { ' + 'func { attr { key: "a" value { ' * 5000, "too deep"),
    "lists.pbtxt": (text_node("x", "Unknown") + numbered(text_node("n#", "Unpack", UNPACK), 500), "16777216"),
    "lists.graph": (INPUT + numbered("n# = Unpack(x) {num: 1000000}\n", 500), "16777216"),
    "ports.pbtxt": (
        numbered(text_node("n#", "A") + text_node("m#", "B", 'input: "n#:999999"'), 500),
        "16777216",
    ),
    "ports.graph": (numbered("n# = A()\nm# = B(n#:999999)\n", 500), "16777216"),
    "attributes.pbtxt": (text_node("x", "A", numbered('attr { key: "a#" value { i: 1 } }', 2000)), "1000"),
    "attributes.graph": ("x = A() {" + numbered("a#: 1, ", 2000) + "z: 1}", "1000"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_model_past_a_limit_is_refused(refused, write, name):
    content, limit = PAST_A_LIMIT[name]
    line = refused("optimize", write(name, content), "-o", "out.pb", preexec_fn=confine)
    assert name in line and limit in line


def test_a_wide_node_may_have_one_reader(grapnel, write):
    parts = numbered("parts:#, ", 20_000)
    write("wide.graph", INPUT + f"parts = Unpack(x) {{num: 20001}}\nout = Pack({parts}parts:20000)")
    grapnel("convert", "wide.graph", "-o", "wide.pb", preexec_fn=confine)
    assert "parts:20000" in grapnel("inspect", "wide.pb", "--listing", preexec_fn=confine).stdout


def test_a_file_past_the_limit_is_refused_unread(refused, tmp_path):
    with open(tmp_path / "huge.pb", "wb") as huge:
        huge.truncate(3 << 30)
    assert "past the limit" in refused("inspect", "huge.pb", preexec_fn=confine)


CALL = INPUT + "out = PartitionedCall(x) {f: @f0, Tout: [float]}\n"
HOSTILE = {
    "a huge constant": f"c = Const() {{value: {HUGE}}}\nn = Cumsum(c, a)\na = Const() {{value: int32<>[0]}}\n"
    "t = Sum(c, a)\nout = AddV2(n, t)",
    "a huge fill": "s = Const() {value: int64<2>[3000000000]}\nv = Const() {value: float<>[1]}\n"
    "f = Fill(s, v)\nout = MatMul(f, f)",
    "a huge range": "a = Const() {value: int64<>[1]}\nb = Const() {value: int64<>[1000000000000]}\n"
    "out = Range(a, b, a)",
    "a function that calls itself": CALL + function("f0", "f0", "f0"),
    "two that call each other": CALL + function("f0", "f1") + function("f1", "f0"),
    "calls that double": CALL
    + "".join(function(f"f{i}", *[f"f{i + 1}"] * 2) for i in range(64))
    + function("f64"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_what_would_be_huge_is_not_spelt_out(grapnel, write, tmp_path, name):
    model = write("model.graph", HOSTILE[name])
    grapnel("optimize", model, "-o", "out.pb", "--fetch=out", "--pipeline=cpu", preexec_fn=confine)
    assert (tmp_path / "out.pb").stat().st_size < 20 << 20
    assert json.loads(grapnel("cost", model, "--json", "--fetch=out", preexec_fn=confine).stdout)["nodes"]


CONFIGS = {
    "past the limit of 4194304": " " * (5 << 20) + "{}",
    "nested more than 64": "[" * 100_000,
    "more than 50000 keys, values and brackets": json.dumps([0] * 500_000),
    "more than 1000 keys": "{" + numbered('"k#": {}, ', 100_000) + '"z": 1}',
    "more than 10000 steps": json.dumps({"passes": ["prune"] * 10_001}),
    "from 1 to 1000": json.dumps({"passes": [{"repeat": ["prune"], "max_rounds": 1001}]}),
    "includes itself": json.dumps({"passes": [{"pipeline": "./ours.json"}]}),
}


@pytest.mark.parametrize("cause", CONFIGS)
def test_a_config_past_a_limit_is_refused(refused, write, classifier, cause):
    flags = ["-o", "out.pb", "--pipeline", write("ours.json", CONFIGS[cause])]
    line = refused("optimize", classifier, *flags, status=2, preexec_fn=confine)
    assert "ours.json" in line and cause in line
