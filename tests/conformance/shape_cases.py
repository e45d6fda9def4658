"""Small computations whose inferred shapes test_shapes.py holds against a real run.

A case is a function of `new`, which makes its inputs. How much of each input the graph declares is
up to `new`, so one case tests known, open and unknown shapes.
"""

import itertools
import random

import numpy as np
import reference
import tensorflow as tf

v1 = tf.compat.v1


class Data:
    """A tensor of ones whose shape matters, and not its values."""

    def __init__(self, *shape, dtype=np.float32):
        self.value = np.ones(shape, dtype)


class Operand:
    """A tensor whose values matter: a constant, or fed."""

    def __init__(self, value, dtype=np.int32):
        self.value = np.array(value, dtype)


T, K = Data, Operand


def op(name, **arguments):
    def build(new):
        def made(item):
            if isinstance(item, list):
                return [made(part) for part in item]
            return new(item) if isinstance(item, Data | Operand) else item

        getattr(tf.raw_ops, name)(**{key: made(item) for key, item in arguments.items()})

    return build


def elementwise():
    pairs = [((2, 3), (3,)), ((1, 3), (4, 1)), ((1,), (0,)), ((), (2, 1)), ((5, 1, 2), (1, 2)), ((1,), (7,))]
    for (a, b), name in zip(pairs * 2, itertools.cycle(["AddV2", "Mul", "Less", "Pow", "Equal"])):
        yield op(name, x=T(*a), y=T(*b))
    for name in ["Tanh", "Erfc", "Neg", "IsNan", "ZerosLike"]:
        yield op(name, x=T(2, 0, 3))
    yield op("Equal", x=T(2, 1), y=T(3), incompatible_shape_error=False)
    yield op("TanhGrad", y=T(2, 3), dy=T(2, 3))
    yield op("ReluGrad", gradients=T(2, 3), features=T(2, 3))
    yield op("AddN", inputs=[T(2, 3), T(2, 3), T(2, 3)])
    yield op("Select", condition=T(2, dtype=bool), x=T(2, 3), y=T(2, 3))
    yield op("SelectV2", condition=T(4, 1, 1, dtype=bool), t=T(3), e=T(2, 1))
    yield op("ClipByValue", t=T(2, 3), clip_value_min=T(), clip_value_max=T())
    yield op("QuantizeV2", input=T(2, 3), min_range=0.0, max_range=T(), T=tf.quint8)
    yield op("QuantizeV2", input=T(2, 3), min_range=[0.0, 0.0], max_range=T(2), T=tf.quint8, axis=0)
    for a, b in [([1, 3], [1, 3]), ([2, 1, 3], [1, 1, 3]), ([1], []), ([2, 3], [3]), ([0, 1], [1, 1])]:
        yield op("BroadcastGradientArgs", s0=K(a), s1=K(b))
        yield op("BroadcastArgs", s0=K(a), s1=K(b))


def windows():
    rng = random.Random(1)
    for _ in range(24):
        size, kernel = [rng.randint(7, 10) for _ in "hw"], [rng.randint(1, 3) for _ in "hw"]
        steps = [1, *[rng.randint(1, 3)] * 2, 1]
        padding = rng.choice(["SAME", "VALID", "EXPLICIT"])
        pads = [0, 0, *(rng.randrange(k) for k in kernel for _ in "ab"), 0, 0]
        window = {"padding": padding, "explicit_paddings": pads if padding == "EXPLICIT" else []}
        image, weights = T(2, *size, 3), T(*kernel, 3, 4)
        yield op("Conv2D", input=image, filter=weights, strides=[1] * 4, dilations=steps, **window)
        yield op("Conv2D", input=image, filter=weights, strides=steps, **window)
        yield op("DepthwiseConv2dNative", input=image, filter=weights, strides=steps, **window)
        window["ksize"] = [1, *kernel, 1]
        yield op("MaxPool", input=image, strides=steps, **window)
        if padding != "EXPLICIT":
            pool = {"ksize": window["ksize"], "strides": steps, "padding": padding}
            yield op("AvgPool", value=image, **pool)
            yield op("MaxPoolWithArgmax", input=image, **pool)
            yield op("MaxPoolV2", input=image, ksize=K(pool["ksize"]), strides=K(steps), padding=padding)
            rates = {"strides": [1, 2, 1, 1], "rates": steps, "padding": padding}
            yield op("ExtractImagePatches", images=image, ksizes=pool["ksize"], **rates)
            yield op("Dilation2D", input=image, filter=T(*kernel, 3), **rates)
    yield op("Conv2D", input=T(1, 5, 5, 4), filter=T(2, 2, 2, 6), strides=[1] * 4, padding="VALID")
    same = {"strides": [1, 2, 2, 1], "padding": "SAME", "out_backprop": T(2, 3, 4, 4)}
    for sizes in ([2, 5, 7, 3], [5, 7]):
        yield op("Conv2DBackpropInput", input_sizes=K(sizes), filter=T(3, 3, 3, 4), **same)
    yield op("Conv2DBackpropFilter", input=T(2, 5, 7, 3), filter_sizes=K([3, 3, 3, 4]), **same)
    for padding in ["SAME", "VALID"]:
        volume = {"input": T(2, 5, 6, 7, 3), "strides": [1, 1, 2, 3, 1], "padding": padding}
        yield op("Conv3D", filter=T(2, 3, 1, 3, 4), **volume)
        yield op("MaxPool3D", ksize=[1, 2, 3, 1, 1], **volume)
        yield op("ExtractVolumePatches", ksizes=[1, 2, 3, 1, 1], **volume)


def layers():
    norm = {"x": T(2, 4, 5, 3), "scale": T(3), "offset": T(3), "mean": T(3), "variance": T(3)}
    for training in (False, True):
        yield partly(op("FusedBatchNormV3", **norm, is_training=training))
    yield op("BiasAdd", value=T(2, 3, 4), bias=T(3), data_format="NCHW")
    yield op("BiasAddGrad", out_backprop=T(2, 3, 4), data_format="NCHW")
    yield op("BiasAddGrad", out_backprop=T(2, 3, 4))
    yield op("SoftmaxCrossEntropyWithLogits", features=T(1, 3), labels=T(4, 3))
    yield op("SparseSoftmaxCrossEntropyWithLogits", features=T(4, 3), labels=K([0, 1, 2, 0]))
    yield op("GRUBlockCell", x=T(2, 3), h_prev=T(2, 4), w_ru=T(7, 8), w_c=T(7, 4), b_ru=T(8), b_c=T(4))
    cell = {"cs_prev": T(2, 4), "h_prev": T(2, 4), "w": T(7, 16), "b": T(16)}
    cell |= {name: T(4) for name in ("wci", "wcf", "wco")}
    yield op("LSTMBlockCell", x=T(2, 3), **cell)
    yield op("BlockLSTM", seq_len_max=K(5, np.int64), x=T(5, 2, 3), **cell)


def products():
    for flip_a, flip_b in itertools.product([False, True], repeat=2):
        a, b = (2, 3)[:: -1 if flip_a else 1], (3, 4)[:: -1 if flip_b else 1]
        yield op("MatMul", a=T(*a), b=T(*b), transpose_a=flip_a, transpose_b=flip_b)
        yield op("BatchMatMulV2", x=T(5, 1, *a), y=T(6, *b), adj_x=flip_a, adj_y=flip_b)
    yield op("BatchMatMul", x=T(5, 2, 3), y=T(5, 3, 4))
    for equation, *shapes in [
        ("abc,cde->abde", (2, 3, 4), (4, 5, 6)),
        ("...ij,...jk->...ik", (1, 2, 3), (4, 5, 3, 6)),
        ("i...j,j->...i", (2, 5, 6, 3), (3,)),
        ("ii->i", (3, 3)),
        ("i,->", (3,), ()),
    ]:
        yield op("Einsum", inputs=[T(*shape) for shape in shapes], equation=equation)
    for full in (False, True):
        yield op("Qr", input=T(2, 5, 3), full_matrices=full)
    yield op("MatrixTriangularSolve", matrix=T(1, 3, 3), rhs=T(4, 3, 2))
    yield op("LogMatrixDeterminant", input=T(2, 3, 3))
    yield op("Diag", diagonal=T(2, 3))
    yield op("DiagPart", input=T(2, 3, 2, 3))
    yield op("MatrixDiagV3", diagonal=T(2, 3), k=K(0), num_rows=K(-1), num_cols=K(-1), padding_value=0.0)
    yield op("MatrixDiagPartV3", input=T(2, 5, 3), k=K(0), padding_value=0.0)


def reductions():
    for axes, keep in itertools.product([[], 1, [-1], [0, 2], [2, 0, 1]], [False, True]):
        yield op("Sum", input=T(2, 3, 4), axis=K(axes), keep_dims=keep)
        yield op(
            "ReduceJoin", inputs=K([[["a"] * 4] * 3] * 2, object), reduction_indices=K(axes), keep_dims=keep
        )
    yield op("ArgMax", input=T(2, 3, 4), dimension=K(-2))
    yield op("TopKV2", input=T(2, 5), k=K(3))
    yield op("NthElement", input=T(2, 5), n=K(3))
    yield op("InTopKV2", predictions=T(2, 5), targets=K([0, 1]), k=K(3))
    yield op("UpperBound", sorted_inputs=T(2, 5), values=T(2, 3))
    yield op("Bincount", arr=K([1, 2]), size=K(5), weights=T(2))
    yield op("UnsortedSegmentSum", data=T(2, 1, 3), segment_ids=K([[0], [1]]), num_segments=K(4))
    yield op("SparseSegmentSumGrad", grad=T(2, 3), indices=K([0, 4]), segment_ids=K([0, 1]), output_dim0=K(6))
    yield partly(op("SegmentSum", data=T(3, 2), segment_ids=K([0, 0, 4])))
    yield partly(op("Where", condition=T(2, 3, dtype=bool)))
    yield partly(op("UniqueWithCounts", x=T(4)))


def reshapes():
    for shape, sizes in [((2, 3, 4), [-1, 4]), ((2, 3, 4), [4, -1, 2]), ((1,), []), ((0, 6), [-1, 2])]:
        yield op("Reshape", tensor=T(*shape), shape=K(sizes))
    for axis in (0, 2, -1, -3):
        yield op("ExpandDims", input=T(2, 3), axis=K(axis))
        yield op("Pack", values=[T(2, 3)] * 4, axis=axis)
        yield op("Unpack", value=T(2, 5, 2), num=2, axis=axis)
        yield op("ConcatV2", values=[T(2, 3, 4), T(2, 3, 4)], axis=K(axis))
        yield op("Split", axis=K(axis), value=T(4, 3, 6), num_split=2)
        yield op("SplitV", value=T(5, 3, 6), size_splits=K([1, -1, 2]), axis=K(axis), num_split=3)
        yield op("GatherV2", params=T(2, 3, 4), indices=K([[0, 1, 0, 1, 1]]), axis=K(axis))
    for axes in ([], [0], [-1], [0, 2]):
        yield op("Squeeze", input=T(1, 2, 1), axis=axes)
    for dtype in (tf.uint8, tf.int32, tf.int64):
        yield op("Bitcast", input=T(3, 2), type=dtype)
    yield op("Concat", concat_dim=K(1), values=[T(2, 3), T(2, 0), T(2, 5)])
    yield op("ConcatOffset", concat_dim=K(1), shape=[K([2, 3]), K([2, 4]), K([2, 5])])
    yield op("ShapeN", input=[T(2, 3), T()])
    yield op("Transpose", x=T(2, 3, 4), perm=K([2, 0, 1]))
    yield op("Tile", input=T(2, 3), multiples=K([0, 2]))
    yield op("Pad", input=T(2, 3), paddings=K([[0, 0], [1, 4]]))
    yield op("MirrorPadGrad", input=T(7, 6), paddings=K([[1, 2], [0, 1]]), mode="REFLECT")
    yield op("BroadcastTo", input=T(1, 3), shape=K([2, 4, 3]))
    yield op("SpaceToBatchND", input=T(2, 5, 6, 3), block_shape=[2, 3], paddings=K([[1, 0], [0, 3]]))
    yield op("BatchToSpaceND", input=T(12, 3, 3, 5), block_shape=[2, 3], crops=K([[1, 0], [0, 3]]))
    yield op("SpaceToBatch", input=T(2, 5, 6, 3), block_size=2, paddings=K([[1, 0], [0, 2]]))
    yield op("BatchToSpace", input=T(8, 5, 6, 3), block_size=2, crops=K([[1, 0], [0, 2]]))
    yield op("SpaceToDepth", input=T(2, 4, 6, 3), block_size=2)
    yield op("DepthToSpace", input=T(2, 4, 6, 8), block_size=2)
    for batch_dims in (1, -1):
        yield op("GatherV2", params=T(2, 3, 4, 6), indices=K([[0] * 5] * 2), axis=K(2), batch_dims=batch_dims)
    yield op("GatherNd", params=T(2, 3, 4), indices=K([[[0, 1]]] * 5))
    yield op("ScatterNd", indices=K([[1]]), updates=T(1, 3), shape=K([4, 3]))
    yield op("OneHot", indices=K([[0, 1]]), depth=K(5), on_value=1, off_value=0, axis=1)
    yield op("DynamicStitch", indices=[K([0, 3]), K(1)], data=[T(2, 5), T(5)])
    yield op("DynamicStitch", indices=[K([0, 1, 2]), K([1])], data=[K([7, 8, 9]), K([1])])
    yield partly(op("DynamicPartition", data=T(3, 2), partitions=K([0, 1, 1]), num_partitions=2))
    yield op("Slice", input=T(4, 5, 6), begin=K([1, 0, 2]), size=K([-1, -1, 3]))
    yield op("Slice", input=K([4, 5, 6]), begin=K([1]), size=K([-1]))


def strided_slices():
    rng = random.Random(2)

    def entry():
        bound = [None, None, *range(-7, 8)]
        kinds = [slice(rng.choice(bound), rng.choice(bound), rng.choice([1, 1, -1, 2, -3])), slice(None)]
        return rng.choice([*kinds, kinds[0], None, rng.randint(-3, 2)])

    for _ in range(60):
        index = [entry() for _ in range(rng.randint(1, 3))]
        if rng.random() < 0.5:
            index.insert(rng.randint(0, len(index)), Ellipsis)
        yield lambda new, index=tuple(index): new(T(3, 4, 5, 6))[index]
        yield lambda new: tf.shape(new(T(3, 4, 5, 6)))[entry()]
    yield op("StridedSlice", input=T(4, 5), begin=K([1]), end=K([3]), strides=K([1]), end_mask=1)


def sources():
    yield op("Fill", dims=K([2, 3]), value=K(7))
    for start, limit, delta in [(0, 5, 1), (3, 3, 2), (2, 9, 3), (9, -2, -4), (0, 500, 7)]:
        yield op("Range", start=K(start), limit=K(limit), delta=K(delta))
    yield op("Range", start=K(1, np.float32), limit=K(6, np.float32), delta=K(1, np.float32))
    yield op("LinSpace", start=0.0, stop=1.0, num=K(4))
    yield op("RandomUniform", shape=K([2, 3]), dtype=tf.float32)
    yield op("StatelessRandomGetKeyCounter", seed=K([1, 2]))
    yield op("RandomGamma", shape=K([2]), alpha=T(3, 4))
    yield op("Multinomial", logits=T(2, 3), num_samples=K(5))
    sampler = {"num_true": 2, "num_sampled": 3, "unique": True, "range_max": 9}
    yield op("LogUniformCandidateSampler", true_classes=T(4, 2, dtype=np.int64), **sampler)


def media():
    for name in ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeArea"]:
        yield op(name, images=T(2, 4, 5, 3), size=K([7, 6]))
    yield op("ResizeBilinearGrad", grads=T(2, 7, 6, 3), original_image=T(2, 4, 5, 3))
    yield op("CropAndResize", image=T(2, 4, 5, 3), boxes=T(1, 4), box_ind=K([0]), crop_size=K([6, 7]))
    boxes = {"iou_threshold": 0.5, "score_threshold": 0.0}
    padded = {"max_output_size": K(5), "pad_to_max_output_size": True}
    yield op("NonMaxSuppressionV4", boxes=T(3, 4), scores=T(3), **padded, **boxes)
    sizes = {"max_output_size_per_class": K(2), "max_total_size": K(7)}
    yield op("CombinedNonMaxSuppression", boxes=T(2, 3, 1, 4), scores=T(2, 3, 2), **sizes, **boxes)
    yield op("RFFT2D", input=T(2, 6, 9), fft_length=K([4, 7]))
    yield op("IRFFT", input=T(2, 5, dtype=np.complex64), fft_length=K([8]))
    for samples in (20, 5, 4):
        yield op("AudioSpectrogram", input=T(samples, 2), window_size=5, stride=3)
    yield op("Mfcc", spectrogram=T(2, 3, 129), sample_rate=K(16000))


def sparse_and_text():
    indices, shape = K([[0, 1], [2, 0]], np.int64), K([4, 3], np.int64)
    yield op(
        "SparseToDense", sparse_indices=indices, output_shape=shape, sparse_values=T(2), default_value=0.0
    )
    yield op("SparseReshape", input_indices=indices, input_shape=shape, new_shape=K([2, 2, 3], np.int64))
    yield op("SparseTensorDenseMatMul", a_indices=indices, a_values=T(2), a_shape=shape, b=T(3, 5))
    yield partly(
        op("SparseFillEmptyRows", indices=indices, values=T(2), dense_shape=shape, default_value=0.0)
    )
    columns = {"indices": [indices], "values": [K([5, 6], np.int64)], "shapes": [shape], "dense_inputs": []}
    hashing = {"hashed_output": True, "num_buckets": 7, "hash_key": 1}
    yield partly(op("SparseCross", **columns, **hashing, out_type=tf.int64, internal_type=tf.int64))
    words = K(["a b", "c"], object)
    yield op("StringJoin", inputs=[K("a", object), words])
    yield partly(op("StringSplitV2", input=words, sep=" "))
    yield partly(op("UnicodeDecode", input=words, input_encoding="UTF-8"))
    features = {"a": tf.io.VarLenFeature(tf.int64), "b": tf.io.FixedLenFeature([2], tf.int64, [0, 0])}
    yield partly(lambda new: tf.io.parse_example(new(K(["", "", ""], object)), features))
    yield partly(lambda new: tf.io.parse_single_example(new(K("", object)), features))


def shape_programs():
    """Sizes that are read, computed with and used, at the values where tempting rules break."""

    def program(shape, other):
        def build(new):
            x, y = new(T(*shape)), new(T(*other))
            a, b, c = tf.unstack(tf.shape(x), 3)
            for sizes in ([a, -1], [a, b, -1], [-1, b, c], [a * b, c], [-1], [c, a, b]):
                tf.reshape(x, sizes)
            tf.reshape(y, [new(K(-1)), 1])
            tf.zeros(tf.concat([tf.shape(x)[:-1], tf.shape(y), [tf.rank(x)]], 0))
            tf.range(tf.reduce_prod(tf.gather(tf.shape(x), [0, 2])))
            tf.fill([tf.maximum(a, 0), tf.minimum(b, 1), c // 2, c % 2, c - c, tf.size(y)], 1)
            tf.where([a < b, a >= 0, tf.equal(a, a), tf.not_equal(c, -1)], tf.cast(a, tf.int64), 3)
            tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(x), s1=tf.shape(x + y))
            tf.slice(x, [0, 0, 0], [a, -1, c])[:a, ::-1]

        return build

    for shape in [(2, 3, 4), (1, 1, 4), (0, 3, 4), (0, 0, 4), (3, 0, 1)]:
        yield partly(program(shape, (1, shape[2])))


def gradients():
    def build(new):
        x, w, bias = new(T(2, 6, 6, 3)), new(T(3, 3, 3, 4)), new(T(4))
        y = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, w, 1, "SAME") + bias), 2, 2, "VALID")
        y = tf.nn.avg_pool2d(tf.nn.depthwise_conv2d(y, new(T(2, 2, 4, 2)), [1] * 4, "SAME"), 2, 1, "SAME")
        y = tf.concat([y[:, 1:], tf.tanh(y)], 1)
        tf.gradients(tf.reduce_sum(tf.nn.softmax(tf.reduce_mean(y, [1, 2]))), [x, w, bias])

    yield build


def containers():
    def unset_slots(new):
        kind = {"element_dtype": tf.float32}
        items = tf.raw_ops.TensorListReserve(element_shape=new(K([-1, 3])), num_elements=new(K(2)), **kind)
        items = tf.raw_ops.TensorListSetItem(input_handle=items, index=0, item=new(T(4, 3)))
        for index, shape in itertools.product([0, 1], [[-1, 3], [7, 3]]):
            tf.raw_ops.TensorListGetItem(input_handle=items, index=index, element_shape=new(K(shape)), **kind)
        tf.raw_ops.TensorListStack(input_handle=items, element_shape=new(K([-1, -1])), **kind)

    def ragged_list(new):
        kind = {"element_shape": -1, "element_dtype": tf.float32}
        items = tf.raw_ops.EmptyTensorList(max_num_elements=-1, **kind)
        for length in (2, 5):
            items = tf.raw_ops.TensorListPushBack(input_handle=items, tensor=new(T(length)))
        for _ in range(2):
            tf.raw_ops.TensorListLength(input_handle=items)
            items, _ = tf.raw_ops.TensorListPopBack(input_handle=items, **kind)

    def array(identical):
        def build(new):
            items, flow = tf.raw_ops.TensorArrayV3(
                size=new(K(2)), dtype=tf.float32, identical_element_shapes=identical, clear_after_read=False
            )
            for index, length in enumerate([4, 4 if identical else 5]):
                flow = tf.raw_ops.TensorArrayWriteV3(
                    handle=items, index=index, value=new(T(length)), flow_in=flow
                )
            tf.raw_ops.TensorArraySizeV3(handle=items, flow_in=flow)
            read = {"handle": items, "flow_in": flow, "dtype": tf.float32}
            tf.raw_ops.TensorArrayReadV3(index=1, **read)
            tf.raw_ops.TensorArrayGatherV3(indices=new(K([1])), **read)
            tf.raw_ops.TensorArrayConcatV3(**read)

        return build

    yield from map(partly, [unset_slots, ragged_list, array(False), array(True)])


def variables():
    def reference(declared, validate):
        def build(new):
            variable = tf.raw_ops.VariableV2(shape=declared, dtype=tf.float32)
            value = new(T(2 if validate else 5))
            tf.identity(tf.raw_ops.Assign(ref=variable, value=value, validate_shape=validate))

        return build

    def resource(new):
        variable = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[None, 3], shared_name="resource")
        last = tf.no_op()
        for rows in (2, 5):
            with tf.control_dependencies([last]):
                assigned = tf.raw_ops.AssignVariableOp(resource=variable, value=new(T(rows, 3)))
            with tf.control_dependencies([assigned]):
                read = {"resource": variable, "dtype": tf.float32}
                rows = tf.raw_ops.ResourceGather(indices=new(K([0])), **read)
                last = tf.group(
                    rows, tf.raw_ops.ReadVariableOp(**read), tf.raw_ops.VariableShape(input=variable)
                )

    def refilled(new):
        variable = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2], shared_name="refilled")
        value = v1.placeholder_with_default(new(T(5)), [None])
        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=variable, value=value)]):
            tf.raw_ops.ReadVariableOp(resource=variable, dtype=tf.float32)

    yield reference([2], True)
    yield from map(partly, [reference([2], False), resource, refilled])


def control_flow():
    def recurrence(new):
        start = new(T(2, 3))
        tf.identity(tf.scan(lambda state, x: tf.tanh(state + x), new(T(5, 2, 3)), start))

    def growth(new):
        """Each iteration makes a longer vector, and the one before it is read back."""

        def step(i, grown, items, _):
            longer = tf.concat([grown, [1.0]], 0)
            items = items.write(i + 1, longer)
            return i + 1, longer, items, items.read(i)

        start = new(T(2))
        items = tf.TensorArray(tf.float32, 4, infer_shape=False, clear_after_read=False).write(0, start)
        anything = tf.TensorShape(None)
        invariants = [tf.TensorShape([]), anything, anything, anything]
        _, grown, items, before = tf.while_loop(
            lambda i, *_: i < 3, step, [0, start, items, start], invariants
        )
        tf.identity_n([grown, items.read(0), items.read(3), before])

    def countdown(new):
        (last,) = tf.while_loop(lambda i: i >= 0, lambda i: [i - 1], [new(K(2))])
        tf.identity_n([tf.reshape(new(T(4)), [last]), last >= 0])

    def branches(new):
        x, y = new(T(2, 3)), new(T(2, 5))
        tf.identity(tf.cond(new(K(False, bool)), lambda: x + 1, lambda: y + 1))
        tf.identity(tf.switch_case(new(K(-1)), [lambda: x + 1, lambda: x + 2, lambda: y + 1]))

    def calls(new):
        distinct = tf.function(lambda x: tf.unique(x)[0], input_signature=[tf.TensorSpec(None, tf.float32)])
        tf.identity_n([distinct(new(T(3))), distinct(tf.cumsum(new(T(3))))])

    def lowered(case):
        def build(new):
            with reference.control_flow(functional=False):
                case(new)

        return build

    yield from [recurrence, lowered(recurrence)]
    yield from map(partly, [growth, lowered(growth), branches, lowered(branches), calls])
    yield from map(partly, [countdown, lowered(countdown)])


def partly(case):
    """Marks a case in which some size depends on the data, even if every input's shape is known."""
    case.has_open_sizes = True
    return case


FAMILIES = [
    elementwise,
    windows,
    layers,
    products,
    reductions,
    reshapes,
    strided_slices,
    sources,
    media,
    sparse_and_text,
    shape_programs,
    gradients,
    containers,
    variables,
    control_flow,
]
