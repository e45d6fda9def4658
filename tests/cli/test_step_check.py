"""A step that changes a value is named and undone, and a right one is let through."""

import json
import re
import shutil

import pytest

X = "x = Placeholder() {dtype: float, shape: <2,3>}\n"
XY = X + "y = Placeholder() {dtype: float, shape: <2,3>}\n"
ADD_NEG = XY + "n = Neg(y)\nout = AddV2(x, n)\n"
SWAP, RIGHT = "AddV2=Sub($10;$0)", "AddV2=Sub($0;$10)"


def chain(op, length, first="x"):
    """Nodes t1 to tLENGTH, each of which reads the one before."""
    return "".join(f"t{i} = {op}({f't{i - 1}' if i > 1 else first})\n" for i in range(1, length + 1))


def blocks(count, shape):
    """Each block adds a negation, as ADD_NEG does."""
    block = "c{i} = Cos(s{h})\nn{i} = Neg(c{i})\ns{i} = AddV2(s{h}, n{i})\n"
    body = "".join(block.format(i=i, h=i - 1) for i in range(1, count + 1))
    return f"s0 = Placeholder() {{dtype: float, shape: <{shape}>}}\n{body}out = Identity(s{count})\n"


IN_FUNCTION = (
    XY
    + """out = PartitionedCall(x, y) {f: @f, Tout: [float]}
function f {
  a = _Arg() {T: float, index: 0}
  b = _Arg() {T: float, index: 1}
  n = Neg(b)
  s = AddV2(a, n)
  r = _Retval(s) {index: 0}
}
"""
)
IN_BRANCH = (
    XY
    + """p = Placeholder() {dtype: bool, shape: <>}
sx = Switch(x, p)
sy = Switch(y, p)
n = Neg(sy:1)
s = AddV2(sx:1, n)
out = Merge(sx, s)
"""
)
IN_LOOP = (
    XY
    + """ex = Enter(x) {frame_name: "loop"}
ey = Enter(y) {frame_name: "loop", is_constant: true}
m = Merge(ex, next) {T: float}
goes = AcmeTest(m)
cond = LoopCond(goes)
sw = Switch(m, cond)
n = Neg(ey)
s = AddV2(sw:1, n)
next = NextIteration(s)
out = Exit(sw)
"""
)
TRANSPOSED = (
    X
    + "perm = Const() {value: int32<2>[1, 0]}\nthere = Transpose(x, perm)\n"
    + chain("Sin", 12, "there")
    + "back = Transpose(t12, perm)\nout = Neg(back)\n"
)


@pytest.fixture
def rewrite(grapnel, write, test_plugins, tmp_path):
    """Runs the pass with these rules. Returns what it printed to stderr, and its step in the report."""

    def run(listing, rules, *flags, status=0, name="rewrite"):
        write("in.graph", listing)
        done = grapnel(
            *("optimize", "in.graph", "-o", "out.pb", "--fetch", "out", "--report", "report.json"),
            *("--plugins", test_plugins / "rewrites", "--passes", name, "--set", f"{name}.rules={rules}"),
            *flags,
            status=status,
        )
        assert (tmp_path / "out.pb").exists() == (status == 0)
        return done.stderr, json.loads((tmp_path / "report.json").read_text())["steps"][0]

    return run


WRONG = {
    "operands swapped": (ADD_NEG, SWAP),
    "in a function": (IN_FUNCTION, SWAP),
    "in a branch": (IN_BRANCH, SWAP),
    "in a loop": (IN_LOOP, SWAP),
    "between unknown ops": (
        "x = Placeholder() {dtype: float}\nraw = AcmeDecode(x)\na = Cast(raw) {SrcT: double, DstT: float}\n"
        "b = Tanh(a)\nn = Neg(b)\ns = AddV2(a, n)\nout = AcmeEncode(s)\n",
        SWAP,
    ),
    "far from the result": (
        XY + "n = Neg(y)\ns = AddV2(x, n)\n" + chain("Sin", 50, "s") + "out = Neg(t50)\n",
        SWAP,
    ),
    "in many places": (blocks(30, "8,64,64"), SWAP),
    "on NaN alone": (XY + "l = Less(x, y)\nout = LogicalNot(l)\n", "LogicalNot=GreaterEqual($00;$01)"),
    "on ties alone": (XY + "out = Less(x, y)\n", "Less=LessEqual($0;$1)"),
    "on large values alone": (X + "out = Relu6(x)\n", "Relu6=Relu($0)"),
    "on small values alone": (
        X + "e = Const() {value: float<>[1e-6]}\nout = AddV2(x, e)\n",
        "AddV2=Identity($0)",
    ),
    "on negative values alone": (X + "r = Sqrt(x)\nout = Square(r)\n", "Square=Identity($00)"),
    "at the limits of integers": (
        XY.replace("float", "int32") + "a = Neg(x)\nb = Neg(y)\nout = Less(a, b)\n",
        "Less=Greater($00;$10)",
    ),
    "at a size of 1": (
        XY.replace("<2,3>", "<?>") + "z = ZerosLike(y)\nout = AddV2(x, z)\n",
        "AddV2=Identity($0)",
    ),
    "an operand is dropped": (XY + "out = Mul(x, y)\n", "Mul=Identity($0)"),
}


@pytest.mark.parametrize("case", WRONG)
def test_a_wrong_edit_is_named(rewrite, case):
    error, step = rewrite(*WRONG[case], status=1)
    assert 'pass "rewrite"' in error and "changed a value" in error
    assert not step["changed"]


RIGHT_EDITS = {
    "as it stands": (ADD_NEG, RIGHT),
    "in a function": (IN_FUNCTION, RIGHT),
    "in a branch": (IN_BRANCH, RIGHT),
    "in a loop": (IN_LOOP, RIGHT),
    "but for rounding": (
        X + "c = Const() {value: float<>[3.0]}\nout = RealDiv(x, c)\n",
        "RealDiv=Mul($0;0.33333334)",
    ),
    "but for rounding at a threshold": (
        X + "c = Const() {value: float<>[0.1]}\nq = RealDiv(x, c)\nout = Floor(q)\n",
        "Floor=Floor(Mul($00;10))",
    ),
    "after what comes before": (X + "s = Sigmoid(x)\nr = Relu6(s)\nout = Neg(r)\n", "Relu6=$0"),
    "after what comes long before": (
        X + "s = Sigmoid(x)\n" + chain("Sqrt", 20, "s") + "r = Relu6(t20)\nout = Neg(r)\n",
        "Relu6=$0",
    ),
    "before what comes after": (X + "n = Neg(x)\nt = Sin(n)\nout = Abs(t)\n", "Neg=$0"),
    "together with a later edit": (TRANSPOSED, "Transpose=$0"),
    "of an op without an evaluator": (
        X + "a = Squash(x)\nb = Squash(x)\nout = Mul(a, b)\n",
        "b=Squash(Identity($0))",
    ),
}


@pytest.mark.parametrize("case", RIGHT_EDITS)
def test_a_right_edit_is_checked(rewrite, case):
    _, step = rewrite(*RIGHT_EDITS[case])
    assert step["changed"] and step["check"]["checked"] > 0
    assert step["check"]["undecided"] == 0


@pytest.mark.parametrize(
    ("listing", "rules", "reason"),
    [
        (X + "t = Tanh(x)\nout = Neg(t)\n", "Tanh=Squash($0)", "Squash"),
        (X + "s = Squash(x)\nr = Relu6(s)\nout = Neg(r)\n", "Relu6=$0", "has no evaluator"),
        (X + "n = Neg(x)\nout = Squash(n)\n", "Neg=$0", "reads another value"),
        (ADD_NEG.replace("<2,3>", "<1000000,1000000>"), SWAP, "too large"),
    ],
)
def test_what_cannot_be_known_is_undecided(rewrite, listing, rules, reason):
    _, step = rewrite(listing, rules)
    assert (step["check"]["checked"], step["check"]["undecided"]) == (0, 1)
    assert reason in step["check"]["reasons"][0]


def test_a_long_chain_of_swapped_operands_is_decided(rewrite):
    listing = "x0 = Placeholder() {dtype: float, shape: <512,512>}\nc = Const() {value: float<>[1.5]}\n"
    listing += "".join(f"x{i + 1} = Mul(x{i}, c)\n" for i in range(300)) + "out = Neg(x300)"
    check = rewrite(listing, "Mul=Mul($1;$0)")[1]["check"]
    assert (check["checked"], check["undecided"]) == (300, 0)


def test_every_edit_is_counted(rewrite):
    assert rewrite(blocks(30, "8,64,64"), RIGHT)[1]["check"]["checked"] == 30


def test_the_message_shows_the_edit_and_true_values(rewrite):
    error, _ = rewrite(ADD_NEG.replace("<2,3>", "<>"), SWAP, status=1)
    assert "`n = Neg(y); out = AddV2(x, n)` became `out = Sub(y, x)`" in error
    x, y = (float(error.split(f"{name} = float<>[")[1].split("]")[0]) for name in "xy")
    was, now = (float(error.split(word)[1].split()[0].rstrip(";")) for word in (" was ", " is now "))
    assert (was, now) == pytest.approx((x - y, y - x))


@pytest.mark.parametrize("case", ["operands swapped", "in a function", "between unknown ops", "on NaN alone"])
def test_the_reproducer_holds_a_case_that_fails(rewrite, grapnel, test_plugins, tmp_path, case):
    rewrite(*WRONG[case], "--reproducer", "saved", status=1)
    (tmp_path / "cases").mkdir()
    shutil.copy(tmp_path / "saved/case.graph", tmp_path / "cases")
    test = ("plugin", "test", "cases", "--plugins", test_plugins / "rewrites")
    assert "changed a value" in grapnel(*test, status=1).stdout


def test_plugin_check_names_it(grapnel, write, test_plugins):
    done = grapnel(
        "plugin", "check", test_plugins / "rewrites/rewrites.so", write("in.graph", ADD_NEG), status=1
    )
    assert "FAIL  rewrite on in.graph keeps values: `n = Neg(y)" in done.stdout
    assert "ok    lossy on in.graph keeps values (nothing to check" in done.stdout


def test_a_pass_that_gives_up_values_is_not_held_to_them(rewrite):
    assert rewrite(ADD_NEG, SWAP, name="lossy")[1]["check"]["waived"]


def test_a_pass_that_gives_up_bits_is_held_to_the_rest(rewrite):
    coarse = (X + "c = Const() {value: float<>[3.0]}\nout = RealDiv(x, c)\n", "RealDiv=Mul($0;0.333)")
    rewrite(*coarse, status=1)
    rewrite(ADD_NEG, SWAP, name="rounding", status=1)
    assert rewrite(*coarse, name="rounding")[1]["check"]["checked"] == 1


def test_a_fed_tensor_stays_one_input_once_it_is_a_placeholder(grapnel, write):
    effect = "v = VariableV2() {dtype: float, shape: <2,3>}\nset = Assign(v, x)\n"
    listing = write("in.graph", X + effect + "fed = Exp(x, ^set)\ncopy = Identity(fed)\nout = Neg(copy)\n")
    grapnel("optimize", listing, "-o", "out.pb", "--feed", "fed", "--fetch", "out", "--check", "all")


def test_the_page_counts_the_edits(grapnel, classifier, tmp_path):
    grapnel("optimize", classifier, "-o", "out.pb", "--check", "all", "--report", "page.html")
    assert re.search(r"\d+ edits? checked", (tmp_path / "page.html").read_text())


def test_the_flag_turns_it_off(rewrite):
    assert "check" not in rewrite(ADD_NEG, SWAP, "--check", "none")[1]


@pytest.mark.parametrize(
    ("step", "op"),
    [
        ({"pass": "rewrite", "on_error": "skip"}, "AddV2"),
        ({"pass": "rewrite", "check": False}, "Sub"),
        ({"passes": ["rewrite"], "check": False}, "Sub"),
        ({"passes": [{"pass": "rewrite", "check": True, "on_error": "skip"}], "check": False}, "AddV2"),
        ({"passes": [{"pass": "prune", "check": False}, "rewrite"], "on_error": "skip"}, "AddV2"),
    ],
)
def test_the_config_decides(grapnel, write, test_plugins, step, op):
    write("ours.json", json.dumps({"passes": [step]}))
    flags = ("--fetch", "out", "--plugins", test_plugins / "rewrites", "--pipeline", "ours.json")
    done = grapnel("optimize", write("in.graph", ADD_NEG), "-o", "out.pb", *flags)
    assert ("changed a value" in done.stderr) == (op == "AddV2")
    assert f"out = {op}(" in grapnel("inspect", "out.pb", "--listing").stdout


def test_an_expanded_pipeline_keeps_the_key(grapnel, write, refused):
    write("ours.json", json.dumps({"passes": [{"pipeline": "default", "check": False}]}))
    assert json.loads(grapnel("pipelines", "ours.json", "--json").stdout)["passes"][0]["check"] is False
    write("ours.json", json.dumps({"passes": [{"pass": "prune", "check": "no"}]}))
    assert "passes[0]: check: expected true or false" in refused("pipelines", "ours.json", status=2)


def test_bundled_passes_are_checked_only_when_asked(grapnel, classifier):
    optimize = ("optimize", classifier, "-o", "out.pb", "--fetch", "scores")
    assert "checked" not in grapnel(*optimize).stdout
    assert "checked" in grapnel(*optimize, "--check", "all").stdout


def test_verify_finds_the_step(grapnel, write, test_plugins, tmp_path):
    flags = ("--fetch", "out", "--plugins", test_plugins / "rewrites", "--verify")
    listing = write("in.graph", ADD_NEG + "unread = Neg(x)\n")
    done = grapnel(
        "optimize", listing, "-o", "out.pb", *flags, "--passes", "prune,lossy,constant_folding", status=1
    )
    assert 'step 2, the pass "lossy", which gives up values' in done.stderr
    assert not (tmp_path / "out.pb").exists()
    assert "verified: same results" in grapnel("optimize", listing, "-o", "out.pb", *flags).stdout
