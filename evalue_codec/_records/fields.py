"""Decoding only some keys of each record."""

import functools
from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np

from .._codec.decoding import deferring
from .._format.dtypes import carrier_code, code_of, numpy_dtype
from .._format.engine import Wrap
from .._format.errors import DecodeError, PathError
from .._format.layout import TensorSpec
from .._format.paths import format_path
from .._values.tree import rebuild, unnamed
from .blobs import as_tensor
from .decoder import DecodeOptions, RecordDecoder, read_blobs
from .frame import Frame
from .small_frames import Run, decode_head

Fields = str | Iterable[Any] | None
_SCALARS = frozenset({type(None), bool, int, float, str, bytes})


class _InBlob:
    __slots__ = ("number", "spec")

    def __init__(self, number: int, spec: TensorSpec, is_literal: bool = False) -> None:
        self.number, self.spec = number, spec


class FieldDecoder(RecordDecoder):
    """Gives a dict of the named keys.

    The other keys' blobs stay unread, and their registered decoders do not run.
    """

    def __init__(
        self,
        fields: Iterable[Any],
        *,
        wrap: Wrap | None = None,
        maps_blobs: bool = False,
        **options: Unpack[DecodeOptions],
    ) -> None:
        super().__init__(wrap=wrap, maps_blobs=maps_blobs, **options)
        self.fields = tuple(fields)
        self._outline = deferring(self.decoding, None, read_now=frozenset(), rebuilds=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(FieldDecoder, **self._options), (self.fields,)

    def decode(self, frame: Frame) -> Any:
        part = self._picked(
            self.decode_structure(frame, None, _InBlob, read_now=frozenset(), rebuilds=False),
            frame.place.record,
        )
        raw = read_blobs(frame, _blobs_in(part))
        # Cached, so that tied tensors stay one.
        tensor = functools.cache(lambda blob, wrap: as_tensor(raw[blob.number], blob.spec, wrap))
        with frame.place:
            return self.finish(
                part, lambda leaf, wrap: tensor(leaf, wrap) if type(leaf) is _InBlob else wrapped(leaf, wrap)
            )

    def decode_start(self, start: Any, size: int) -> Any:
        """Decode from a frame's first bytes. Give None unless they hold its head and no blob is wanted."""
        try:
            record = decode_head(start, size, self._outline, _InBlob)
            if type(record) is not dict:
                return None
            part, is_final = {}, not self.decoding.check
            for key in self.fields:
                part[key] = value = record[key]
                is_final = is_final and type(value) in _SCALARS
            if is_final:
                return part
            return None if _blobs_in(part) else self.finish(part, wrapped)
        except (DecodeError, KeyError):  # `decode` will say where and why
            return None

    def decode_run(self, block: memoryview) -> Run:
        return super().decode_run(block[:0])

    def _picked(self, record: Any, number: int | None) -> dict[Any, Any]:
        entries = unnamed(record)
        for key in self.fields:
            if not isinstance(entries, dict) or key not in entries:
                known = list(entries)[:8] if isinstance(entries, dict) else []
                keys = ", ".join(format_path([key]) for key in known)
                raise PathError(f"no {format_path([key])} in record {number}: it has {keys or 'no keys'}")
        return {key: entries[key] for key in self.fields}


def decoder_for(fields: Fields = None, *, mmap: bool = False, **options: Any) -> RecordDecoder:
    """Build the decoder that the options of a `Reader` ask for."""
    if fields is None:
        return RecordDecoder(maps_blobs=mmap, **options)
    return FieldDecoder([fields] if isinstance(fields, str) else fields, maps_blobs=mmap, **options)


def wrapped(leaf: Any, wrap: Wrap | None) -> Any:
    """A numpy array as the framework's tensor, and anything else as it is."""
    if wrap and isinstance(leaf, np.ndarray) and (code := code_of(leaf.dtype)) is not None:
        return wrap(leaf.view(numpy_dtype(carrier_code(code))), code)
    return leaf


def _blobs_in(part: Any) -> list[int]:
    numbers: dict[int, None] = {}
    rebuild(lambda node: numbers.setdefault(node.number) if type(node) is _InBlob else node, part)
    return list(numbers)
