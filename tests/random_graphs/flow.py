"""Branches, loops, calls and variables. Control edges order all effects, so each graph has one result."""

import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as ops

from .draft import MAX_DEPTH, NUMBERS
from .elementwise import apply_binary


def scalar(g, value):
    """`value` as a constant or as an input."""
    return tf.constant(value) if g.depth or g.chance(0.5) else g.placeholder(np.asarray(value))


def predicate(g):
    if g.chance(0.3):
        return tf.reduce_any(g.pick(NUMBERS) > 0)
    return scalar(g, np.bool_(g.chance(0.5)))


def with_shapes(results, models):
    results = tf.nest.flatten(results)
    for result, model in zip(results, models, strict=True):
        result.set_shape(model.shape)
    return results


def branch(g):
    if g.depth >= MAX_DEPTH:
        return None
    models = [g.pick() for _ in range(g.randint(1, 3))]

    def side():
        return g.body([], models)

    if tf.compat.v1.control_flow_v2_enabled() and g.chance(0.25):
        return with_shapes(tf.switch_case(scalar(g, np.int32(g.randint(-1, 3))), [side] * 3), models)
    return with_shapes(tf.cond(predicate(g), side, side), models)


def loop(g):
    if g.depth >= MAX_DEPTH:
        return None
    initial = [g.pick() for _ in range(g.randint(1, 3))]
    limit = scalar(g, np.int32(g.randint(0, 3)))

    def step(i, j, *values):
        results = g.body([i, j, *values], initial)
        updated = [
            g.choice(
                (old, new, apply_binary(g, old, new), apply_binary(g, old, apply_binary(g, first, first)))
            )
            for first, old, new in zip(initial, values, results, strict=True)
        ]
        return [i + 1, j + g.choice((1, 1, 2)), *updated]

    counters = [tf.constant(0), tf.constant(g.choice((0, 0, 1)))]
    results = tf.while_loop(lambda i, *_: i < limit, step, counters + initial)
    return g.sample(list(results), len(results))


def call(g):
    if g.depth >= MAX_DEPTH:
        return None
    arguments = [g.pick() for _ in range(g.randint(1, 2))]
    models = [g.pick() for _ in range(g.randint(1, 2))]
    state = g.getstate(), g.numpy.bit_generator.state

    def trace():
        # From the same state, a second trace gives an equal function under another name.
        g.setstate(state[0])
        g.numpy.bit_generator.state = state[1]
        marks = {"_noinline": True} if g.chance(0.25) else None
        function = tf.function(lambda *xs: g.body(xs, models), autograph=False, experimental_attributes=marks)
        return function.get_concrete_function(*[tf.TensorSpec(x.shape, x.dtype) for x in arguments])

    function = trace()
    results = function(*arguments)
    if g.chance(0.5):
        function = trace() if g.chance(0.5) else function
        results += function(*map(g.like, arguments))
    return results


def variable(g):
    if g.depth:
        return None
    x = g.pick(NUMBERS)
    name = tf.compat.v1.get_default_graph().unique_name("v")
    handle = ops.VarHandleOp(dtype=x.dtype, shape=x.shape, shared_name=name)
    # Made outside the chain of effects. An op that read them there would wait by way of them, and a feed
    # would cut that path.
    delta, flag = g.like(x), predicate(g)

    def read():
        return with_shapes(ops.ReadVariableOp(resource=handle, dtype=x.dtype), [x])[0]

    def write():
        op = g.choice((ops.AssignVariableOp, ops.AssignAddVariableOp, ops.AssignSubVariableOp))
        with tf.control_dependencies([op(resource=handle, value=delta)]):
            return tf.constant(1)

    def step(i):
        return [i + write()]

    effects = (
        read,
        read,
        write,
        lambda: tf.cond(flag, write, g.choice((write, lambda: tf.constant(1)))),
        lambda: tf.function(g.choice((read, write)), autograph=False).get_concrete_function()(),
        lambda: tf.while_loop(lambda i: i < 2, step, [g.randint(0, 2)], parallel_iterations=1)[0],
    )
    results, last = [], ops.AssignVariableOp(resource=handle, value=x)
    for effect in [*g.choices(effects, k=g.randint(1, 4)), read]:
        with tf.control_dependencies([last]):
            results.append(effect())
        last = g.choice((lambda y: y, tf.group, tf.identity))(results[-1])
    g.ordering |= {result.name for result in results}
    return results


def reference_variable(g):
    if g.depth:
        return None
    x = g.pick(NUMBERS, least_rank=1)
    reference, delta = ops.VariableV2(shape=x.shape, dtype=x.dtype), g.like(x)
    with tf.control_dependencies([ops.Assign(ref=reference, value=x)]):
        # An Identity shares the variable's buffer, so only what is computed from it keeps the old value.
        read = tf.identity(reference) if g.chance(0.6) else reference
        copies = (lambda y: y * 1, lambda y: -y, lambda y: y - 0, lambda y: -tf.negative(y))
        copy = g.choice(copies)
        before = tf.function(copy, autograph=False)(tf.identity(read)) if g.chance(0.2) else copy(read)
    with tf.control_dependencies([before]):
        changed = ops.AssignAdd(ref=reference, value=delta)
    with tf.control_dependencies([changed]):
        return g.choice((ops.Sub, ops.AddV2))(x=g.choice((reference, tf.identity(changed))), y=before)


MOTIFS = (branch, branch, loop, loop, call, variable, reference_variable)
