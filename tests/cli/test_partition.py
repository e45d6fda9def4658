"""The SDK's partitioner on random graphs, against a search that tries every pair of regions."""

import graphlib
import json
import random

import pytest


def random_graph(seed):
    """The inputs of each node, and which nodes are supported."""
    pick = random.Random(seed)
    inputs, supported = {"x": []}, set()
    for number in range(pick.choice([12, 40, 120])):
        earlier = list(inputs)[-pick.choice([3, 10, 100]) :]
        name, is_supported = f"n{number}", pick.random() < 0.75
        inputs[name] = pick.choices(earlier, k=pick.choice([1, 2]) if is_supported else 1)
        supported |= {name} if is_supported else set()
    return inputs, supported


def has_cycle(inputs, regions):
    owner = {name: region[0] for region in regions for name in region}
    sorter = graphlib.TopologicalSorter()
    for name, sources in inputs.items():
        own = owner.get(name, name)
        sorter.add(own, *({owner.get(source, source) for source in sources} - {own}))
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return True
    return False


@pytest.mark.parametrize("seed", range(30))
def test_regions_make_no_cycle_and_no_two_could_be_one(grapnel, write, test_plugins, tmp_path, seed):
    inputs, supported = random_graph(seed)
    lines = ["x = Placeholder() {dtype: float, shape: <2>}"]
    for name, sources in list(inputs.items())[1:]:
        op = "Softmax" if name not in supported else "Sin" if len(sources) == 1 else "Sub"
        lines.append(f"{name} = {op}({', '.join(sources)})")
    write("in.graph", "\n".join(lines))
    flags = ["--plugins", test_plugins / "regions", "--passes", "regions.list,regions.outline"]
    grapnel("optimize", "in.graph", "-o", "out.pb", *flags, "--report", "report.json")
    listed, outlined = json.loads((tmp_path / "report.json").read_text())["steps"]
    regions = [remark["text"].split()[1:] for remark in listed["remarks"]]

    assert sorted(name for region in regions for name in region) == sorted(supported)
    assert not has_cycle(inputs, regions) and outlined["counters"] == {"regions": len(regions)}
    for reader in regions:
        for source in regions:
            if source is not reader and any(set(inputs[name]) & set(source) for name in reader):
                others = [region for region in regions if region is not source and region is not reader]
                assert has_cycle(inputs, [*others, source + reader])
