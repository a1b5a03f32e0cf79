"""Which tensors of two runs of a layer stand for each other, and how far apart they are."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._format.dtypes import dtype_name
from .._format.layout import tensor_text
from .layer_report import LayerError, error_of
from .noise import Noise, bits_for_layer, expected_snr, is_whole, may_be_ties, noise_between, precision_of
from .places import Places

Tensors = Mapping[str, Any]
"""Arrays or references, by their labels."""


class Judgement(NamedTuple):
    """What comparing two tensors gave. With a `doubt`, they count as not compared."""

    error: LayerError
    doubt: str = ""


def paired(recorded: Tensors, other: Tensors) -> Iterator[tuple[str, str]]:
    """Pair labels that are equal. The rest go by order, where one side has positions and the other names."""
    spare = [label for label in other if label not in recorded]
    for label, tensor in recorded.items():
        if label in other:
            if _is_alike(tensor, other[label]):
                yield label, label
            continue
        candidates = (one for one in spare if one[:1].isdigit() != label[:1].isdigit())
        fitting = (one for one in candidates if _is_alike(tensor, other[one]))
        partner = next((one for one in fitting if other[one].shape == tensor.shape), None)
        if partner is not None:
            spare.remove(partner)
            yield label, partner


def judged(
    name: str, label: str, pair: tuple[Any, Any], bits: float, places: Places, kind: str = ""
) -> Judgement:
    """Compare a recorded tensor with one of as many elements.

    `bits` is the precision of the work on them, and `kind` the class of a layer that did all of that work.
    """
    recorded, found = pair
    noise = noise_between(recorded, found, places.counted(f"{name} {label}", recorded.shape))
    bits = min(bits, precision_of(recorded.dtype), precision_of(found.dtype))
    error = error_of(name, noise, expected_snr(bits_for_layer(kind, bits), recorded.dtype))
    if error.is_suspect and recorded.shape != found.shape and sorted(recorded.shape) == sorted(found.shape):
        shapes = f"{_text_of(found)}, not {_text_of(recorded)}"
        return Judgement(error, f"its output {label} is {shapes}; permute it to the recorded order")
    if may_be_ties(noise, bits, recorded.dtype):
        return Judgement(error, f"a few integers of its {label} differ, as ties may; compare it in float32")
    return Judgement(error)


def mismatch(name: str, recorded: Tensors, other: Tensors) -> LayerError | None:
    """Report an output that has the same label on both sides, and another size or kind."""
    label = next((label for label in recorded if label in other), None)
    if label is None:
        return None
    return error_of(name, Noise(), 0, f"gives {_text_of(other[label])}, not {_text_of(recorded[label])}")


def unpaired_text(label: str, recorded: Tensors, other: Tensors, advice: str) -> str:
    """Say that an output was left out. `advice` is for one that may have been renamed."""
    if label in other:
        found = f"{_text_of(other[label])}, not {_text_of(recorded[label])}"
        return f"its output {label} is {found}; make it as it was recorded"
    spare = [one for one in other if one not in recorded]
    if spare:
        return f"its output {label} has no partner, though there is {', '.join(spare[:3])}; {advice}"
    return f"its output {label} has no partner; return that too, or None in its place"


def _is_alike(first: Any, second: Any) -> bool:
    return math.prod(first.shape) == math.prod(second.shape) and is_whole(first.dtype) == is_whole(
        second.dtype
    )


def _text_of(tensor: Any) -> str:
    return tensor_text(dtype_name(tensor.dtype), tensor.shape)
