"""Decodes only the parts of each record that `fields` and `drop` leave."""

import functools
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from .._codec.decoding import deferring
from .._engine import decode
from .._format.engine import Wrap
from .._format.errors import DecodeError
from .._format.faults import no_blobs
from .._format.named import Named
from .._frames.decoder import DecodeOptions, RecordDecoder
from .._frames.frame import Frame
from .._frames.packs import Pack
from .._frames.small_frames import Run, decode_head
from .._values.plain import is_plain
from .._values.tree import rebuild
from .children import is_plain_key
from .resolve import Resolver
from .selecting import Selection, wrapped
from .wanted import Wanted

_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_IN_A_BLOB = object()


class _NeedsFrame(Exception):
    """A path leads where a record's first bytes are not enough."""


class _OutlineResolver(Resolver):
    """Leaves blobs, tensors and what lies under a name to `Selection`, which knows their types."""

    def stored(self, node: Any, step: Any = None) -> Any:
        if node is _IN_A_BLOB or isinstance(node, Named | np.ndarray):
            raise _NeedsFrame
        return node


_OUTLINE = _OutlineResolver()


class FieldDecoder(RecordDecoder):
    """Trims each record before it is built, and then applies `type`.

    The blobs of the other parts stay unread, and their registered decoders do not run. A record that lacks a
    path is not an error.
    """

    def __init__(
        self,
        wanted: Wanted,
        *,
        wrap: Wrap | None = None,
        maps_blobs: bool = False,
        **options: Unpack[DecodeOptions],
    ) -> None:
        super().__init__(wrap=wrap, maps_blobs=maps_blobs, **options)
        self._wanted = wanted
        self._keys = _top_level_keys(self._wanted)
        self._outline = deferring(self.decoding, None, read_now=frozenset(), rebuilds=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(FieldDecoder, **self.options), (self._wanted,)

    def decode(self, frame: Frame) -> Any:
        selection = Selection(frame, self)
        return selection.checked(selection.trimmed(self._wanted), ())

    def decode_start(self, start: Any, size: int) -> Any:
        """Decode a record from its frame's first bytes. Return None if more of the frame is needed."""
        return self._trimmed(decode_head, start, size, self._outline, _in_a_blob)

    def _trimmed(self, read_outline: Callable[..., Any], *arguments: Any) -> Any:
        """Read a record's outline, and trim it. Return None if it takes the general way.

        Once a user's code has run, an error passes. A second try could swallow an interrupt in that code.
        """
        try:
            record = read_outline(*arguments)
        except DecodeError:  # `decode` will say where and why
            return None
        if type(record) is not dict:
            return None
        if self._keys is None:
            return self._trimmed_outline(record)
        picked = {}
        is_final = not self.decoding.check
        for key in self._keys:
            if key in record:
                picked[key] = value = record[key]
                is_final = is_final and type(value) in _SCALARS
        if is_final:
            return picked
        return None if _has_blob(picked) else self.checked(self.finish(picked, wrapped))

    def _trimmed_outline(self, record: dict[str, Any]) -> Any:
        """Trim a record whose blobs are unknown. Return None if it takes the general way."""
        try:
            kept = self._wanted.of(record, _OUTLINE)
        except (_NeedsFrame, DecodeError):
            return None
        if is_plain(kept) and not self.wrap:
            return self.checked(kept)
        return None if _has_blob(kept) else self.checked(self.finish(kept, wrapped))

    def decode_packed(self, pack: Pack, members: list[int], find: Callable[[int], Frame]) -> list[Any]:
        if pack.largest > self.limits.max_record_bytes:
            return [self.decode(find(member)) for member in members]
        found = []
        for member in members:
            try:
                record = self._trimmed(decode, pack[member], self._outline, no_blobs)
            except DecodeError as error:
                find(member).place.locate(error)
                raise
            found.append(self.decode(find(member)) if record is None else record)
        return found

    def decode_run(self, block: memoryview, in_pack: int = 0) -> Run:
        """Return an empty run, since no record is decoded whole."""
        return super().decode_run(block[:0], in_pack)


def _top_level_keys(wanted: Wanted) -> list[str] | None:
    """Return the keys that are wanted, if the paths are nothing but plain keys of the record itself."""
    if wanted.kept is None or wanted.dropped:
        return None
    keys = [steps[0] for steps in wanted.kept if len(steps) == 1 and is_plain_key(steps[0])]
    return keys if len(keys) == len(wanted.kept) else None


def _in_a_blob(*reference: object) -> object:
    return _IN_A_BLOB


def _has_blob(stored: Any) -> bool:
    found: list[bool] = []
    rebuild(lambda node: found.append(True) if node is _IN_A_BLOB else node, stored, enters_flat=False)
    return bool(found)
