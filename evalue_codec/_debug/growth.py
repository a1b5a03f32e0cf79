"""How the error grows from layer to layer between two captures. It needs no model."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .._files.lazy import TensorRef
from .layer_records import Call, Event
from .layer_report import LayerError, error_of, margin
from .noise import EXACT_BITS, Noise, expected_snr, is_whole, noise_between, precision_of

_LARGE_STEP = 10  # dB, which is three times the error


class Point(NamedTuple):
    record: int  # in the first capture
    error: LayerError  # with all that the layer has inherited
    is_large_step: bool


def growth(first: Call, second: Call) -> Iterator[Point]:
    """A point for each layer's outputs, and for inputs that its caller's code has made."""
    others, lowest = {event.key: event for event in second.events}, math.inf
    tensors = (
        tensor for call in (first, second) for event in call.events for tensor in event.tensors.values()
    )
    bits = min((precision_of(dtype) for dtype in {tensor.dtype for tensor in tensors}), default=EXACT_BITS)
    known: dict[tuple[TensorRef, TensorRef], Noise] = {}
    for event in first.events:
        pairs = list(_pairs(event, others[event.key])) if event.key in others else []
        if pairs and (event.side == "outputs" or any(pair not in known for pair in pairs)):
            name = "(inputs)" if event.owner is None else event.owner
            error = min((_error(name, pair, bits, known) for pair in pairs), key=margin)
            snr = -math.inf if margin(error) == -math.inf else error.snr
            yield Point(event.record, error, error.is_suspect and snr < lowest - _LARGE_STEP)
            lowest = min(lowest, snr)


def _pairs(first: Event, second: Event) -> Iterator[tuple[TensorRef, TensorRef]]:
    """Pair the tensors of two records of a layer.

    An attention kernel may get a mask of another dtype or shape.
    """
    may_differ = first.side == "outputs" or first.parent is None
    for label, tensor in first.tensors.items():
        other = second.tensors.get(label)
        if (
            other is not None
            and is_whole(tensor.dtype) == is_whole(other.dtype)
            and (may_differ or tensor.shape == other.shape)
        ):
            yield tensor, other


def _error(
    name: str, pair: tuple[TensorRef, TensorRef], bits: float, known: dict[tuple[TensorRef, TensorRef], Noise]
) -> LayerError:
    note = f"shapes {list(pair[0].shape)} and {list(pair[1].shape)}" if pair[0].shape != pair[1].shape else ""
    if pair not in known:
        known[pair] = Noise() if note else noise_between(*pair)
    return error_of(name, known[pair], expected_snr(bits, pair[0].dtype), note)
