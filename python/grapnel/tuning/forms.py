"""Timing the forms that the passes offer for a model's layers."""

import argparse
import functools
import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from grapnel import program
from grapnel.commands import inspect
from grapnel.errors import Error
from grapnel.tuning.device_file import DeviceFile
from grapnel.tuning.timing import Timer, seeded_inputs, show_progress

_ORIGINAL = "original"
# Of the largest result. A form that strays further in this TensorFlow is never taken.
_TOLERANCE = 1e-3
_NEVER = 1e6
_NOT_A_CAUSE = (
    " ",
    "\t",
    "Graph execution error",
    "Detected at node",
    "Node: ",
    "<stack traces unavailable>",
)


def _split_pipeline(model: list[str]) -> tuple[list[str], list[str]]:
    """The words that describe the model, and those that say what is done to it."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--pipeline", "--passes", "--without", "--set"):
        parser.add_argument(flag, action="append", default=[])
    given, rest = parser.parse_known_args(model)
    # For a graph without variables it is the same as `cpu`.
    given.pipeline = given.pipeline or ["serving"] * (not given.passes)
    return rest, [f"--{flag}={value}" for flag, values in vars(given).items() for value in values]


def _optimize(out: Path, *words: str) -> Path:
    program.run(["optimize", *words, f"--output={out}", "--quiet"])
    return out


def _read(path: Path) -> Any:
    return tf.compat.v1.GraphDef.FromString(path.read_bytes())


def _agree(expected: list[Any], actual: list[Any]) -> bool:
    return all(
        a.shape == b.shape and np.allclose(b, a, 0, _TOLERANCE * np.abs(a).max(initial=0), equal_nan=True)
        for a, b in zip(expected, actual, strict=True)
    )


def _time_region(folder: Path, timer: Timer) -> dict[str, float]:
    """The seconds of each form. One that cannot be told from the original gets its time."""
    files = sorted(folder.glob("*.pb"), key=lambda file: file.stem != _ORIGINAL)
    runs, expected = {}, []
    with ExitStack() as stack:
        for file in files:
            session = stack.enter_context(timer.start(_read(file)))
            inputs, outputs = seeded_inputs(session.graph), session.graph.get_operation_by_name("outputs")
            try:
                results = session.run(outputs.outputs, inputs)
            except tf.errors.OpError:
                continue
            if file.stem == _ORIGINAL:
                expected = results
            if expected and _agree(expected, results):
                runs[file.stem] = functools.partial(
                    session.make_callable(outputs.outputs, list(inputs)), *inputs.values()
                )
        if not runs:
            return {}
        times = timer.race(runs)
    original = times[_ORIGINAL]
    seconds = {
        name: (each if each.differs_from(original) else original).seconds for name, each in times.items()
    }
    return {file.stem: float(f"{seconds.get(file.stem, _NEVER):.4g}") for file in files}


def _predicted_seconds(folder: Path) -> float:
    return float(json.loads(program.run(["cost", str(folder / f"{_ORIGINAL}.pb"), "--json"]))["seconds"])


def measure_forms(model: list[str], device: DeviceFile, timer: Timer, deadline: float, scratch: Path) -> None:
    """Times each region that the file lacks, the costliest first."""
    model, pipeline = _split_pipeline(model)
    _optimize(scratch / "untuned", *model, *pipeline, f"--candidates={scratch / 'candidates'}")
    regions = [file.parent for file in sorted(scratch.glob(f"candidates/*/{_ORIGINAL}.pb"))]
    times = {
        folder: device.times_of((folder / "region.txt").read_text(errors="replace")) for folder in regions
    }
    todo = [
        folder for folder in regions if {file.stem for file in folder.glob("*.pb")} - times[folder].keys()
    ]
    todo.sort(key=_predicted_seconds, reverse=True)
    device.save()
    if len(todo) < len(regions):
        print(f"{len(regions) - len(todo)} regions are in {device.path} already", file=sys.stderr)
    if not regions:
        print("no layer has another form to time; those with open sizes need --shape", file=sys.stderr)
    for done, folder in enumerate(todo):
        if time.monotonic() > deadline:
            print(
                f"\nthe time is up with {len(todo) - done} regions left; the same command goes on",
                file=sys.stderr,
            )
            break
        times[folder].update(_time_region(folder, timer))
        device.save()
        show_progress(done + 1, len(todo), "regions timed")
    faster = sum(min(each.values()) < each[_ORIGINAL] for each in times.values() if each)
    print(f"{device.path}: {faster} of {len(regions)} regions have a faster form")


def _cause(error: Exception) -> str:
    """In one line. TensorFlow puts a heading, the node and an indented stack before it."""
    if not isinstance(error, tf.errors.OpError):
        return str(error).partition("\n")[0]
    lines = (line for line in error.message.splitlines() if line and not line.startswith(_NOT_A_CAUSE))
    cause = next(lines, type(error).__name__)
    return f"{error.node_def.name}: {cause}" if error.node_def else cause


def report_gain(
    model: list[str], given: dict[str, Any], device: DeviceFile, timer: Timer, scratch: Path
) -> None:
    """Runs the whole model as it is, and optimized without the file and with it.

    `given` has arrays by the names of tensors. The other inputs are seeded.
    """
    model, pipeline = _split_pipeline(model)
    model += [f"--feed={name}" for name in given]
    variants = {
        "as it is": ["--passes=prune"],
        "optimized": pipeline,
        "tuned": [*pipeline, f"--device={device.path.absolute()}"],
    }
    runs = {}
    with ExitStack() as stack:
        try:
            for index, (name, flags) in enumerate(variants.items()):
                path = _optimize(scratch / f"{index}.pb", *model, *flags)
                session = stack.enter_context(timer.start(_read(path)))
                results = [
                    session.graph.get_operation_by_name(tensor.name.split(":")[0])
                    for tensor in inspect(path).outputs
                ]
                seeded = {tensor.name: value for tensor, value in seeded_inputs(session.graph).items()}
                runs[name] = functools.partial(session.run, results, seeded | given)
                runs[name]()
        except (Error, TypeError, ValueError, tf.errors.OpError) as error:
            source = "the arrays of --inputs" if given else "seeded inputs"
            print(f"the whole model does not run frozen on {source}, so its gain is unknown: {_cause(error)}")
            if not given and not isinstance(error, Error):
                print("--inputs X.npz gives it inputs of your own")
            return
        times = timer.race(runs)
    before, untuned, tuned = times.values()
    print(", ".join(f"{name} {each.seconds * 1e3:.3g} ms" for name, each in times.items()))
    print(f"the whole model runs {before.seconds / tuned.seconds:.2f} times as fast as it did")
    if tuned.seconds > untuned.seconds and tuned.differs_from(untuned):
        print("grapnel: warning: it is faster without this file", file=sys.stderr)
