"""`verify` in TensorFlow: the same verdicts as the program's, for ops that its interpreter lacks."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from grapnel import program
from grapnel.commands import inspect
from grapnel.errors import Error
from grapnel.flags import VerifyFlags, listed
from grapnel.results import Comparison, Difference, Inspection, Tensor

v1 = tf.compat.v1

_TOLERANCE = 3e-4
_OPEN_SIZE = 2
# The second run shows what the first one wrote to variables.
_RUNS = 2


class _NoComparison(Exception):
    """A verdict that is reached without values to compare."""

    verdict: str


class _Undecided(_NoComparison):
    verdict = "undecided"


class _Failed(_NoComparison):
    verdict = "different"


@dataclass(frozen=True)
class _Interface:
    """The tensors of one run of a model, by the keys that match them with another model's."""

    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, str]


@dataclass(frozen=True)
class _Model:
    path: str
    contents: Inspection
    checkpoint: Any
    # Where it is put in binary form, if it is a single file.
    copy: Path

    @contextmanager
    def session(self) -> Iterator[Any]:
        """With the model's state as it was saved, and TensorFlow's own rewrites off."""
        config = v1.ConfigProto(allow_soft_placement=True)
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Graph().as_default(), v1.Session(config=config) as session:
            try:
                self._load(session)
            except (tf.errors.OpError, ValueError, OSError) as error:
                raise Error(f"{self.path}: TensorFlow cannot load it: {error}") from error
            yield session

    def _load(self, session: Any) -> None:
        if self.contents.kind == "SavedModel":
            path = Path(self.path)
            v1.saved_model.load(session, self.contents.tags, str(path if path.is_dir() else path.parent))
            return
        program.run(["convert", self.path, f"--output={self.copy}"])
        if self.contents.kind == "MetaGraphDef":
            saver = v1.train.import_meta_graph(v1.MetaGraphDef.FromString(self.copy.read_bytes()))
            if saver is not None and self.checkpoint is not None:
                saver.restore(session, str(self.checkpoint))
            session.run(v1.tables_initializer())
        else:
            tf.graph_util.import_graph_def(v1.GraphDef.FromString(self.copy.read_bytes()), name="")


def _tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def _by_key(contents: Inspection, name: str) -> _Interface:
    signature = contents.signatures[name]
    if any(" " in tensor.name for tensor in (*signature.inputs.values(), *signature.outputs.values())):
        raise _Undecided(f'the signature "{name}" has a sparse or ragged tensor')
    return _Interface(signature.inputs, {key: tensor.name for key, tensor in signature.outputs.items()})


def _pair(first: Inspection, second: Inspection, flags: VerifyFlags) -> dict[str, tuple[_Interface, ...]]:
    """What to run in each model, by the name of the signature."""
    wanted, fetches = listed(flags.get("signatures")), listed(flags.get("fetches"))
    offers = [
        [name for name in model.signatures if not name.startswith("__") and (not wanted or name in wanted)]
        for model in (first, second)
    ]
    if all(offers) and not fetches:
        return {
            name: (_by_key(first, name), _by_key(second, name)) for name in offers[0] if name in offers[1]
        }
    # Otherwise both have the same names for their tensors, as a frozen graph has its SavedModel's.
    inputs: Mapping[str, Tensor] = {_tensor_name(tensor.name): tensor for tensor in first.inputs}
    outputs: Mapping[str, str] = {_tensor_name(tensor.name): tensor.name for tensor in first.outputs}
    if names := offers[0] or offers[1]:
        name = "serving_default" if "serving_default" in names else names[0]
        interface = _by_key(first if offers[0] else second, name)
        inputs, outputs = interface.inputs, interface.outputs
    if fetches:
        outputs = {name: outputs.get(name, name) for name in fetches}
    return {"": (_Interface(inputs, outputs),) * 2}


def _find(graph: Any, name: str) -> Any:
    try:
        return graph.get_tensor_by_name(_tensor_name(name))
    except KeyError:
        return None


def _seeded(dtype: Any, shape: Any, random: Any) -> Any:
    sizes = [_OPEN_SIZE if size is None or size < 0 else size for size in shape]
    if dtype.is_floating or dtype.is_complex:
        return np.asarray(random.uniform(-1, 1, sizes)).astype(dtype.as_numpy_dtype)
    # Small enough to be an index into nearly anything.
    values = np.asarray(random.integers(0, 2, sizes))
    return values.astype("S" if dtype == tf.string else dtype.as_numpy_dtype)


def _choose_inputs(graph: Any, interface: _Interface, flags: VerifyFlags, run: int) -> dict[str, Any]:
    """Values by key. What is neither given nor can be seeded is left for TensorFlow to miss."""
    given: Any = flags.get("inputs", {})
    given = {**flags.get("constants", {}), **(given if isinstance(given, Mapping) else np.load(given))}
    keys = {_tensor_name(tensor.name): key for key, tensor in interface.inputs.items()}

    def key_of(name: str) -> str:
        return name if name in interface.inputs else keys.get(_tensor_name(name), _tensor_name(name))

    values = {key_of(name): np.asarray(value) for name, value in given.items()}
    shapes = {key_of(name): shape for name, shape in flags.get("shapes", {}).items()}
    for key in (values.keys() | shapes.keys()) - interface.inputs.keys():
        if _find(graph, key) is None:
            raise Error(f'no input is named "{key}"', 2)
    random = np.random.default_rng(run)
    for key in sorted({*interface.inputs, *map(key_of, listed(flags.get("feeds")))} - set(values)):
        known = interface.inputs.get(key)
        tensor = _find(graph, known.name if known else key)
        if tensor is None:
            continue
        shape = shapes.get(key, None if tensor.shape.rank is None else tensor.shape.as_list())
        if shape is not None and tensor.dtype.is_numpy_compatible:
            values[key] = _seeded(tensor.dtype, shape, random)
    return values


def _run(session: Any, interface: _Interface, values: Mapping[str, Any]) -> dict[str, Any]:
    feeds = {}
    for key, value in values.items():
        tensor = _find(session.graph, interface.inputs[key].name if key in interface.inputs else key)
        if tensor is not None:
            feeds[tensor] = value
    fetches = {key: _find(session.graph, name) for key, name in interface.outputs.items()}
    results = session.run({key: tensor for key, tensor in fetches.items() if tensor is not None}, feeds)
    return {key: np.asarray(value) for key, value in results.items()}


def _difference(signature: str, key: str, first: Any, second: Any, tolerance: float) -> Difference:
    """`second` is None if the second model lacks the result."""
    if second is None or (first.dtype, first.shape) != (second.dtype, second.shape):
        return Difference(signature, key, False, None, None)
    if first.dtype.kind not in "fc" and first.dtype.name != "bfloat16":
        error = 0.0 if np.array_equal(first, second) else None
        return Difference(signature, key, error is not None, error, error)
    wide = np.complex128 if first.dtype.kind == "c" else np.float64
    first, second = first.astype(wide), second.astype(wide)
    finite = np.isfinite(first) & np.isfinite(second)
    if not np.array_equal(first[~finite], second[~finite], equal_nan=True):
        return Difference(signature, key, False, None, None)
    absolute = float(np.abs(first[finite] - second[finite]).max(initial=0))
    largest = float(np.abs(first[finite]).max(initial=0))
    relative = absolute / largest if largest else None if absolute else 0.0
    return Difference(signature, key, absolute <= tolerance * largest, absolute, relative)


def _compare_runs(
    signature: str, models: tuple[_Model, _Model], interfaces: tuple[_Interface, ...], flags: VerifyFlags
) -> list[Difference]:
    """For each result, the run in which the two models lie furthest apart."""
    failures = (tf.errors.OpError, ValueError, TypeError)
    with models[0].session() as session:
        fetched = interfaces[0].outputs.values() if flags.get("fetches") else ()
        for name in [*listed(flags.get("feeds")), *fetched]:
            if _find(session.graph, name) is None:
                raise Error(f'{models[0].path}: no tensor is named "{name}"', 2)
        inputs = [_choose_inputs(session.graph, interfaces[0], flags, run) for run in range(_RUNS)]
        try:
            expected = [_run(session, interfaces[0], values) for values in inputs]
        except failures as error:
            raise _Undecided(f"{models[0].path} does not run on these inputs: {error}") from error

    def differences(model: _Model, interface: _Interface) -> list[Difference]:
        with model.session() as session:
            actual = [_run(session, interface, values) for values in inputs]
        tolerance = flags.get("tolerance", _TOLERANCE)
        # Of the tensors that nothing reads, a pipeline may have been asked for only some.
        is_named = signature or flags.get("fetches")
        found = []
        for key in (key for key in expected[0] if is_named or key in actual[0]):
            pairs = zip(expected, actual, strict=True)
            runs = [_difference(signature, key, want[key], got.get(key), tolerance) for want, got in pairs]
            found.append(max(runs, key=lambda run: (not run.same, run.absolute_error or 0)))
        return found

    try:
        found = differences(models[1], interfaces[1])
    except failures as error:
        raise _Failed(f"{models[1].path} fails where {models[0].path} runs: {error}") from error
    if differing := {result.name for result in found if not result.same}:
        unstable = {result.name for result in differences(models[0], interfaces[0]) if not result.same}
        if differing <= unstable:
            raise _Undecided(f"{min(differing)} differs between two runs of {models[0].path} itself")
    return found


def _comparison(verdict: str, reason: str, results: list[Difference]) -> Comparison:
    listing = [dataclasses.asdict(result) for result in results]
    return Comparison.of({"verdict": verdict, "reason": reason, "results": listing})


def compare(first_path: str, second_path: str, flags: VerifyFlags, scratch: Path) -> Comparison:
    if unknown := flags.keys() - VerifyFlags.__optional_keys__:
        raise Error(f'{min(unknown)}: verify has no such keyword for runtime="tensorflow"', 2)

    def opened(path: str, copy: str) -> _Model:
        contents = inspect(path, plugins=flags.get("plugins", ()))
        if len(contents.json["graphs"]) > 1 and "tags" in flags:
            contents = inspect(path, plugins=flags.get("plugins", ()), tags=flags["tags"])
        return _Model(path, contents, flags.get("checkpoint"), scratch / copy)

    models = opened(first_path, "first.pb"), opened(second_path, "second.pb")
    results: list[Difference] = []
    try:
        for signature, interfaces in _pair(models[0].contents, models[1].contents, flags).items():
            results += _compare_runs(signature, models, interfaces, flags)
    except _NoComparison as ending:
        if all(result.same for result in results):
            return _comparison(ending.verdict, str(ending), results)
    if not results:
        raise Error(f"{first_path} and {second_path} have no result in common; name some with `fetches`")
    for result in results:
        if not result.same:
            by = "" if result.absolute_error is None else f" by {result.absolute_error:.3g}"
            return _comparison("different", f"{result.name} differs{by}", results)
    return _comparison("same", "", results)
