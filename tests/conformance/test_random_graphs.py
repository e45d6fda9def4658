"""A quick batch of random graphs. tests/bench/differential.py runs as many as are wanted."""

import pytest
from random_graphs import judge
from random_graphs.generator import generate
from random_graphs.shrinker import explain


@pytest.mark.parametrize("seed", range(30))
def test_results_are_kept(grapnel, seed):
    case, court = generate(seed), judge.Judge(grapnel)
    if found := court.first_fault(case, judge.run(case.graph, case)):
        pytest.fail(explain(court, case, *found), pytrace=False)


def test_a_wrong_rewrite_is_found_and_shrunk(grapnel):
    class Saboteur(judge.Judge):
        def optimize(self, graph, case, pipeline):
            result = super().optimize(graph, case, pipeline)
            for node in result.node:
                node.op = "Abs" if node.op == "Neg" else node.op
            return result

    court = Saboteur(grapnel)
    cases = map(generate, range(30))
    faults = ((case, court.fault(case, "default", judge.run(case.graph, case))) for case in cases)
    case, fault = next(pair for pair in faults if pair[1])
    before, after = explain(court, case, "default", fault).split("becomes\n")
    assert before.startswith("wrong result")
    assert " = Abs(" in after
    assert before.count(" = ") < len(case.graph.node)
