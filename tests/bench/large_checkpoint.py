"""`serving` on a model whose variables do not fit in a graph: its peak memory, and whether it loads.

    ./dev python tests/bench/large_checkpoint.py [--gibibytes 3] [--folder SCRATCH]

Each layer is a product of 64 MiB and a scale that is folded into it, so every frozen weight is copied.
It needs twice the variables' size on disk. The peak counts the mapped pages of files too.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

GRAPNEL = Path(os.environ.get("GRAPNEL", Path(__file__).parents[2] / "build/release/bin/grapnel"))
WIDTH = 4096
X = np.linspace(-1, 1, WIDTH, dtype=np.float32)[None]


def build(folder: Path, layers: int) -> Any:
    import tensorflow as tf

    module = tf.Module()
    module.weights = [tf.Variable(tf.random.normal([WIDTH, WIDTH], seed=index)) for index in range(layers)]

    def serve(x: Any) -> dict[str, Any]:
        for weight in module.weights:
            x = tf.tanh(x @ weight * np.linspace(0.01, 0.02, WIDTH, dtype=np.float32))
        return {"y": x}

    module.serve = tf.function(serve, [tf.TensorSpec([1, WIDTH], name="x")], autograph=False)
    tf.saved_model.save(module, str(folder), module.serve)
    return serve(X)["y"].numpy()


def load_and_run(folder: Path) -> Any:
    import tensorflow as tf

    v1 = tf.compat.v1
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with v1.Session(graph=tf.Graph(), config=config) as runtime:
        served = v1.saved_model.loader.load(runtime, ["serve"], str(folder)).signature_def["serving_default"]
        return runtime.run(served.outputs["y"].name, {served.inputs["x"].name: X})


def apart(*call: Any) -> Any:
    """In a process of its own, so that TensorFlow's memory is given back."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(*call).result()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--gibibytes", type=float, default=3)
    parser.add_argument("--folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        model, out = Path(scratch) / "model", Path(scratch) / "out"
        expected = apart(build, model, round(arguments.gibibytes * 16))
        process = subprocess.Popen([GRAPNEL, "optimize", model, "-o", out, "--pipeline=serving", "-q"])
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        peak = usage.ru_maxrss / 2**20
        print(f"peak {peak:.2f} GiB, {usage.ru_utime + usage.ru_stime:.1f} s of processor time")
        for path in sorted(path for path in out.rglob("*") if path.is_file()):
            print(f"  {path.relative_to(out)}: {path.stat().st_size / 2**30:.2f} GiB")
        error = np.abs(apart(load_and_run, out) - expected).max()
        print(f"it loads, and its result is within {error:.1e}")
        return 0 if peak < arguments.gibibytes and error < 1e-3 else 1


if __name__ == "__main__":
    sys.exit(main())
