"""Seeded random graphs, on which TensorFlow must give the same results before and after grapnel.

`draft` holds a graph in the making, and `elementwise`, `layout`, `layers` and `flow` hold the motifs that
add to it. `generator` makes a case of them, `judge` finds its faults, and `shrinker` makes those small.
"""
