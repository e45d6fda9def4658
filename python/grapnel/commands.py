"""The program's commands.

A model is a path, a GraphDef, a `tf.Graph`, a concrete function, a `tf.Module`, a Keras model or a
`tf.data.Dataset`. The keywords are the command's flags.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

from grapnel import program
from grapnel.errors import Error
from grapnel.flags import CheckFlags, CostFlags, OptimizeFlags, StrPath, VerifyFlags, operand, to_words
from grapnel.results import Check, Comparison, Cost, Inspection, Report

if TYPE_CHECKING:
    from typing_extensions import Unpack


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="grapnel-") as folder:
        yield Path(folder)


def _is_message(model: Any) -> bool:
    return hasattr(model, "SerializeToString")


def _stored(model: Any, place: Path) -> str:
    """The path of a model, which is written to `place` if it has none."""
    if isinstance(model, (str, os.PathLike)):
        return operand(model)
    if _is_message(model):
        place.write_bytes(model.SerializeToString())
    else:
        from grapnel.exporting import export

        export(model, place)
    return str(place)


def _query(command: str, model: Any, flags: Mapping[str, Any]) -> program.Outcome:
    with _scratch_folder() as scratch:
        words = to_words(flags, scratch)
        return program.attempt([command, _stored(model, scratch / "model"), "--json", *words])


def _answer(outcome: program.Outcome, key: str) -> dict[str, Any]:
    """The JSON that was printed. Without `key` in it, the command failed before it had an answer."""
    answer: dict[str, Any] = json.loads(outcome.stdout) if outcome.stdout and outcome.status >= 0 else {}
    if key not in answer:
        raise outcome.error()
    return answer


def optimize(model: Any, out: StrPath | None = None, **flags: Unpack[OptimizeFlags]) -> Report:
    """Runs a pipeline over the model and writes the result to `out`.

    A live model becomes a SavedModel, or a frozen GraphDef if `out` ends in `.pb`. Without `out`
    nothing is written, and the result for a GraphDef is the report's `graph_def`.
    """
    with _scratch_folder() as scratch:
        words = to_words(flags, scratch)
        result = scratch / "result" if out is None else out
        data, page = scratch / "report.json", scratch / "report.html"
        words += [f"--output={operand(result)}", f"--report={data}", f"--report={page}", "--quiet"]
        program.run(["optimize", _stored(model, scratch / "model"), *words])
        graph_def = None
        if out is None and _is_message(model):
            graph_def = type(model).FromString(Path(result).read_bytes())
        return Report.of(json.loads(data.read_bytes()), page.read_text("utf-8", "replace"), graph_def)


def cost(model: Any, **flags: Unpack[CostFlags]) -> Cost:
    """Predicts the time, the operations and the peak memory of one run."""
    return Cost.of(_answer(_query("cost", model, flags), "flops"))


def inspect(model: Any, **flags: Unpack[CostFlags]) -> Inspection:
    """Lists the model's inputs, likely outputs, signatures, variables and ops."""
    return Inspection.of(_answer(_query("inspect", model, flags), "graphs"))


def check(model: Any, **flags: Unpack[CheckFlags]) -> Check:
    """Runs a pipeline and the lint, and holds the result to budgets. It writes nothing.

    A broken budget is an answer and no failure, so the result is false and nothing is raised.
    """
    return Check.of(_answer(_query("check", model, flags), "flops"))


def verify(
    first: Any,
    second: Any,
    *,
    runtime: Literal["interpreter", "tensorflow"] = "interpreter",
    **flags: Unpack[VerifyFlags],
) -> Comparison:
    """Finds out whether two models give the same results.

    `runtime="tensorflow"` runs them in this process's TensorFlow, which has the ops that grapnel's
    interpreter lacks.
    """
    if runtime not in ("interpreter", "tensorflow"):
        raise Error(f'runtime: expected "interpreter" or "tensorflow", not "{runtime}"', 2)
    with _scratch_folder() as scratch:
        paths = _stored(first, scratch / "first"), _stored(second, scratch / "second")
        if runtime == "tensorflow":
            from grapnel.comparing import compare

            return compare(*paths, flags, scratch)
        outcome = program.attempt(["verify", *paths, "--json", *to_words(flags, scratch)])
        return Comparison.of(_answer(outcome, "verdict"))
