"""Decoding only some keys of each record."""

import functools
from collections.abc import Iterable
from typing import Any, Unpack, cast

from .._codec.decoding import deferring
from .._format.engine import Wrap
from .._format.errors import DecodeError, PathError
from .._format.named import DICT, Named
from .._format.paths import format_path
from .._frames.decoder import DecodeOptions, RecordDecoder
from .._frames.frame import Frame
from .._frames.small_frames import Run, decode_head
from .._log.file_frame import FileFrame
from .._values.tree import rebuild, unnamed
from .selecting import Part, Selection, wrapped
from .stepping import keys_text

Fields = str | Iterable[Any] | None
_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_IN_A_BLOB = object()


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
        selection = Selection(cast(FileFrame, frame), self)  # one step never needs the frame's file
        try:
            values = selection.read([_field(selection, key) for key in self.fields])
        except PathError:
            raise self._lacking(selection.root.stored, frame.place.record) from None
        return selection.checked(dict(zip(self.fields, values, strict=True)), ())

    def decode_start(self, start: Any, size: int) -> Any:
        """The short way, from a frame's first bytes. None unless they hold its head and no blob is wanted."""
        try:
            record = decode_head(start, size, self._outline, _in_a_blob)
            if type(record) is not dict:
                return None
            picked = {}
            is_final = not self.decoding.check
            for key in self.fields:
                picked[key] = value = record[key]
                is_final = is_final and type(value) in _SCALARS
            if is_final:
                return picked
            return None if _has_blob(picked) else self.checked(self.finish(picked, wrapped))
        except (DecodeError, KeyError):  # `decode` will say where and why
            return None

    def decode_run(self, block: memoryview) -> Run:
        """No record is decoded whole, so the run is empty."""
        return super().decode_run(block[:0])

    def _lacking(self, record: Any, number: int | None) -> PathError:
        entries = unnamed(record)
        entries = entries if isinstance(entries, dict) else {}
        key = next((key for key in self.fields if key not in entries), self.fields[0])
        return PathError(f"no {format_path([key])} in record {number}: {keys_text(entries)}")


def decoder_for(fields: Fields = None, *, mmap: bool = False, **options: Any) -> RecordDecoder:
    """Build the decoder that the options of a `Reader` ask for."""
    if fields is None:
        return RecordDecoder(maps_blobs=mmap, **options)
    return FieldDecoder([fields] if isinstance(fields, str) else fields, maps_blobs=mmap, **options)


def _field(selection: Selection, key: Any) -> Part:
    """Step into one field of the record.

    Only a dict has fields, though a path could lead into a list or a tensor too.
    """
    record = selection.root.stored
    if not (isinstance(unnamed(record), dict) or (isinstance(record, Named) and record.name == DICT)):
        raise PathError("the record is no dict")
    return selection.step(selection.root, key)


def _in_a_blob(*reference: Any) -> object:
    return _IN_A_BLOB


def _has_blob(stored: Any) -> bool:
    found: list[bool] = []
    rebuild(lambda node: found.append(True) if node is _IN_A_BLOB else node, stored, enters_flat=False)
    return bool(found)
