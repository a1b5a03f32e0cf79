"""Puts a checkpoint in a folder. The manifest is replaced last, so the old checkpoint holds until then."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Mapping
from typing import Any

from ..._format.errors import DecodeError
from ..._frames.encoder import RecordEncoder
from ..._helpers.interrupts import suppress_except_interrupts
from ..._log.saving import save_frames
from ..._storage.durability import Sync, is_durable, sync_folder
from ..._storage.locks import LockedFolder
from ..._storage.opening import open_seekable
from ..._storage.permissions import copy_access
from .form import KEY, MANIFEST, PARTS, VERSION, part_name
from .reading import parts_named_by


class Draft:
    """One save's subfolder. While it is written it is locked, so no other save takes it for abandoned."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.parts = f"parts-{secrets.token_hex(8)}"
        self._path = os.path.join(folder, self.parts)
        self._manifest = os.path.join(folder, MANIFEST)
        self._lock = LockedFolder()

    def begin(self, sync: Sync) -> bool:
        """Make the subfolder, and return whether the ranks must wait for the disk."""
        replaces = os.path.exists(self._manifest)
        if replaces and self._parts_in_use() is None:
            raise FileExistsError(
                errno.EEXIST, "it is no checkpoint's, and would be replaced", self._manifest
            )
        os.makedirs(self._folder, exist_ok=True)
        self._remove_unused()  # what killed saves have left would fill the disk
        os.mkdir(self._path, 0o700 if replaces else 0o777)
        self._lock.acquire(self._path)
        if replaces and (old := self._parts_in_use()):
            with contextlib.suppress(FileNotFoundError):
                copy_access(os.path.join(self._folder, old), self._path)
        return is_durable(sync, replaces=replaces)

    def commit(self, record: dict[str, Any], metadata: bytes, *, is_synced: bool) -> None:
        """Write the manifest, once every rank's part is there."""
        for rank in range(len(record["closings"])):
            if not os.path.exists(path := os.path.join(self._folder, part_name(self.parts, rank))):
                raise FileNotFoundError(
                    errno.ENOENT, "rank 0 cannot see this part; all must share the folder", path
                )
        if is_synced:
            sync_folder(self._path)
            sync_folder(self._folder)
        frame = RecordEncoder().encode({"parts": self.parts} | record)
        save_frames([frame], self._manifest, is_synced, metadata=metadata)

    def close(self) -> None:
        """Remove the parts that the manifest does not name: the old ones, or after a failure, these."""
        self._lock.close()
        with suppress_except_interrupts(OSError, DecodeError):  # the next save will try again
            self._remove_unused()

    def _parts_in_use(self) -> str | None:
        if not os.path.exists(self._manifest):
            return None
        with contextlib.closing(open_seekable(self._manifest, None)) as manifest:
            return parts_named_by(manifest)

    def _remove_unused(self) -> None:
        for name in filter(PARTS.fullmatch, os.listdir(self._folder)):
            with contextlib.closing(LockedFolder()) as lock:
                path = os.path.join(self._folder, name)
                if lock.acquire(path) and name != self._parts_in_use():  # asked once its save is over
                    shutil.rmtree(path, ignore_errors=True)


def metadata_frame(encoder: RecordEncoder, metadata: Mapping[str, Any] | None) -> bytes:
    """Encode the user's metadata, with the entry that marks a manifest."""
    frame = encoder.metadata({**(metadata or {}), KEY: {"version": VERSION}})
    assert frame
    return frame
