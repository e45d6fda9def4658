"""The simulator, through `cost` and `calibrate`."""

import json
import re

import pytest

DEVICE = {"operations_per_second": 1e6, "bytes_per_second": 1e30}
MATRIX = "Placeholder() {dtype: float, shape: <10,10>}"


@pytest.fixture
def cost(grapnel, write):
    def run(listing, *flags, device=DEVICE):
        write("in.graph", listing)
        write("device.json", json.dumps(device))
        return json.loads(grapnel("cost", "in.graph", "--json", "--device", "device.json", *flags).stdout)

    return run


@pytest.mark.parametrize(("family", "warns"), [("matmull", True), ("matmul", False), ("pooling", False)])
def test_a_family_that_is_nearly_one_of_the_model_is_told(grapnel, write, family, warns):
    write("in.graph", f"x = {MATRIX}\ny = MatMul(x, x)")
    write("device.json", json.dumps({**DEVICE, "families": {family: {"operations_per_second": 5}}}))
    assert ('did you mean "matmul"' in grapnel("cost", "in.graph", "--device", "device.json").stderr) == warns


def test_time_is_the_sum_and_the_critical_path_the_longest_chain(cost):
    result = cost(f"x = {MATRIX}\na = MatMul(x, x)\nb = MatMul(a, x)\nc = MatMul(x, x)")
    assert result["flops"] == 6000 and not result["inaccurate"]
    assert (result["seconds"], result["critical_path_seconds"]) == pytest.approx((6e-3, 4e-3))
    assert [node["name"] for node in result["nodes"]] == ["x", "a", "c", "b"], "first ready, first run"


def test_the_peak_follows_lifetimes_views_and_reuse(cost):
    chain = f"x = {MATRIX}\na = MatMul(x, x)\nview = Identity(a)\nb = Relu(view)\n"
    assert cost(chain)["peak_bytes"] == 400
    assert cost(chain + "c = MatMul(a, b)")["peak_bytes"] == 1200
    assert cost(chain, "--fetch", "a,b")["peak_bytes"] == 800


def test_devices_work_at_once_and_pay_for_transfers(cost):
    gpu = {**DEVICE, "kind": "gpu", "link_bytes_per_second": 4e5}
    listing = f'x = {MATRIX}\na = MatMul(x, x)\nb = MatMul(x, x) on "/device:GPU:1"'
    result = cost(listing, device=gpu)
    assert result["seconds"] == pytest.approx(1e-3 + 2e-3)
    assert {device["name"]: device["peak_bytes"] for device in result["devices"]} == {
        "CPU:0": 0,
        "GPU:0": 400,
        "GPU:1": 400,
    }


def test_an_open_size_is_inaccurate_and_names_its_cure(grapnel, classifier):
    assert "--shape features=N,2,2" in grapnel("cost", classifier, "--fetch", "scores").stdout
    fixed = grapnel("cost", classifier, "--fetch", "scores", "--shape", "features=8,2,2").stdout
    assert "Inaccurate" not in fixed and "At the peak" in fixed


def test_an_unknown_op_has_unknown_shapes(cost):
    result = cost(f"x = {MATRIX}\ny = Mystery(x)")
    assert result["inaccurate"] and (result["nodes"][1]["handler"], result["nodes"][1]["shapes"]) == (
        None,
        [None],
    )


def test_sizes_past_64_bits_do_not_wrap(cost):
    result = cost(
        "x = Placeholder() {dtype: float, shape: <4294967296,4294967296>}\ny = MatMul(x, x)\nz = MatMul(y, y)"
    )
    assert result["inaccurate"] and result["flops"] > 2**64 and result["peak_bytes"] >= 2**62


def calling(op):
    body = f"a = _Arg() {{T: float, index: 0}}\nb = {op}\nr = _Retval(b) {{index: 0}}"
    return f"x = {MATRIX}\ny = f(x)\nz = f(y)\nfunction f {{\n{body}\n}}"


def test_a_function_that_calls_itself_ends(cost):
    assert cost(calling("PartitionedCall(a) {f: @f, Tout: [float]}"))["inaccurate"]


def test_the_summary_looks_inside_calls(grapnel, write):
    write("in.graph", calling("MatMul(a, a)"))
    assert re.search(r"\nMatMul +1 .* 4.00 k", grapnel("cost", "in.graph").stdout)


def test_the_trace_has_a_slice_for_each_node(cost, tmp_path):
    cost(f"x = {MATRIX}\na = MatMul(x, x)\nb = MatMul(a, a)", "--trace", "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    last = [event for event in events if event["ph"] == "X"][-1]
    assert (last["name"], last["ts"], last["dur"]) == ("b", pytest.approx(2000), pytest.approx(2000))
    assert max(event["args"]["bytes"] for event in events if event["ph"] == "C") == 800


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def profile(nanoseconds):
    stats = (
        field(2, field(1, name.encode()) + varint(15 << 3) + varint(n)) for name, n in nanoseconds.items()
    )
    return field(1, field(1, b"".join(stats)))


def calibrated(grapnel, write, lines, nanoseconds):
    """Each node's predicted nanoseconds, on a device that is fitted to those given."""
    write("in.graph", "\n".join(lines))
    write("run.profile", profile(nanoseconds))
    grapnel("calibrate", "--run", "in.graph", "run.profile", "-o", "fitted.json")
    nodes = json.loads(grapnel("cost", "in.graph", "--json", "--device", "fitted.json").stdout)["nodes"]
    return {node["name"]: node["seconds"] * 1e9 for node in nodes}


def test_calibrate_recovers_the_rates_of_a_profile(grapnel, refused, write):
    sizes = [8, 16, 50, 100, 200, 400]
    lines = [
        f"x{n} = Placeholder() {{dtype: float, shape: <{n},{n}>}}\ny{n} = MatMul(x{n}, x{n})" for n in sizes
    ]
    measured = {f"y{n}": 5000 + 2 * n**3 // 10 for n in sizes}
    predicted = calibrated(grapnel, write, lines, measured)
    assert {name: predicted[name] for name in measured} == pytest.approx(measured, rel=0.1)
    assert "not a RunMetadata" in refused("calibrate", "--run", "in.graph", "in.graph", "-o", "other.json")


def test_a_slow_softmax_leaves_the_rate_of_tanh_alone(grapnel, write):
    lines = ["x = Placeholder() {dtype: float, shape: <50000,2>}", "fast = Tanh(x)", "slow = Softmax(x)"]
    predicted = calibrated(grapnel, write, lines, {"x": 100, "fast": 60_000, "slow": 900_000})
    assert [predicted["fast"], predicted["slow"]] == pytest.approx([60_000, 900_000], rel=0.1)


def test_one_tiny_node_does_not_give_its_subfamily_rates(grapnel, write):
    shapes = {"rows": "2,256", "tiny": "256,2", "square": "256,256"}
    lines = [f"{name} = Placeholder() {{dtype: float, shape: <{shape}>}}" for name, shape in shapes.items()]
    lines += ["small = MatMul(rows, tiny)", "unseen = MatMul(rows, square)", "large = MatMul(square, square)"]
    predicted = calibrated(grapnel, write, lines, {"rows": 100, "small": 8_000, "large": 300_000})
    assert predicted["unseen"] < predicted["large"]


def test_a_search_is_fitted_though_its_results_have_no_known_size(grapnel, write):
    lines = [
        "logits = Placeholder() {dtype: float, shape: <20,1,12>}",
        "lengths = Placeholder() {dtype: int32, shape: <1>}",
        "decoded = CTCBeamSearchDecoder(logits, lengths) {beam_width: 10, top_paths: 1}",
        "unseen = Neg(lengths)",
    ]
    predicted = calibrated(grapnel, write, lines, {"logits": 100, "lengths": 100, "decoded": 400_000})
    assert predicted["decoded"] == pytest.approx(400_000, rel=0.1)
    assert predicted["unseen"] < 4_000


def test_a_wrong_device_file(refused, classifier, write):
    write("bad.json", json.dumps({**DEVICE, "families": {"matmul": {"bytes_per_secnd": 1}}}))
    line = refused("cost", classifier, "--device", "bad.json", status=2)
    assert "bad.json: families.matmul" in line and 'did you mean "bytes_per_second"' in line


@pytest.mark.parametrize("op", ["Gather", "Slice"])
def test_a_look_up_that_lacks_inputs_costs_nothing(grapnel, write, op):
    types = "".join(
        f'attr {{ key: "{key}" value {{ type: DT_INT32 }} }}' for key in ("T", "Index", "Tparams", "Tindices")
    )
    write("in.pbtxt", f'node {{ name: "short" op: "{op}" {types} }}')
    [node] = json.loads(grapnel("cost", "in.pbtxt", "--json").stdout)["nodes"]
    assert (node["flops"], node["bytes"], node["inaccurate"]) == (0, 0, True)
