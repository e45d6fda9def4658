"""Every evaluator gives what TensorFlow's CPU kernel gives, and declines where that fails."""

import itertools
import json

import numpy as np
import pytest
import reference
import tensorflow as tf
from op_cases import BFLOAT16, FLOATS, FULL_FLOATS, INDICES, INTEGERS, NUMBERS, add_case, case, sample
from tensorflow.python.framework import op_def_registry

ONE_OF_EACH_WIDTH = [np.bool_, np.float16, np.float32, np.int64, np.complex128, np.object_]
LAST_PLACE = {np.float32: 2**-23, np.float64: 2**-52, np.float16: 2**-10, BFLOAT16: 2**-7}


def edges(dtype):
    if dtype is np.bool_:
        return np.array([False, True])
    if dtype in INTEGERS:
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        return np.array(sorted({low, low + 1, high - 1, high, *range(max(low, -3), 4), 7, 100}), dtype)
    sizes = [0, 0.5, 1, 1.5, 2.5, 7, 3000, 60000 if dtype is np.float16 else 1e20, np.inf]
    return np.array([*sizes, *(-size for size in map(float, sizes)), np.nan]).astype(dtype)


def is_negative_zero(x):
    return (x == 0) & np.signbit(x.astype(np.float64))


def accepts(op, dtype):
    """Whether the op's signature takes the type. It may still lack a kernel."""
    signature = op_def_registry.get(op)
    allowed = [attr.allowed_values.list.type for attr in signature.attr if attr.name == "T"]
    code = tf.as_dtype(dtype).as_datatype_enum
    return (not allowed[0] or code in allowed[0]) if allowed else code == signature.input_arg[0].type


# ---- Element-wise ops

EXACT_UNARY = "Abs Ceil Floor Invert IsFinite IsInf IsNan LogicalNot Neg Relu Relu6 Rint Round Sign Square"
ROUNDED_UNARY = "Acos Asin Atan Cos Erf Exp Expm1 Inv Log Log1p Reciprocal Rsqrt Sigmoid Sin Sqrt Tan Tanh"
# The operands on which TensorFlow's answer depends on the path through its kernel.
OPEN_UNARY = {
    "Relu": lambda x: is_negative_zero(x) | (x != x),
    "Relu6": lambda x: is_negative_zero(x) | (x != x),
    "Sign": is_negative_zero,
}


def unary(rng):
    for op, dtype in itertools.product((EXACT_UNARY + " " + ROUNDED_UNARY).split(), [*NUMBERS, np.bool_]):
        if not accepts(op, dtype):
            continue
        x = np.concatenate([edges(dtype), sample(rng, dtype, 61), edges(dtype)])
        if op == "Round" and dtype not in FULL_FLOATS:
            yield case(op, x, declines=True)
            continue
        is_open = OPEN_UNARY[op](x) if op in OPEN_UNARY else np.zeros(len(x), bool)
        yield case(op, x[~is_open], places=8 * (op in ROUNDED_UNARY.split()))
        yield from (case(op, value, declines=True) for value in x[is_open][:2])


def casts(rng):
    for source, target in itertools.product([*NUMBERS, np.bool_], repeat=2):
        x = np.concatenate([edges(source), sample(rng, source, 61)])
        if source in FLOATS and target in INTEGERS:
            whole, limits = np.trunc(x.astype(np.float64)), np.iinfo(target)
            fits = (whole >= limits.min) & (whole < float(limits.max + 1))
            yield from (case("Cast", value, DstT=target, declines=True) for value in x[~fits][[0, -1]])
            x = x[fits]
        yield case("Cast", x, DstT=target)
    every_half = np.arange(2**16, dtype=np.uint16).view(np.float16)
    yield case("Cast", every_half, DstT=np.float32)
    finite = np.sort(every_half[np.isfinite(every_half)].astype(np.float32))
    yield case("Cast", np.append((finite[1:] + finite[:-1]) / 2, np.float32([65519, 65520])), DstT=np.float16)
    yield case("Cast", np.float32([1 + 2**-8, 1 + 3 * 2**-8, 3.4e38]), DstT=BFLOAT16)
    yield case("Cast", np.float32(1.999), DstT=BFLOAT16, Truncate=True, declines=True)


DIVISIONS = "Div FloorDiv FloorMod Mod TruncateDiv TruncateMod".split()
ARITHMETIC = "Add AddV2 Atan2 DivNoNan Maximum Minimum Mul MulNoNan Pow RealDiv SquaredDifference Sub".split()
COMPARISONS = "Equal Greater GreaterEqual Less LessEqual NotEqual".split()
LOGIC = "BitwiseAnd BitwiseOr BitwiseXor LeftShift LogicalAnd LogicalOr RightShift".split()


def undefined_pairs(op, x, y):
    is_integer = x.dtype.type in INTEGERS
    if op in DIVISIONS and is_integer:
        return (y == 0) | ((x == np.iinfo(x.dtype).min) & (y.astype(np.float64) == -1))
    if op in ("Maximum", "Minimum"):
        return (x == y) & (is_negative_zero(x) != is_negative_zero(y))
    if op.endswith("Shift"):
        return (y < 0) | (y >= 8 * x.itemsize)
    return (y < 0) & (op == "Pow" and is_integer)


def binary(rng):
    for op, dtype in itertools.product(DIVISIONS + ARITHMETIC + COMPARISONS + LOGIC, [*NUMBERS, np.bool_]):
        if not accepts(op, dtype):
            continue
        x, y = (np.append(grid, sample(rng, dtype, 61)) for grid in np.meshgrid(edges(dtype), edges(dtype)))
        undefined = undefined_pairs(op, x, y)
        yield case(op, x[~undefined], y[~undefined], places=4 * (op in ("Pow", "Atan2")))
        if undefined.any():
            yield from (case(op, x[undefined][i], y[undefined][i], declines=True) for i in (0, -1))
    yield case("Mul", np.float32(1e-30), np.float32(1e-10), declines=True)
    yield case("Greater", np.float32(1e-40), np.float32(0), declines=True)
    yield case("FloorDiv", np.float32(-1e-30), np.float32(1e10), declines=True)


def broadcasts(rng):
    shapes = [(), (1,), (3,), (2, 1), (2, 3), (0, 3), (4, 1, 3), (1, 2, 1), (4,)]
    for left, right in itertools.product(shapes, repeat=2):
        yield case("Sub", sample(rng, np.float32, *left), sample(rng, np.float32, *right))
        yield case("BroadcastArgs", list(left), list(right))
        yield case("BroadcastGradientArgs", list(left), list(right))
        yield case("BroadcastTo", sample(rng, np.int16, *left), list(right))
        flags, x, y = (
            sample(rng, np.bool_, *left),
            sample(rng, np.int64, *right),
            sample(rng, np.int64, *right),
        )
        yield case("Select", flags, x, y)
        yield case("SelectV2", flags, x, np.int64(5))
    yield case("Sub", sample(rng, np.int32, *[2, 1] * 3), sample(rng, np.int32, *[1, 2] * 3))
    # Large enough for several threads.
    yield case("Mul", sample(rng, np.float32, 3, 3, 300, 211), sample(rng, np.float32, 211))
    yield case("AddV2", sample(rng, np.float16, 3, 3, 211, 300), sample(rng, np.float16, 211, 1))
    for shape, size in itertools.product([(3,), (2, 3, 4), (2, 3, 2, 4)], [1, 3, 4]):
        x, bias = sample(rng, np.float32, *shape), sample(rng, np.float32, size)
        yield from (case("BiasAdd", x, bias, data_format=layout) for layout in ("NHWC", "NCHW"))


# ---- Ops that accumulate


def reductions(rng):
    axes_lists = [[], 0, [-1], [2, 0], [0, 1, 2], [3], [1, 1]]
    for op, dtype in itertools.product("Sum Mean Prod Max Min All Any".split(), [*NUMBERS, np.bool_]):
        if not accepts(op, dtype):
            continue
        x = sample(rng, dtype, 3, 1, 5)
        if op in ("Sum", "Mean", "Prod") and dtype in FLOATS:
            x = rng.integers(1, 4, x.shape).astype(dtype) if op == "Prod" else np.abs(x)
        order_matters = op in ("Sum", "Mean", "Prod") and dtype in (np.float16, BFLOAT16)
        if order_matters or (op == "Mean" and dtype not in FULL_FLOATS + INDICES):
            yield case(op, x, [0], declines=True)
            continue
        for axes in axes_lists if dtype in (np.float32, np.int32, np.bool_) else [[2, 0]]:
            yield case(op, x, axes, keep_dims=bool(rng.integers(2)), places=4 * (op in ("Sum", "Mean")))
    yield case("Sum", np.float32([[np.inf, 1], [np.inf, -np.inf], [np.nan, 0]]), 1)
    yield case("Sum", np.float32([[-0.0]]), 1)
    yield from (case(op, np.zeros((2, 0), np.int32), 1) for op in ("Sum", "Prod"))
    yield from (case(op, np.zeros((2, 0), bool), 1) for op in ("All", "Any"))
    yield case("Prod", np.float32([1e30, 1e30, 1e-30]), 0, declines=True)
    for op, x in itertools.product(["Max", "Min", "ArgMax", "ArgMin"], [[1, np.nan], [0.0, -0.0], []]):
        yield case(op, np.float32(x), 0, declines=True)
    for op, dtype, axis in itertools.product(
        ["ArgMax", "ArgMin"], [np.float32, np.float16, np.uint8], [0, -1, 2]
    ):
        yield case(op, rng.integers(0, 3, (9, 20)).astype(dtype), axis, output_type=INDICES[axis % 2])
    for axis, exclusive, reverse in itertools.product([0, 1, -1, 3], [False, True], [False, True]):
        yield case("Cumsum", sample(rng, np.int32, 2, 3, 4), axis, exclusive=exclusive, reverse=reverse)


def sums_and_products(rng):
    for dtype in FULL_FLOATS + INTEGERS:
        yield case("AddN", tuple(np.abs(sample(rng, dtype, 2, 3)) for _ in range(3)), places=2)
    yield case("AddN", (np.float32([1, 2]), np.float32([1])))
    for dtype, flip_a, flip_b in itertools.product(FULL_FLOATS + INDICES, [False, True], [False, True]):
        a, b = np.abs(sample(rng, dtype, 3, 5)), np.abs(sample(rng, dtype, 5, 4))
        yield case(
            "MatMul",
            a.T if flip_a else a,
            b.T if flip_b else b,
            transpose_a=flip_a,
            transpose_b=flip_b,
            places=4,
        )
    for left, right in [((2, 0), (0, 3)), ((0, 2), (2, 3)), ((2, 3), (2, 3)), ((3,), (3, 1))]:
        yield case("MatMul", sample(rng, np.float32, *left), sample(rng, np.float32, *right))


# ---- Ops that move elements


def moves(rng):
    for dtype in ONE_OF_EACH_WIDTH:
        x, scalar = sample(rng, dtype, 2, 3, 4), sample(rng, dtype)
        yield from (
            case(op, x) for op in "Identity PreventGradient Rank Shape Size Snapshot StopGradient".split()
        )
        yield case("ZerosLike", x)
        yield case("IdentityN", (x, scalar))
        yield case("ShapeN", (x, scalar), out_type=np.int64)
        yield case("Transpose", x, [2, 0, 1])
        yield case("ReverseV2", x, [0, -1])
        yield case("Slice", x, [1, 0, 1], [1, -1, 2])
        yield case("ConcatV2", (x, sample(rng, dtype, 2, 1, 4), sample(rng, dtype, 2, 0, 4)), -2)
        yield case("Pack", (x, x[::-1]), axis=-1)
        yield case("Unpack", x, num=3, axis=1)
        yield case("Gather", x, [[1, 0, 1]])
        yield case("Tile", x, [2, 1, 3])
        yield case("Pad", x, [[0, 1], [2, 0], [1, 1]])
        yield case("PadV2", x, [[1, 0], [0, 0], [0, 2]], scalar)
        yield case("Fill", [2, 3], scalar)
        yield case("OneHot", [[0, 2], [-1, 3]], 3, scalar, sample(rng, dtype), axis=1)
        yield case("SelectV2", sample(rng, np.bool_, 3, 1), x, scalar)
    yield from (case("OnesLike", sample(rng, dtype, 2, 3)) for dtype in [*NUMBERS, np.bool_])

    x = sample(rng, np.float32, 2, 1, 6)
    for axis in range(-5, 5):
        yield case("ExpandDims", x, axis)
        yield case("Squeeze", x, axis=[axis])
        yield case("Concat", axis, (x, x[:, :, :2]))
        yield case("ConcatOffset", axis, ([2, 1, 6], [2, 1, 3], [2, 1, 4]))
        yield case("Pack", (x, -x), axis=axis)
        yield case("Unpack", x, num=2, axis=axis)
        yield case("Split", axis, x, num_split=2)
        yield case("ReverseV2", x, [axis, 0])
        yield case("GatherV2", x, [1, 0], axis)
        yield case("OneHot", [1, 0, 1], 2, 7, 9, axis=axis)
    yield case("Squeeze", x)
    yield case("Pack", (x, x[0]))
    yield from (case("EnsureShape", x, shape=shape) for shape in ([2, None, 6], [2, 1, 5], [2, 1]))
    yield from (
        case("SplitV", x, sizes, 2, num_split=3) for sizes in ([1, -1, 2], [0, 6, 0], [1, 1, 1], [-1, -1, 2])
    )
    yield from (
        case("Slice", x, [0, 0, begin], [2, 1, size]) for begin in (-1, 0, 6, 7) for size in (-2, -1, 0, 6)
    )
    yield from (case("Tile", x, multiples) for multiples in ([0, 1, 2], [1, -1, 1], [2, 2]))
    yield from (case("Pad", x, amounts) for amounts in ([[0, 0]] * 3, [[0, -1]] * 3, [[1, 1]] * 2))
    yield from (case("Fill", dims, 1) for dims in ([], [0, 2], [-1]))
    yield from (case("GatherV2", x, index, 2) for index in (-1, 5, 6, []))
    yield from (case("GatherV2", x, [[5, 0], [2, 2]], 2, batch_dims=count) for count in (-1, 1, 2))
    for order in ([], [0], [2, 0, 1], [0, 0, 1], [0, 1, 3]):
        yield case("InvertPermutation", order)
        yield case("Transpose", x, order)
    for shape, target in itertools.product(
        [(2, 6), (0, 6), ()], [[], [-1], [3, -1], [0, -1], [5, -1], [-1, -1], [4, 3]]
    ):
        yield case("Reshape", sample(rng, np.float32, *shape), target)
    yield case("ListDiff", [5, 1, 3, 1, 4], [3, 9, 5])
    rows = sample(rng, np.float32, 5, 2)
    yield case("DynamicStitch", ([2, 0], 1, [[3, 0]]), (rows[:2], rows[2], rows[None, 3:]))
    yield case("DynamicStitch", ([0, 1], [-1]), (rows[:2], rows[:1]))
    yield case("DynamicStitch", ([0, 0, 2],), (rows[:3],), declines=True)


def large_moves(rng):
    x = sample(rng, np.float32, 3, 2, 331, 290)
    yield case("Transpose", x, [3, 2, 0, 1])
    yield case("ConcatV2", (x[..., :7], x[..., 7:]), 3)
    for order in itertools.permutations(range(4)):
        yield case("Transpose", sample(rng, np.int16, 2, 35, 3, 33), list(order))


def strided_slices(rng):
    x = sample(rng, np.int16, 4, 1, 5)
    for _ in range(400):
        count = rng.integers(1, 5)
        begin, end = rng.integers(-6, 7, (2, count)).tolist()
        steps = rng.choice([-3, -1, 0, 1, 2, 2**31 - 1], count, p=[0.1, 0.2, 0.02, 0.5, 0.15, 0.03]).tolist()
        odds = {"begin": 0.5, "end": 0.5, "ellipsis": 0.15, "new_axis": 0.2, "shrink_axis": 0.15}
        masks = {
            f"{name}_mask": sum(1 << i for i in range(count) if rng.random() < p) for name, p in odds.items()
        }
        yield case("StridedSlice", x, begin, end, steps, **masks)


def ranges(_):
    bounds = [(0, 7, 2), (5, -4, -3), (3, 3, 1), (3, 3, -1), (0, 5, 0), (0, 5, -1), (5, 0, 1)]
    for dtype, numbers in itertools.product(FULL_FLOATS + INDICES, bounds):
        yield case("Range", *map(dtype, numbers))
    yield case("Range", *map(np.float32, (0.5, 3, 0.25)))
    yield case("Range", *map(np.float32, (0, 9, 0.1)), declines=True)
    yield case("Range", *map(np.float32, (0, np.inf, 1)))


def repeats(rng):
    """Constants that hold fewer values than elements, which is how `constant` writes these."""
    uniform, partial = np.full((3, 4), 2, np.float32), np.float32([1, 2, 3, *[4] * 9]).reshape(3, 4)
    for x in (uniform, partial):
        yield from (case("Sub", x, y) for y in (uniform, partial, np.float32(1), sample(rng, np.float32, 4)))
        yield case("Cast", x, DstT=np.int8)
        yield case("Transpose", x, [1, 0])
        yield case("Tile", x, [2, 2])
        yield case("Sum", x, 0)
        yield case("ConcatV2", (x, x), 1)
        yield case("Gather", x, [2, 0])
        yield case("Reshape", x, [2, 6])


def quantized(rng):
    """The range has a step that a float holds exactly, so a fused multiply-add changes nothing."""
    low, high = np.float32(-32), np.float32(31.75)
    for dtype in (tf.quint8, tf.qint8):
        codes = sample(rng, np.uint8, 3, 7).view(dtype.as_numpy_dtype)
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
            yield case("Dequantize", codes, low, high, mode=mode, places=1)
        tiny = np.finfo(np.float32).tiny
        yield case("Dequantize", codes, np.float32(0), tiny, mode="MIN_FIRST", declines=True)


FAMILIES = [
    unary,
    casts,
    binary,
    broadcasts,
    reductions,
    sums_and_products,
    moves,
    large_moves,
    strided_slices,
]
FAMILIES += [ranges, repeats, quantized]


# ---- Running the cases


def runs_in_tensorflow(case):
    names = [argument.name for argument in op_def_registry.get(case.op).input_arg]
    tensors = [list(map(tf.constant, x)) if isinstance(x, tuple) else tf.constant(x) for x in case.inputs]
    renamed = {"Split": {"split_dim": "axis"}, "SplitV": {"split_dim": "axis"}, "ExpandDims": {"dim": "axis"}}
    renamed |= dict.fromkeys("Sum Mean Prod Max Min All Any".split(), {"reduction_indices": "axis"})
    renamed |= {"Select": {"t": "x", "e": "y"}}
    names = [renamed.get(case.op, {}).get(name, name) for name in names]
    try:
        getattr(tf.raw_ops, case.op)(**dict(zip(names, tensors, strict=True)), **case.attrs)
    except tf.errors.OpError:
        return False
    return True


def difference(want, got, case):
    """Where two tensors differ, in words, or nothing."""
    want = np.asarray(want, object if isinstance(want, bytes) else None)
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        return f"{got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    same = np.asarray(want == got)
    if want.dtype.type in FLOATS:
        tolerance = case.places * LAST_PLACE[want.dtype.type]
        want, got = want.astype(np.float64), got.astype(np.float64)
        # Near their zeros, TensorFlow's sine and cosine are accurate only in absolute terms.
        floor = tolerance * (case.op in ("Sin", "Cos"))
        same = np.isclose(got, want, rtol=tolerance, atol=floor, equal_nan=True)
        same &= is_negative_zero(want) == is_negative_zero(got)
    return "" if same.all() else f"{got[~same][:6]}, not {want[~same][:6]} at {np.flatnonzero(~same)[:6]}"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_tensorflow(grapnel, family):
    cases = {f"case{i}": each for i, each in enumerate(family(np.random.default_rng(1)))}
    graph = reference.v1.GraphDef()
    outputs = {name: add_case(graph, name, each) for name, each in cases.items()}
    fetches = [",".join(names) for names in outputs.values()]
    flags = ["--passes=constant_folding", "--set=constant_folding.max_growth_bytes=1000000"]
    nodes = {node.name: node for node in grapnel.optimize(graph, *flags, fetches=fetches).node}

    folded = {name for name in cases if name not in nodes or nodes[name].op == "Const"}
    wrong = [f"folded {cases[name]}" for name in folded if cases[name].declines]
    left = [each for name, each in cases.items() if name not in folded and not each.declines]
    wrong += [f"left {each}" for each in left if runs_in_tensorflow(each)]

    checked = {name for name in folded if not cases[name].declines}
    runnable = reference.v1.GraphDef(node=[node for node in graph.node if node.name.split("/")[0] in checked])
    runnable.versions.producer = tf.version.GRAPH_DEF_VERSION
    names = sorted(output for name in checked for output in outputs[name])
    for name, want in zip(names, reference.run(runnable, [f"{name}:0" for name in names]), strict=True):
        each = cases[name.split("/")[0]]
        if found := difference(want, tf.make_ndarray(nodes[name].attr["value"].tensor), each):
            wrong.append(f"{found} from {each}")
    assert checked
    assert not wrong, "\n".join(wrong)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_evaluator_has_cases(grapnel):
    tested = {
        each.op for family in FAMILIES for each in family(np.random.default_rng(1)) if not each.declines
    }
    listed = json.loads(grapnel.call("plugins", "--json"))
    assert tested == {
        op for handler in listed["handlers"] if handler["kind"] == "evaluator" for op in handler["ops"]
    }
