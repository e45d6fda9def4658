"""Freezing beside convert_variables_to_constants_v2, and the time from `load` to the first result.

    ./dev python tests/bench/freezing.py [SAVED_MODEL...]

Without a folder it builds a model of 60 dense and batch-norm layers. Times are processor seconds.
grapnel's is its whole process, from folder to file. The peer's is the one call, on a model that is
loaded already.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf
from reference import Grapnel
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

LEAST_SPEEDUP = 10


def build(folder: Path) -> Path:
    inputs = y = tf.keras.Input([128])
    for _ in range(30):
        y = tf.keras.layers.BatchNormalization()(tf.keras.layers.Dense(128, "relu")(y))
    tf.keras.Model(inputs, y).export(str(folder), verbose=False)
    return folder


def processor_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(work: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        began = processor_time()
        work()
        times.append(processor_time() - began)
    return min(times)


def first_result(folder: Path) -> None:
    model = tf.saved_model.load(str(folder))
    serve = model.signatures["serving_default"]
    specs = serve.structured_input_signature[1]
    serve(**{key: tf.zeros([size or 1 for size in spec.shape], spec.dtype) for key, spec in specs.items()})


def measure(model: Path, grapnel: Grapnel, rounds: int) -> bool:
    frozen, served = grapnel.scratch / "frozen.pb", grapnel.scratch / "served"
    loaded = tf.saved_model.load(str(model))
    theirs = seconds(lambda: convert_variables_to_constants_v2(loaded.signatures["serving_default"]), rounds)
    ours = seconds(lambda: grapnel.call("optimize", model, "-o", frozen, "--passes", "prune"), rounds)
    optimized = seconds(lambda: grapnel.call("optimize", model, "-o", frozen), rounds)
    grapnel.call("optimize", model, "-o", served, "--pipeline", "serving")
    before, after = (
        seconds(lambda folder=folder: first_result(folder), rounds) for folder in (model, served)
    )
    print(model)
    print(f"  freezing: TensorFlow {theirs:.3f} s, grapnel {ours:.3f} s, {theirs / ours:.1f} times as fast")
    print(f"  freezing and `default`: {optimized:.3f} s, {theirs / optimized:.1f} times as fast")
    print(f"  load to first result: {before:.3f} s, after `serving` {after:.3f} s")
    return theirs / ours >= LEAST_SPEEDUP


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        models = arguments.models or [build(Path(scratch) / "dense")]
        return 0 if all([measure(model, Grapnel(scratch), arguments.rounds) for model in models]) else 1


if __name__ == "__main__":
    sys.exit(main())
