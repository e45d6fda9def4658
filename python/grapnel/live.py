"""Rewriting what runs in this process: functions, datasets and Keras's training step."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from grapnel.flags import RewriteFlags, Size

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Folded shapes and inlined calls leave the memory passes more to work with.
_FITTING = {"passes": [{"pipeline": "default"}, {"pipeline": "memory"}]}


def _with_pipeline(flags: RewriteFlags, pipeline: Any) -> dict[str, Any]:
    return dict(flags) if "passes" in flags else {"pipeline": pipeline, **flags}


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    *,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    memory_limit: Size | None = None,
    **flags: Unpack[RewriteFlags],
) -> Any:
    """`tf.function`, with a pipeline applied to each trace: `default`, and `memory` if there is a limit.

    The result has `reports`, one for each trace that was rewritten. A gradient that is taken from
    outside the function goes through the trace as it was.
    """
    from grapnel.functions import rewriting_function

    pipeline = "default" if memory_limit is None else _FITTING
    decorate = functools.partial(
        rewriting_function,
        flags={**_with_pipeline(flags, pipeline), "memory_limit": memory_limit},
        input_signature=input_signature,
        autograph=autograph,
        jit_compile=jit_compile,
        reduce_retracing=reduce_retracing,
    )
    return decorate if func is None else decorate(func)


def dataset(data: Any, **flags: Unpack[RewriteFlags]) -> Any:
    """A `tf.data.Dataset` with the same elements, rewritten by the pipeline `data`."""
    from grapnel.datasets import rewrite_dataset

    return rewrite_dataset(data, _with_pipeline(flags, "data"))


def limit_memory(model: Any, size: Size, **flags: Unpack[RewriteFlags]) -> None:
    """Makes a Keras model's `fit` and `train_on_batch` keep a step's tensors within `size`.

    Weights, the optimizer's state and the batch are not counted. If the limit cannot be met, a step
    takes as little as was found, and a warning says how much.
    """
    from grapnel.training import rewrite_train_step

    rewrite_train_step(model, {**_with_pipeline(flags, _FITTING), "memory_limit": size})
