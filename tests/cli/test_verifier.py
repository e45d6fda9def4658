"""Edits that leave a graph which loads, and that the verifier must catch or let through."""

import pytest

X = "x = Placeholder() {dtype: float, shape: <2,3>}\n"
PRODUCT = X + "w = Const() {value: float<3,5>[1.0]}\nout = MatMul(x, w)"
UPDATE = X + "v = VariableV2() {dtype: float, shape: <2,3>}\nset = Assign(v, x)\nout = Neg(x, ^set)"
INTEGERS = "x = Placeholder() {dtype: int32}\n"
FAULTS = {
    "bypass": (PRODUCT, "must still give the shape <2,5> as output 0, and gives <2,3>"),
    "rsqrt": (INTEGERS + "out = Neg(x)", "has T: int32, but Rsqrt takes [bfloat16, half, float,"),
    "lower_case": (
        X + 'out = MaxPool(x) {ksize: [1,2,2,1], strides: [1,1,1,1], padding: "SAME"}',
        'has padding: "same", but MaxPool takes ["SAME", "VALID", "EXPLICIT"]',
    ),
    "hurry": (UPDATE, 'the fetch "out" no longer waits for the effect of node "set" (Assign)'),
    "reverse": (
        "x = Placeholder() {dtype: float, shape: <1,1,1,1,1,1,1,1,1>}\nout = Identity(x)",
        "more axes",
    ),
}


@pytest.fixture
def optimize(write, test_plugins):
    def words(listing, name, how):
        write("in.graph", listing)
        step = ["--passes", name, "--set", f"{name}.how={how}", "--plugins", test_plugins / "faults"]
        return ["optimize", "in.graph", "-o", "out.pb", "--fetch", "out", "--check", "none", *step]

    return words


@pytest.mark.parametrize("how", FAULTS)
def test_a_fault_is_named(refused, optimize, tmp_path, how):
    listing, words = FAULTS[how]
    line = refused(*optimize(listing, "misleading", how))
    assert 'pass "misleading"' in line and words in line
    assert not (tmp_path / "out.pb").exists()


def test_only_what_is_given_up_is_waived(grapnel, refused, optimize):
    grapnel(*optimize(UPDATE, "gives_up_effects", "hurry"))
    assert "shape" in refused(*optimize(PRODUCT, "gives_up_effects", "bypass"))
    grapnel(*optimize(PRODUCT, "gives_up_all", "bypass"))
    assert "Rsqrt takes" in refused(*optimize(FAULTS["rsqrt"][0], "gives_up_all", "rsqrt"))


def test_a_fault_of_the_file_is_not_blamed_on_a_pass(grapnel, optimize):
    grapnel(*optimize(INTEGERS + "out = Rsqrt(x)", "misleading", "renew"))
    deep = "x = Placeholder() {dtype: float, shape: <1,1,1,1,1,1,1,1,1>}\n"
    grapnel(
        *optimize(
            deep + "axes = Const() {value: int32<1>[0]}\nout = ReverseV2(x, axes)", "misleading", "renew"
        )
    )
