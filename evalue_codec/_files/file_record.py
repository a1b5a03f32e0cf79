"""One record in a file, read whole or a blob at a time."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from zlib_ng.zlib_ng import crc32

from .._format.dtypes import Array
from .._format.engine import Decoding
from .._format.errors import DecodeError, relocate
from .._format.frames import UNCOMPRESSED
from .._format.layout import TensorSpec
from .._format.named import Named
from .._records.decoder import Fetch, Frame, Section, decode_outline
from .._records.frame_head import Blob, Outline
from .._records.header import Header
from .blob_reading import Maps, read_sections
from .chain import read_outline
from .sources import Source


class StoredRecord:
    """Offsets in its errors count from the frame's start, until they pass `located`."""

    def __init__(self, source: Source, offset: int, header: Header, number: int) -> None:
        self.source, self.offset, self.header, self.number = source, offset, header, number

    @contextlib.contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except DecodeError as error:
            relocate(error, self.offset, self.number)
            raise

    @functools.cached_property
    def outline(self) -> Outline:
        return read_outline(self.source, self.offset, self.header)

    def read(self, decoding: Decoding, maps: Maps | None = None) -> Any:
        blobs = self.outline.blobs
        if maps is None:
            sections = read_sections(self.source, self.offset, blobs)
        else:
            sections = [self._map_section(blob, maps) for blob in blobs]
        return Frame(self.outline, sections).decode(decoding)

    def read_structure(self, decoding: Decoding, fetch: Fetch) -> Any:
        self.outline.check_limits(decoding.limits)
        return decode_outline(self.outline, decoding, fetch)

    def read_blob(self, index: int) -> Array:
        """A blob's raw bytes, verified."""
        blob = self.outline.blobs[index]
        return read_sections(self.source, self.offset, [blob])[0].raw_bytes(blob)

    def read_named_blob(self, index: int, decoding: Decoding) -> Array:
        """`read_blob` for use outside a decoder, which would otherwise add the tensor's path to an error."""
        try:
            return self.read_blob(index)
        except DecodeError as error:
            raise self._with_path(error, index, decoding) from None

    def check_checksums(self, decoding: Decoding) -> list[DecodeError]:
        """An error for each damaged tensor, or for other damage. Only a piece at a time is in memory."""
        errors, tails = [], []
        for index, blob in enumerate(self.outline.blobs):
            crc, end = 0, blob.offset + blob.stored_size
            for piece in self.pieces(blob.offset, end):
                crc = crc32(piece, crc)
            tails.append(self.source.read(self.offset + end, blob.section_size - blob.stored_size))
            try:
                blob.check_tail(tails[-1], crc)
            except DecodeError as error:
                errors.append(self._with_path(error, index, decoding))
        if not errors:
            self.outline.check_tails(tails)
        return errors

    def pieces(self, start: int, end: int) -> Iterator[Array]:
        for at in range(start, end, self.source.piece_size):
            yield self.source.read_array(self.offset + at, min(self.source.piece_size, end - at))

    def _with_path(self, error: DecodeError, index: int, decoding: Decoding) -> DecodeError:
        """Give an error in a blob the path of its tensor, by decoding up to the first reference to it."""

        def fetch(wanted: int, spec: TensorSpec, literal: bool) -> None:
            if wanted == index:
                raise error

        with contextlib.suppress(DecodeError):
            decode_outline(self.outline, decoding._replace(wrap=_nothing, named=_inert), fetch)
        return error

    def _map_section(self, blob: Blob, maps: Maps) -> Section:
        if blob.codec != UNCOMPRESSED:
            return read_sections(self.source, self.offset, [blob])[0]
        return Section(maps.view(self.offset + blob.offset, blob.section_size), None)


def _nothing(array: Array, code: int) -> None:
    return None


def _inert(name: str, value: Any, scans: object = None) -> Named:
    return Named(name, value)
