"""What the page needs to draw a tensor: some of its elements, exactly, and the place of each in the whole."""

import base64
import math
from typing import Any, NamedTuple

import numpy as np

from ..._format.dtypes import Array
from ..._query.nonfinite import nonfinite_in
from ..sampling import elements_at, strides_for

MOST_MARKS = 256
_MOST_ELEMENTS = 256 * 256
_ROW = 64  # cells of a vector's map
_SMALLEST_PICTURE = 16
_CLIPPED_SHARE = 0.005  # at each end of the colour scale, if a few elements would make all others look alike


class Scale(NamedTuple):
    """The numbers at the two ends of the colours."""

    low: float
    high: float
    is_clipped: bool

    @property
    def is_diverging(self) -> bool:
        return self.low < 0 < self.high


class Map:
    """Every n-th element along each axis. The last two axes are a plane, and the others repeat it."""

    def __init__(
        self, tensor: Any, stats: dict[str, Any], most_bytes: int, *, is_image: bool = False
    ) -> None:
        self._tensor = tensor
        self._stats = stats
        self.channel_axis = _channel_axis(tensor, is_image=is_image)
        self.is_picture = is_image or self.channel_axis is not None
        self._axes = [axis for axis in range(tensor.ndim) if axis != self.channel_axis]
        dims = tuple(tensor.shape[axis] for axis in self._axes)
        channels = math.prod(tensor.shape) // math.prod(dims)
        cell_bytes = channels * (
            tensor.dtype.itemsize if tensor.dtype.kind in "biuc" else max(4, tensor.dtype.itemsize)
        )
        self.strides = strides_for(dims, max(1, min(_MOST_ELEMENTS, most_bytes // cell_bytes)))
        self._sample = self._take_sample()
        self.is_complex = self._sample.dtype.kind == "c"

    @property
    def is_abridged(self) -> bool:
        return max(self.strides) > 1

    def typical_magnitude(self) -> float:
        """The median of the sampled numbers that are finite and not zero, or 0."""
        magnitudes = np.abs(self._finite())
        return float(np.median(magnitudes[magnitudes > 0])) if magnitudes.any() else 0.0

    def scale(self) -> Scale:
        low = self._stats["min"] or 0
        high = self._stats["max"] or 0
        if self.is_picture:
            top = 255 if self._sample.dtype == np.uint8 else 1
            return Scale(0, top, False) if low >= 0 and high <= top else Scale(low, high, False)
        ends = [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]
        inner = (
            np.quantile(self._finite(), ends, method="nearest").tolist() if self._finite().size else [0, 0]
        )
        if is_clipped := 0 < inner[1] - inner[0] < high / 4 - low / 4:
            low, high = inner
        reach = max(-low, high)
        return Scale(-reach, reach, is_clipped) if low < 0 < high else Scale(low, high, is_clipped)

    def facts(self) -> dict[str, Any]:
        """For `page.js`."""
        dims = self._sample.shape[: len(self._axes)]
        plane = [dim for dim in dims if dim > 1][-2:] or [1]
        columns = plane[-1] if plane[1:] else min(plane[0], _ROW)
        scale = self.scale()
        return {
            "type": self._sample.real.dtype.name,
            "data": base64.b64encode(self._sample.tobytes()).decode(),
            "dims": dims,
            "strides": self.strides,
            "channelAxis": self.channel_axis,
            "rows": -(-math.prod(plane) // columns),
            "columns": columns,
            "kind": "picture" if self.is_picture else "diverging" if scale.is_diverging else "rising",
            "isComplex": self.is_complex,
            "isBool": self._tensor.dtype == bool,
            "low": float(scale.low),
            "high": float(scale.high),
            "marks": self._marks(dims),
        }

    def _take_sample(self) -> Array:
        """With any channels last, in a dtype that JavaScript has."""
        steps = dict(zip(self._axes, self.strides, strict=True))
        places = [np.arange(0, dim, steps.get(axis, 1)) for axis, dim in enumerate(self._tensor.shape)]
        sample = elements_at(self._tensor, places)
        if self.channel_axis is not None:
            sample = np.moveaxis(sample, self.channel_axis, -1)
        dtype = {"bool": "uint8", "float16": "float32"}.get(sample.dtype.name, sample.dtype.name)
        return np.ascontiguousarray(sample, np.dtype(dtype).newbyteorder("<"))

    def _finite(self) -> Array:
        numbers = (np.abs(self._sample) if self.is_complex else self._sample).astype(np.float64)
        finite: Array = numbers[np.isfinite(numbers)]
        return finite

    def _marks(self, dims: tuple[int, ...]) -> dict[int, list[Any]]:
        """A NaN or an infinity that the sample has missed takes the cell that it lies in."""
        has_any = self._stats["nan"] or self._stats["inf"]
        found = nonfinite_in(self._tensor, MOST_MARKS) if has_any and self.is_abridged else None
        marks: dict[int, list[Any]] = {}
        for index, value in found.first if found else ():
            place = [index[axis] // stride for axis, stride in zip(self._axes, self.strides, strict=True)]
            marks.setdefault(int(np.ravel_multi_index(place, dims)), [index, str(value)])
        return marks


def _channel_axis(tensor: Any, *, is_image: bool) -> int | None:
    """The axis of a picture's colours, if it looks like one or like a batch of them."""
    shape = tensor.shape
    if is_image:
        return 2 if len(shape) == 3 else None
    is_bytes = tensor.dtype == np.uint8
    if len(shape) not in (3, 4) or not (is_bytes or "float" in tensor.dtype.name):
        return None
    channels = (3, 4) if is_bytes else (3,)  # four planes of floats are more often heads or a latent
    if shape[-1] in channels and min(shape[-3:-1]) >= _SMALLEST_PICTURE:
        return len(shape) - 1
    return len(shape) - 3 if shape[-3] in channels and min(shape[-2:]) >= _SMALLEST_PICTURE else None
