"""Chooses the engine: the compiled core, or the schema and `stand_ins` where the core is not built.

The rest of the package imports the core's names from here, and never asks which engine it has. The `.pyi`
files in `_core/` describe each name.
"""

import os
import warnings
from typing import TYPE_CHECKING

__all__ = [
    "ENGINE",
    "HAS_SHARED_MEMORY",
    "RING_SIZE",
    "Backlog",
    "ByIdentity",
    "ElementSetter",
    "Encoded",
    "Envelope",
    "Exclusive",
    "Guide",
    "Inbox",
    "Layout",
    "Listed",
    "Lowering",
    "Mapping",
    "Naming",
    "Outbox",
    "OwnedDescriptor",
    "Peeker",
    "QuickWriter",
    "Run",
    "Shortcut",
    "Shredder",
    "are_identical",
    "create_small_file",
    "decode",
    "decode_head",
    "decode_record",
    "encode",
    "encode_for_pack",
    "encode_message",
    "encode_record",
    "exchange_for",
    "fast_dumps",
    "fast_loads",
    "forget_options",
    "gather",
    "hashed_bytes",
    "is_plain",
    "is_plain_or_named",
    "is_single_threaded",
    "join_planes",
    "outline",
    "pack_content",
    "parse_usual_json",
    "piece_crcs",
    "quick_digest",
    "read_pack",
    "read_small_file",
    "side_by_side",
    "split_planes",
    "with_messages",
]


def _remedy() -> str:
    """Say how to get the core. Python prefers the current folder, where a clone's source is not compiled."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    if os.path.exists(os.path.join(package, "_core", "values", "decode.pyx")):  # which no installed copy has
        return (
            f"it was imported from the source folder {package}, where no core is built. Start Python in "
            "another folder to use an installed copy, or build this one with `pip install --editable .`"
        )
    return "install a C compiler, then reinstall the package"


ENGINE = "core"
try:
    from .._core.columns.shredder import Shredder
    from .._core.frames.calls import fast_dumps, fast_loads, forget_options
    from .._core.frames.checksum import piece_crcs
    from .._core.frames.gather import gather
    from .._core.frames.neighbours import side_by_side
    from .._core.frames.packing import pack_content
    from .._core.frames.packs import read_pack
    from .._core.frames.planes import join_planes, split_planes
    from .._core.frames.records import (
        Backlog,
        Exclusive,
        Listed,
        QuickWriter,
        Run,
        decode_head,
        decode_record,
        encode_for_pack,
        encode_record,
    )
    from .._core.frames.whole_files import create_small_file, read_small_file
    from .._core.text.json_reading import parse_usual_json
    from .._core.values.decode import decode
    from .._core.values.digests import hashed_bytes, quick_digest
    from .._core.values.dlpack import exchange_for, is_single_threaded
    from .._core.values.encode import encode
    from .._core.values.peeking import Peeker
    from .._core.values.plain import are_identical, is_plain, is_plain_or_named, outline
    from .._core.values.plans import ByIdentity, Guide, Layout, Lowering, Naming, Shortcut
    from .._core.values.setter import ElementSetter
    from .._core.values.vetting import Encoded
except ImportError as missing:
    if not TYPE_CHECKING:
        from ..schema.value import decode, encode
        from .stand_ins import (
            Backlog,
            ByIdentity,
            ElementSetter,
            Encoded,
            Exclusive,
            Guide,
            Layout,
            Listed,
            Lowering,
            Naming,
            Peeker,
            QuickWriter,
            Run,
            Shortcut,
            Shredder,
            are_identical,
            create_small_file,
            decode_head,
            decode_record,
            encode_for_pack,
            encode_record,
            exchange_for,
            fast_dumps,
            fast_loads,
            forget_options,
            gather,
            hashed_bytes,
            is_plain,
            is_plain_or_named,
            is_single_threaded,
            join_planes,
            outline,
            pack_content,
            parse_usual_json,
            piece_crcs,
            quick_digest,
            read_pack,
            read_small_file,
            side_by_side,
            split_planes,
        )

    ENGINE = "schema"
    warnings.warn(
        f"evalue_codec runs on its schema, about 100 times slower than its compiled core ({missing}); "
        f"{_remedy()}",
        RuntimeWarning,
        stacklevel=2,
    )

HAS_SHARED_MEMORY = ENGINE == "core" and os.name == "posix"
"""Whether channels can use rings and segments. That part of the core is built only on POSIX systems."""

if TYPE_CHECKING or HAS_SHARED_MEMORY:
    from .._core.channels.messages import (
        RING_SIZE,
        Envelope,
        Inbox,
        Mapping,
        Outbox,
        OwnedDescriptor,
        encode_message,
        with_messages,
    )
else:
    from .stand_ins import RING_SIZE, Envelope, Mapping, OwnedDescriptor, encode_message, with_messages
    from .stand_ins import NoInbox as Inbox
    from .stand_ins import NoOutbox as Outbox
