"""Keyword arguments, and the program's flags that they stand for.

The program checks them. A keyword that is not listed here is passed on too: `in_process=True` is
`--in-process`.
"""

import json
import os
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

StrPath = str | os.PathLike[str]
Names = str | Iterable[str]
# Bytes, or text such as "2GiB".
Size = int | str
# A name, a file, or what such a file holds.
Pipeline = StrPath | Mapping[str, Any]
# Arrays by a tensor's name or a signature's key, or an .npz file.
Inputs = Mapping[str, Any] | StrPath


class ModelFlags(TypedDict, total=False):
    fetches: Names
    feeds: Names
    shapes: Mapping[str, Iterable[int | None]]
    constants: Mapping[str, Any]
    signatures: Names
    tags: Names
    plugins: StrPath | Iterable[StrPath]


class CostFlags(ModelFlags, total=False):
    keep: Names
    device: StrPath
    pipeline: Pipeline


class PipelineFlags(CostFlags, total=False):
    passes: Names
    without: Names
    options: Mapping[str, Any]
    memory_limit: Size
    checkpoint: StrPath
    renames: Mapping[str, str]
    batch: int
    clear_devices: bool
    trainable: bool
    check: Literal["none", "dropped-in", "all"]


class OptimizeFlags(PipelineFlags, total=False):
    max_error: float
    verify: bool
    inputs: Inputs
    tolerance: float


class CheckFlags(PipelineFlags, total=False):
    max_error: float
    inputs: Inputs
    max_flops: float
    max_size: Size
    max_memory: Size
    max_seconds: float
    fail_on: Literal["note", "warning", "error"]


class VerifyFlags(ModelFlags, total=False):
    inputs: Inputs
    tolerance: float
    checkpoint: StrPath


class RewriteFlags(TypedDict, total=False):
    """For a live object, which gives its own inputs and results."""

    pipeline: Pipeline
    passes: Names
    without: Names
    options: Mapping[str, Any]
    plugins: StrPath | Iterable[StrPath]
    device: StrPath
    check: Literal["none", "dropped-in", "all"]


_FLAG_OF = {
    "fetches": "fetch",
    "feeds": "feed",
    "shapes": "shape",
    "constants": "constant",
    "renames": "rename",
    "signatures": "signature",
    "options": "set",
}


def listed(value: Any) -> list[Any]:
    """One value or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def operand(path: StrPath) -> str:
    """A path that the program cannot take for a flag, or for stdin."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def _plain(value: Any) -> Any:
    return os.fsdecode(value) if isinstance(value, bytes) else value.tolist()


def _text(value: Any) -> str:
    if isinstance(value, (str, os.PathLike)):
        return str(os.fspath(value))
    if isinstance(value, bytes):
        return os.fsdecode(value)
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=_plain)


def _anchored(config: Any) -> Any:
    """A config whose nested files are found from the working directory, wherever it is written."""
    if isinstance(config, (list, tuple)):
        return [_anchored(item) for item in config]
    if not isinstance(config, Mapping):
        return config
    copy = {key: value if key == "options" else _anchored(value) for key, value in config.items()}
    nested = copy.get("pipeline")
    if isinstance(nested, os.PathLike) or (isinstance(nested, str) and nested.endswith(".json")):
        copy["pipeline"] = os.path.abspath(nested)
    return copy


def _save_arrays(arrays: Mapping[str, Any], path: Path) -> None:
    import numpy as np

    # np.savez takes the names as keywords, and keeps some of those for itself.
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in arrays.items():
            array = np.asarray(value)
            if array.dtype.kind in "OU":
                items = [item.encode() if isinstance(item, str) else item for item in array.flat]
                array = np.array(items, "S").reshape(array.shape)
            elif array.dtype.name == "bfloat16":
                array = array.astype(np.float32)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def to_words(keywords: Mapping[str, Any], scratch: Path) -> list[str]:
    """The flags for these keywords. What must be a file is written into `scratch`."""
    words = []
    for keyword, value in keywords.items():
        flag = "--" + _FLAG_OF.get(keyword, keyword).replace("_", "-")
        if isinstance(value, bool):
            words += [flag] if value else []
        elif not isinstance(value, Mapping):
            words += [f"{flag}={_text(item)}" for item in listed(value)]
        elif keyword == "pipeline":
            (scratch / "pipeline.json").write_text(json.dumps(_anchored(value), default=os.fspath))
            words.append(f"{flag}={scratch / 'pipeline.json'}")
        elif keyword == "inputs":
            _save_arrays(value, scratch / "inputs.npz")
            words.append(f"{flag}={scratch / 'inputs.npz'}")
        elif keyword == "shapes":
            for name, shape in value.items():
                words.append(f"{flag}={name}=" + ",".join("-1" if n is None else str(n) for n in shape))
        else:
            words += [f"{flag}={name}={_text(item)}" for name, item in value.items()]
    return words
