"""PIL images, pixel for pixel, with their mode, palette and `info`."""

import numbers
from typing import Any

import numpy as np

from .._format import named
from .._format.dtypes import dtype_name
from .._format.engine import Tagged, under
from .._format.errors import EncodeError
from .._format.reading import NameContext, expect, fields

MODES: dict[str, tuple[str, int]] = {
    "1": ("|b1", 1),
    **dict.fromkeys(("L", "P"), ("|u1", 1)),
    **dict.fromkeys(("LA", "La", "PA"), ("|u1", 2)),
    **dict.fromkeys(("RGB", "YCbCr", "LAB", "HSV"), ("|u1", 3)),
    **dict.fromkeys(("RGBA", "RGBa", "RGBX", "CMYK"), ("|u1", 4)),
    "I": ("=i4", 1),
    "F": ("=f4", 1),
    "I;16N": ("=u2", 1),
    "I;16B": (">u2", 1),
    **dict.fromkeys(("I;16", "I;16L"), ("<u2", 1)),
}
"""For each mode, the dtype of its raw bytes and its number of bands."""


def lower_image(image: Any) -> Tagged:
    image.load()  # which can change the mode and `info` of one that was only opened
    if image.mode not in MODES:
        raise EncodeError(f"cannot encode an image of mode {image.mode}; convert() it")
    if getattr(image, "is_animated", False):
        raise EncodeError("cannot encode an image of several frames; store a list, with a copy() of each")
    dtype, bands = MODES[image.mode]
    data = image.convert("L").tobytes() if image.mode == "1" else image.tobytes()
    pixels = np.frombuffer(data, np.uint8 if image.mode == "1" else dtype)
    pixels = pixels.reshape(image.height, image.width, *[bands][: bands > 1])
    info = {key: _plain(item) for key, item in image.info.items()}
    parts = {"mode": image.mode, "pixels": pixels != 0 if image.mode == "1" else pixels}
    return under(named.IMAGE, parts | _palette_of(image) | {"info": info})


def read_image(value: Any, context: NameContext) -> Any:
    mode, pixels, palette, palette_mode, info = fields(
        value, mode=str, pixels=np.ndarray, palette=(bytes, None), palette_mode=(str, None), info=dict
    )
    expect(mode in MODES, "a known mode")
    dtype, bands = MODES[mode]
    expect(dtype_name(pixels.dtype) == np.dtype(dtype).name, f"pixels of {np.dtype(dtype).name}")
    expect(
        pixels.ndim > 1 and pixels.shape[2:] == (bands,)[: bands > 1], f"rows and columns of {bands} band(s)"
    )
    _check_palette(mode, palette, palette_mode)
    height, width = pixels.shape[:2]
    expect(max(height, width) < 1 << 28, "fewer than 2^28 rows and columns")
    context.allocate(height * (8 + width * (4 if bands > 1 else pixels.itemsize)), has_data=pixels.size > 0)
    data = np.packbits(pixels, axis=1) if mode == "1" else np.ascontiguousarray(pixels, dtype)
    image = context.library("PIL.Image").frombytes(mode, (width, height), data.reshape(-1).view(np.uint8))
    if palette is not None:
        image.putpalette(palette, palette_mode)
    image.info = info
    return image


def _palette_of(image: Any) -> dict[str, Any]:
    if image.mode not in ("P", "PA") or image.palette is None:
        return {"palette": None, "palette_mode": None}
    mode = "RGBA" if image.palette.mode == "RGBA" else "RGB"
    return {"palette": bytes(image.getpalette(mode)), "palette_mode": mode}


def _check_palette(mode: str, palette: bytes | None, palette_mode: str | None) -> None:
    if palette is None:
        expect(palette_mode is None, "no palette_mode without a palette")
        return
    expect(mode in ("P", "PA") and palette_mode in ("RGB", "RGBA"), "an RGB or RGBA palette, in mode P or PA")
    colours, rest = divmod(len(palette), len(palette_mode or ""))
    expect(colours <= 256 and not rest, "at most 256 whole colours")


def _plain(item: Any) -> Any:
    """A JPEG's or a TIFF's resolution is a fraction of PIL's own."""
    if isinstance(item, tuple):
        return tuple(map(_plain, item))
    return float(item) if isinstance(item, numbers.Rational) and not isinstance(item, int) else item
