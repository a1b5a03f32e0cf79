"""Carries torch's private CPU tensors beside a pickle.

torch's own reducer would move each storage into new shared memory and pass a descriptor for it, which is
slow. Here the bytes are copied through the channel's segments instead. Tensors of one message that share
elements still share them when they arrive. A sparse tensor goes as its indices and values. Every other
tensor is left to torch: one that is in shared memory already, on another device, quantized or nested.
"""

import collections
import itertools
import pickle
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from ..._format.dtypes import Array

if TYPE_CHECKING:
    from torch import Tensor

Layout: TypeAlias = tuple[int, int, str, int, tuple[int, ...], tuple[int, ...], bool, bool]
"""A tensor's place among the attachments, and its memory's; its dtype, offset, shape and strides; whether it
requires a gradient; and whether it is a Parameter."""

_REDUCTIONS = "torch.multiprocessing.reductions"
_MOST_WASTE = 2  # a range of memory is sent whole if it is at most this many times its tensors' bytes
_WIDEST_ITEM = 16  # bytes


class _View(NamedTuple):
    """A tensor's place among the attachments, its values, and the range of their storage that holds them."""

    place: int
    values: "Tensor"
    start: int
    stop: int


def is_torchs_reducer(kind: type, reducer: object) -> bool:
    """Whether `kind` is Tensor or Parameter, and `reducer` is the one that torch has registered for it."""
    if reducer is not getattr(sys.modules.get(_REDUCTIONS), "reduce_tensor", None):
        return False
    torch = sys.modules["torch"]
    return kind is torch.Tensor or kind is torch.nn.Parameter


def can_be_attached(tensor: "Tensor") -> bool:
    """Whether this is a dense tensor in this process's private memory."""
    is_dense = tensor.layout is sys.modules["torch"].strided and not (tensor.is_nested or tensor.is_quantized)
    return is_dense and tensor.is_cpu and not tensor.untyped_storage().is_shared()


def reduce_unattached(tensor: "Tensor") -> Any:
    """Reduce a tensor that cannot be attached as a whole."""
    torch = sys.modules["torch"]
    if tensor.is_quantized:  # which the reducer for multiprocessing cannot rebuild
        return tensor.__reduce_ex__(2)
    if not str(tensor.layout).startswith("torch.sparse_"):
        return sys.modules[_REDUCTIONS].reduce_tensor(tensor)
    from ..._integrations.torch_sparse import members

    parts = members(tensor)
    is_coalesced = tensor.is_sparse and tensor.is_coalesced()
    flags = tensor.requires_grad, type(tensor) is not torch.Tensor
    return _sparse, (parts.layout, parts.indices, parts.values, parts.shape, is_coalesced, *flags)


def take_apart(attachments: list[Any]) -> list[Layout]:
    """Replace the tensors among the attachments with their bytes, and return the layouts for `rebuild`.

    Where several tensors lie in one range of bytes, the first one's place gets it, and the others get None.
    """
    layouts = []
    tensor_class = sys.modules["torch"].Tensor
    views = [_view(place, item) for place, item in enumerate(attachments) if isinstance(item, tensor_class)]
    for group in _groups(views):
        first = group[0]
        start = first.start - first.start % _WIDEST_ITEM  # so that every offset is a whole number of items
        stop = first.stop
        for view in group:
            layouts.append(_layout(attachments[view.place], view, first.place, start))
            attachments[view.place] = None
            stop = max(stop, view.stop)
        attachments[first.place] = _bytes_of(first.values, start, stop)
    return layouts


def rebuild(attachments: list[Any], layouts: list[Layout]) -> None:
    """Undo `take_apart`. The tensors are views of the bytes."""
    import torch

    for place, memory, dtype, offset, shape, strides, requires_grad, is_parameter in layouts:
        if place == memory:  # the first of a group
            storage = torch.from_numpy(attachments[memory]).untyped_storage()
        tensor = torch.empty(0, dtype=getattr(torch, dtype), device="cpu").set_(
            storage, offset, shape, strides
        )
        attachments[place] = _with_flags(tensor, requires_grad, is_parameter)


def _sparse(
    layout: str,
    indices: tuple["Tensor", ...],
    values: "Tensor",
    shape: tuple[int, ...],
    is_coalesced: bool,
    *flags: bool,
) -> "Tensor":
    import torch

    options: dict[str, Any] = {"size": shape, "device": values.device, "check_invariants": False}
    if layout == "coo":
        tensor = torch.sparse_coo_tensor(indices[0], values, is_coalesced=is_coalesced, **options)
    else:
        options["layout"] = getattr(torch, f"sparse_{layout}")
        tensor = torch.sparse_compressed_tensor(indices[0], indices[1], values, **options)
    return _with_flags(tensor, *flags)


def _with_flags(tensor: "Tensor", requires_grad: bool, is_parameter: bool) -> "Tensor":
    import torch

    if is_parameter:
        return torch.nn.Parameter(tensor, requires_grad)
    return tensor.requires_grad_() if requires_grad else tensor


def _layout(tensor: "Tensor", view: _View, memory: int, start: int) -> Layout:
    values = view.values
    dtype = str(values.dtype).removeprefix("torch.")
    offset = (view.start - start) // values.itemsize
    flags = tensor.requires_grad, type(tensor) is not sys.modules["torch"].Tensor
    return view.place, memory, dtype, offset, tuple(values.shape), values.stride(), *flags


def _view(place: int, values: "Tensor") -> _View:
    if values.is_conj() or values.is_neg():
        values = values.detach().resolve_conj().resolve_neg()
    count = values.numel()
    if not count:  # its offset may lie beyond its storage
        return _View(place, values.new_empty_strided(values.shape, values.stride()), 0, 0)
    if not values.is_contiguous():
        count = 1 + sum((size - 1) * step for size, step in zip(values.shape, values.stride(), strict=True))
    start = int(values.storage_offset()) * values.itemsize
    stop = start + count * values.itemsize
    storage = values.untyped_storage()
    if stop > storage.nbytes() or not storage.data_ptr():  # as after FSDP has freed a parameter
        raise pickle.PicklingError("a tensor's storage does not hold its elements; it may have been freed")
    return _View(place, values, start, stop)


def _groups(views: list[_View]) -> Iterator[list[_View]]:
    """Split the views into groups, each of which is sent as one range of memory.

    Views that use little of their range, such as a matrix's columns, are sent as compact copies.
    """
    if len(views) == 1 and views[0].values.is_contiguous():
        yield views
        return
    by_storage = collections.defaultdict(list)
    for view in views:
        by_storage[view.values.untyped_storage()].append(view)
    for group in itertools.chain.from_iterable(map(_overlapping_ranges, by_storage.values())):
        size = max(view.stop for view in group) - group[0].start
        if size <= _MOST_WASTE * sum(view.values.nbytes for view in group) or _share_elements(group):
            yield group
        else:
            yield from ([_view(view.place, view.values.detach().clone())] for view in group)


def _overlapping_ranges(views: list[_View]) -> list[list[_View]]:
    groups: list[list[_View]] = []
    stop = 0
    for view in sorted(views, key=lambda view: view.start):
        if view.start >= stop:
            groups.append([])
        groups[-1].append(view)
        stop = max(stop, view.stop)
    return groups


def _share_elements(views: list[_View]) -> bool:
    pairs = itertools.combinations(map(_elements_of, views), 2)
    return any(itertools.starmap(np.shares_memory, pairs))


def _elements_of(view: _View) -> Array:
    """Give a numpy array on the same elements, whatever their dtype."""
    values, size = view.values, view.values.itemsize
    strides = [step * size for step in values.stride()]
    return np.ndarray(values.shape, f"V{size}", _bytes_of(values, view.start, view.stop), strides=strides)


def _bytes_of(tensor: "Tensor", start: int, stop: int) -> Array:
    """Give a range of a tensor's storage. Unlike `Tensor.numpy`, DLPack leaves the storage resizable."""
    import torch

    data = torch.empty(0, dtype=torch.uint8, device="cpu")
    return np.from_dlpack(data.set_(tensor.untyped_storage(), start, (stop - start,), (1,)))
