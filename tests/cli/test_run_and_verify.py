"""`grapnel run` and `grapnel verify`. tests/conformance/test_interpreter.py holds them against TensorFlow."""

import ast
import json
import struct
import zipfile

import pytest

CODES = {"<f4": "f", "<i4": "i", "<i8": "q", "<b1": "?", "|b1": "?", "<f8": "d"}
X = "x = Placeholder() {dtype: float, shape: <?>}\n"
ONE = "one = Const() {value: int32<>[1]}\n"


def npy(code, shape, data, fortran=False):
    header = f"{{'descr': '{code}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n".encode()
    if not isinstance(data, bytes):
        data = struct.pack(f"<{len(data)}{CODES[code]}", *data)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def floats(*values):
    return npy("<f4", (len(values),), values)


def save(path, arrays, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, array in arrays.items():
            archive.writestr(f"{name}.npy", array)
    return path


def load(path):
    """Each array as a flat list, or as its bytes if it holds strings."""
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            start = 10 + struct.unpack("<H", content[8:10])[0]
            code = CODES.get(ast.literal_eval(content[10:start].decode())["descr"])
            data = content[start:]
            arrays[name.removesuffix(".npy")] = (
                [v for (v,) in struct.iter_unpack(code, data)] if code else data
            )
    return arrays


@pytest.fixture
def run(grapnel, write, tmp_path):
    """The value of `out`, or with another status than 0 the error."""

    def call(listing, status=0, method=zipfile.ZIP_STORED, **arrays):
        inputs = save(tmp_path / "x.npz", arrays, method)
        words = ("run", write("in.graph", listing), "--inputs", inputs, "-o", "y.npz", "--fetch", "out")
        done = grapnel(*words, status=status)
        assert (tmp_path / "y.npz").exists() == (status == 0)
        return done.stderr if status else load(tmp_path / "y.npz")["out:0"]

    return call


def loop(limit):
    """Counts from 0 while the count is below `limit`, and doubles x each time."""
    return f"""{X}zero = Const() {{value: int32<>[0]}}
ei = Enter(zero) {{frame_name: "l"}}
ex = Enter(x) {{frame_name: "l"}}
mi = Merge(ei, ni) {{T: int32}}
mx = Merge(ex, nx) {{T: float}}
limit = Const(^mi) {{value: int32<>[{limit}]}}
less = Less(mi, limit)
cond = LoopCond(less)
si = Switch(mi, cond)
sx = Switch(mx, cond)
i = Identity(si:1)
one = Const(^i) {{value: int32<>[1]}}
more = AddV2(i, one)
twice = AddV2(sx:1, sx:1)
ni = NextIteration(more)
nx = NextIteration(twice)
out = Exit(sx)
"""


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_arrays_go_in_and_out(run, method):
    assert run(X + "out = Neg(x)\n", method=method, x=floats(1, -2.5)) == [-1, 2.5]


def test_strings_and_transposed_arrays(run):
    same = "x = Placeholder() {dtype: %s}\nout = Identity(x)\n"
    assert run(same % "string", x=npy("|S4", (2,), b"ab\0\0c\0\0\0")) == b"abc\0"
    assert run(same % "int32", x=npy("<i4", (2, 3), [1, 4, 2, 5, 3, 6], fortran=True)) == [1, 2, 3, 4, 5, 6]


def test_a_tensor_in_the_middle_may_be_fed(run):
    assert run(X + "raw = AcmeDecode(x)\nout = Neg(raw) {T: float}\n", raw=floats(3)) == [-3]


@pytest.mark.parametrize(("limit", "factor"), [(0, 1), (3, 8)])
def test_a_loop_of_switches(run, limit, factor):
    assert run(loop(limit), x=floats(1, 2)) == [factor, 2 * factor]


@pytest.mark.parametrize(("taken", "result"), [(True, 7), (False, 2)])
def test_a_branch_that_is_not_taken_does_not_run(run, taken, result):
    listing = X + (
        "p = Placeholder() {dtype: bool}\ns = Switch(x, p)\npivot = Identity(s:1)\n"
        "seven = Const(^pivot) {value: float<1>[7.0]}\nout = Merge(seven, s)\n"
    )
    assert run(listing, x=floats(2), p=npy("|b1", (), [taken])) == [result]


def test_a_function_runs_its_control_outputs_and_no_other_effect(run):
    listing = f"""{X}v = VarHandleOp() {{dtype: float, shape: <?>}}
set = AssignVariableOp(v, x)
call = StatefulPartitionedCall(v, x, ^set) {{f: @f, Tout: []}}
out = ReadVariableOp(v, ^call) {{dtype: float}}
function f {{
  h = _Arg() {{T: resource, index: 0}}
  a = _Arg() {{T: float, index: 1}}
  add = AssignAddVariableOp(h, a)
  pruned = AssignSubVariableOp(h, a)
  control_outputs(add)
}}
"""
    assert run(listing, x=floats(1, 2)) == [2, 4]


def test_a_list_that_is_read_twice_is_not_changed_in_place(run):
    listing = f"""{X}{ONE}none = Const() {{value: int32<0>[]}}
nine = Const() {{value: float<>[9.0]}}
list = TensorListFromTensor(x, none)
changed = TensorListSetItem(list, one, nine)
new = TensorListStack(changed, none) {{element_dtype: float}}
old = TensorListStack(list, none, ^new) {{element_dtype: float}}
out = Pack(new, old)
"""
    assert run(listing, x=floats(1, 2)) == [1, 9, 1, 2]


REFUSED = {
    "an unknown op": (X + "out = AcmeEncode(x)\n", 3, "AcmeEncode"),
    "random numbers": (X + "s = Shape(x)\nout = RandomUniform(s) {dtype: float}\n", 3, "RandomUniform"),
    "a huge result": (X + "out = Const() {value: float<100000,100000>[1.0]}\n", 3, "2 GiB"),
    "a huge list": (
        X + ONE + "n = Const() {value: int32<>[2000000000]}\n"
        "list = TensorListReserve(one, n) {element_dtype: float}\nout = TensorListLength(list)\n",
        3,
        "more than 4194304 elements",
    ),
    "an endless loop": (
        X
        + 'e = Enter(x) {frame_name: "l"}\nm = Merge(e, n) {T: float}\nn = NextIteration(m)\nout = Exit(m)\n',
        3,
        "more than 1000000 turns",
    ),
    "an endless recursion": (
        X + "out = PartitionedCall(x) {f: @f, Tout: [float]}\nfunction f {\na = _Arg() {T: float, index: 0}\n"
        "c = PartitionedCall(a) {f: @f, Tout: [float]}\nr = _Retval(c) {index: 0}\n}\n",
        3,
        "nest deeper than 200",
    ),
    "a read that may be no copy": (
        X + "v = VariableV2() {dtype: float, shape: <1>}\nset = Assign(v, x)\nold = Identity(set)\n"
        "add = AssignAdd(v, x, ^old)\nout = Neg(old, ^add)\n",
        3,
        "may not have made a copy",
    ),
    "an input that is not fed": (X + "y = Placeholder() {dtype: float}\nout = Neg(y)\n", 1, '"y"'),
    "an input of another type": ("x = Placeholder() {dtype: int32}\nout = Neg(x)\n", 1, "takes int32"),
    "an input of another shape": (
        X.replace("?", "2") + "out = Neg(x)\n",
        1,
        "float<2>, and is given float<1>",
    ),
    "an array for nothing": ("out = Const() {value: float<>[1.0]}\n", 1, 'no tensor "x"'),
    "a variable without a value": (
        X + "v = VariableV2() {dtype: float, shape: <>}\nout = Neg(v)\n",
        1,
        "no value",
    ),
    "an assertion": (
        X + "no = Const() {value: bool<>[false]}\ncheck = Assert(no, x)\nout = Neg(x, ^check)\n",
        1,
        "assertion failed",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_has_no_answer_is_named(run, case):
    listing, status, words = REFUSED[case]
    assert words in run(listing, status, x=floats(1))


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (b"text", "no NumPy array"),
        (npy("<f4", (3,), [1]), "not that of its shape"),
        (npy("<f4", (2**62, 4), []), "not that of its shape"),
        (npy("|O", (1,), b"pickle"), "not supported"),
        (npy("|S2x", (1,), b"ab"), "not supported"),
        (npy("<U1", (1,), b"a\0\0\0"), 'astype("S")'),
    ],
)
def test_a_bad_array_is_named(run, array, words):
    error = run(X + "out = Neg(x)\n", 1, x=array)
    assert 'x.npz: array "x"' in error and words in error


def test_a_damaged_archive_is_named(refused, write, tmp_path):
    whole = save(tmp_path / "x.npz", {"x": floats(1)}).read_bytes()
    for content in (whole[:40], whole.replace(struct.pack("<f", 1), struct.pack("<f", 2))):
        words = ("run", write("in.graph", X), "--inputs", write("x.npz", content), "-o", "y.npz")
        assert "x.npz: " in refused(*words)


@pytest.fixture
def verify(grapnel, write):
    def call(first, second, verdict, *flags):
        status = {"same": 0, "different": 1, "undecided": 3}[verdict]
        done = grapnel(
            "verify", write("a.graph", first), write("b.graph", second), "--json", *flags, status=status
        )
        report = json.loads(done.stdout)
        assert report["verdict"] == verdict
        return report

    return call


def scaled(factor):
    return X + f"c = Const() {{value: float<>[{factor}]}}\nout = Mul(x, c)\n"


def test_errors_are_measured_against_the_largest_value(verify, tmp_path):
    inputs = ("--inputs", save(tmp_path / "x.npz", {"x:0": floats(0.001, 4)}))
    (result,) = verify(scaled(1.0), scaled(1.0001), "same", *inputs)["results"]
    assert (result["absolute_error"], result["relative_error"]) == pytest.approx((4e-4, 1e-4), rel=1e-2)
    verify(scaled(1.0), scaled(1.001), "different", *inputs)
    verify(scaled(1.0), scaled(1.001), "same", *inputs, "--tolerance", "0.01")


def test_the_first_node_is_the_one_whose_difference_lasts(verify):
    first = X + "a = Neg(x)\nb = Abs(a)\nc = Sin(b)\nd = Exp(c)\nout = Neg(d)\n"
    second = first.replace("a = Neg", "a = Identity").replace("Sin", "Cos")
    assert verify(first, second, "different")["first_node"] == "c"


def test_another_shape_or_a_nan_differs(verify):
    verify(X + "out = Abs(x)\n", X + "r = Sqrt(x)\nout = Square(r)\n", "different")
    verify(X + "out = Identity(x)\n", X + "out = Pack(x)\n", "different")


def test_seeded_inputs_are_valid_for_their_use(verify):
    lookup = (
        "ids = Placeholder() {dtype: int64, shape: <?,?>}\ntable = Const() {value: float<3>[1.0, 2.0, 3.0]}\n"
        "axis = Const() {value: int32<>[0]}\nout = GatherV2(table, ids, axis)\n"
    )
    verify(lookup, lookup, "same")
    verify(lookup, lookup.replace("2.0", "5.0"), "different")
    logarithm = "x = Placeholder() {dtype: float, shape: <>}\nn = Log(x)\nout = Neg(n)\n"
    verify(logarithm, logarithm.replace("Neg", "Identity"), "different")


def test_an_unknown_op_hides_only_what_needs_it(verify):
    first = X + "a = AcmeEncode(x)\nb = Neg(x)\n"
    assert "AcmeEncode" in verify(first, first, "undecided")["reason"]
    verify(first, first.replace("Neg", "Abs"), "different")


def test_variables_that_a_step_writes_are_results(verify):
    step = (
        "x = Placeholder() {dtype: float, shape: <2>}\nv = VarHandleOp() {dtype: float, shape: <2>}\n"
        "update = AssignAddVariableOp(v, x)\ntrain = NoOp(^update)\n"
    )
    verify(step, step, "same")
    assert "variable v" in verify(step, step.replace("AssignAdd", "AssignSub"), "different")["reason"]


def test_a_failure_has_no_verdict(grapnel, write):
    first, second = write("a.graph", X + "out = Neg(x)\n"), write("b.graph", X + "other = Neg(x)\n")
    done = grapnel("verify", first, second, "--json", "--fetch", "out", status=1)
    assert not done.stdout and 'b.graph: it has no result "out"' in done.stderr


def test_an_undecided_optimize_writes_nothing(grapnel, write, tmp_path):
    listing = write("in.graph", X + "out = AcmeEncode(x)\n")
    assert "AcmeEncode" in grapnel("optimize", listing, "-o", "out.pb", "--verify", status=3).stderr
    assert not (tmp_path / "out.pb").exists()
