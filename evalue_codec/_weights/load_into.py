"""Fills an existing model or tree of tensors from a file."""

import sys
from collections.abc import Mapping
from typing import Any

from .._codec.classes import is_torch_tensor
from .._codec.registry import Registry
from .._convert.checkpoint import Rank
from .._format.limits import Limits
from .._format.paths import ROOT
from .._frames.decoder import RecordDecoder
from .._helpers.public import public
from .._paths.parse import parse_path
from .._storage.locations import File, StorageOptions
from .._values.tree import leaves
from .matching import Patterns, Rename, fitting_for
from .plan import Plan, is_fillable
from .sources import opened


@public
def load_into(
    target: Any,
    file: File,
    *,
    select: str | None = None,
    cast: bool = False,
    rename: Rename = None,
    optional: Patterns = (),
    ignore: Patterns = (),
    limits: Limits | None = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> Any:
    """Fill an existing model or tree of tensors from a file, with next to no extra memory, and return it.

    A module ends up as its `load_state_dict` would leave it, hooks included. If a name, a shape, a dtype or a
    checksum is wrong, or a hook raises, no module or tensor changes.
    The tensors keep their devices and layouts; from the meta device they move to the CPU. A tied weight may
    be left out of the file, and the prefixes of compiled and wrapped models do not count.

    Args:
        target: A torch module; or dicts, lists and tuples of modules, numpy arrays and torch tensors.
            An item that has `load_state_dict`, as an optimizer has, is restored through that; it may have
            changed even if the call fails. So is a random generator. An optimizer's state follows its
            parameters if their model is in the target too.
            Any other item of a dict or a list, such as a step count, is replaced by the stored one.
        file: A .ev, .safetensors or .pt file, a folder of the Hugging Face Hub, or one of `distributed.save`.
        cast: Convert tensors to the target's dtypes. Floats are rounded; any other change is refused.
        rename: Maps a stored name's prefix to the target's, as `{"model.": ""}` does; or a function.
        optional: Patterns, such as `"score.*"`, for the target's names that the file may lack.
        ignore: Patterns for the stored names that are to be left out.
        select, limits, registry, storage_options: As for `load`.

    Raises:
        ValidationError: The file does not fit the target. The message lists the mismatches, and the options
            that would settle them.
        DecodeError: The file is damaged.

    >>> ev.save({"weights": np.arange(3.0)}, "state.ev")
    >>> ev.load_into({"weights": np.zeros(3)}, "state.ev")
    {'weights': array([0., 1., 2.])}
    """
    if not (isinstance(target, Mapping | list | tuple) or is_fillable(target)):
        raise TypeError(f"load_into takes a module or a tree of tensors, not {type(target).__name__}")
    framework: Any = "torch" if _uses_torch(target) else "numpy"
    decoder = RecordDecoder(framework=framework, limits=limits, registry=registry)
    fitting = fitting_for(cast, rename, optional, ignore)
    with (
        opened(file, decoder, storage_options, Rank(0, 1)) as selection,
        Plan(selection, registry, fitting) as plan,
    ):
        finish = plan.add(target, selection.find(parse_path(select or ROOT)), is_root=True)
        plan.check()
        plan.prepare()
        plan.load_objects()
        plan.fill()
        return finish()


def _uses_torch(target: Any) -> bool:
    """Whether other values' tensors should be torch's. `load_state_dict` is torch's convention."""
    has_torch = "torch" in sys.modules
    found = (leaf for _, leaf in leaves(target))
    return has_torch and any(hasattr(leaf, "load_state_dict") or is_torch_tensor(leaf) for leaf in found)
