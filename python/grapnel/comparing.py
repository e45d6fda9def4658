"""`verify` in TensorFlow: the same verdicts as the program's, for ops that its interpreter lacks."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from grapnel import program
from grapnel.commands import inspect
from grapnel.errors import Error
from grapnel.flags import VerifyFlags, listed
from grapnel.graphs import TABLE_FILLS, all_nodes
from grapnel.results import Comparison, Difference, Inspection, Tensor
from grapnel.seeding import OPEN_SIZE, Hints, seeded

v1 = tf.compat.v1

_TOLERANCE = 3e-4
# Four last places, for a first model that has one of these ops in such a type.
_WIDER_TOLERANCES = {tf.half.as_datatype_enum: 4 * 2**-10, tf.bfloat16.as_datatype_enum: 4 * 2**-7}
_ARITHMETIC = re.compile(
    r"Add(V2|N)?|Sub|Mul|RealDiv|BiasAdd|(Batch|_Fused)?MatMul(V2|V3)?|Einsum|(_Fused)?Conv[23]D"
    r"|DepthwiseConv2dNative|FusedBatchNormV[23]|Sum|Mean|AvgPool|Softmax|Exp|Log|Tanh|Sigmoid|R?[Ss]qrt"
)
# The second run shows what the first one wrote to variables.
_RUNS = 2
# An open batch in the runs with keys and large indices.
_WIDE_BATCH = 32
_FAILURES = (tf.errors.OpError, ValueError, TypeError)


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


def _saved_model_folder(path: Path) -> Path:
    if not path.is_dir():
        return path.parent
    if any((path / name).exists() for name in ("saved_model.pb", "saved_model.pbtxt")):
        return path
    versions = (item for item in path.iterdir() if item.name.isdecimal() and item.is_dir())
    return max(versions, key=lambda item: int(item.name))


def _checkpoint_prefix(path: Path) -> str:
    """Of the checkpoint that `--checkpoint` would take the path for."""
    ending = re.compile(r"\.index$|\.meta$|(\.data)?-\d{5}-of-\d{5}$")
    if path.name == "checkpoint" and path.is_file():
        path = path.parent
    if not path.is_dir() or Path(f"{path}.index").exists():
        return ending.sub("", str(path))
    if state := tf.train.get_checkpoint_state(str(path)):
        # The path in that file is often one of the machine that trained.
        return str(path / Path(state.model_checkpoint_path).name)
    if (path / "variables").is_dir():
        return str(path / "variables" / "variables")
    prefixes = {ending.sub("", str(item)) for item in path.iterdir() if ending.search(item.name)}
    if len(prefixes) != 1:
        raise Error(f"{path}: the folder holds {len(prefixes)} checkpoints, and does not say which is meant")
    return prefixes.pop()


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
            v1.saved_model.load(session, self.contents.tags, str(_saved_model_folder(Path(self.path))))
            return
        program.run(["convert", self.path, f"--output={self.copy}"])
        if self.contents.kind == "MetaGraphDef":
            saver = v1.train.import_meta_graph(v1.MetaGraphDef.FromString(self.copy.read_bytes()))
            if saver is not None and self.checkpoint is not None:
                saver.restore(session, _checkpoint_prefix(Path(self.checkpoint)))
            session.run(v1.tables_initializer())
        else:
            tf.graph_util.import_graph_def(v1.GraphDef.FromString(self.copy.read_bytes()), name="")
            for op in session.graph.get_operations():
                if op.type in TABLE_FILLS:
                    # It matters only if the table is read, which then fails.
                    with suppress(tf.errors.OpError):
                        session.run(op)


def _tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def _by_key(contents: Inspection, name: str) -> _Interface:
    signature = contents.signatures[name]
    if any(" " in tensor.name for tensor in (*signature.inputs.values(), *signature.outputs.values())):
        raise _Undecided(f'the signature "{name}" has a sparse or ragged tensor')
    return _Interface(signature.inputs, {key: tensor.name for key, tensor in signature.outputs.items()})


def _by_keys(first: Inspection, second: Inspection, name: str) -> tuple[_Interface, _Interface]:
    """Keras numbers the inputs that have no name, so a lone key of each model is taken for the same."""
    ours, theirs = _by_key(first, name), _by_key(second, name)
    lone = [*(ours.inputs.keys() - theirs.inputs.keys()), *(theirs.inputs.keys() - ours.inputs.keys())]
    if len(lone) != 2 or len(ours.inputs) != len(theirs.inputs):
        return ours, theirs
    if ours.inputs[lone[0]].dtype != theirs.inputs[lone[1]].dtype:
        return ours, theirs
    inputs = {lone[0] if key == lone[1] else key: tensor for key, tensor in theirs.inputs.items()}
    return ours, _Interface(inputs, theirs.outputs)


def _pair(first: Inspection, second: Inspection, flags: VerifyFlags) -> dict[str, tuple[_Interface, ...]]:
    """What to run in each model, by the name of the signature."""
    wanted, fetches = listed(flags.get("signatures")), listed(flags.get("fetches"))
    offers = [
        [name for name in model.signatures if not name.startswith("__") and (not wanted or name in wanted)]
        for model in (first, second)
    ]
    if all(offers) and not fetches:
        return {name: _by_keys(first, second, name) for name in offers[0] if name in offers[1]}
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


def _fixed_shapes(model: _Model, interface: _Interface) -> dict[str, Any]:
    """What the model declares of each input, by key."""
    declared = {_tensor_name(tensor.name): tensor.shape for tensor in model.contents.inputs}
    return {
        key: declared.get(_tensor_name(tensor.name), tensor.shape) for key, tensor in interface.inputs.items()
    }


def _choose_inputs(
    graph: Any, interface: _Interface, flags: VerifyFlags, others: Mapping[str, Any], run: int
) -> tuple[dict[str, Any], list[str]]:
    """Values by key, and the keys of those that are seeded. `others` has the second model's shapes.

    What is neither given nor can be seeded is left for TensorFlow to miss.
    """
    given: Any = flags.get("inputs", {})
    given = {**flags.get("constants", {}), **(given if isinstance(given, Mapping) else np.load(given))}
    keys = {_tensor_name(tensor.name): key for key, tensor in interface.inputs.items()}

    def key_of(name: str) -> str:
        return (
            name
            if name in interface.inputs or name in others
            else keys.get(_tensor_name(name), _tensor_name(name))
        )

    values = {key_of(name): np.asarray(value) for name, value in given.items()}
    shapes = {key_of(name): shape for name, shape in flags.get("shapes", {}).items()}
    for key in (values.keys() | shapes.keys()) - interface.inputs.keys():
        if _find(graph, key) is None and key not in others:
            raise Error(f'no input is named "{key}"', 2)
    random, seeded_keys = np.random.default_rng(run), []
    for key in sorted({*interface.inputs, *map(key_of, listed(flags.get("feeds")))} - set(values)):
        known = interface.inputs.get(key)
        tensor = _find(graph, known.name if known else key)
        if tensor is None:
            continue
        shape = tensor.shape
        if key in shapes:
            shape = tf.TensorShape([None if size == -1 else size for size in shapes[key]])
        if shape.is_compatible_with(others.get(key)):
            shape = shape.merge_with(others.get(key))
        if shape.rank is not None and tensor.dtype.is_numpy_compatible:
            batch = OPEN_SIZE if run < _RUNS else _WIDE_BATCH
            sizes = [
                (OPEN_SIZE if axis else batch) if size is None else size for axis, size in enumerate(shape)
            ]
            values[key] = seeded(tensor.dtype, sizes, random, is_signed=run != 1)
            seeded_keys.append(key)
    return values, seeded_keys


def _run(session: Any, interface: _Interface, values: Mapping[str, Any]) -> dict[str, Any]:
    feeds = {}
    for key, value in values.items():
        tensor = _find(session.graph, interface.inputs[key].name if key in interface.inputs else key)
        if tensor is not None:
            feeds[tensor] = value
    fetches = {key: _find(session.graph, name) for key, name in interface.outputs.items()}
    results = session.run({key: tensor for key, tensor in fetches.items() if tensor is not None}, feeds)
    return {key: np.asarray(value) for key, value in results.items()}


def _widen(
    session: Any, interface: _Interface, starts: list[dict[str, Any]], keys: list[str], hints: Hints
) -> list[dict[str, Any]]:
    """Inputs with the keys of tables and with large indices, in place of the seeded ones at `keys`."""

    def is_taken(values: Mapping[str, Any]) -> bool:
        try:
            _run(session, interface, values)
        except _FAILURES:
            return False
        return True

    start, random, found = next(filter(is_taken, starts), {}), np.random.default_rng(_RUNS), []
    for choices in (hints.keys, hints.indices) if start else ():
        values = start
        # Each input has a range of its own, so each in turn gets the first choice that the model takes.
        for key in keys:
            tries = ({**values, key: value} for value in choices(start[key], random))
            values = next(filter(is_taken, tries), values)
        if values is not start:
            found.append(values)
    return found


def _tolerance_for(graph_def: Any) -> float:
    types = {
        node.attr["T"].type
        for node in all_nodes(graph_def)
        if "T" in node.attr and _ARITHMETIC.fullmatch(node.op)
    }
    return max([_TOLERANCE, *(_WIDER_TOLERANCES.get(item, 0) for item in types)])


def _is_blank(arrays: list[Any]) -> bool:
    """Whether they hold floats, and none that is finite."""
    if arrays[0].dtype.kind not in "fc" and arrays[0].dtype.name != "bfloat16":
        return False
    return any(array.size for array in arrays) and not any(np.isfinite(array).any() for array in arrays)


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
) -> tuple[list[Difference], float]:
    """For each result, the run in which the two models lie furthest apart. And the tolerance."""
    others = _fixed_shapes(models[1], interfaces[1])
    with models[0].session() as session:
        fetched = interfaces[0].outputs.values() if flags.get("fetches") else ()
        for name in [*listed(flags.get("feeds")), *fetched]:
            if _find(session.graph, name) is None:
                raise Error(f'{models[0].path}: no tensor is named "{name}"', 2)
        chosen = [
            _choose_inputs(session.graph, interfaces[0], flags, others, run) for run in range(_RUNS + 1)
        ]
        (*inputs, wide), seeded_keys = [values for values, _ in chosen], chosen[0][1]
        graph_def = session.graph.as_graph_def()
        if discrete := [key for key in seeded_keys if wide[key].dtype.kind in "iuS"]:
            # A session of its own, since a run may write to variables.
            with models[0].session() as trial:
                inputs += _widen(trial, interfaces[0], [wide, inputs[0]], discrete, Hints(graph_def))
        try:
            expected = [_run(session, interfaces[0], values) for values in inputs]
        except _FAILURES as error:
            raise _Undecided(f"{models[0].path} does not run on these inputs: {error}") from error
    tolerance = flags.get("tolerance", _tolerance_for(graph_def))

    def differences(model: _Model, interface: _Interface) -> list[Difference]:
        with model.session() as session:
            actual = [_run(session, interface, values) for values in inputs]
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
    except _FAILURES as error:
        raise _Failed(f"{models[1].path} fails where {models[0].path} runs: {error}") from error
    if differing := {result.name for result in found if not result.same}:
        unstable = {result.name for result in differences(models[0], interfaces[0]) if not result.same}
        if differing <= unstable:
            raise _Undecided(f"{min(differing)} differs between two runs of {models[0].path} itself")
    for result in found if seeded_keys and not differing else ():
        if _is_blank([results[result.name] for results in expected]):
            raise _Undecided(f"{result.name} holds no finite number; `inputs` may give inputs that it takes")
    return found, tolerance


def _comparison(verdict: str, reason: str, results: list[Difference], tolerance: float) -> Comparison:
    listing = [dataclasses.asdict(result) for result in results]
    return Comparison.of({"verdict": verdict, "reason": reason, "tolerance": tolerance, "results": listing})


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
    widest = flags.get("tolerance", _TOLERANCE)
    try:
        for signature, interfaces in _pair(models[0].contents, models[1].contents, flags).items():
            found, tolerance = _compare_runs(signature, models, interfaces, flags)
            results += found
            widest = max(widest, tolerance)
    except _NoComparison as ending:
        if all(result.same for result in results):
            return _comparison(ending.verdict, str(ending), results, widest)
    if not results:
        raise Error(f"{first_path} and {second_path} have no result in common; name some with `fetches`")
    for result in results:
        if not result.same:
            by = "" if result.absolute_error is None else f" by {result.absolute_error:.3g}"
            return _comparison("different", f"{result.name} differs{by}", results, widest)
    return _comparison("same", "", results, widest)
