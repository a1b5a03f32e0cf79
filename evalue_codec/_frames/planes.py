"""Byte planes: byte 0 of every element, then byte 1, and so on. A float's exponents then lie together."""

from typing import TYPE_CHECKING, Any

from .._codec.engine import ENGINE

__all__ = ["join_planes", "split_planes"]

if TYPE_CHECKING or ENGINE == "core":
    from .._core.frames.planes import join_planes, split_planes
else:

    def split_planes(elements: Any, planes: Any, width: int) -> None:
        planes.reshape(width, -1)[:] = elements.reshape(-1, width).T

    def join_planes(planes: Any, elements: Any, width: int) -> None:
        elements.reshape(-1, width).T[:] = planes.reshape(width, -1)
