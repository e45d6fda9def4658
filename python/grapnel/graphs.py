"""Walks over a GraphDef."""

from collections.abc import Iterator
from typing import Any

# They call back into this process, and hold its objects by tokens that no file can stand for.
_PYTHON_OPS = frozenset({"EagerPyFunc", "PyFunc", "PyFuncStateless"})
TABLE_FILLS = frozenset(
    {
        "InitializeTable",
        "InitializeTableV2",
        "InitializeTableFromTextFile",
        "InitializeTableFromTextFileV2",
        "InitializeTableFromDataset",
        "LookupTableImport",
        "LookupTableImportV2",
    }
)


def all_nodes(graph_def: Any) -> Iterator[Any]:
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def python_obstacle(graph_def: Any) -> str | None:
    """Why the graph is left alone, if it calls Python."""
    for node in all_nodes(graph_def):
        if node.op in _PYTHON_OPS:
            return f"it calls Python ({node.op})"
    return None


def _references(attrs: Any) -> Iterator[Any]:
    for value in attrs.values():
        for reference in [value.func] if value.HasField("func") else value.list.func:
            yield reference
            yield from _references(reference.attr)


def names_called(function: Any) -> set[str]:
    """The ops and the functions that its body names."""
    return {node.op for node in function.node_def} | {
        reference.name for node in function.node_def for reference in _references(node.attr)
    }


def rename_functions(graph_def: Any, suffix: str) -> None:
    names = {item.signature.name: item.signature.name + suffix for item in graph_def.library.function}
    for function in graph_def.library.function:
        function.signature.name = names[function.signature.name]
    for node in all_nodes(graph_def):
        node.op = names.get(node.op, node.op)
        for reference in _references(node.attr):
            reference.name = names.get(reference.name, reference.name)
