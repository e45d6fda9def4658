"""A graph in the making, and the values that its next motif may read.

Every shape is known while the graph is built, so that each op is valid by construction. The generator
hides sizes afterwards.
"""

import contextlib
import random

import numpy as np
import tensorflow as tf

FLOATS = (tf.float32, tf.float32, tf.float32, tf.float64, tf.float16)
INTEGERS = (tf.int32, tf.int64)
NUMBERS = FLOATS + INTEGERS
TYPES = (*NUMBERS, tf.bool)
MAX_ELEMENTS = 600
MAX_RANK = 4
MAX_DEPTH = 2


class Draft(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numpy = np.random.default_rng(seed)
        self.motifs = []
        self.depth = 0
        self.feeds = {}
        # Values whose every bit must be kept. Later motifs read them.
        self.pool = []
        # Values that may differ in rounding. No later motif reads them, as it could magnify the difference.
        self.rounded = []
        # The inner values of motifs, with whether they are exact. A few are fetched or fed.
        self.inner = []
        # The names of values that order effects. A feed for one would make a race.
        self.ordering = set()
        # The keys of the saved variables that the graph declares.
        self.saved = set()

    def chance(self, probability):
        return self.random() < probability

    def shape(self, least_rank=0):
        rank = self.randint(least_rank, max(least_rank, 3))
        return [0 if self.chance(0.03) else self.choice((1, 1, 2, 2, 3, 4)) for _ in range(rank)]

    def array(self, dtype, shape, tame=False):
        size = int(np.prod(shape))
        if tame:
            values = self.numpy.uniform(-1, 1, size)
        elif dtype == tf.bool:
            values = self.numpy.integers(0, 2, size)
        elif dtype.is_integer:
            values = self.numpy.choice([0, 1, -1, 2, 3, -7, 6, 200, -129, 70000, 2**24 + 1], size)
        else:
            special = self.numpy.choice([0.0, -0.0, -0.0, 1, -1, 6, 7, np.nan, np.inf, -np.inf], size)
            values = np.where(self.numpy.random(size) < 0.5, special, self.numpy.normal(0, 3, size))
        return values.astype(dtype.as_numpy_dtype).reshape(shape)

    def constant(self, dtype, shape, tame=False):
        return tf.constant(self.array(dtype, shape, tame))

    def placeholder(self, value):
        tensor = tf.compat.v1.placeholder(value.dtype, value.shape, name="x")
        self.feeds[tensor.name] = value
        return tensor

    def fresh(self, dtype, shape):
        if self.depth or self.chance(0.3):
            return self.constant(dtype, shape)
        return self.placeholder(self.array(dtype, shape))

    def pick(self, types=TYPES, least_rank=0):
        """A value from the pool, most often a recent one, or a new input."""
        fitting = [x for x in self.pool if x.dtype in types and x.shape.rank >= least_rank]
        if fitting and self.chance(0.95 if self.depth else 0.8):
            return self.choice(fitting[-2:] if self.chance(0.6) else fitting)
        self.pool.append(self.fresh(self.choice(types), self.shape(least_rank)))
        return self.pool[-1]

    def like(self, x, dtype=None):
        dtype = dtype or x.dtype
        fitting = [y for y in self.pool if y.dtype == dtype and y.shape == x.shape]
        return self.choice(fitting) if fitting and self.chance(0.6) else self.fresh(dtype, list(x.shape))

    def partner_shape(self, x):
        """A shape that broadcasts with that of `x`, and now and then widens it."""
        sizes = [self.choice((1, size, size, 3 if size == 1 else size)) for size in x.shape]
        if len(sizes) < MAX_RANK and self.chance(0.1):
            return [self.choice((1, 2)), *sizes]
        return sizes[self.randint(0, len(sizes)) :]

    def partner(self, x, dtype=None):
        return (
            self.like(x, dtype) if self.chance(0.5) else self.fresh(dtype or x.dtype, self.partner_shape(x))
        )

    def axis(self, rank):
        return self.randrange(-rank, rank)

    def indices(self, values):
        return tf.constant(values, self.choice((tf.int32, tf.int32, tf.int64)))

    def mark(self, x, exact=True):
        """Offers `x` to be fetched or fed, and sometimes makes its readers wait for another node."""
        if not self.depth:
            self.inner.append((x, exact))
        if self.chance(0.08):
            with self.waiting():
                return tf.identity(x)
        return x

    def waiting(self):
        local = [x.op for x in self.pool if x.graph is tf.compat.v1.get_default_graph()]
        return tf.control_dependencies(self.sample(local, min(len(local), self.randint(1, 2))))

    def grow(self, count):
        for motif in self.choices(self.motifs, k=count):
            with self.waiting() if self.chance(0.12) else contextlib.nullcontext():
                made = motif(self)
            for x in tf.nest.flatten(made):
                is_known = x is not None and x.shape.is_fully_defined()
                if is_known and x.shape.rank <= MAX_RANK and x.shape.num_elements() <= MAX_ELEMENTS:
                    self.pool.append(x)

    def body(self, arguments, models):
        """The inside of a branch, loop or function. Its results have the types and shapes of `models`."""
        outer = self.pool
        self.pool = [*outer, *arguments]
        self.depth += 1
        self.grow(self.randint(0, 3))
        results = [self.conform(self.choice(self.pool[-3:]), model) for model in models]
        self.depth -= 1
        self.pool = outer
        return results

    def conform(self, x, model):
        if x.dtype != model.dtype:
            x = tf.cast(x > 0 if x.dtype.is_floating and not model.dtype.is_floating else x, model.dtype)
        if x.shape == model.shape:
            return x
        size = model.shape.num_elements()
        flat = tf.concat([tf.reshape(x, [-1]), self.constant(model.dtype, [size])], 0)
        return tf.reshape(flat[:size], list(model.shape))
