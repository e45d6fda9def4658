"""The values that --constant takes."""

import pytest

CASES = [
    ("int32", "<*>", "[[1,2],[3,4]]", "int32<2,2>[1, 2, 3, 4]"),
    ("int32", "<?,?>", "[[1, 2, 3]]", "int32<1,3>[1, 2, 3]"),
    ("int32", "<?,2>", "1,2,3,4", "int32<2,2>[1, 2, 3, 4]"),
    ("int32", "<2,2>", "[1,2,3,4]", "int32<2,2>[1, 2, 3, 4]"),
    ("int32", "<2,1>", "[1],[2]", "int32<2,1>[1, 2]"),
    ("int32", "<3>", "7", "int32<3>[7, 7, 7]"),
    ("int32", "<*>", "[7]", "int32<1>[7]"),
    ("int32", "<?>", "[]", "int32<0>[]"),
    ("bool", "<>", "True", "bool<>[true]"),
    ("complex64", "<2>", "1,2", "complex64<2>[1.0, 0.0, 2.0, 0.0]"),
    ("string", "<?>", '["A","b,]"]', 'string<2>["A", "b,]"]'),
    ("string", "<?>", "[CLS]", 'string<1>["[CLS]"]'),
    ("string", "<>", '["a"]', r'string<>["[\"a\"]"]'),
    ("string", "<*>", "a,b", 'string<>["a,b"]'),
    ("int32", "<?,2>", "[[1,2,3],[4,5,6]]", None),
    ("int32", "<*>", "[[1,2],[3]]", None),
    ("int32", "<*>", "[[1],2]", None),
    ("int32", "<*>", "[1,2", None),
    ("int32", "<*>", "[" * 300 + "1" + "]" * 300, None),
    ("int32", "<3>", "[7]", None),
    ("string", "<2>", '["a"]', None),
    ("string", "<?>", "[a,b]", None),
]


@pytest.mark.parametrize(("dtype", "shape", "text", "value"), CASES, ids=lambda item: str(item)[:20])
def test_the_shape_follows_from_the_nesting(grapnel, write, dtype, shape, text, value):
    graph = write("in.graph", f"c = Placeholder() {{dtype: {dtype}, shape: {shape}}}\n")
    done = grapnel("inspect", graph, "--listing", f"--constant=c={text}", status=0 if value else 2)
    assert value in done.stdout if value else f"no {dtype} value of the input's shape" in done.stderr
