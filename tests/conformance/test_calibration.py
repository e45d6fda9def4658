"""The docs' recipe for a profile gives what `calibrate` reads."""

import json
import re

import numpy as np
import tensorflow as tf
from reference import ROOT, v1


def test_the_documented_profile_calibrates(grapnel, tmp_path):
    recipe = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/cost.md").read_text(), re.S)[1], recipe)
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [64, 64], name="x")
        tf.tanh(x @ x, name="y")
    profile, device = tmp_path / "run.profile", tmp_path / "device.json"
    recipe["record"](graph.as_graph_def(), ["y:0"], {"x:0": np.ones((64, 64))}, profile)
    grapnel.call("calibrate", "--run", grapnel.save(graph.as_graph_def()), profile, "-o", device)

    nodes = grapnel.cost(graph.as_graph_def(), "--device", device)["nodes"]
    working = [node for node in nodes if node["flops"]]
    assert len(working) == 2 and all(node["seconds"] > 0 for node in working)
    assert {node["family"] for node in working} <= json.loads(device.read_text())["families"].keys()
