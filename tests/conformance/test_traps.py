"""Tiny graphs on which a tempting rewrite is wrong, through whole pipelines."""

import pytest
from models import traps
from reference import assert_same, run


@pytest.mark.parametrize("name", traps.GRAPHS)
def test_a_trap(grapnel, name):
    graph, feeds, fetches = traps.GRAPHS[name]()
    expected = run(graph, fetches, feeds)
    for pipeline in ("default", "cpu"):
        optimized = grapnel.optimize(graph, "--pipeline", pipeline, fetches=fetches, feeds=feeds)
        assert_same(expected, run(optimized, fetches, feeds), tolerance=1e-5)
