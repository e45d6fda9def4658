"""A tf.function whose traces are rewritten.

Tracing, caching, variables and gradients all stay TensorFlow's. A trace is a Python graph and a
definition in the runtime, and only the definition is replaced, as the trace enters the cache.
TensorFlow derives gradients from the Python graph, so they are those of the code as it was written,
whatever ops the pipeline has brought in.

TensorFlow has no public way to do this. This file holds all that relies on how it keeps a trace.
"""

import dataclasses
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf
from tensorflow.core.function.polymorphism import function_type
from tensorflow.core.function.polymorphism.function_cache import FunctionCache
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function import atomic_function
from tensorflow.python.ops import control_flow_util, handle_data_util

from grapnel.commands import optimize
from grapnel.errors import warn_not_rewritten
from grapnel.graphs import names_called, python_obstacle, rename_functions
from grapnel.results import Report

# On saving, TensorFlow gives a definition's nodes the shapes of their namesakes in the Python graph.
# In this scope they have none.
_SCOPE = "grapnel"
_serials = itertools.count()


def _is_distributed(variable: Any) -> bool:
    return isinstance(variable, tf.distribute.DistributedValues) or any(
        hasattr(part, "_distributed_container") for part in (variable, variable.handle)
    )


def _obstacle(concrete: Any, graph_def: Any) -> str | None:
    must_compile = concrete.function_def.attr.get("_XlaMustCompile")
    if (must_compile and must_compile.b) or control_flow_util.GraphOrParentsInXlaContext(concrete.graph):
        return "XLA compiles it"
    if tf.distribute.has_strategy() or any(map(_is_distributed, concrete.variables)):
        return "it runs under a distribution strategy"
    return python_obstacle(graph_def)


def _declare_inputs(graph: Any, graph_def: Any) -> None:
    """Keeps each input, and turns a variable's into the op that tells its type and shape."""
    nodes = {node.name: node for node in graph_def.node}
    for tensor in graph.inputs:
        node = nodes[tensor.op.name]
        is_resource = tensor.dtype == tf.resource
        held = handle_data_util.get_resource_handle_data(tensor).shape_and_type if is_resource else []
        if len(held) == 1:
            node.op = "VarHandleOp"
            node.ClearField("attr")
            node.attr["dtype"].type = held[0].dtype
            node.attr["shape"].shape.CopyFrom(held[0].shape)
            node.attr["shared_name"].s = node.name.encode()
        node.attr["_grappler_do_not_remove"].b = True


def _join_effects(graph: Any, graph_def: Any) -> str:
    """Adds a node that waits for all that the trace must run. Fetching each would hold its value."""
    name: str = graph.unique_name("effects", mark_as_used=False)
    graph_def.node.add(name=name, op="NoOp", input=sorted(f"^{op.name}" for op in graph.control_outputs))
    return name


def _type_of(signature: Any) -> Any:
    inputs, outputs = (
        tuple(tf.TensorSpec(None, tf.as_dtype(argument.type)) for argument in side)
        for side in (signature.input_arg, signature.output_arg)
    )
    return function_type.from_structured_signature((inputs, {}), outputs)


def _register_library(graph_def: Any) -> list[Any]:
    """Moves the functions into the runtime, where they stay while the returned objects live."""
    # The originals are there under the old names, and other traces may call them.
    rename_functions(graph_def, f"_grapnel_{next(_serials)}")
    definitions = {definition.signature.name: definition for definition in graph_def.library.function}
    functions = {
        name: atomic_function.from_function_def(definition, _type_of(definition.signature))
        for name, definition in definitions.items()
    }
    for name, definition in definitions.items():
        functions[name]._children = [
            functions[callee] for callee in sorted(names_called(definition) & functions.keys())
        ]
    graph_def.ClearField("library")
    return list(functions.values())


def _as_definition(graph_def: Any, original: Any, effects: str, library: list[Any]) -> Any:
    """The graph as a FunctionDef with the arguments and results of the original."""
    placeholders = {tensor.op.name: tensor.op.node_def for tensor in original.inputs}
    for node in graph_def.node:
        if node.name in placeholders:
            node.CopyFrom(placeholders[node.name])
    graph = tf.__internal__.FuncGraph(_SCOPE)
    with graph.as_default():
        for function in library:
            graph._add_function(function)
        tf.graph_util.import_graph_def(graph_def, name=f"{_SCOPE}/")
    graph.inputs = [graph.get_tensor_by_name(f"{_SCOPE}/{tensor.name}") for tensor in original.inputs]
    graph.outputs = [graph.get_tensor_by_name(f"{_SCOPE}/{tensor.name}") for tensor in original.outputs]
    graph.control_outputs = [graph.get_operation_by_name(f"{_SCOPE}/{effects}")]
    atomic = atomic_function.from_func_graph(f"{_SCOPE}_{next(_serials)}", graph, {})
    return atomic.definition


def _replace_definition(atomic: Any, definition: Any, library: list[Any]) -> None:
    old = atomic.definition
    definition.signature.name = old.signature.name
    for name, value in old.attr.items():
        definition.attr[name].CopyFrom(value)
    context.context().remove_function(old.signature.name)
    context.context().add_function_def(definition)
    atomic._cached_definition = None
    atomic._children = library


def _rewrite(concrete: Any, graph_def: Any, flags: Mapping[str, Any]) -> Report:
    graph = concrete.graph
    _declare_inputs(graph, graph_def)
    effects = _join_effects(graph, graph_def)
    fetches = [*(tensor.name for tensor in graph.outputs), effects]
    # Once it is saved and loaded, the definition is what TensorFlow differentiates.
    report = optimize(graph_def, fetches=fetches, trainable=True, **flags)
    library = _register_library(report.graph_def)
    definition = _as_definition(report.graph_def, graph, effects, library)
    _replace_definition(concrete._inference_function, definition, library)
    return dataclasses.replace(report, graph_def=None)


def rewriting_function(
    func: Callable[..., Any], flags: Mapping[str, Any], subject: str | None = None, **settings: Any
) -> Any:
    """`tf.function(func, **settings)`, whose traces `optimize` rewrites with these flags."""
    name = getattr(func, "__name__", "function")
    obstacles: set[str] = set()

    class Cache(FunctionCache):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.reports: list[Report] = []
            # One for each variable that the trace under way has created.
            self.initializers: list[Any] | None = None

        def add(self, concrete: Any, *more: Any, **keywords: Any) -> None:
            # TensorFlow lifts the initializers out of such a trace, and traces again for what it runs.
            if not self.initializers:
                self.rewrite(concrete)
            super().add(concrete, *more, **keywords)

        def rewrite(self, concrete: Any) -> None:
            graph_def = concrete.graph.as_graph_def()
            obstacle = _obstacle(concrete, graph_def)
            if obstacle is None:
                self.reports.append(_rewrite(concrete, graph_def, flags))
            elif obstacle not in obstacles:
                obstacles.add(obstacle)
                warn_not_rewritten(subject or name, obstacle)

    # A method gets another object of this class for each instance, so the class holds the flags.
    class Function(tf.__internal__.function.Function):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords)
            self._function_cache = Cache()

        def _initialize(self, args: Any, kwds: Any, add_initializers_to: list[Any] | None = None) -> None:
            self._function_cache.initializers = add_initializers_to
            try:
                super()._initialize(args, kwds, add_initializers_to)
            finally:
                self._function_cache.initializers = None

        @property
        def reports(self) -> list[Report]:
            return self._function_cache.reports

    return tf.__internal__.decorator.make_decorator(func, Function(func, name, **settings), "tf.function")
