"""The models that the conformance tests and the benchmarks share.

`traps` and `training` build graphs, `corpus` writes those and whole Keras models to folders, and
`cases` reads the folders back.
"""
