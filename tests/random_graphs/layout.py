"""Ops that move, select or count elements. Chains of them often undo each other."""

import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as ops

from .draft import INTEGERS, MAX_ELEMENTS, MAX_RANK, NUMBERS
from .elementwise import apply_binary, apply_unary


def reshape(g, x):
    sizes = g.sample(list(x.shape), x.shape.rank)
    if len(sizes) > 1 and g.chance(0.5):
        sizes[:2] = [sizes[0] * sizes[1]]
    if len(sizes) < MAX_RANK and g.chance(0.3):
        sizes.insert(g.randint(0, len(sizes)), 1)
    if sizes and all(sizes) and g.chance(0.5):
        sizes[g.randrange(len(sizes))] = -1
    return tf.reshape(x, g.indices(sizes))


def squeeze(g, x):
    ones = [axis - g.choice((0, x.shape.rank)) for axis, size in enumerate(x.shape) if size == 1]
    if ones and g.chance(0.7):
        return ops.Squeeze(input=x, axis=g.sample(ones, g.randint(0, len(ones))))
    return tf.expand_dims(x, g.axis(x.shape.rank + 1))


def transpose(g, x):
    return ops.Transpose(x=x, perm=g.indices(g.sample(range(x.shape.rank), x.shape.rank)))


def cut(g, x):
    begin = [g.choice((0, 0, g.randint(0, size))) for size in x.shape]
    rest = [size - start for size, start in zip(x.shape, begin, strict=True)]
    return tf.slice(x, begin, [g.choice((-1, size, g.randint(min(size, 1), size))) for size in rest])


def stride(g, x):
    def bound(size):
        return g.choice((None, None, g.randint(-size - 1, size + 1)))

    def one(size):
        if size and g.chance(0.2):
            return g.randrange(-size, size)
        return slice(bound(size), bound(size), g.choice((1, 1, 1, -1, 2))) if g.chance(0.6) else slice(None)

    count = g.randint(1, x.shape.rank)
    at_end = g.chance(0.3)
    items = [one(size) for size in (x.shape[-count:] if at_end else x.shape[:count])]
    if g.chance(0.2):
        items.insert(g.randint(0, count), None)
    return x[(..., *items) if at_end else tuple(items)]


def pad(g, x):
    amounts = g.indices([[g.choice((0, 0, 0, 1)), g.choice((0, 0, 0, 2))] for _ in x.shape])
    if g.chance(0.3):
        return ops.PadV2(input=x, paddings=amounts, constant_values=g.constant(x.dtype, []))
    return ops.Pad(input=x, paddings=amounts)


def tile(g, x):
    return tf.tile(x, g.indices([g.choice((1, 1, 1, 2)) for _ in x.shape]))


def reverse(g, x):
    return tf.reverse(x, [g.axis(x.shape.rank)])


def gather(g, x):
    axis = g.axis(x.shape.rank)
    size = x.shape[axis]
    return tf.gather(
        x, g.indices(g.choices(range(size), k=size) if g.chance(0.5) else [*range(size)]), axis=axis
    )


def reduce(g, x):
    # The order of a float reduction shows, unless it has one element.
    axes = [a for a, size in enumerate(x.shape) if (size == 1 or not x.dtype.is_floating) and g.chance(0.6)]
    op = g.choice((ops.All, ops.Any) if x.dtype == tf.bool else (ops.Sum, ops.Max, ops.Min, ops.Prod))
    y = op(input=x, axis=g.indices(axes), keep_dims=g.chance(0.3))
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return tf.reshape(g.mark(y), kept) if g.chance(0.5) else y


def concatenate(g, x):
    axis = g.axis(x.shape.rank)
    sizes = list(x.shape)
    sizes[axis] = g.randint(0, 2)
    return ops.ConcatV2(values=g.sample([x, g.fresh(x.dtype, sizes)], 2), axis=axis)


MOVES = (reshape, squeeze, transpose, cut, stride, pad, tile, reverse, gather, reduce, concatenate)


def chain(g):
    x = g.pick(least_rank=1)
    for move in g.choices(g.choice((MOVES, g.sample(MOVES, 1), (cut, pad, stride), MOVES[:3])), k=3):
        if 0 < x.shape.rank <= MAX_RANK and x.shape.num_elements() <= MAX_ELEMENTS:
            x = g.mark(move(g, x))
    return x


def windows(g):
    x = g.pick(least_rank=1)
    for _ in range(2):
        amounts = [[g.randint(0, 1), g.randint(0, 1)] for _ in x.shape]
        begin = [min(before, size) for (before, _), size in zip(amounts, x.shape, strict=True)]
        x = g.mark(tf.pad(x, amounts) if g.chance(0.5) else tf.slice(x, begin, [-1] * len(begin)))
    return x


def there_and_back(g):
    x = g.pick(least_rank=2)
    order = g.sample(range(x.shape.rank), x.shape.rank)
    is_transposed = g.chance(0.5)
    y = g.mark(tf.transpose(x, order) if is_transposed else reshape(g, x))
    for _ in range(g.randint(0, 3)):
        other = g.choice((y, g.fresh(y.dtype, [])))
        y = g.mark(apply_unary(g, y) if g.chance(0.5) else apply_binary(g, y, other))
    return tf.transpose(y, np.argsort(order)) if is_transposed else tf.reshape(y, list(x.shape))


def transposed_zone(g):
    """Ops between transposes, with side entries and side exits. They only move or compare elements."""
    x = g.pick(least_rank=2)
    rank = x.shape.rank
    order = g.sample(range(rank), rank)
    back = np.argsort(order)

    def meet(g, y):
        sizes = [y.shape[axis] for axis in back]
        other = tf.transpose(g.fresh(y.dtype, sizes), order) if g.chance(0.5) else g.partner(y)
        return tf.where(g.constant(tf.bool, g.partner_shape(y)), y, other) if other.shape == y.shape else y

    def rotate(g, y):
        axis = g.axis(rank)
        return tf.concat(tf.split(y, [y.shape[axis] // 2, -1], axis)[::-1], axis)

    y = g.mark(tf.transpose(x, order))
    moves = (cut, stride, pad, tile, reverse, gather, reduce, concatenate, meet, meet, rotate)
    for move in g.choices(moves, k=g.randint(1, 4)):
        if y.shape.rank == rank and y.shape.num_elements() <= MAX_ELEMENTS:
            y = g.mark(move(g, y))
    return tf.transpose(y, back) if y.shape.rank == rank else y


def split_and_join(g):
    x = g.pick(least_rank=1)
    axis = g.axis(x.shape.rank)
    size = x.shape[axis]
    if not 0 < size <= 6:
        return None
    is_packed = g.chance(0.4)
    first = g.randint(0, size)
    parts = tf.unstack(x, axis=axis) if is_packed else tf.split(x, g.choice((1, size, [first, -1])), axis)
    parts = [g.mark(part) for part in (parts[::-1] if g.chance(0.2) else parts)]
    return tf.stack(parts, g.choice((axis, axis, 0))) if is_packed else tf.concat(parts, axis)


def join_and_split(g):
    x = g.pick(least_rank=1)
    parts, axis = [x, g.like(x)], g.axis(x.shape.rank)
    if g.chance(0.5):
        packed = g.mark(tf.stack(parts, g.choice((0, axis))))
        return packed[g.axis(2)] if packed.shape[0] == 2 and g.chance(0.5) else tf.unstack(packed)[:2]
    size = x.shape[axis]
    return tf.split(g.mark(tf.concat(parts, axis)), g.choice((2, [size, -1], [size // 2, -1])), axis)


def shapes(g):
    x = g.pick(least_rank=1)
    shape = ops.Shape(input=x, out_type=g.choice(INTEGERS))
    sizes = list(x.shape)
    forms = [
        (lambda: shape[g.axis(len(sizes))], []),
        (lambda: ops.Size(input=x) + ops.Rank(input=x), []),
        (lambda: tf.fill(tf.stack(tf.unstack(shape, len(sizes))), g.constant(x.dtype, [])), sizes),
        (lambda: tf.reshape(g.like(x), shape), sizes),
        (lambda: tf.range(shape[0]), sizes[:1]),
        (lambda: tf.reshape(x, [shape[0], tf.reduce_prod(shape[1:])]), [sizes[0], int(np.prod(sizes[1:]))]),
    ]
    if sizes[0]:
        forms += [(lambda: tf.reshape(x, [shape[0], -1]), [sizes[0], int(np.prod(sizes[1:]))])] * 2
    form, result = g.choice(forms)
    y = form()
    y.set_shape(result)
    return y


def gradient_axes(g):
    x = g.pick(NUMBERS)
    y = g.partner(x)
    axes = ops.BroadcastGradientArgs(s0=ops.Shape(input=x), s1=ops.Shape(input=y))
    gradient = tf.cast(x < y, tf.int32)
    result = tf.reshape(tf.reduce_sum(gradient, axes[1]), ops.Shape(input=y))
    result.set_shape(y.shape)
    return result


MOTIFS = (
    *[chain] * 5,
    windows,
    there_and_back,
    transposed_zone,
    split_and_join,
    join_and_split,
    shapes,
    shapes,
    gradient_axes,
)
