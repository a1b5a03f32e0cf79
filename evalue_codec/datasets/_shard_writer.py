"""A writer that rolls over to a new file at a given size."""

from .._codec.registry import Registry
from .._files.frame_log import FrameLog
from .._files.locations import StorageOptions
from .._files.outputs import Output
from .._files.saving import output_for
from .._files.writer import BaseWriter
from .._helpers.public import public
from .._records.encoder import Compress, EncodedFrame, RecordEncoder
from .._records.small_frames import Backlog
from ._shards import Pattern, shard_names


@public
class ShardWriter(BaseWriter):
    """Writes `train-*.ev` as train-00000.ev, train-00001.ev and so on, and refuses to replace a file.

    No shard is larger than `max_bytes`, unless one record alone is. `paths` lists the shards so far.
    The other options are those of `Writer`, and so is what threads, forks and interrupts may do.
    """

    def __init__(
        self,
        pattern: Pattern,
        *,
        max_bytes: int = 256 << 20,
        compress: Compress = None,
        registry: Registry | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        if max_bytes <= 0:
            raise ValueError("max_bytes must be positive")
        encoder = RecordEncoder(compress=compress, registry=registry)
        log = _ShardLog(pattern, max_bytes, storage_options)
        self.paths = log.paths
        self._start(encoder, log, log.start_shard)


class _ShardLog:
    def __init__(self, pattern: Pattern, max_bytes: int, storage_options: StorageOptions) -> None:
        self._names, self._max_bytes, self._storage_options = shard_names(pattern), max_bytes, storage_options
        self.paths: list[str] = []
        self._shard = FrameLog(Output())  # closed

    @property
    def buffers(self) -> bool:
        return self._shard.buffers

    @property
    def backlog(self) -> Backlog:
        return self._shard.backlog

    def start_shard(self) -> None:
        path = next(self._names)
        output = output_for(path, "x", self._storage_options, live=True)
        self._shard = FrameLog(output, max_bytes=self._max_bytes)
        self._shard.open()
        self.paths.append(path)

    def append(self, frame: EncodedFrame) -> None:
        if not self._shard.has_room_for(frame):
            self._shard.close(finish=True)
            self.start_shard()
        self._shard.append(frame)

    def flush(self) -> None:
        self._shard.flush()

    def close(self, *, finish: bool) -> None:
        self._shard.close(finish=finish)

    def stop_buffering(self) -> None:
        self._shard.stop_buffering()
