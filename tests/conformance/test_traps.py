"""Tiny graphs on which a tempting rewrite is wrong, through whole pipelines."""

import sys

import pytest
from reference import ROOT, assert_same, run

sys.path.insert(0, str(ROOT / "tests/bench"))

import trap_graphs  # noqa: E402


@pytest.mark.parametrize("name", [name for name in vars(trap_graphs) if name.startswith("case_")])
def test_a_trap(grapnel, name):
    graph, feeds, fetches = getattr(trap_graphs, name)()
    expected = run(graph, fetches, feeds)
    for pipeline in ("default", "cpu"):
        optimized = grapnel.optimize(graph, "--pipeline", pipeline, fetches=fetches, feeds=feeds)
        assert_same(expected, run(optimized, fetches, feeds), tolerance=1e-5)
