"""Operation counts equal Grappler's where it is right, and loops count as often as they run."""

import pytest
import reference
import tensorflow as tf
from reference import grappler, run, v1

raw = tf.raw_ops
IMAGE, FILTER, GRADIENT = [4, 33, 33, 16], [3, 3, 16, 8], [4, 17, 17, 8]
STRIDED = {"strides": [1, 2, 2, 1], "padding": "SAME"}


def x(*shape, dtype=tf.float32):
    return v1.placeholder(dtype, shape)


COUNTED_ALIKE = {
    "conv": lambda: raw.Conv2D(input=x(*IMAGE), filter=x(*FILTER), **STRIDED),
    "conv_valid": lambda: tf.nn.conv2d(x(*IMAGE), x(*FILTER), 3, "VALID"),
    "conv_nchw": lambda: tf.nn.conv2d(x(4, 16, 33, 33), x(*FILTER), 2, "SAME", "NCHW"),
    "conv_input": lambda: raw.Conv2DBackpropInput(
        input_sizes=IMAGE, filter=x(*FILTER), out_backprop=x(*GRADIENT), **STRIDED
    ),
    "conv_filter": lambda: raw.Conv2DBackpropFilter(
        input=x(*IMAGE), filter_sizes=FILTER, out_backprop=x(*GRADIENT), **STRIDED
    ),
    "depthwise": lambda: raw.DepthwiseConv2dNative(input=x(*IMAGE), filter=x(*FILTER), **STRIDED),
    "matmul": lambda: tf.matmul(x(300, 100), x(200, 300), transpose_a=True, transpose_b=True),
    "sparse_matmul": lambda: raw.SparseMatMul(a=x(100, 300), b=x(300, 200), a_is_sparse=True),
    "batch_matmul": lambda: raw.BatchMatMulV2(x=x(3, 1, 50, 60), y=x(4, 70, 60), adj_y=True),
    "einsum": lambda: raw.Einsum(inputs=[x(8, 50, 60), x(60, 4, 20)], equation="abc,cde->abde"),
    "max_pool": lambda: tf.nn.max_pool2d(x(*IMAGE), 3, 2, "SAME"),
    "avg_pool": lambda: tf.nn.avg_pool2d(x(*IMAGE), 3, 2, "VALID"),
    "add": lambda: x(1000, 1) + x(1, 500),
    "relu": lambda: tf.nn.relu(x(1000, 500)),
    "add_n": lambda: tf.add_n([x(1000, 500) for _ in range(4)]),
    "sum": lambda: tf.reduce_sum(x(1000, 500), 1),
    "gather": lambda: tf.gather(x(100000, 500), x(300, dtype=tf.int32)),
    "slice": lambda: tf.slice(x(100000, 500), [0, 0], [300, 400]),
    "transpose": lambda: tf.transpose(x(1000, 500)),
}


def grappler_operations(graph, fetches):
    """By node. The device does one operation a nanosecond, and times are cut to microseconds."""
    name = "/job:localhost/replica:0/task:0/device:CPU:0"
    device = grappler.device(name, type="CPU", num_cores=1, frequency=1000, bandwidth=10**6)
    return {node.node: node.compute_time for node in grappler.costs(graph, fetches, device)[0]}


def test_counts_equal_grapplers(grapnel):
    with tf.Graph().as_default() as graph:
        nodes = {label: build().op.name for label, build in COUNTED_ALIKE.items()}
    theirs = grappler_operations(graph.as_graph_def(), nodes.values())
    ours = {
        node["name"]: node for node in grapnel.cost(graph.as_graph_def(), fetches=nodes.values())["nodes"]
    }
    assert not any(node["inaccurate"] for node in ours.values())
    assert {label: ours[name]["flops"] // 1000 * 1000 for label, name in nodes.items()} == {
        label: theirs[name] for label, name in nodes.items()
    }


@pytest.fixture(params=["functional", "switch_merge"])
def control_flow(request):
    with reference.control_flow(request.param == "functional"):
        yield


@pytest.mark.usefixtures("control_flow")
@pytest.mark.parametrize(
    ("start", "more", "step", "limit"),
    [
        (0, lambda i: i < 10, lambda i: i + 1, None),
        (1, lambda i: i <= 10, lambda i: 3 + i, None),
        (20, lambda i: i > 5, lambda i: i - 4, None),
        (0, lambda i: i < 10, lambda i: i + 1, 6),
        (7, lambda i: i < 7, lambda i: i + 1, None),
    ],
)
def test_loops_count_their_trips(grapnel, start, more, step, limit):
    with tf.Graph().as_default() as graph:
        square = tf.zeros([100, 100])
        variables = (start, 0, square)
        _, trips, product = tf.while_loop(
            lambda i, n, m: more(i),
            lambda i, n, m: (step(i), n + 1, m @ m),
            variables,
            maximum_iterations=limit,
        )
    cost = grapnel.cost(graph.as_graph_def(), fetches=[product.name])
    assert not cost["inaccurate"]
    assert round(cost["flops"] / (2 * 100**3)) == run(graph.as_graph_def(), [trips.name])[0]


@pytest.mark.usefixtures("control_flow")
def test_a_loop_that_its_data_ends_is_inaccurate(grapnel):
    with tf.Graph().as_default() as graph:
        _, value = tf.while_loop(lambda i, v: (i < 10) & (v < 5), lambda i, v: (i + 1, v * 2), [0, x()])
    assert grapnel.cost(graph.as_graph_def(), fetches=[value.name])["inaccurate"]
