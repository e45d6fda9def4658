"""Optimizing a model with variables, and running the result through each of TensorFlow's loaders."""

import contextlib
import json
import subprocess
from collections import Counter

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from . import BINARY, configure, control_flow, count_ops, v1

X = np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)
X_SPEC = tf.TensorSpec([2, 3], name="x")
VARIABLE_OPS = {"VarHandleOp", "VariableV2", "ReadVariableOp", "ResourceGather", "ResourceGatherNd"}


def wave(*shape):
    return np.sin(np.arange(np.prod(shape), dtype=np.float32) * 1.7 + 0.3).reshape(shape)


def export(module, folder, signatures=None):
    tf.saved_model.save(module, str(folder), signatures or module.serve)
    return folder


def export_function(folder, body, spec=X_SPEC, **parts):
    """A model whose signature is y = body(module, x), and whose module has these parts."""
    module = tf.Module()
    for name, part in parts.items():
        setattr(module, name, part)
    module.serve = tf.function(lambda x: {"y": body(module, x)}, [spec], autograph=False)
    return export(module, folder)


@contextlib.contextmanager
def old_session():
    """On a new graph with Switch/Merge control flow."""
    with (
        control_flow(functional=False),
        tf.Graph().as_default(),
        v1.Session(config=configure(False)) as runtime,
    ):
        yield runtime


def export_session(runtime, folder, inputs, y, **options):
    builder = v1.saved_model.Builder(str(folder))
    signature = v1.saved_model.predict_signature_def(inputs, {"y": y})
    builder.add_meta_graph_and_variables(runtime, ["serve"], {"serving_default": signature}, **options)
    builder.save()
    return folder


def optimize(grapnel, model, *flags, out="out"):
    report = grapnel.scratch / "report.json"
    grapnel.call("optimize", model, "-o", grapnel.scratch / out, "--report", report, *flags)
    grapnel.report = json.loads(report.read_text())
    return grapnel.scratch / out


def serve(grapnel, model, *flags):
    """The output of `serving`, which a second run must leave as it is."""
    out = optimize(grapnel, model, "--pipeline=serving", *flags)
    grapnel.call("optimize", out, "-o", grapnel.scratch / "again", "--pipeline=serving")
    assert meta_graph(grapnel.scratch / "again") == meta_graph(out)
    return out


def counters(grapnel):
    return sum((Counter(step["counters"]) for step in grapnel.report["steps"]), Counter())


def remarks(grapnel):
    return "\n".join(remark["text"] for step in grapnel.report["steps"] for remark in step["remarks"])


def refusal(grapnel, model, *flags, out="out", status=1):
    """The error of a run that must fail, and leave neither OUT nor a copy of the model."""
    words = [BINARY, "optimize", model, "-o", grapnel.scratch / out, *flags]
    done = subprocess.run(words, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    assert not (grapnel.scratch / out).exists() and "reproduce" not in done.stderr
    return done.stderr


def through_objects(folder, signature="serving_default", calls=1, x=X):
    loaded = tf.saved_model.load(str(folder))
    return [loaded.signatures[signature](x=tf.constant(x))["y"].numpy() for _ in range(calls)]


def through_session(folder, signature="serving_default", calls=1, x=X):
    with v1.Session(graph=tf.Graph()) as runtime:
        served = v1.saved_model.loader.load(runtime, ["serve"], str(folder)).signature_def[signature]
        return [runtime.run(served.outputs["y"].name, {served.inputs["x"].name: x}) for _ in range(calls)]


def through_both_loaders(*arguments, **options):
    """The results of some calls through tf.saved_model.load, then through a Session."""
    return through_objects(*arguments, **options) + through_session(*arguments, **options)


def meta_graph(folder):
    return parse_saved_model(str(folder)).meta_graphs[0]


def read_graph(path):
    return meta_graph(path).graph_def if path.is_dir() else v1.GraphDef.FromString(path.read_bytes())


def ops_of(path):
    return set(count_ops(read_graph(path)))


def saved_keys(folder):
    return {key for key, _ in tf.train.list_variables(str(folder / "variables/variables"))}
