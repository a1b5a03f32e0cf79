"""An ExecuTorch model that is given as `like`, to say what raw files hold."""

import os
from typing import TYPE_CHECKING

from .._file_formats import PTE_IDENTIFIER
from .._storage.finding import is_several
from .._storage.locations import is_url, without_secrets
from .._storage.opening import mapped, open_seekable
from .base import about
from .options import Layout

if TYPE_CHECKING:
    from .._convert.pte import Method


def open_model(name: str | None) -> "Method | None":
    """Read the main method of an ExecuTorch model. Give None for any other file."""
    if name is None or not (os.path.isfile(name) or (is_url(name) and not is_several(name))):
        return None
    from .._convert import pte
    from .._convert.faults import parsing

    with about(without_secrets(name)):
        source = open_seekable(name)
        if source.read(4, 4) != PTE_IDENTIFIER:
            return None
        with parsing("pte"):
            return pte.read_method(mapped(source))


def says_layout(like: str | None, layout: Layout) -> bool:
    """Say whether the user or a model has said how tensors lie in raw files."""
    return layout is not None or open_model(like) is not None
