"""arithmetic_simplification gives TensorFlow's own bits, on edge values and on random chains."""

import itertools
import random

import numpy as np
import pytest
import tensorflow as tf
from reference import assert_same, count_ops, run, v1

raw = tf.raw_ops
FLOATS = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 0.3, -0.3, 2.5, -7.5, 6.0]
INTEGERS = [0, 1, -1, 2, -7, 127, 128, 255, 32767, 2**24 + 1, 2**31 - 1, -(2**31)]


class Graph:
    """Collects the feeds and results of one graph."""

    def __init__(self):
        self.graph, self.feeds, self.fetches = tf.Graph(), {}, []

    def feed(self, value, open_batch=False):
        value = np.asarray(value)
        tensor = v1.placeholder(value.dtype, [None, *value.shape[1:]] if open_batch else value.shape)
        self.feeds[tensor.name] = value
        return tensor

    def fetch(self, *tensors):
        self.fetches += [tf.identity(tensor).name for tensor in tensors]

    def check(self, grapnel):
        """The counters of the rules that fired."""
        before = self.graph.as_graph_def()
        after = grapnel.optimize(before, "--passes", "arithmetic_simplification", fetches=self.fetches)
        counters = set(grapnel.report["steps"][0]["counters"])
        names = {node.name + ":0" for node in after.node}
        feeds = {name: value for name, value in self.feeds.items() if name in names}
        assert_same(run(before, self.fetches, self.feeds), run(after, self.fetches, feeds))
        assert work(after) <= work(before)
        again = grapnel.optimize(after, "--passes", "arithmetic_simplification", fetches=self.fetches)
        assert again == after
        return counters


def work(graph):
    return sum(count for op, count in count_ops(graph).items() if op != "Const")


@pytest.fixture
def g():
    built = Graph()
    with built.graph.as_default():
        yield built


def edge_values(dtype):
    values = np.array(FLOATS if dtype.is_floating else INTEGERS)
    return values.astype(dtype.as_numpy_dtype)


@pytest.mark.parametrize(
    "dtype", [tf.float32, tf.float64, tf.float16, tf.bfloat16, tf.int32, tf.int64], ids=str
)
def test_algebra_on_edge_values(grapnel, g, dtype):
    values = edge_values(dtype)
    x, y, z = (g.feed(axis) for axis in np.meshgrid(values, values, values))
    for number in (0.0, -0.0, 1.0, -1.0, 2.0):
        c = tf.constant(np.array(number).astype(dtype.as_numpy_dtype))
        g.fetch(x + c, c + x, x - c, c - x, x * c, c * x, -x * c)
        if dtype.is_floating:
            g.fetch(x / c, c / x, -x / c, c / -x)
        elif number > 0:
            g.fetch(x // c, raw.Div(x=x, y=c), raw.TruncateDiv(x=x, y=c), x**c)
    g.fetch(
        x + -y, -x + y, x - -y, -x * -y, z + -x * y, x * -y + z, -(x - y), tf.maximum(x, x), tf.minimum(x, x)
    )
    g.fetch(*(~compare(x, y) for compare in (tf.equal, tf.not_equal, tf.less, tf.less_equal, tf.greater)))
    g.fetch(
        tf.where(~g.feed(np.arange(12) % 2 == 0), x, y),
        tf.where(True, x, y),
        tf.where(False, x, y),
        tf.where(x < z, y, y),
    )
    unary = [tf.negative, tf.abs, tf.square, tf.sign, tf.nn.relu, tf.nn.relu6]
    if dtype.is_floating:
        unary += [tf.floor, tf.math.ceil, tf.round, *([tf.math.rint] if dtype.size > 2 else [])]
        g.fetch(-x / -y, tf.minimum(tf.nn.relu(x), 6), tf.minimum(tf.constant(6, dtype), tf.nn.relu(x)))
    g.fetch(*(outer(inner(x)) for outer, inner in itertools.product(unary, repeat=2)))
    assert g.check(grapnel) >= {
        "neutral operands removed",
        "involutions cancelled",
        "negations merged into sums",
        "negated products subtracted",
        "negations cancelled in products",
        "negations merged into constants",
        "signs dropped under even functions",
        "idempotent ops removed",
        "repeated rectifiers removed",
        "comparisons inverted",
        "selections decided",
        "selections swapped",
        "equal operands merged",
        *(["capped rectifiers merged"] if dtype.is_floating else []),
    }


def test_every_pair_of_casts(grapnel, g):
    types = [tf.bool, tf.uint8, tf.int8, tf.int16, tf.uint32, tf.int32, tf.int64]
    types += [tf.float16, tf.bfloat16, tf.float32, tf.float64]
    for first in types:
        x = g.feed(edge_values(first))
        g.fetch(raw.Cast(x=x, DstT=first))
        for middle in types:
            cast = raw.Cast(x=x, DstT=middle)
            for last in types:
                # C++ leaves open what a float outside an integer's range becomes.
                if not any(a.is_floating and b.is_integer for a, b in ((first, middle), (middle, last))):
                    g.fetch(raw.Cast(x=cast, DstT=last))
    g.fetch(tf.bitcast(tf.bitcast(g.feed(edge_values(tf.float32)), tf.int32), tf.float32))
    assert g.check(grapnel) == {"no-op casts removed", "casts merged"}


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_transposes_into_products(grapnel, g, dtype):
    parts = np.random.default_rng(1).integers(-4, 5, (2, 2, 2, 3, 3))
    a, b = (
        g.feed((real + 1j * imaginary if dtype == np.complex64 else real).astype(dtype))
        for real, imaginary in parts
    )
    for first, second, flag in itertools.product([False, True], repeat=3):
        left, right = (
            tf.transpose(a, [0, 2, 1], conjugate=first),
            tf.transpose(b, [0, 2, 1], conjugate=second),
        )
        g.fetch(raw.BatchMatMulV2(x=left, y=right, adj_x=flag, adj_y=not flag) + 100)
        left, right = tf.transpose(a[0], conjugate=first), tf.transpose(b[0], conjugate=second)
        g.fetch(raw.MatMul(a=left, b=right, transpose_a=flag, transpose_b=not flag) + 100)
        g.fetch(
            tf.transpose(
                tf.transpose(a, [0, 2, 1], conjugate=first), [int(flag), 2, 1 - flag], conjugate=second
            )
        )
    assert g.check(grapnel) >= {"transposes merged into products", "transposes merged"}


def test_reshapes_of_an_empty_batch(grapnel, g):
    x = g.feed(np.zeros((0, 3, 4), np.float32), open_batch=True)
    rows = tf.reshape(x, [-1, 4])
    g.fetch(tf.reshape(rows, [tf.shape(x)[0], -1]), tf.reshape(rows, [0, -1]), tf.reshape(rows, [-1, 12]))
    assert "reshapes merged" in g.check(grapnel)


def random_step(rng, x, shape):
    """One op, or a pair that may cancel, on a tensor whose shape at run time is `shape`."""
    rank = len(shape)
    axis, other = rng.randrange(rank), rng.randrange(rank)
    order = rng.sample(range(rank), rank)
    units = [at for at, size in enumerate(shape) if size == 1]
    begin = [rng.choice([0, 0, rng.randrange(size)]) for size in shape]
    margins = [[rng.choice([0, 0, 0, 1]) for _ in range(2)] for _ in shape]
    pointwise = rng.choice(
        [
            tf.nn.relu,
            tf.negative,
            lambda t: (2 * t) * tf.abs(t - 1),
            lambda t: t * np.arange(t.shape[-1] or 1),
        ]
    )
    reduce = rng.choice([tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_prod])
    wide = [3 if size == 1 else size for size in shape]

    def some_range(start, size):
        return slice(
            rng.choice([None, start, start - size]), rng.choice([None, size]), rng.choice([1] * 7 + [2])
        )

    def shuffled(parts):
        return rng.choice([parts, parts, parts[::-1]])

    steps = [
        lambda: tf.reshape(x, [shape[at] if at != axis else -1 for at in order]),
        lambda: tf.reshape(pointwise(tf.reshape(x, [-1])), shape),
        lambda: tf.expand_dims(x, axis),
        lambda: tf.squeeze(x, units[:1]) if units and rank > 1 else x,
        lambda: tf.transpose(x, order),
        lambda: tf.transpose(tf.transpose(x, order)),
        lambda: tf.transpose(pointwise(tf.transpose(x, order)), np.argsort(order)),
        lambda: tf.slice(x, begin, [rng.choice([-1, -1, 1]) for _ in shape]),
        lambda: x[tuple(map(some_range, begin, shape))],
        lambda: x[::-1],
        lambda: x[None],
        lambda: tf.pad(x, margins),
        lambda: tf.slice(tf.pad(x, margins), [before for before, _ in margins], shape),
        lambda: tf.tile(x, [rng.choice([1, 1, 1, 2]) for _ in shape]),
        lambda: tf.broadcast_to(x, wide) - np.ones(rng.choice([wide, [1]]), np.float32),
        lambda: tf.reverse(tf.reverse(x, [axis]), [other]),
        lambda: raw.GatherV2(params=x, indices=shuffled(list(range(shape[axis]))), axis=axis),
        lambda: reduce(x, units[:1], keepdims=rank == 1 or rng.random() < 0.5),
        lambda: tf.expand_dims(tf.reduce_any(x > 0, axis), min(other, rank - 1)),
        lambda: tf.concat(shuffled(tf.split(x, shape[axis], axis)), other),
        lambda: tf.stack(shuffled(tf.unstack(x, shape[axis], axis)), other),
        lambda: tf.split(tf.concat([x, -x], axis), [shape[axis]] * 2, axis)[1],
        lambda: tf.unstack(tf.stack([x, -x], axis), 2, axis)[1],
        lambda: tf.stack([x, -x])[rng.choice([0, 1, -1])],
        lambda: tf.concat([tf.concat([x, -x], -1), x[..., :0], x], rank - 1),
        lambda: raw.AddN(inputs=[x]),
    ]  # fmt: skip
    return tf.cast(rng.choice(steps)(), tf.float32)


def test_random_chains_of_layout_ops(grapnel, g):
    rng = random.Random(7)
    for _ in range(250):
        shape = [rng.choice([1, 1, 2, 3]) for _ in range(rng.randint(1, 3))]
        numbers = [*FLOATS, *range(10, 40)]
        value = np.array(rng.sample(numbers, int(np.prod(shape))), np.float32).reshape(shape)
        # The twin has whole shapes, so each step can choose arguments that fit.
        x, twin = g.feed(value, open_batch=rng.random() < 0.4), tf.constant(value)
        for _ in range(4):
            seed, sizes = rng.random(), twin.shape.as_list()
            if len(sizes) > 4:
                break
            x, twin = (random_step(random.Random(seed), tensor, sizes) for tensor in (x, twin))
        g.fetch(x)
    assert g.check(grapnel) >= {
        *(f"no-op {kind} removed" for kind in "reshapes transposes slices gathers tiles pads".split()),
        *(f"no-op {kind} removed" for kind in "reductions reversals splits".split()),
        "sums of one removed",
        "broadcasts made implicit",
        "reshapes merged",
        "reshapes around element-wise ops removed",
        "reshapes merged into reductions",
        "transposes merged",
        "transposes around element-wise ops removed",
        "slices and pads merged",
        "joins of splits removed",
        "splits of joins removed",
        "empty parts removed",
        "concatenations merged",
        "items taken from packs",
    }
