"""Random SavedModels, and whether a pipeline keeps what a series of calls gives through each loader.

A model has a few signatures, each a run of steps over a shared set of variables and tables. It is saved
from a tf.Module, or from a Session with either kind of variable.
"""

import contextlib
import random
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import reference
import tensorflow as tf
from reference import saved_models, v1

# The flags of each pipeline, and its tolerance as a share of the largest value.
PIPELINES = {
    "default": ((), 1e-4),
    "serving": ((), 1e-4),
    "small": ((), 0.1),
    "memory": (("--memory-limit=256",), 1e-4),
}
CALLS = 6
Step = Callable[[tf.Tensor], tf.Tensor]


class Parts:
    """Each of `STEPS` makes the state that it needs, and returns a function from rows to rows."""

    def __init__(self, seed: int, folder: Path) -> None:
        self.random, self.numpy = random.Random(seed), np.random.default_rng(seed)
        self.folder = folder
        self.width = self.random.choice((3, 4, 48))
        self.has_session = self.random.random() < 0.35
        self.has_references = self.has_session and self.random.random() < 0.5
        self.tracked: list[Any] = []

    def variable(self, *shape: int, dtype: type = np.float32) -> Any:
        value = (self.numpy.uniform(-1, 1, shape) / np.sqrt(shape[0] if len(shape) > 1 else 1)).astype(dtype)
        alike = [
            x for x in self.tracked if isinstance(x, tf.Variable) and (x.shape, x.dtype) == (shape, dtype)
        ]
        if alike and self.random.random() < 0.3 and not self.has_session:
            return self.random.choice(alike)
        self.tracked.append(v1.Variable(value, use_resource=not self.has_references))
        return self.tracked[-1]

    def dense(self) -> Step:
        weights, bias = self.variable(self.width, self.width), self.variable(self.width)
        activation = self.random.choice((tf.tanh, tf.nn.relu, tf.nn.gelu, tf.identity))
        return lambda x: activation(tf.nn.bias_add(x @ weights, bias))

    def normalization(self) -> Step:
        mean, scale = self.variable(self.width), self.variable(self.width)
        return lambda x: (x - mean) * tf.math.rsqrt(tf.square(scale) + 1)

    def average(self) -> Step:
        """State that a call updates. Its result reads it afterwards, or not at all."""
        state, is_read = self.variable(self.width), self.random.random() < 0.7
        update = self.random.choice((v1.assign, v1.assign_add, v1.assign_sub))

        def step(x: tf.Tensor) -> tf.Tensor:
            updated = update(state, tf.stop_gradient(tf.reduce_mean(x, 0)) * 0.25)
            with tf.control_dependencies([updated]):
                return x + updated if is_read else tf.identity(x)

        return step

    def counter(self) -> Step:
        count = self.variable(dtype=np.int64)
        return lambda x: x + tf.cast(v1.assign_add(count, 1), tf.float32) * 0.125

    def embedding(self) -> Step:
        words = self.random.sample(["0", "1", "2", "3", "4"], 3)
        if self.random.random() < 0.5:
            source = tf.lookup.KeyValueTensorInitializer(words, tf.constant([0, 1, 2], tf.int64))
        else:
            path = self.folder / f"words{len(self.tracked)}.txt"
            path.write_text("\n".join(words))
            index = tf.lookup.TextFileIndex
            source = tf.lookup.TextFileInitializer(
                str(path), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
            )
        table = tf.lookup.StaticHashTable(source, 3)
        self.tracked.append(table)
        rows = self.variable(4, self.width)
        return lambda x: x + tf.gather(rows, table.lookup(tf.as_string(tf.range(tf.shape(x)[0]))))

    def memory(self) -> Step:
        """A table that calls fill."""
        if self.has_session:
            return self.dropout()
        table = tf.lookup.experimental.MutableHashTable(tf.int32, tf.float32, 0.5)
        self.tracked.append(table)

        def step(x: tf.Tensor) -> tf.Tensor:
            seen = table.lookup(tf.shape(x)[0])
            table.insert(tf.shape(x)[0], tf.stop_gradient(tf.reduce_mean(x)))
            return x + seen

        return step

    def dropout(self) -> Step:
        seed = self.random.randint(1, 99)
        return lambda x: tf.nn.dropout(x, 0.25, seed=seed)

    def inner(self) -> Step:
        # A Session does not order the effects of a branch or a loop.
        return self.random.choice(STEPS[:3] if self.has_session else STEPS[:7])(self)

    def branch(self) -> Step:
        flag, first, second = self.variable(), self.inner(), self.inner()
        return lambda x: tf.cond(flag > 0, lambda: first(x), lambda: second(x))

    def loop(self) -> Step:
        inner, trips = self.inner(), self.random.randint(1, 3)

        def body(trip: tf.Tensor, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return trip + 1, tf.ensure_shape(inner(x), x.shape)

        return lambda x: tf.while_loop(lambda trip, _: trip < trips, body, (0, x))[1]

    def call(self) -> Step:
        return self.inner() if self.has_session else tf.function(self.inner(), autograph=False)

    def signatures(self) -> dict[str, Step]:
        steps = [kind(self) for kind in self.random.choices(STEPS, k=self.random.randint(2, 5))]

        def chain(chosen: list[Step]) -> Step:
            def run(x: tf.Tensor) -> tf.Tensor:
                for step in chosen:
                    # Reading the variables of a step waits for the effects of the one before.
                    with tf.control_dependencies([x] if self.has_session else []):
                        x = step(x)
                return x

            return run

        names = ("serving_default", "second", "third")[: self.random.randint(1, 3)]
        return {name: chain(self.random.choices(steps, k=self.random.randint(1, 4))) for name in names}


STEPS: tuple[Callable[[Parts], Step], ...] = (
    *(Parts.dense, Parts.dense, Parts.normalization),
    *(Parts.average, Parts.counter, Parts.embedding, Parts.memory),
    *(Parts.branch, Parts.loop, Parts.call),
)


def export(parts: Parts, folder: Path) -> list[str]:
    """Returns the names of the signatures."""
    spec = tf.TensorSpec([None, parts.width], name="x")
    if not parts.has_session:
        module, functions = tf.Module(), parts.signatures()
        module.parts = parts.tracked

        def traced(step: Step) -> Any:
            return tf.function(lambda x: {"y": step(x)}, [spec], autograph=False)

        saved_models.export(module, folder, {name: traced(step) for name, step in functions.items()})
        return list(functions)
    with saved_models.old_session() as session:
        x, functions = v1.placeholder(spec.dtype, spec.shape, "x"), parts.signatures()
        describe = v1.saved_model.predict_signature_def
        signatures = {name: describe({"x": x}, {"y": step(x)}) for name, step in functions.items()}
        session.run(v1.global_variables_initializer())
        builder, assets = v1.saved_model.Builder(str(folder)), v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, assets_collection=assets, main_op=v1.tables_initializer()
        )
        builder.save()
    return list(functions)


Calls = list[tuple[str, Any]]


def through_objects(folder: Path, calls: Calls) -> list[Any]:
    loaded = tf.saved_model.load(str(folder))
    return [loaded.signatures[name](x=tf.constant(x))["y"].numpy() for name, x in calls]


def through_session(folder: Path, calls: Calls) -> list[Any]:
    with v1.Session(graph=tf.Graph()) as session:
        served = v1.saved_model.loader.load(session, ["serve"], str(folder)).signature_def
        return [
            session.run(served[name].outputs["y"].name, {served[name].inputs["x"].name: x})
            for name, x in calls
        ]


def through_gradients(folder: Path, calls: Calls) -> list[Any]:
    loaded, x = tf.saved_model.load(str(folder)), tf.constant(calls[0][1])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = loaded.signatures[calls[0][0]](x=x)["y"]
    return [tape.gradient(y, x, unconnected_gradients="zero").numpy()]


def trials(grapnel: reference.Grapnel, seed: int) -> Iterator[tuple[str, str | None]]:
    """Each pipeline with each loader that the original works with, and its fault if it has one."""
    folder = grapnel.scratch / f"model{seed}"
    (folder / "sources").mkdir(parents=True)
    parts = Parts(seed, folder / "sources")
    names = export(parts, folder / "original")
    shutil.rmtree(folder / "sources")
    calls = [
        (
            parts.random.choice(names),
            np.float32(parts.numpy.normal(size=(parts.random.randint(1, 4), parts.width))),
        )
        for _ in range(CALLS)
    ]
    expected = {}
    for loader in (through_objects, through_session, through_gradients):
        with contextlib.suppress(Exception):
            expected[loader] = loader(folder / "original", calls)
    for pipeline, (flags, tolerance) in PIPELINES.items():
        for loader, values in expected.items():
            if loader is through_gradients and pipeline != "default":
                continue
            try:
                if not (folder / pipeline).exists():
                    grapnel.call(
                        "optimize",
                        folder / "original",
                        "-o",
                        folder / pipeline,
                        f"--pipeline={pipeline}",
                        *flags,
                    )
                for want, got in zip(values, loader(folder / pipeline, calls), strict=True):
                    assert (got.dtype, got.shape) == (want.dtype, want.shape)
                    np.testing.assert_allclose(got, want, atol=tolerance * np.abs(want).max(initial=1))
                fault = None
            except Exception as error:
                fault = f"{type(error).__name__}: {str(error)[:600]}"
            yield f"{pipeline}, {loader.__name__.replace('_', ' ')}", fault
