"""Which places of a call's tensors count. Padded ones do not: kernels are free to leave anything there."""

from typing import Any

import numpy as np

from .._format.dtypes import Array
from .._format.layout import Shape
from .._lazy.references import TensorRef
from .._paths.resolve import select
from .._values.arrays import as_array

_TOKENS = ("input_ids", "inputs_embeds")
_OF_A_DECODER = ("decoder_input_ids", "decoder_inputs_embeds", "encoder_outputs")


class Places:
    """The masks of one call. `mask` is the user's: a tensor, or its path in the call's record.

    Without that, they are the call's own `attention_mask` and `decoder_attention_mask`.
    """

    def __init__(self, call: dict[str, Any], mask: Any = None) -> None:
        kwargs = call.get("kwargs", {})
        self.is_used = False
        self._has_decoder = mask is None and any(kwargs.get(name) is not None for name in _OF_A_DECODER)
        self._mask = _padding_mask(kwargs.get("attention_mask")) if mask is None else _users_mask(call, mask)
        self._decoder_mask = _padding_mask(kwargs.get("decoder_attention_mask"))
        tokens = [kwargs.get(prefix + name) for prefix in ("", "decoder_") for name in _TOKENS]
        tokens += call.get("args", ())[:1]
        self._new_tokens = {one.shape[1] for one in tokens if isinstance(one, TensorRef) and one.ndim > 1}

    def counted(self, name: str, shape: Shape) -> Array | None:
        """A mask of that shape for a tensor that `name` describes, or None if all of it counts."""
        mask = self._decoder_mask if self._has_decoder and "encoder" not in name else self._mask
        if mask is None:
            return None
        found = self._along_tokens(mask, shape) if mask.ndim == 2 else _along_first_dims(mask, shape)
        self.is_used |= found is not None
        return None if found is None or found.all() else np.broadcast_to(found, shape)

    def _along_tokens(self, mask: Array, shape: Shape) -> Array | None:
        """Tokens come after the batch, or after the heads. With a cache, only the last ones are new."""
        batch, length = mask.shape
        lengths = {length} | {count for count in self._new_tokens if count < length}
        if len(shape) == 2 and shape[0] != batch:  # the two dims have been joined
            count = next((count for count in lengths if batch * count == shape[0]), None)
            return None if count is None else mask[:, length - count :].reshape(-1, 1)
        if len(shape) < 2 or shape[0] != batch:
            return None
        axes = [axis for axis in (1, 2) if axis < len(shape) and shape[axis] in lengths]
        found = None
        for axis in axes if len(shape) > 3 else axes[:1]:
            dims = [size if at in (0, axis) else 1 for at, size in enumerate(shape)]
            along = mask[:, length - shape[axis] :].reshape(dims)
            found = along if found is None else found & along
        return found


def _along_first_dims(mask: Array, shape: Shape) -> Array | None:
    fits = tuple(shape[: mask.ndim]) == mask.shape
    return mask.reshape(mask.shape + (1,) * (len(shape) - mask.ndim)) if fits else None


def _padding_mask(tensor: Any) -> Array | None:
    """Give the tensor as a mask, if it has only zeros and ones and every row has a token."""
    if not isinstance(tensor, TensorRef) or tensor.ndim != 2:
        return None
    numbers = np.asarray(tensor)
    mask: Array = numbers != 0
    return mask if (numbers == mask).all() and mask.any(axis=1).all() else None


def _users_mask(call: dict[str, Any], given: Any) -> Array:
    tensor = select(call, given)[1] if isinstance(given, str) else given
    mask: Array = (np.asarray(tensor) if isinstance(tensor, TensorRef | list) else as_array(tensor)) != 0
    if not mask.any():
        raise ValueError("the mask leaves no place to compare; it must be true where a place counts")
    return mask
