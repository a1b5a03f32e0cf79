"""Random access to formats that have no index, in linear time."""

import contextlib
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._format.errors import DecodeError, UserError
from .._format.limits import NO_LIMITS
from .._frames.encoder import EncodedRecord, RecordEncoder
from .._helpers.forks import ForkAware
from .._lazy.in_pieces import for_encoding
from .._log.saving import MetadataFrame, save_frames
from .._storage.sources import kept_open
from .file import EvFile
from .metadata import Metadata
from .stored import stored_decoder

_MOST_PASSES = 4


class TemporaryCopy(ForkAware):
    """Copies records to a temporary .ev file, once reading them at random has cost a few whole passes."""

    def __init__(self) -> None:
        self.file: EvFile | None = None
        self._passes = 0.0
        self._was_tried = False
        self.after_fork()

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def add_cost(self, passes: float, records: Callable[[], Iterable[Any]]) -> None:
        """Count a part of a pass that a read repeats. `records` gives all of them, in stored form."""
        with self._lock:
            self._passes += passes
            if self._passes > _MOST_PASSES and not self._was_tried:
                with contextlib.suppress(DecodeError, UserError):  # a bad record must not cost the others
                    self.file = copied(records())
                self._was_tried = True

    def close(self) -> None:
        if self.file is not None:
            self.file.close()


def copied(records: Iterable[Any], metadata: Callable[[], Metadata] = dict) -> EvFile:
    """Write records in stored form to a temporary file, and open that. `metadata` is called last."""
    encoder = RecordEncoder()

    def frames() -> Iterator[EncodedRecord | MetadataFrame]:
        yield from (encoder.encode(for_encoding(record)) for record in records)
        if frame := encoder.metadata(metadata()):
            yield MetadataFrame(frame)

    with tempfile.TemporaryFile() as file:
        save_frames(frames(), file)
        return EvFile("a temporary copy", kept_open(file), stored_decoder(NO_LIMITS, keeps_marks=True))
