"""The arrays that the user gives for the run of the whole model."""

import argparse
import json
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from grapnel import program
from grapnel.errors import Error
from grapnel.results import Inspection


def _tensors_by_key(model: list[str]) -> dict[str, str]:
    """The inputs of the signature that a frozen graph is made of, if the model has one."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--signature", "--tags"):
        parser.add_argument(flag)
    given, rest = parser.parse_known_args(model)
    paths = [word for word in rest if Path(word).exists()]
    if not paths:
        return {}
    flags = [f"--{flag}={value}" for flag, value in vars(given).items() if value]
    signatures = Inspection.of(json.loads(program.run(["inspect", paths[0], *flags, "--json"]))).signatures
    names = sorted(signatures, key=lambda name: (name != "serving_default", name.startswith("__")))
    return {key: tensor.name for name in names[:1] for key, tensor in signatures[name].inputs.items()}


def read_inputs(path: Path, model: list[str]) -> dict[str, Any]:
    """The arrays of an .npz file, by the names of their tensors."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
    except (ValueError, EOFError, BadZipFile) as error:
        raise Error(f"{path}: not an .npz file of numbers and strings: {error}") from error
    tensors = _tensors_by_key(model)
    return {tensors.get(key, key if ":" in key else f"{key}:0"): array for key, array in arrays.items()}
