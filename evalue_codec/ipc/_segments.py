"""Shared memory: anonymous segments that a sender pools and a receiver maps.

A segment's first byte says who has it, so that giving one back costs no message.
"""

import contextlib
import fcntl
import mmap
import os
import resource
import weakref

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError

FREE, BUSY, RETIRED = 0, 1, 2
MAX_SEGMENTS = 16
MAX_POOL_BYTES = 1 << 30
IS_AVAILABLE = hasattr(os, "memfd_create") and hasattr(fcntl, "F_ADD_SEALS")


_holders: weakref.WeakSet[object] = weakref.WeakSet()  # of one descriptor each


def _has_spare_descriptors() -> bool:
    """Shared memory only saves time, so it takes at most a quarter of those that the process may have."""
    allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return allowed == resource.RLIM_INFINITY or len(_holders) < allowed // 4


class Segment:
    def __init__(self, size: int) -> None:
        self.descriptor = os.memfd_create("evalue", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        weakref.finalize(self, os.close, self.descriptor)
        os.posix_fallocate(self.descriptor, 0, size)  # a shortage is an OSError now, not a SIGBUS later
        fcntl.fcntl(
            self.descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
        )
        self.memory = mmap.mmap(self.descriptor, size)
        _holders.update((self, self.memory))


class Pool:
    """The sender's segments. One caller at a time."""

    def __init__(self) -> None:
        self._segments: list[Segment] = []
        self._process = os.getpid()

    def claim(self, size: int) -> Segment | None:
        """A segment of at least `size` bytes, marked busy, or None if the pool's bounds allow none."""
        if self._process != os.getpid():  # the parent still writes to the ones that a fork copied
            self._segments, self._process = [], os.getpid()
        self._segments = [segment for segment in self._segments if segment.memory[0] != RETIRED]
        free = [segment for segment in self._segments if segment.memory[0] == FREE]
        fitting = [segment for segment in free if len(segment.memory) >= size]
        claimed = min(fitting, key=lambda segment: len(segment.memory)) if fitting else self._grow(size, free)
        if claimed:
            claimed.memory[0] = BUSY
        return claimed

    def clear(self) -> None:
        self._segments = []

    def _grow(self, size: int, too_small: list[Segment]) -> Segment | None:
        step = 1 << max(size.bit_length() - 4, 12)  # a little room, for messages whose size varies
        size = -(-size // step) * step
        while len(self._segments) >= MAX_SEGMENTS or self._bytes() + size > MAX_POOL_BYTES:
            if not too_small or size > MAX_POOL_BYTES:
                return None
            too_small[-1].memory[0] = RETIRED
            self._segments.remove(too_small.pop())
        if not _has_spare_descriptors():
            return None
        try:
            self._segments.append(Segment(size))
        except OSError:
            return None
        return self._segments[-1]

    def _bytes(self) -> int:
        return sum(len(segment.memory) for segment in self._segments)


class Leases:
    """The receiver's maps. They are kept between messages, since new pages cost more than a copy."""

    def __init__(self, *, may_map: bool) -> None:
        self._may_map = may_map
        self._recent: dict[tuple[int, int], mmap.mmap] = {}
        self._alive: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()

    def take(self, descriptor: int, size: int) -> Array:
        """The first `size` bytes of a segment, which goes back to the sender once nothing refers to them."""
        status = _check_segment(descriptor, size)
        memory = self._map(descriptor, status) if self._may_map else None
        if memory is None:
            return _copy_out(descriptor, size)
        lease = np.frombuffer(memory, np.uint8, size)
        weakref.finalize(lease, _give_back, memory).atexit = False
        _leased.add(memory)
        return lease

    def clear(self) -> None:
        self._recent = {}

    def _map(self, descriptor: int, status: os.stat_result) -> mmap.mmap | None:
        key = status.st_ino, status.st_size
        if key not in self._recent:
            kept = [(other, memory) for other, memory in self._recent.items() if memory[0] != RETIRED]
            self._recent = dict(kept[1 - MAX_SEGMENTS :])
            if len(self._alive) >= 2 * MAX_SEGMENTS or not _has_spare_descriptors():  # the peer sets the pace
                return None
            with contextlib.suppress(OSError):
                self._recent[key] = memory = mmap.mmap(descriptor, status.st_size)
                self._alive.add(memory)
                _holders.add(memory)
        return self._recent.get(key)


def _check_segment(descriptor: int, size: int) -> os.stat_result:
    """Touching a map past the end of its file is a SIGBUS, so the peer must be unable to shrink it."""
    try:
        sealed = IS_AVAILABLE and fcntl.fcntl(descriptor, fcntl.F_GET_SEALS) & fcntl.F_SEAL_SHRINK
    except OSError:
        sealed = False
    status = os.fstat(descriptor)
    if not sealed or not size <= status.st_size <= min(512 * status.st_blocks, MAX_POOL_BYTES):
        raise DecodeError(
            "the shared memory is not sealed against shrinking, or does not have the claimed size"
        )
    return status


def _copy_out(descriptor: int, size: int) -> Array:
    copy = np.empty(size, np.uint8)
    os.preadv(descriptor, [copy.data], 0)
    with contextlib.suppress(OSError):
        os.pwrite(descriptor, bytes([FREE]), 0)
    return copy


_leased: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def _give_back(memory: mmap.mmap) -> None:
    _leased.discard(memory)
    if memory[0] == BUSY:
        memory[0] = FREE


def _retire_leased() -> None:
    """After a fork two processes hold these arrays, and neither can know when both are done."""
    for memory in list(_leased):
        memory[0] = RETIRED


os.register_at_fork(before=_retire_leased)
