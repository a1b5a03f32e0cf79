"""Reads a folder of `ev.distributed.save`. spec/checkpoints.md says what is in it."""

import functools
import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ..._format.dtypes import CODES
from ..._format.errors import ChecksumError, DecodeError, TruncatedError, UnsupportedError
from ..._format.layout import Shape, is_valid_shape
from ..._format.limits import NO_LIMITS
from ..._format.named import Named
from ..._format.reading import StaysNamed, expect, fields, is_list_of
from ..._frames.decoder import RecordDecoder, plain_decoder
from ..._lazy.references import TensorRef, read_lazily, spec_of, structure_of
from ..._lazy.sharded import Chunk, ShardedRef
from ..._log.listed import read_metadata
from ..._log.only_record import only_record
from ..._storage.locations import without_secrets
from ..._storage.sources import Source
from ..._values.tree import MISSING, replace_all
from ..options import ForeignOptions
from .form import KEY, MANIFEST, PARTS, PER_RANK, SHARDED, VERSION, Rank, part_name


class CheckpointTensor(ShardedRef):
    """One of the tensors that a manifest lists."""

    number: int
    is_one_of_several = False  # whether the ranks saved different tensors at its path


class Checkpoint(NamedTuple):
    value: Any
    metadata: dict[str, Any]
    files: list[str]
    parts: str  # the subfolder


def open_checkpoint(
    folder: str,
    entries: Collection[str],
    open_file: Callable[[str], Source],
    options: ForeignOptions,
    rank: Rank | None,
) -> Checkpoint | None:
    """Open a checkpoint, or return None if the folder is not one.

    With no `rank`, a value that differed between the ranks is given for them all.
    """
    if MANIFEST not in entries:
        if any(map(PARTS.fullmatch, entries)):
            cause = "its save was cut off, or is still under way: it has parts, and no manifest"
            raise TruncatedError(f"{without_secrets(folder)} is no whole checkpoint, since {cause}")
        return None
    decoder = plain_decoder(options.limits, keeps_marks=options.keeps_marks)
    source = open_file(MANIFEST)
    metadata = read_metadata(source, decoder.decoding)
    if KEY not in metadata:
        return None
    try:
        if metadata.pop(KEY) != {"version": VERSION}:
            raise StaysNamed
        manifest = _Manifest(decoder.decode(only_record(source)), open_file, decoder, rank)
        return Checkpoint(manifest.resolved(manifest.state), metadata, manifest.files, manifest.parts)
    except StaysNamed:
        raise UnsupportedError("this checkpoint was written by a newer version") from None
    except (ValueError, LookupError, TypeError) as error:
        raise DecodeError(f"the checkpoint's manifest is malformed: {error}") from None


def parts_named_by(manifest: Source) -> str | None:
    """The subfolder that a manifest names, or None if the file is not a checkpoint's manifest."""
    decoder = plain_decoder(NO_LIMITS, keeps_marks=True)
    if KEY not in read_metadata(manifest, decoder.decoding):
        return None
    return str(structure_of(only_record(manifest), decoder)["parts"])


def _mark_as_one_of_several(tensor: CheckpointTensor) -> None:
    tensor.is_one_of_several = True


class _Manifest:
    """A part is opened when one of its tensors is first needed, so a rank reads only those that it must."""

    def __init__(
        self, record: Any, open_file: Callable[[str], Source], decoder: RecordDecoder, rank: Rank | None
    ) -> None:
        self.parts, self._closings, tensors, self.state = fields(
            record, parts=str, closings=list, tensors=list, state=(dict, Named)
        )
        expect(PARTS.fullmatch(self.parts), "the name of a folder of parts")
        self.files = [MANIFEST, *(part_name(self.parts, number) for number in range(len(self._closings)))]
        self._open_file = open_file
        self._decoder = decoder
        self._rank = rank
        self._part = functools.cache(self._read_part)
        self._tensors = [self._tensor(facts, number) for number, facts in enumerate(tensors)]

    def resolved(self, node: Any) -> Any:
        """The state, with a reference for each tensor, and this rank's own of what differs."""
        if isinstance(node, Named) and node.name == SHARDED:
            return self._tensors[node.value]
        if isinstance(node, Named) and node.name == PER_RANK:
            return self._for_rank(node.value)
        if isinstance(node, Named):
            return Named(node.name, self.resolved(node.value))
        if type(node) is dict:
            items = ((key, self.resolved(item)) for key, item in node.items())
            return {key: item for key, item in items if item is not MISSING}
        return type(node)(map(self.resolved, node)) if type(node) in (list, tuple) else node

    def _for_rank(self, facts: Any) -> Any:
        values, choices, is_first_enough = fields(facts, values=list, choices=list, first_is_enough=bool)
        if self._rank and self._rank.among == len(choices):
            choice = choices[self._rank.number]
            own = MISSING if choice is None else self.resolved(values[choice])
            if len(values) > 1:
                replace_all(CheckpointTensor, _mark_as_one_of_several, own)
            return own
        if len(values) == 1 or is_first_enough:
            return self.resolved(values[0])
        return Named(
            PER_RANK, [None if choice is None else self.resolved(values[choice]) for choice in choices]
        )

    def _tensor(self, facts: Any, number: int) -> CheckpointTensor:
        dtype, shape, listed = fields(facts, dtype=str, shape=list, chunks=list)
        expect(is_valid_shape(shape, 16), "a valid shape")
        chunks = [self._chunk(one, CODES[dtype], shape) for one in listed]
        expect(
            sum(math.prod(chunk.shape) for chunk in chunks) == math.prod(shape), "chunks that cover a tensor"
        )
        tensor = CheckpointTensor(CODES[dtype], tuple(shape), chunks)
        tensor.number = number
        return tensor

    def _chunk(self, facts: Any, code: int, whole: list[int]) -> Chunk:
        rank, item, start, shape = fields(facts, rank=int, item=int, start=list, shape=list)
        expect(is_list_of(start + shape, int) and 0 <= rank < len(self._closings), "a chunk's place")
        ends = zip(start, shape, whole, strict=True)
        expect(all(0 <= at <= at + size <= dim for at, size, dim in ends), "a chunk within its tensor")
        return Chunk(
            tuple(start), tuple(shape), functools.partial(self._item, rank, item, code, tuple(shape))
        )

    def _item(self, rank: int, item: int, code: int, shape: Shape) -> TensorRef:
        tensors = self._part(rank)
        found = tensors[item] if type(tensors) is list and 0 <= item < len(tensors) else None
        if not isinstance(found, TensorRef) or spec_of(found)[:2] != (code, shape):
            raise DecodeError(f"{part_name(self.parts, rank)} lacks a tensor that the manifest lists")
        return found

    def _read_part(self, rank: int) -> Any:
        name = part_name(self.parts, rank)
        try:
            frame = only_record(self._open_file(name))
            if frame.closing != self._closings[rank]:
                raise ChecksumError("it is not the part that the manifest was written for")
            return read_lazily(frame, self._decoder, read_now=frozenset())
        except DecodeError as error:
            error.reason = f"{name}: {error.reason}"
            raise
