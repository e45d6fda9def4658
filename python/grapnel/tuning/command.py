"""The command line."""

import argparse
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from grapnel.errors import Error

_DESCRIPTION = """Times the forms that a model's layers can take in this TensorFlow, or without a model the
machine's rates, and writes a device file for --device. IN and its flags are those of `grapnel optimize`."""
_EXAMPLES = """examples:
  python -m grapnel tune model.pb --fetch logits --shape x=1,224,224,3 --threads 4 -o ours.json
  python -m grapnel tune -o ours.json"""


def _parse(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        "python -m grapnel tune",
        "%(prog)s [IN and its flags] [--inputs X.npz] [--threads N] [--seconds S] -o DEVICE.json",
        _DESCRIPTION,
        _EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DEVICE.json",
        help="what it holds is not timed again",
    )
    add("--inputs", type=Path, metavar="X.npz", help="to run the whole model on; seeded ones unless given")
    add("--threads", type=int, metavar="N", help="of each op, as you serve with; all cores unless given")
    add("--seconds", type=float, default=120, metavar="S", help="when to stop timing; 120 unless given")
    arguments, model = parser.parse_known_args(words)
    if arguments.threads is None:
        arguments.threads = len(os.sched_getaffinity(0))
    if arguments.threads < 1 or not arguments.seconds >= 0:
        parser.error("--threads takes at least 1, and --seconds at least 0")
    if arguments.inputs:
        if not model:
            parser.error("--inputs needs a model")
        # The pipeline may try the model on them too.
        model.append(f"--inputs={arguments.inputs}")
    return arguments, model


def _tune(arguments: argparse.Namespace, model: list[str]) -> None:
    deadline = time.monotonic() + arguments.seconds
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        from grapnel.tuning import device_file, forms, inputs, rates, timing
    except ImportError as error:
        raise Error(f"tune measures in TensorFlow, which cannot be imported: {error}") from error

    given = inputs.read_inputs(arguments.inputs, model) if arguments.inputs else {}
    timer = timing.Timer(arguments.threads)
    device = device_file.DeviceFile(arguments.output, timer.describe())
    with TemporaryDirectory(prefix="grapnel-") as scratch:
        if model:
            forms.measure_forms(model, device, timer, deadline, Path(scratch))
            forms.report_gain(model, given, device, timer, Path(scratch))
        else:
            rates.measure_rates(device, timer, deadline, Path(scratch))


def main(words: list[str]) -> int:
    try:
        _tune(*_parse(words))
    except (Error, OSError) as error:
        print(f"grapnel: {error}", file=sys.stderr)
        return getattr(error, "status", None) or 1
    except KeyboardInterrupt:
        print("\ngrapnel: stopped; the same command goes on from here", file=sys.stderr)
        return 130
    return 0
