"""Each limit of docs/architecture.md, with little memory and little time to go past it."""

import json
import resource
import struct
import zipfile

import pytest
from conftest import BINARY
from test_run_and_verify import npy, save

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


def test_a_chain_of_configs_past_the_limit_is_refused(refused, write):
    for level in range(40):
        write(f"{level}.json", json.dumps({"passes": [{"pipeline": f"{level + 1}.json"}]}))
    assert "32" in refused("pipelines", "0.json", status=2, preexec_fn=confine).rpartition(".json")[2]


def integers(**values):
    return "".join(f"{name} = Const() {{value: int32<>[{value}]}}\n" for name, value in values.items())


def endless(start, turn):
    """A loop that makes `next` from `last`."""
    enter = f'enter = Enter({start}) {{frame_name: "loop"}}\n'
    return enter + f"last = Merge(enter, again)\n{turn}\nagain = NextIteration(next)\nleft = Exit(last)\n"


LONG_TEXT = f'"{"a" * 100_000}"'
CONSTANT_X = "x = Const() {value: float<>[1]}\n"
PAST_A_LIMIT_OF_A_RUN = {
    "a tensor": (
        integers(zero=0, one=1, end=1 << 30) + "out = Range(zero, end, one)",
        "larger than 2.00 GiB",
    ),
    "the results": (f"out = Const() {{value: {HUGE}}}", "larger than 2 GiB"),
    "turns": (CONSTANT_X + endless("x", "next = Identity(last)") + "out = Neg(left)", "1000000 turns"),
    "elements that are moved": (
        integers(zero=0, one=1, end=1 << 22)
        + "x = Range(zero, end, one)\n"
        + endless("x", "next = Squeeze(last)")
        + "out = Size(left)",
        "137438953472 elements",
    ),
    "text that is read": (
        f"x = Const() {{value: string<4000000>[{LONG_TEXT}]}}\n"
        "out = StringToHashBucketFast(x) {num_buckets: 2}",
        "137438953472 elements",
    ),
    "keys that are read": (
        f"x = Const() {{value: string<4000000>[{LONG_TEXT}]}}\n"
        "t = HashTableV2() {key_dtype: string, value_dtype: string}\nout = LookupTableImportV2(t, x, x)",
        "137438953472 elements",
    ),
    "text that is stacked": (
        f"x = Const() {{value: string<4000,1000>[{LONG_TEXT}]}}\n"
        + integers(any=-1)
        + "list = TensorListFromTensor(x, any)\nout = TensorListStack(list, any) {element_dtype: string}",
        "larger than 2.00 GiB",
    ),
    "text that is looked up": (
        f"text = Const() {{value: string<>[{LONG_TEXT}]}}\nkeys = Const() {{value: int32<4000000>[1]}}\n"
        + integers(key=0)
        + "t = HashTableV2() {key_dtype: int32, value_dtype: string}\n"
        "fill = LookupTableImportV2(t, key, text)\nout = LookupTableFindV2(t, keys, text, ^fill)",
        "larger than 2.00 GiB",
    ),
    "depth of calls": (CALL.replace(INPUT, CONSTANT_X) + function("f0", "f0"), "deeper than 200"),
    "depth of loops": (
        "e0 = Const() {value: float<>[1]}\n"
        + "".join(f'e{i + 1} = Enter(e{i}) {{frame_name: "loop{i}"}}\n' for i in range(65))
        + "x65 = Identity(e65)\n"
        + "".join(f"x{i} = Exit(x{i + 1})\n" for i in reversed(range(65)))
        + "out = Neg(x0)",
        "deeper than 64",
    ),
    "depth of containers": (
        "x = OptionalNone()\n"
        + endless("x", "next = OptionalFromValue(last)")
        + "out = OptionalHasValue(left)",
        "deeper than 64",
    ),
    "a stack in itself": (
        integers(n=1) + "s = StackV2(n) {elem_type: resource}\np = StackPushV2(s, s)\nout = Neg(n, ^p)",
        "a stack or a TensorArray",
    ),
    "a list": (
        integers(any=-1, n=1 << 30)
        + "list = TensorListReserve(any, n) {element_dtype: float}\nout = TensorListLength(list)",
        "4194304 elements",
    ),
    "a table": (
        "x = Const() {value: int32<5000000>[1]}\n"
        "t = HashTableV2() {key_dtype: int32, value_dtype: int32}\nout = LookupTableImportV2(t, x, x)",
        "4194304 keys",
    ),
    "the work of a kernel": (
        "x = Const() {value: float<1,2048,2048,1>[1]}\nw = Const() {value: float<2048,2048,1,1>[1]}\n"
        'out = Conv2D(x, w) {strides: [1, 1, 1, 1], padding: "SAME"}',
        "no evaluator takes",
    ),
    "the taps of a window": (
        "x = Const() {value: float<1,1,1,1>[1]}\n"
        'out = MaxPool(x) {ksize: [1, 40000, 40000, 1], strides: [1, 1, 1, 1], padding: "SAME"}',
        "no evaluator takes",
    ),
    "the length of a transform": (
        "x = Const() {value: float<2>[1]}\nn = Const() {value: int32<1>[100000000]}\nout = RFFT(x, n)",
        "no evaluator takes",
    ),
    "strings that a kernel makes": (
        "x = Const() {value: int32<5000000>[1]}\nout = AsString(x)",
        "no evaluator takes",
    ),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT_OF_A_RUN)
def test_a_run_past_a_limit_is_undecided(refused, write, name):
    listing, limit = PAST_A_LIMIT_OF_A_RUN[name]
    if IS_SANITIZED and "turns" in limit:
        pytest.skip("a million turns take minutes")
    words = ["run", write("in.graph", listing), "-o", "y.npz", "--fetch=out"]
    assert limit in refused(*words, status=3, preexec_fn=confine)


def with_stated_sizes(archive, size):
    """Changes what its directory says that each array unpacks to."""
    first, *entries = archive.read_bytes().split(b"PK\1\2")
    entries = [entry[:20] + struct.pack("<I", size) + entry[24:] for entry in entries]
    archive.write_bytes(b"PK\1\2".join([first, *entries]))


@pytest.mark.parametrize(
    ("count", "code", "stated", "cause"),
    [
        (1, "<u1", 3 << 30, "larger than 2 GiB"),
        (3, "<u1", 1 << 30, "larger than 2 GiB"),
        (1, "<u1", 1000, "damaged"),
        (1, "|S1", None, "larger than 2 GiB"),
    ],
)
def test_a_zip_bomb_is_refused(refused, write, tmp_path, count, code, stated, cause):
    size = 48 << 20 if stated is None else 1 << 20
    arrays = {f"x{i}": npy(code, (size,), bytes(size)) for i in range(count)}
    archive = save(tmp_path / "x.npz", arrays, zipfile.ZIP_DEFLATED)
    if stated:
        with_stated_sizes(archive, stated)
    line = refused("run", write("in.graph", INPUT), "--inputs=x.npz", "-o", "y.npz", preexec_fn=confine)
    assert "x.npz" in line and cause in line


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def table_block(*values):
    """Of a sorted table, with an empty key for each value. Returns it with its trailer, and its size."""
    content = b"".join(b"\0\0" + varint(len(value)) + value for value in values) + struct.pack("<II", 0, 1)
    crc = 0xFFFFFFFF
    for byte in content + b"\0":
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return content + struct.pack("<BI", 0, (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF), len(content)


def old_checkpoint(size, slices):
    """Just the table of contents, for a vector of floats `v` in equal slices."""
    length = size // slices
    extents = (field(4, field(1, field(1, i * length) + field(2, length))) for i in range(slices))
    tensor = field(1, b"v") + field(2, field(2, field(1, size))) + field(3, 1) + b"".join(extents)
    data, data_size = table_block(field(1, field(1, tensor)))
    index, index_size = table_block(b"\0" + varint(data_size))
    footer = (varint(len(data)) + varint(index_size)) * 2
    return data + index + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


@pytest.mark.parametrize(
    ("size", "slices", "cause"), [(10_001, 10_001, "limit of 10000"), (1 << 40, 1, "limit of 2 GiB")]
)
def test_a_checkpoint_past_a_limit_is_refused(refused, write, size, slices, cause):
    write("v.ckpt", old_checkpoint(size, slices))
    names = 'name = Const() {value: string<1>["v"]}\nall = Const() {value: string<1>[""]}\n'
    restore = 'path = Const() {value: string<>[""]}\nout = RestoreV2(path, name, all) {dtypes: [float]}'
    words = ["run", write("in.graph", names + restore), "--checkpoint=v.ckpt", "-o", "y.npz"]
    line = refused(*words, "--fetch=out", preexec_fn=confine)
    assert "v.ckpt" in line and cause in line


def test_a_huge_list_of_checkpoints_is_refused_unread(refused, write):
    with write("training/checkpoint", "").open("wb") as huge:
        huge.truncate(3 << 30)
    words = ["run", write("in.graph", INPUT), "--checkpoint=training", "-o", "y.npz"]
    assert "past the limit of 16777216" in refused(*words, preexec_fn=confine)


def test_a_new_batch_size_follows_calls_only_so_far(refused, write):
    write("in.graph", CALL + "".join(function(f"f{i}", f"f{i + 1}") for i in range(64)) + function("f64"))
    flags = ["-o", "out.pb", "--fetch=out", "--batch=3", "--reproducer=reproducer"]
    assert "too deep or too many" in refused("optimize", "in.graph", *flags, preexec_fn=confine)


def test_side_files_past_the_limit_fail_the_pass(refused, write, test_plugins):
    steps = [{"pass": "attach", "options": {"name": f"file{i}"}} for i in range(1001)]
    flags = ["--pipeline", write("ours.json", json.dumps({"passes": steps})), "--in-process", "--fetch=x"]
    words = ["optimize", write("in.graph", INPUT), "-o", "out.pb", "--plugins", test_plugins / "shipping"]
    assert "1000" in refused(*words, *flags, "--reproducer=reproducer", preexec_fn=confine)


def test_an_edit_too_large_to_check_is_undecided(grapnel, write, tmp_path):
    listing = (
        "x = Placeholder() {dtype: float, shape: <100000,100000>}\nn = Reshape(x, s)\nm = Reshape(n, s)\n"
    )
    listing += "s = Const() {value: int32<2>[50000, 200000]}\nout = Abs(m)"
    flags = ["-o", "out.pb", "--fetch=out", "--check=all", "--report=report.json"]
    grapnel("optimize", write("in.graph", listing), *flags, preexec_fn=confine)
    steps = json.loads((tmp_path / "report.json").read_text())["steps"]
    check = next(step["check"] for step in steps if step["changed"])
    assert check["undecided"] > 0 and check["checked"] == 0


def test_a_tensor_too_deep_in_calls_is_not_found(refused, write):
    calls = "".join(function(f"f{i}", *[f"f{i + 1}"] * 2) for i in range(64))
    write("in.graph", CALL + calls + function("f64").replace("s =", "inmost =").replace("(s)", "(inmost)"))
    words = ["optimize", "in.graph", "-o", "out.pb", "--fetch=inmost"]
    assert '"inmost"' in refused(*words, status=2, preexec_fn=confine)


def test_a_picture_of_a_large_graph_is_cut_short(grapnel, write):
    total = f"out = AddN({numbered('n#, ', 5000)}x)"
    write("in.graph", INPUT + numbered("n# = Tanh(x)\n", 5000) + total)
    picture = grapnel("inspect", "in.graph", "--dot", preexec_fn=confine).stdout
    assert 0 < picture.count("Tanh") <= 1000 and 0 < picture.count("->") <= 500 + 64 + 4
