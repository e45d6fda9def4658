"""A few random graphs and SavedModels. tests/bench/other_ways.py runs as many as are wanted."""

import contextlib
import os
from collections.abc import Iterator

import pytest
import tensorflow as tf
from models.traps import build, wave
from random_graphs import modules, table, ways
from random_graphs.worker import Failure, Worker
from reference import Grapnel, v1


@pytest.fixture(scope="module")
def court(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ways.Ways]:
    with contextlib.closing(ways.Ways(Grapnel(tmp_path_factory.mktemp("ways")))) as made:
        yield made


def test_each_way_keeps_its_results(court: ways.Ways) -> None:
    for case in ways.cases(range(15)):
        assert court.faults(case) == {}, f"seed {case.seed}"
    assert set(court.counted) == set(ways.RUNNERS)


def test_a_wrong_rewrite_is_found_and_shrunk(court: ways.Ways, monkeypatch: pytest.MonkeyPatch) -> None:
    def sabotage(case: ways.Case, _: str) -> v1.GraphDef:
        graph = v1.GraphDef.FromString(case.graph.SerializeToString())
        for node in graph.node:
            node.op = "AddV2" if node.op == "Mul" else node.op
        return graph

    monkeypatch.setattr(court, "optimize", sabotage)
    faults = ((case, court.faults(case, ["stock"]).get("stock")) for case in table.draw(range(20)))
    case, fault = next((case, fault) for case, fault in faults if fault and fault.kind == "wrong result")
    before, after = court.explain(case, "stock", fault).split("becomes")
    assert " = Mul(" in before and " = Mul(" not in after
    assert before.count(" = ") < len(case.graph.node)


def test_a_strict_court_finds_a_fault_of_the_original(
    court: ways.Ways, monkeypatch: pytest.MonkeyPatch
) -> None:
    graph, feeds, [fetch] = build(
        lambda x: tf.sin(tf.raw_ops.TruncateDiv(x=x, y=tf.sqrt(x * x + 1))), x=wave(4)
    )
    case = ways.Case(graph, feeds, {fetch: False}, seed=1)
    monkeypatch.setattr(court, "optimize", lambda case, _: case.graph)
    assert court.faults(case, ["stock"]) == {}
    monkeypatch.setattr(court, "is_strict", True)
    assert court.faults(case, ["stock"])["stock"].kind == "wrong result"


def test_a_worker_that_dies_is_replaced() -> None:
    with contextlib.closing(Worker()) as worker:
        with pytest.raises(Failure, match="aborts"):
            worker.call(os._exit, 1)
        assert worker.call(abs, -2) == 2


@pytest.mark.parametrize("seed", range(3))
def test_a_saved_model_keeps_its_results(grapnel: Grapnel, seed: int) -> None:
    trials = dict(modules.trials(grapnel, seed))
    assert {"serving, through objects", "serving, through session"} <= trials.keys()
    assert not any(trials.values()), trials
