"""Seeded cases for each family of kernels. Each function takes a `Draw` and yields cases."""

import itertools

import numpy as np
import tensorflow as tf
from op_cases import BFLOAT16, FULL_FLOATS, case, sample

F32 = np.float32
SPECIAL = F32([0, -0.0, 1, -1, 6, 7, 1e-5, -30, 30, -100, 100, 1e30, -1e30, np.inf, -np.inf, np.nan])
QINT8, QUINT8, QINT16, QUINT16, QINT32 = (
    each.as_numpy_dtype for each in (tf.qint8, tf.quint8, tf.qint16, tf.quint16, tf.qint32)
)


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def __call__(self, *shape, dtype=F32):
        if dtype in (np.int32, np.int64):
            return self.ints(-9, 10, *shape).astype(dtype)
        return sample(self.rng, dtype, *shape)

    def ints(self, low, high, *shape):
        return np.asarray(self.rng.integers(low, high, shape), np.int32)

    def sizes(self, low, high, count):
        return self.ints(low, high, count).tolist()

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flags(self, *names):
        return {name: self.pick(False, True) for name in names}


def bad(op, *inputs, **attrs):
    return case(op, *inputs, declines=True, **attrs)


def text(value):
    return np.array(value, object)


def longs(value):
    return np.array(value, np.int64)


def products(draw):
    for dtype in [F32] * 8 + [np.float64, np.float16, BFLOAT16, np.int32, np.int64]:
        m, k, n = (draw.pick(1, 2, 7, 33, 300 if dtype is F32 else 5) for _ in range(3))
        flip_a, flip_b = draw.flags("a", "b").values()
        a, b = (k, m) if flip_a else (m, k), (n, k) if flip_b else (k, n)
        yield case(
            "MatMul", draw(*a, dtype=dtype), draw(*b, dtype=dtype), transpose_a=flip_a, transpose_b=flip_b
        )
        x, y = draw(2, 1, *a, dtype=dtype), draw(3, *b, dtype=dtype)
        yield case("BatchMatMulV2", x, y, adj_x=flip_a, adj_y=flip_b)
    yield case("MatMul", draw(520, 40), draw(40, 1100))
    yield case("MatMul", draw(2, 0), draw(0, 3))
    yield case("BatchMatMul", draw(2, 3, 4), draw(2, 4, 5))
    yield case("BatchMatMulV3", draw(2, 3, 4, dtype=np.int8), draw(4, 5, dtype=np.int8), Tout=tf.int32)
    for equation, *shapes in [
        ("abc,cde->abde", (2, 3, 4), (4, 5, 2)),
        ("aecd,abcd->acbe", (2, 3, 4, 5), (2, 6, 4, 5)),
        ("...ij,...jk->k...i", (2, 1, 3, 4), (5, 4, 2)),
        ("ii,j->ji", (3, 3), (2,)),
        ("ab,cd->", (2, 3), (4, 2)),
        ("a...b->...a", (2, 3, 4, 5)),
        ("ab,bc->ac", (2, 0), (0, 3)),
    ]:
        yield case("Einsum", tuple(draw(*shape) for shape in shapes), equation=equation)
    a, b, bias = draw(3, 4), draw(4, 5), draw(5)
    for name, function in {
        "Relu": tf.nn.relu,
        "Elu": tf.nn.elu,
        "LeakyRelu": tf.nn.leaky_relu,
        "GeluExact": tf.nn.gelu,
        "GeluApproximate": lambda x: tf.nn.gelu(x, True),
    }.items():
        want = function(a @ b + bias)
        yield case("_FusedMatMul", a, b, (bias,), fused_ops=["BiasAdd", name], peer=lambda want=want: [want])
    yield bad("MatMul", draw(2, 3), draw(4, 2))
    yield bad("BatchMatMulV2", draw(2, 2, 3), draw(3, 3, 2))
    yield bad("Einsum", (draw(2, 3), draw(4, 2)), equation="ab,bc->ac")


def with_gradients(draw, op, x, w, **attrs):
    forward = case(op, x, w, **attrs)
    yield forward
    dy = draw(*getattr(tf.raw_ops, op)(input=x, filter=w, **attrs).shape, dtype=x.dtype.type)
    version = "V2" if op == "Conv3D" else ""
    yield case(f"{op}BackpropInput{version}", list(x.shape), w, dy, **attrs)
    yield case(f"{op}BackpropFilter{version}", x, list(w.shape), dy, **attrs)


def convolution(draw):
    for dtype in [F32] * 14 + [np.float64, np.float16]:
        x = draw(draw.pick(1, 2), *draw.sizes(5, 20, 2), draw.pick(1, 3, 8), dtype=dtype)
        w = draw(*draw.sizes(1, 5, 2), x.shape[3], draw.pick(1, 2, 9), dtype=dtype)
        attrs = {"padding": draw.pick("SAME", "VALID", "EXPLICIT")}
        if attrs["padding"] == "EXPLICIT":
            attrs["explicit_paddings"] = [0, 0, *draw.sizes(0, 2, 4), 0, 0]
        yield from with_gradients(draw, "Conv2D", x, w, strides=[1, *draw.sizes(1, 4, 2), 1], **attrs)
        stride, padding = draw.pick(1, 2), draw.pick("SAME", "VALID")
        attrs = {"strides": [1, stride, stride, 1], "padding": padding}
        yield from with_gradients(draw, "DepthwiseConv2dNative", x, w, **attrs)
    same = {"strides": [1, 1, 1, 1], "padding": "SAME"}
    yield from with_gradients(draw, "Conv2D", draw(2, 40, 40, 24), draw(3, 3, 24, 40), **same)
    yield from with_gradients(draw, "Conv2D", draw(1, 7, 7, 16), draw(1, 1, 16, 400), **same)
    for padding in ("SAME", "VALID"):
        x, w = draw(2, 4, 6, 5, 2), draw(2, 3, 1, 2, 3)
        yield from with_gradients(draw, "Conv3D", x, w, strides=[1, 1, 2, 3, 1], padding=padding)
    x, w, bias = draw(2, 9, 8, 6), draw(3, 2, 6, 4), draw(4)
    y = tf.nn.conv2d(x, w, 1, "SAME")
    yield case("Conv2D", x, w, dilations=[1, 2, 3, 1], **same)
    yield case("Conv2D", x, draw(3, 2, 3, 4), **same)
    yield case("Conv2D", x, draw(3, 2, 1, 12), **same)
    yield case("Conv2D", draw(1, 4, 4, 2, dtype=np.int32), draw(2, 2, 2, 2, dtype=np.int32), **same)
    yield case("Conv2D", draw(0, 4, 4, 6), w, **same)
    yield case("Conv2DBackpropInput", [9, 8], w, y.numpy(), **same)
    first = (0, 3, 1, 2)
    yield case(
        "Conv2D", x.transpose(first), w, data_format="NCHW", peer=lambda: [tf.transpose(y, first)], **same
    )
    mean, variance = draw(4), np.abs(draw(4))
    normalized = tf.nn.relu6(tf.nn.batch_normalization(y, mean, variance, bias, bias, 1e-4))
    for ops, args, want in [
        (["BiasAdd", "Add", "Relu"], (bias, y.numpy()), tf.nn.relu(y + bias + y)),
        (["FusedBatchNorm", "Relu6"], (bias, bias, mean, variance), normalized),
    ]:
        fused = {"fused_ops": ops, "num_args": len(args), "peer": lambda want=want: [want]}
        yield case("_FusedConv2D", x, w, args, (), **fused, **same)
    wide, depthwise = draw(24), tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME")
    fused = {"fused_ops": ["BiasAdd"], "peer": lambda: [depthwise + wide]}
    yield case("_FusedDepthwiseConv2dNative", x, w, (wide,), **fused, **same)
    yield case(
        "FusedPadConv2D",
        x[:1],
        [[0, 0], [1, 2], [2, 0], [0, 0]],
        w,
        mode="REFLECT",
        strides=[1] * 4,
        padding="VALID",
    )
    yield case("ExtractImagePatches", x, ksizes=[1, 2, 3, 1], rates=[1, 2, 1, 1], **same)
    yield bad("Conv2D", x, draw(3, 2, 4, 4), **same)
    yield bad("Conv2D", x, draw(12, 2, 6, 4), strides=[1] * 4, padding="VALID")
    yield bad("Conv2DBackpropInput", [2, 9, 9, 6], w, y.numpy(), **same)


def pooling(draw):
    for rank, dtype in [(2, F32)] * 10 + [(2, np.float64), (2, np.float16), (3, F32), (3, F32)]:
        x = draw(2, *draw.sizes(4, 10, rank), draw.pick(1, 5, 17), dtype=dtype)
        ksize, strides = ([1, *draw.sizes(1, 4, rank), 1] for _ in range(2))
        padding = draw.pick("SAME", "VALID")
        attrs, suffix = {"ksize": ksize, "strides": strides, "padding": padding}, "3D" * (rank == 3)
        yield from (case(op + suffix, x, **attrs) for op in ("MaxPool", "AvgPool"))
        if dtype is not F32:
            continue
        y = tf.nn.max_pool(x, ksize, strides, padding).numpy()
        yield case(f"MaxPool{suffix}Grad", x, y, draw(*y.shape), **attrs)
        yield case(f"AvgPool{suffix}Grad", list(x.shape), draw(*y.shape), **attrs)
        if rank == 2:
            yield case("MaxPoolV2", x, ksize, strides, padding=padding)
            yield case("MaxPoolGradV2", x, y, draw(*y.shape), ksize, strides, padding=padding)
            yield case("MaxPoolWithArgmax", x, **attrs, **draw.flags("include_batch_in_index"))
    attrs = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1]}
    yield case("MaxPool", draw(1, 6, 6, 2, dtype=np.int32), padding="SAME", **attrs)
    yield case(
        "MaxPool", draw(1, 6, 6, 2), padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0], **attrs
    )
    yield bad("AvgPool", draw(6, 6, 2), padding="SAME", **attrs)


def normalization(draw):
    for version, training, layout in itertools.product(["", "V2", "V3"], [False, True], ["NHWC", "NCHW"]):
        x = draw(2, 4, 3, 4)
        scale, offset, mean, variance = draw(4), draw(4), draw(4), np.abs(draw(4))
        attrs = {"is_training": training, "data_format": layout, "epsilon": 0.01}
        factor = draw.pick(1.0, 0.25) if training else 1.0
        yield case(
            "FusedBatchNorm" + version,
            x,
            scale,
            offset,
            mean,
            variance,
            exponential_avg_factor=factor,
            **attrs,
        )
        if training:
            axes = (0, 1, 2) if layout == "NHWC" else (0, 2, 3)
            mean, variance = x.mean(axes), x.var(axes)
        elif layout == "NCHW":
            continue
        more = [F32(0)] * (version == "V3")
        yield case("FusedBatchNormGrad" + version, draw(*x.shape), x, scale, mean, variance, *more, **attrs)
    y = tf.nn.batch_normalization(x, mean, variance, offset, scale, 0.01)
    attrs = {"variance_epsilon": 0.01, "scale_after_normalization": True}
    yield case(
        "BatchNormWithGlobalNormalization", x, mean, variance, offset, scale, peer=lambda: [y], **attrs
    )
    attrs = {"epsilon": 0.01, "is_training": False, "activation_mode": "Relu"}
    yield case(
        "_FusedBatchNormEx", x, scale, offset, mean, variance, (), peer=lambda: [tf.nn.relu(y)], **attrs
    )
    yield from (case("BiasAddGrad", draw(2, 3, 4, 5), data_format=layout) for layout in ("NHWC", "NCHW"))
    yield case("LRN", draw(2, 3, 3, 9), depth_radius=2, bias=2.0, alpha=0.1, beta=0.75)
    for op, dtype in itertools.product(["Softmax", "LogSoftmax"], [*FULL_FLOATS, np.float16]):
        yield case(op, draw(2, 3, draw.pick(1, 9, 70), dtype=dtype))
    yield case("Softmax", F32([[1000, 999, -1000], [-1e9, 0, -1e9]]))
    yield case("SoftmaxCrossEntropyWithLogits", draw(3, 5), np.abs(draw(3, 5)))
    yield case("SparseSoftmaxCrossEntropyWithLogits", draw(3, 5), [4, 0, 2])
    yield bad("SparseSoftmaxCrossEntropyWithLogits", draw(3, 5), [5, 0, 2])
    yield bad("FusedBatchNormV3", x, draw(3), offset, mean, variance, is_training=False)


def activations(draw):
    unary = "Acosh Asinh Atanh Cosh Elu Erf Erfc Exp LeakyRelu Lgamma Relu Relu6 Round Selu Sigmoid Sign"
    gradients = "Elu Inv LeakyRelu Reciprocal Relu6 Relu Rsqrt Selu Sigmoid Softplus Softsign Sqrt Tanh"
    for dtype in [*FULL_FLOATS, np.float16]:
        x, y = draw(3, 37, dtype=dtype), draw(3, 37, dtype=dtype)
        yield from (case(op, x) for op in f"{unary} Sinh Softplus Softsign Tanh".split())
        yield from (case(f"{op}Grad", x, y) for op in gradients.split())
        yield from (case(op, np.trunc(x), y[0]) for op in "Maximum Minimum Xdivy Xlog1py Xlogy".split())
    yield from (case(op, value) for op in ("Erf", "Exp", "Sigmoid", "Tanh") for value in SPECIAL)
    yield from (case(op, SPECIAL[:, None], SPECIAL[:7]) for op in ("Maximum", "Minimum"))
    yield case("Rint", F32([0.5, 1.5, -2.5, 2.6]))
    yield case("LeakyRelu", draw(9), alpha=1.5)
    yield case("ClipByValue", draw(3, 4), F32(-1), F32(0.5))
    yield case("ClipByValue", [1, 5, 9], [2, 2, 2], 6)
    yield case("BiasAddV1", draw(2, 3), draw(3))
    for op in ("CheckNumerics", "CheckNumericsV2"):
        yield case(op, draw(3), message="")
        yield bad(op, SPECIAL, message="")
    yield bad("ReluGrad", draw(3), draw(4))
    yield from (bad(f"{op}Grad", draw(2, 3), draw(3)) for op in ("Elu", "LeakyRelu", "Softplus", "Sqrt"))


def accumulation(draw):
    for op, dtype in itertools.product("Max Mean Min Prod Sum".split(), [F32] * 4 + [np.float64]):
        axes = [axis - draw.pick(0, 4) for axis in range(4) if draw.pick(False, True)]
        x = draw(*draw.sizes(1, 3, 2), *draw.sizes(1, 2 if op == "Prod" else 20, 2), dtype=dtype)
        yield case(op, x, axes, **draw.flags("keep_dims"))
    for op in "Max Mean Min Prod Sum".split():
        yield case(op, draw(2, 0), 1)
        yield case(op, F32([[1, np.nan, 2], [1, 2, np.inf]]), 1)
        yield case(op, draw(3, 4, dtype=np.float16), 0)
    for dtype, axis in itertools.product([F32, np.int64], [0, 1, -1]):
        x = draw(3, 4, 5, dtype=dtype)
        yield from (
            case(op, x, axis, output_type=draw.pick(tf.int32, tf.int64)) for op in ("ArgMax", "ArgMin")
        )
        yield from (case(op, x, axis, **draw.flags("exclusive", "reverse")) for op in ("Cumsum", "Cumprod"))
    terms = (draw(2, 3), draw(2, 3), draw(2, 3))
    yield case("AddN", terms)
    yield case("AccumulateNV2", terms, shape=[2, 3], peer=lambda: [sum(terms)])
    yield case("L2Loss", draw(3, 4))
    yield from (case("LinSpace", F32(-1), F32(2.5), count) for count in (1, 7))
    yield from (case("Range", *F32(ends)) for ends in ([0, 1, 0.1], [3, -2, -0.7], [1, 1, 1]))
    yield bad("Sum", draw(2, 3), 2)
    yield bad("ArgMax", draw(2, 0), 1)
    yield bad("Range", *F32([0, 1, -1]))


def rearranging(draw):
    for dtype in (F32, np.int64, np.uint8):
        x = draw(2, 4, 6, 8, dtype=dtype)
        for mode in ("REFLECT", "SYMMETRIC"):
            yield case("MirrorPad", x, [[1, 0], [3, 2], [0, 0], [0, 5]], mode=mode)
        yield case("Roll", x, [3, -7, 2], [1, -1, 1])
        yield case("ReverseSequence", x, longs([0, 6, 3, 1]), seq_dim=2, batch_dim=1)
        yield case("ReverseSequence", x, longs([0, 4, 3, 1, 2, 2]), seq_dim=1, batch_dim=2)
        yield case("SpaceToBatchND", x, [3, 2], [[1, 1], [0, 2]])
        yield case("SpaceToBatchND", x, [2], [[3, 1]])
        yield case("SpaceToBatch", x, [[1, 1], [0, 2]], block_size=2)
        yield case("BatchToSpaceND", draw(12, 2, 3, 2, dtype=dtype), [3, 2], [[1, 2], [0, 1]])
        yield case("BatchToSpace", draw(8, 2, 3, 2, dtype=dtype), [[1, 0], [0, 1]], block_size=2)
        yield from (case(op, x, block_size=2) for op in ("DepthToSpace", "SpaceToDepth"))
        yield from (case("MatrixBandPart", x, *longs(band)) for band in ([-1, 0], [1, 2]))
        yield from (case(op, x) for op in "DebugGradientIdentity DeepCopy GuaranteeConst".split())
        yield from (case(op, x[0]) for op in ("MatrixDiag", "MatrixDiagPart"))
        for version in ("V2", "V3"):
            yield case("MatrixDiag" + version, x[0, 0], 0, -1, -1, dtype(7))
            yield case("MatrixDiagPart" + version, x, 0, dtype(7))
        spec, masks = ([1, 0, 5], [0, 0, 0], [1, 1, -2]), {"shrink_axis_mask": 1, "ellipsis_mask": 2}
        yield case("StridedSliceGrad", list(x.shape), *spec, draw(4, 6, 3, dtype=dtype), **masks)
        yield case("TensorStridedSliceUpdate", x, *spec, draw(4, 6, 3, dtype=dtype), **masks)
    yield from (
        case("Bitcast", draw(3, 2, dtype=np.int32), type=to) for to in (tf.uint32, tf.uint8, tf.int64)
    )
    yield bad("MirrorPad", draw(3), [[3, 0]], mode="REFLECT")
    yield bad("SpaceToBatchND", draw(1, 5), [2], [[0, 0]])
    yield bad("BatchToSpaceND", draw(2, 2), [2], [[3, 2]])
    yield bad("ReverseSequence", draw(1, 2), longs([3]), seq_dim=1)


def scatter(draw):
    for dtype in (F32, np.int32):
        x, rows, pairs = draw(5, 4, 2, dtype=dtype), [[4], [0], [2]], [[[1, 3], [4, 0]], [[1, 3], [0, 0]]]
        yield from (
            case("GatherNd", x, indices) for indices in (rows, pairs, [1, 2, 1], np.zeros((2, 0), np.int32))
        )
        yield case("ScatterNd", pairs, draw(2, 2, 2, dtype=dtype), [5, 4, 2])
        for name in "Add Max Min Sub Update".split():
            yield case("TensorScatter" + name, x, rows, draw(3, 4, 2, dtype=dtype))
        for name in "Max Min Prod Sum".split():
            yield case("UnsortedSegment" + name, x, [3, -1, 0, 3, 0], 5)
            yield case("Segment" + name, x, [1, 1, 3, 4, 4])
        yield case("DynamicPartition", x, draw.ints(0, 3, 5, 4), num_partitions=4)
    x = draw(5, 3)
    yield case("SegmentMean", x, [1, 1, 3, 4, 4])
    for name in "Mean SqrtN Sum".split():
        yield case("SparseSegment" + name, x, [4, 0, 0, 2], [0, 2, 2, 2])
        yield case(f"SparseSegment{name}WithNumSegments", x, [4, 0, 0, 2], [0, 2, 2, 2], 5)
    yield from (case("Bincount", draw.ints(0, 7, 9), 5, weights) for weights in (draw(9), draw(0)))
    for binary in (False, True):
        yield case("DenseBincount", draw.ints(0, 7, 2, 9), 5, draw(0), binary_output=binary)
    yield bad("GatherNd", x, [[5]])
    yield bad("TensorScatterUpdate", x, [[-1]], draw(1, 3))
    yield bad("UnsortedSegmentSum", x, [0, 0, 0, 0, 2], 2)
    yield bad("SparseSegmentSum", x, [0, 1], [1, 0])


def sparse(draw):
    indices, shape = longs([[0, 1], [0, 3], [3, 0], [3, 2]]), longs([5, 4])
    for values, fill in [(draw(4), F32(7)), (text([b"a", b"b", b"", b"d"]), text(b"none"))]:
        yield case("SparseToDense", indices, shape, values, fill)
        yield case("SparseFillEmptyRows", indices[::-1], values, shape, fill)
        yield case("SparseReorder", indices[::-1], values, shape)
        yield case(
            "RaggedTensorToTensor",
            longs(-1),
            values,
            fill,
            (longs([0, 3, 3, 4]),),
            row_partition_types=["ROW_SPLITS"],
        )
        kinds = ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]
        yield case(
            "RaggedTensorToTensor",
            longs([-1, 2]),
            values,
            fill,
            (longs(4), longs([0, 0, 0, 2])),
            row_partition_types=kinds,
        )
    yield case("SparseToDense", [1, 3], [5], F32(1), F32(0))
    yield case("SparseFillEmptyRows", indices[:0], draw(0), shape, F32(1))
    yield case("SparseReshape", indices, shape, longs([2, -1, 5]))
    yield case("SparseTensorDenseMatMul", indices, draw(4), shape, draw(4, 3))
    yield case("SparseTensorDenseMatMul", indices, draw(4), shape, draw(3, 5), adjoint_a=True, adjoint_b=True)
    yield bad("SparseToDense", indices[::-1], shape, draw(4), F32(0))
    yield bad("SparseToDense", indices, longs([3, 4]), draw(4), F32(0))
    yield bad("SparseReshape", indices, shape, longs([3, -1]))


def searching(draw):
    for dtype in (F32, np.int32, np.int64):
        x = np.round(draw(3, 20, dtype=dtype))
        yield from (case("TopKV2", x, k) for k in (0, 1, 5, 20))
        yield case("TopK", x, k=3, peer=lambda x=x: tf.math.top_k(x, 3))
        yield case("Where", x)
        yield from (case(op, np.abs(x[0])) for op in ("Unique", "UniqueWithCounts"))
        yield case("Bucketize", x, boundaries=[-1, 0, 0.5, 3])
        yield from (case(op, np.sort(x), x[:, :7]) for op in ("LowerBound", "UpperBound"))
    yield case("Where", draw(2, 3, 4, dtype=np.bool_))
    yield bad("Where", np.True_)
    yield case("Unique", text([b"b", b"a", b"b", b""]), out_idx=tf.int64)
    yield case("InTopK", np.round(draw(9, 5)), draw.ints(0, 6, 9), k=2)
    yield case("InTopKV2", np.round(draw(9, 5)), draw.ints(0, 6, 9), 2)
    yield bad("TopKV2", draw(3), 4)


def images(draw):
    for mode in [{}, {"align_corners": True}, {"half_pixel_centers": True}] * 3:
        x, size = draw(2, *draw.sizes(1, 12, 2), draw.pick(1, 3)), draw.sizes(1, 20, 2)
        yield from (case(op, x, size, **mode) for op in ("ResizeBilinear", "ResizeNearestNeighbor"))
        yield case("ResizeBicubic", x, size, **mode)
        yield case("ResizeArea", x, size, align_corners="align_corners" in mode and min(x.shape[1:3]) > 1)
        dy = draw(2, *size, x.shape[3])
        yield case("ResizeBilinearGrad", dy, x, **mode)
        yield case("ResizeNearestNeighborGrad", dy, list(x.shape[1:3]), **mode)
    yield case("ResizeBilinear", draw(1, 3, 3, 2, dtype=np.uint8), [5, 4])
    for method, size in itertools.product(["bilinear", "nearest"], [[1, 4], [5, 3]]):
        boxes = draw(6, 4) / 4 + F32(0.5)
        yield case(
            "CropAndResize",
            draw(2, 7, 9, 2),
            boxes,
            draw.ints(0, 2, 6),
            size,
            method=method,
            extrapolation_value=3.0,
        )
    for most in (5, 60):
        given = draw(40, 4), np.round(draw(40), 1), most
        yield case("NonMaxSuppression", *given, iou_threshold=0.3)
        yield case("NonMaxSuppressionV2", *given, F32(0.2))
        yield case("NonMaxSuppressionV3", *given, F32(0.2), F32(0))
        yield case("NonMaxSuppressionV4", *given, F32(0.2), F32(0), pad_to_max_output_size=True)
        yield from (case("NonMaxSuppressionV5", *given, F32(0.2), F32(0.1), F32(sigma)) for sigma in (0, 0.5))
    yield case("NonMaxSuppressionV2", draw(9, 4), draw(9), 2**31 - 1, F32(0.5))
    for kinds, most in itertools.product([1, 3], [5, 30]):
        given = draw(2, 20, kinds, 4), draw(2, 20, 3), 4, most, F32(0.2), F32(0)
        yield case("CombinedNonMaxSuppression", *given, **draw.flags("pad_per_class", "clip_boxes"))
    yield bad("ResizeBilinear", draw(1, 3, 3, 2), [0, 4])
    yield bad("CropAndResize", draw(1, 3, 3, 2), draw(1, 4), [1], [2, 2])
    filters = "box gaussian keyscubic lanczos1 lanczos3 lanczos5 mitchellcubic triangle".split()
    for kind, antialias in itertools.product(filters, [False, True]):
        x, size = draw(2, *draw.sizes(1, 20, 2), draw.pick(1, 3)), draw.sizes(1, 20, 2)
        mode = {"kernel_type": kind, "antialias": antialias}
        yield case("ScaleAndTranslate", x, size, F32(size) / F32(x.shape[1:3]), F32([0, 0]), **mode)
        yield case("ScaleAndTranslate", x, size, np.abs(draw(2)) + F32(0.1), draw(2), **mode)
        # Samples fall on the edges of pixels and of the filter, and some of those pixels are not finite.
        x = draw(1, 24, 16, 1)
        x[0, 1, 2], x[0, 20, 15] = np.nan, np.inf
        yield case("ScaleAndTranslate", x, [14, 34], F32([0.5, 2]), F32([1, 0.5]), **mode)
    for dtype in (np.uint8, np.int64, np.float16, np.float64):
        yield case("ScaleAndTranslate", draw(1, 5, 4, 2, dtype=dtype), [3, 6], F32([0.6, 1.5]), F32([0, 0]))
    yield bad("ScaleAndTranslate", draw(1, 3, 3, 2), [2, 2], F32([1, 0]), F32([0, 0]))
    yield bad("ScaleAndTranslate", draw(1, 3, 3, 2), [2, 2], F32([1, 1]), F32([0, 0]), kernel_type="sinc")


def quantization(draw):
    def codes(dtype, *shape):
        return draw(*shape, dtype=dtype[0].type).view(dtype)

    for low, high in F32([(-3.1, 2.7), (0, 6), (-4, -0.5), (0.3, 5), (-1, 1)]):
        x = np.concatenate([draw(50, 4), np.linspace(low, high, 2044, dtype=F32).reshape(-1, 4)])
        lows, highs = low * F32([1, 0.5, 1, 1]), high * F32([1, 1, 0.7, 1])
        attrs = {"num_bits": draw.pick(4, 8, 8, 16), **draw.flags("narrow_range")}
        yield case("FakeQuantWithMinMaxArgs", x, min=float(low), max=float(high), **attrs)
        yield case("FakeQuantWithMinMaxVars", x, low, high, **attrs)
        yield case("FakeQuantWithMinMaxVarsPerChannel", x, lows, highs, **attrs)
        attrs = draw.flags("signed_input", "range_given", "narrow_range")
        yield case("QuantizeAndDequantizeV2", x, low, high, round_mode="HALF_UP", **attrs)
        yield case("QuantizeAndDequantizeV2", x, lows, highs, axis=1)
        yield case("QuantizeAndDequantizeV3", x, low, high, 5, **attrs)
        yield case("QuantizeAndDequantizeV4", x, low, high, **attrs)
        for mode, dtype in itertools.product(
            ["MIN_COMBINED", "MIN_FIRST", "SCALED"], [QINT8, QUINT8, QINT16]
        ):
            yield case("QuantizeV2", x[:50], low, high, T=dtype, mode=mode)
            yield case("Dequantize", codes(dtype, 40), low, high, mode=mode)
        yield case(
            "QuantizeV2", x[:50], lows, highs, T=QINT8, mode="SCALED", axis=1, round_mode="HALF_TO_EVEN"
        )
        yield case("Dequantize", codes(QINT8, 3, 4), lows, highs, mode="SCALED", axis=1, narrow_range=True)
        yield case(
            "QuantizedMatMul",
            codes(QUINT8, 3, 9),
            codes(QUINT8, 4, 9),
            low,
            high,
            F32(-2),
            F32(1),
            transpose_b=True,
        )
        yield case("QuantizedRelu", codes(QUINT8, 30), low, high)
        yield case("RequantizationRange", codes(QINT32, 30), low, high)
        yield case("Requantize", codes(QINT32, 300), low, high, F32(-2), F32(3), out_type=QUINT8)
    yield case("FakeQuantWithMinMaxVars", draw(3), F32(0), F32(0))
    yield bad("QuantizeV2", draw(3), F32(1), F32(0), T=QUINT8)


def signal(draw):
    for dtype, real in [(np.complex64, F32), (np.complex128, np.float64)]:
        x, y = ((draw(2, 6, 7) + 1j * draw(2, 6, 7)).astype(dtype) for _ in range(2))
        yield from (case(op, x, y[0]) for op in "Add AddV2 Mul RealDiv SquaredDifference Sub".split())
        yield from (case(op, x) for op in "Conj Exp Neg Reciprocal Sqrt Square FFT IFFT FFT2D IFFT2D".split())
        yield from (case(op, x, Tout=real) for op in "Angle ComplexAbs Imag Real".split())
        yield case("Complex", x.real, y.real, Tout=dtype)
        yield case("Cast", x.real, DstT=dtype)
        yield case("Cast", x, DstT=real)
        yield case("ConjugateTranspose", x, [2, 0, 1])
        yield from (case("RFFT", x.real, [length], Tcomplex=dtype) for length in (1, 4, 7))
        yield from (case("IRFFT", x, [length], Treal=real) for length in (8, 11, 12))
        yield case("RFFT2D", x.real, [5, 6], Tcomplex=dtype)
    yield case("IRFFT2D", tf.signal.rfft2d(draw(2, 5, 6)).numpy(), [5, 6])
    yield case("ConjugateTranspose", draw(2, 3), [1, 0])
    for squared in (False, True):
        yield case("AudioSpectrogram", draw(300, 2), window_size=48, stride=20, magnitude_squared=squared)
    yield case("Mfcc", np.abs(draw(2, 3, 257)), 16000)
    attrs = {"filterbank_channel_count": 10, "dct_coefficient_count": 10, "upper_frequency_limit": 3000.0}
    yield case("Mfcc", np.abs(draw(1, 3, 65)), 8000, **attrs)
    yield bad("RFFT", draw(4), [8])


def recurrent(draw):
    for peeps, clip in itertools.product([False, True], [-1.0, 0.5]):
        given = draw(2, 4), draw(2, 4), draw(7, 16) / 4, draw(4), draw(4), draw(4), draw(16)
        attrs = {"use_peephole": peeps, "cell_clip": clip}
        yield case("LSTMBlockCell", draw(2, 3), *given, **attrs)
        yield from (case(op, longs(5), draw(5, 2, 3), *given, **attrs) for op in ("BlockLSTM", "BlockLSTMV2"))
    yield bad("BlockLSTM", longs(5), draw(5, 2, 2), *given)


def decoding(draw):
    for width, merges in itertools.product([2, 5, 100], [False, True]):
        given = draw(12, 3, 5), [12, 7, 3]
        yield case("CTCBeamSearchDecoder", *given, beam_width=width, top_paths=2, merge_repeated=merges)
        yield case("CTCGreedyDecoder", *given, merge_repeated=merges, blank_index=draw.pick(-1, 0))
    yield bad("CTCGreedyDecoder", draw(2, 1, 3), [3])


def strings(draw):
    words = text([[b"", b" Two  words\t"], [b"a,b,,c" * 20, "\u00c4x".encode()]])
    yield from (case(op, words, words[0]) for op in ("Equal", "NotEqual"))
    yield from (case(op, words) for op in ("StringLength", "StringLower", "StringStrip"))
    yield case("StringToHashBucketFast", words, num_buckets=1000003)
    every_length = text([bytes(draw.ints(1, 256, length).tolist()) for length in range(26)])
    yield from (case("StringToHashBucket", every_length, num_buckets=count) for count in (7, 2**63 - 1))
    yield case("StringJoin", (text(b"<"), words, words), separator="-")
    for separator, most in [(b"", -1), (b",", -1), (b",", 1), (b",,", -1)]:
        yield case("StringSplitV2", words.ravel(), text(separator), maxsplit=most)
    yield from (case("StringToNumber", text([b"12", b" -7 "]), out_type=to) for to in (tf.int32, tf.int64))
    yield from (case("StringToNumber", text([b"1.5e3", b"-.1"]), out_type=to) for to in FULL_FLOATS)
    yield from (case("AsString", draw(4, dtype=dtype)) for dtype in (F32, np.int64, np.bool_))
    yield case("AsString", draw(4, dtype=np.int32), width=5, fill="0")
    yield from (case("AsString", draw(4), precision=2, **{form: True}) for form in ("scientific", "shortest"))
    indices, shape = longs([[0, 0], [0, 1], [2, 0]]), longs([3, 2])
    columns = (
        (indices, indices),
        (text([b"a", b"b", b"c"]), longs([5, -6, 7])),
        (shape, shape),
        (longs([[1, 2]] * 3),),
    )
    for buckets in (0, 100):
        attrs = {"hash_key": 956888297470, "num_buckets": buckets, "internal_type": tf.int64}
        yield case("SparseCross", *columns, hashed_output=True, out_type=tf.int64, **attrs)
    attrs["internal_type"] = tf.string
    columns = (indices,), columns[1][:1], (shape,), (text([[b"x", b"y"]] * 3),)
    yield case("SparseCross", *columns, hashed_output=False, out_type=tf.string, **attrs)
    yield bad("StringToNumber", text([b"1x"]))


def examples(draw):
    def record(**lists):
        example = tf.train.Example()
        for key, values in lists.items():
            kind = {"f": "float_list", "i": "int64_list", "s": "bytes_list"}[key[0]]
            getattr(example.features.feature[key], kind).value.extend(values)
        return example.SerializeToString()

    first = record(f=[1, 2], i=[-3], s=[b"a", b"b"], s2=[b"d"], i2=[6, 7])
    records = text([first, record(i=[4, 5, 1 << 40], s=[b"c"], s2=[b"e", b""], i2=[8]), record()])
    none, defaults = text([]), (F32([8, 9]), text(b"pad"))
    attrs = {"sparse_types": [tf.int64, tf.string], "dense_shapes": [[2], [None]]}
    sparse_keys, dense_keys = text([b"i", b"s"]), text([b"f", b"s2"])
    yield case(
        "ParseExample",
        records,
        none,
        tuple(map(text, sparse_keys)),
        tuple(map(text, dense_keys)),
        defaults,
        **attrs,
    )
    attrs |= {"num_sparse": 2, "ragged_value_types": [tf.int64], "ragged_split_types": [tf.int32]}
    keys = none, sparse_keys, dense_keys, text([b"i2"])
    yield case("ParseExampleV2", records, *keys, defaults, **attrs)
    yield case("ParseExampleV2", text(records[0]), *keys, defaults, **attrs)
    yield bad("ParseExampleV2", records, *keys, (F32([]), text(b"")), **attrs)
    yield bad("ParseExampleV2", text([record(f=[1])]), *keys, defaults, **attrs)


FAMILIES = [
    *(products, convolution, pooling, normalization, activations, accumulation, rearranging, scatter),
    *(sparse, searching, images, quantization, signal, recurrent, decoding, strings, examples),
]
