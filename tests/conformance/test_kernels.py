"""Under `grapnel run`, every kernel gives what TensorFlow gives, and declines bad inputs."""

import dataclasses
import json
import subprocess

import numpy as np
import pytest
import reference
import tensorflow as tf
from kernel_cases import FAMILIES, Draw
from op_cases import BFLOAT16, add_case
from tensorflow.python.eager import context, execute

UNDECIDED = 3
# Of the largest finite value. TensorFlow sums halves in half, and the kernels in float.
TOLERANCE = {np.float64: 1e-7, np.complex128: 1e-7, np.float16: 1e-2, BFLOAT16: 3e-2}
# The other outputs are for the op's gradient alone.
PUBLIC_OUTPUTS = {"FusedBatchNorm": 3}
# With other values of these, no graph can be built.
STRUCTURAL_ATTRS = {"num_args", "num_partitions", "num_sparse", "shape", "top_paths"}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def in_tensorflow(case):
    if case.peer:
        return list(map(np.asarray, case.peer()))
    graph = reference.v1.GraphDef()
    count = len(add_case(graph, "op", case))
    attrs = []
    for name, value in next(node for node in graph.node if node.name == "op").attr.items():
        holder = value.list if value.HasField("list") else value
        field, held = (holder.ListFields() or [(None, [])])[0]
        if field and field.name == "shape":
            held = list(map(tf.TensorShape, held))
        attrs += [name, list(held) if value.HasField("list") else held]
    inputs = [tf.constant(x) for each in case.inputs for x in (each if isinstance(each, tuple) else [each])]
    results = execute.execute(case.op.encode(), count, inputs, tuple(attrs), context.context())
    results = results[: next((n for op, n in PUBLIC_OUTPUTS.items() if case.op.startswith(op)), count)]
    return [np.asarray(each.numpy(), object if each.dtype == tf.string else None) for each in results]


def run(grapnel, cases):
    """The finished process, and the names of each case's outputs."""
    graph = reference.v1.GraphDef()
    outputs = [add_case(graph, f"case{i}", each) for i, each in enumerate(cases)]
    fetches = [f"--fetch={','.join(names)}" for names in outputs]
    words = ["run", grapnel.save(graph), "-o", grapnel.scratch / "out.npz", *fetches]
    return subprocess.run([grapnel.binary, *words], capture_output=True, text=True, timeout=300), outputs


def difference(want, got):
    """How two tensors differ, in words, or nothing."""
    tolerance = TOLERANCE.get(want.dtype.type, 2e-5)
    if want.dtype == object:
        want = want.astype(bytes)
    elif want.dtype == BFLOAT16:
        want = want.astype(np.float32)
    elif want.dtype.names:
        want = want.view(want.dtype[0])
    if want.shape != got.shape or (want.dtype != got.dtype and want.dtype.kind != "S"):
        return f"{got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    same = np.asarray(want == got)
    if want.dtype.kind in "fc":
        sizes = np.abs(want[np.isfinite(want)]).astype(np.float64)
        margin = max(tolerance * sizes[sizes < 1e38].max(initial=0), 1e-37)
        same |= np.isclose(got, want, rtol=0, atol=margin, equal_nan=True)
    return "" if same.all() else f"{got[~same][:6]}, not {want[~same][:6]} at {np.flatnonzero(~same)[:6]}"


def cases_of(family, declines):
    return [each for each in family(Draw(1)) if each.declines == declines]


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_tensorflow(grapnel, family):
    cases = cases_of(family, declines=False)
    done, outputs = run(grapnel, cases)
    assert done.returncode == 0, done.stderr
    wrong = []
    with np.load(grapnel.scratch / "out.npz") as results:
        for each, names in zip(cases, outputs, strict=True):
            for name, want in zip(names, in_tensorflow(each), strict=False):
                if found := difference(want, results[f"{name}:0"]):
                    wrong.append(f"{name} of {each.op} {each.attrs}: {found}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("family", FAMILIES)
def test_declines_what_tensorflow_refuses(grapnel, family):
    for each in cases_of(family, declines=True):
        with pytest.raises(tf.errors.OpError):
            in_tensorflow(each)
        assert run(grapnel, [each])[0].returncode == UNDECIDED, each


def damaged(value):
    """Other shapes, and values that would be out of range as indices or sizes."""
    if isinstance(value, tuple):
        yield from ((each, *value[1:]) for first in value[:1] for each in damaged(first))
    elif isinstance(value, np.ndarray):
        yield value[None]
        if value.ndim:
            yield from (
                value[:0],
                value[1:],
                value[..., :0],
                value[..., 1:],
                np.concatenate([value, value], -1),
            )
        if value.ndim and value.size:
            yield value[0, ...]
        if value.dtype.kind == "i":
            limits = np.iinfo(value.dtype)
            yield from (np.full_like(value, each) for each in (0, -1, 99, limits.min, limits.max))
        elif value.dtype.kind == "f":
            yield from (np.full_like(value, each) for each in (0, np.nan, -np.inf, 1e30))
    elif isinstance(value, list) and value and isinstance(value[0], int):
        yield from ([], value[1:], *([value[0], each, *value[2:]] for each in (0, -1, 99, 2**62)))
    elif type(value) is int:
        yield from (0, -1, 99, -(2**63), 2**63 - 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_survives_damaged_inputs(grapnel, family):
    """Each fetch is evaluated, whatever becomes of the others. A sanitized build sees stray reads too."""
    cases = []
    for each in {each.op: each for each in reversed(cases_of(family, declines=False))}.values():
        for slot, value in enumerate(each.inputs):
            for other in damaged(value):
                inputs = [*each.inputs[:slot], other, *each.inputs[slot + 1 :]]
                cases.append(dataclasses.replace(each, inputs=inputs))
        for name in sorted(each.attrs.keys() - STRUCTURAL_ATTRS):
            for other in damaged(each.attrs[name]):
                cases.append(dataclasses.replace(each, attrs=each.attrs | {name: other}))
    done, _ = run(grapnel, cases)
    assert done.returncode == UNDECIDED, done.stderr


def test_every_kernel_has_cases(grapnel):
    folder = grapnel.binary.parents[1] / "lib/grapnel/interpreter"
    listed = json.loads(grapnel.call("plugins", "--json", "--plugins", folder))["handlers"]
    ops = {op for handler in listed if handler["name"].startswith("run_") for op in handler["ops"]}
    assert ops == {each.op for family in FAMILIES for each in cases_of(family, declines=False)}
