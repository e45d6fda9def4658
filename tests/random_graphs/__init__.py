"""Seeded random graphs, on which TensorFlow must give the same results before and after grapnel.

`draft` holds a graph in the making, and `elementwise`, `layout`, `layers`, `flow`, `saved` and `datasets`
hold the motifs that add to it. `generator` makes a case of them, `runtime` runs it, `judge` finds its
faults, and `shrinker` makes those small.

`table` reads the graphs that tests/op_graphs draws. `ways` runs cases of both sorts in TensorFlow's other
ways, each in a `worker`. `modules` makes and judges SavedModels.
"""
