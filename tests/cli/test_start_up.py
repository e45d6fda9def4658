"""What the program puts off, to start sooner, is there when it is needed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest


@pytest.mark.parametrize("message", ["VariableDef", "StepStats", "SaverDef", "NodeDef"])
def test_an_any_in_text_may_hold_a_message_of_each_file(
    grapnel: Callable[..., Any], write: Callable[..., Path], tmp_path: Path, message: str
) -> None:
    name = f"type.googleapis.com/tensorflow.{message}"
    info = f"meta_info_def {{ any_info {{ [{name}] {{}} }} }}"
    grapnel(
        "convert", write("in.pbtxt", info + ' graph_def { node { name: "a" op: "NoOp" } }'), "-o", "out.meta"
    )
    assert name.encode() in (tmp_path / "out.meta").read_bytes()
