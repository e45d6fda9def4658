"""A stranger's pass offers forms, and predictions or measurements choose."""

import json

import pytest
from conftest import ROOT

RATES = {"operations_per_second": 1e10, "bytes_per_second": 1e10}


def products(rows, columns):
    return f"""a = Placeholder() {{dtype: float, shape: <{rows},64>}}
b = Placeholder() {{dtype: float, shape: <64,64>}}
c = Placeholder() {{dtype: float, shape: <64,{columns}>}}
left = MatMul(a, b)
out = MatMul(left, c)
"""


@pytest.fixture
def regroups(grapnel, write, test_plugins):
    def run(listing, *flags):
        plugin = "--plugins", test_plugins / "choices", "--passes=choices.regroup"
        done = grapnel("optimize", write("in.graph", listing), "-o", "out.pb", "--fetch=out", *plugin, *flags)
        return "regrouped" in done.stdout

    return run


def test_a_prediction_chooses(regroups):
    assert regroups(products(256, 1))
    assert not regroups(products(1, 256))


@pytest.mark.parametrize(
    ("sizes", "seconds", "is_taken"),
    [((256, 1), 2, False), ((1, 256), 0.5, True), ((256, 1), 1, True), ((1, 256), 1, False)],
)
def test_a_measurement_comes_first_unless_it_is_a_tie(
    regroups, grapnel, write, tmp_path, sizes, seconds, is_taken
):
    regroups(products(*sizes), "--candidates=forms")
    (folder,) = (tmp_path / "forms").iterdir()
    grapnel("verify", folder / "original.pb", folder / "right_first.pb")
    times = {
        "region": (folder / "region.txt").read_text(),
        "seconds": {"original": 1, "right_first": seconds},
    }
    device = write("tuned.json", json.dumps({**RATES, "measured": [times]}))
    assert regroups(products(*sizes), "--device", device) == is_taken
    assert regroups(products(128, 2), "--device", device)


def test_a_region_of_open_size_is_no_candidate(regroups, tmp_path):
    regroups(products("?", 1), "--candidates=forms")
    assert not (tmp_path / "forms").exists()


@pytest.mark.parametrize(
    ("measured", "cause"),
    [
        ({}, "expected a list"),
        ([{"region": "r"}], "measured[0]"),
        ([{"region": "r", "seconds": {"a": -1}}], "seconds"),
        ([{"region": "r", "second": {}}], '"seconds"'),
    ],
)
def test_a_bad_measurement_is_named(refused, write, measured, cause):
    line = refused("devices", write("bad.json", json.dumps({**RATES, "measured": measured})), status=2)
    assert "bad.json" in line and cause in line


def test_a_device_is_printed_as_it_reads(grapnel, write):
    assert {line.split()[0] for line in grapnel("devices").stdout.splitlines()} == {
        file.stem for file in ROOT.glob("configs/devices/*.json")
    }
    measured = [{"region": "r", "seconds": {"original": 0.5}}]
    saved = write("ours.json", "\ufeff// Ours.\r\n" + json.dumps({**RATES, "measured": measured}))
    assert json.loads(grapnel("devices", saved).stdout)["measured"] == measured


LAYER = """x = Placeholder() {dtype: float, shape: <4,8>}
codes = Const() {value: half<8,8>[1]}
w = Cast(codes) {DstT: float}
b = Const() {value: float<8>[1]}
product = MatMul(x, w)
biased = BiasAdd(product, b)
hidden = Relu(biased)
out = Relu(hidden)
"""


@pytest.mark.parametrize(("rewrites", "timed"), [("on", 3), ("off", 8)])
def test_what_tensorflow_absorbs_at_load_takes_no_time(grapnel, write, rewrites, timed):
    device = write("ours.json", json.dumps({**RATES, "seconds_per_node": 1, "rewrites": rewrites}))
    cost = json.loads(grapnel("cost", write("in.graph", LAYER), "--device", device, "--json").stdout)
    assert round(cost["seconds"]) == timed
    assert cost["flops"] == 64 + 2 * 4 * 8 * 8 + 3 * 32


def test_a_kind_of_a_family_has_its_rates_unless_it_has_its_own(grapnel, write):
    def product_seconds(families):
        device = write("ours.json", json.dumps({**RATES, "families": families}))
        nodes = json.loads(grapnel("cost", write("in.graph", LAYER), "--device", device, "--json").stdout)[
            "nodes"
        ]
        (product,) = (node for node in nodes if node["op"] == "MatMul")
        assert (product["family"], product["rates"]) == ("matmul", "matmul/few_rows")
        return round(product["seconds"])

    assert product_seconds({"matmul": {"seconds_per_node": 3}}) == 3
    assert (
        product_seconds({"matmul": {"seconds_per_node": 3}, "matmul/few_rows": {"seconds_per_node": 5}}) == 5
    )
