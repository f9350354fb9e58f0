"""What only `torch.compile` needs. Importing this module imports Dynamo, which takes seconds."""

from collections.abc import Callable
from typing import Any

import torch

from . import opaque
from .operator import OPERATORS, dtype_named


# This is decorated at import, because up to PyTorch 2.9 `disable` has no effect if it is called from compiled code.
@torch.compiler.disable  # type: ignore[untyped-decorator]
def run_eagerly(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def constant_dtype(dtype: Any) -> Any:
    return dtype_named(dtype)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def constant_recipe(function: str, recipe: Any) -> Any:
    return opaque.remember(function, recipe)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_operator(name: str, *inputs: Any) -> Any:
    """Within a transform a custom operator has no derivative, so the compiler's later stages must trace the call."""
    return OPERATORS[name]._transformed(OPERATORS[name]._inputs(*inputs))


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_opaque(name: str, tensors: Any, sizes: Any, floats: Any, shapes: Any) -> Any:
    return opaque.run(name, tensors, sizes, floats, shapes)
