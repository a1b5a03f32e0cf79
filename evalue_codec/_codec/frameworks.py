"""Makes the tensors of the framework that a user has asked for."""

import functools
import importlib
from typing import Any, Literal

from .._format.engine import Wrap
from .._format.errors import UnsupportedError
from .._format.sparse import Parts, Scans
from .._helpers.extras import require

Framework = Literal["numpy", "torch", "jax"]


@functools.cache
def wrap_for(framework: str) -> Wrap | None:
    """Return the function that makes a framework's dense tensor from an array. numpy needs none."""
    if framework == "numpy":
        return None
    if framework not in ("torch", "jax"):
        raise ValueError(f"framework must be 'numpy', 'torch' or 'jax', not {framework!r}")
    require(framework, f"framework={framework!r}")
    wrap: Wrap = importlib.import_module(f".._integrations.{framework}", __package__).wrap
    return wrap


def sparse_for_torch(parts: Parts, scans: Scans) -> Any:
    from .._integrations import torch_sparse

    try:
        return torch_sparse.build(parts, scans)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UnsupportedError(
            f"torch cannot hold this sparse tensor ({error}); use framework='numpy'"
        ) from error
