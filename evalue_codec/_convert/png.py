"""A tensor to look at: an image as a picture, and a matrix as a heat map. Written only."""

from typing import IO, Any

import numpy as np

from .._codec.decoding import rebuilt
from .._format.dtypes import Array
from .._format.errors import UserError
from .._format.layout import tensor_text
from .._format.named import IMAGE, Named
from .._helpers.extras import require
from .._values.arrays import widened
from .fitting import only_tensor

_RAMP = np.array([(10, 10, 60), (120, 30, 110), (230, 90, 50), (255, 240, 150)])  # dark to light
_NOT_FINITE = (0, 255, 0)
_SMALLEST_SIDE = 256
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")


def write(value: Any, file: IO[bytes]) -> None:
    images = require("PIL.Image", "a .png file")
    if isinstance(value, Named) and value.name == IMAGE:
        image = rebuilt(value)
        (image if image.mode in _PNG_MODES else image.convert("RGB")).save(file, "png")
        return
    array = _image_axes(widened(only_tensor(value, "a .png file")[1]))
    picture = images.fromarray(_heat_map(array) if array.ndim == 2 else _picture(array))
    scale = max(1, _SMALLEST_SIDE // max(picture.size)) if array.ndim == 2 else 1
    picture.resize((picture.width * scale, picture.height * scale), images.Resampling.NEAREST).save(
        file, "png"
    )


def _image_axes(array: Array) -> Array:
    """Arrange a tensor as (rows, columns), or as (rows, columns, channels)."""
    shape = array.shape
    while array.ndim > 3 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and len(array) in (1, 3, 4) and array.shape[2] not in (3, 4):
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        is_grey_image = array.dtype == np.uint8
        array = array.repeat(3, axis=2) if is_grey_image else array[..., 0]
    is_image = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not is_image or not array.size or array.dtype.kind not in "biufc":
        raise UserError(
            f"{tensor_text(array.dtype.name, shape)} is no image or matrix; "
            "add indices to the path, as in x[0]"
        )
    return np.abs(array) if array.dtype.kind == "c" else array


def _picture(array: Array) -> Array:
    """uint8 as it is, 0 to 1 scaled, and any other range, such as a normalised image's, stretched."""
    if array.dtype == np.uint8:
        return np.ascontiguousarray(array)
    levels = (
        array.astype(np.float64) if ((array >= 0) & (array <= 1)).all() else np.nan_to_num(_stretched(array))
    )
    return np.ascontiguousarray(np.rint(255 * levels), np.uint8)


def _heat_map(matrix: Array) -> Array:
    levels = _stretched(matrix)
    stops = np.linspace(0, 1, len(_RAMP))
    colours = np.stack([np.interp(levels, stops, channel) for channel in _RAMP.T], axis=-1)
    colours[np.isnan(levels)] = _NOT_FINITE
    return np.ascontiguousarray(np.rint(colours), np.uint8)


def _stretched(array: Array) -> Array:
    """The finite values spread from 0 to 1, and NaN for the rest."""
    finite = np.isfinite(array)
    halves = array.astype(np.float64) / 2  # halved, so that the span cannot overflow
    low, high = (halves[finite].min(), halves[finite].max()) if finite.any() else (0, 0)
    return np.where(finite, (halves - low) / ((high - low) or 1), np.nan)
