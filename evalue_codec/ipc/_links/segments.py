"""Shared memory: anonymous segments that a sender reuses and a receiver maps.

A segment's first byte says who has it, so that giving one back costs no message.
"""

import fcntl
import functools
import os
import resource
import threading
import weakref
from multiprocessing import reduction
from typing import Any, Self

import numpy as np

from ..._engine import HAS_SHARED_MEMORY, Mapping, OwnedDescriptor
from ..._format.dtypes import Array
from ..._format.errors import DecodeError
from ..._format.frames import MAX_POOL_BYTES
from ..._helpers.forks import ForkAware
from ..._helpers.interrupts import try_call

FREE = 0
BUSY = 1
RETIRED = 2
MAX_SEGMENTS = 16
IS_AVAILABLE = HAS_SHARED_MEMORY and hasattr(os, "memfd_create") and hasattr(fcntl, "F_ADD_SEALS")
# Linux's numbers, so that a Python that was built without them can still receive.
_GET_SEALS = 1034
_SEAL_SHRINK = 2

_segments: weakref.WeakSet["Segment"] = weakref.WeakSet()


class Segment:
    """A memfd, mapped."""

    def __init__(self, owned: OwnedDescriptor, memory: Mapping) -> None:
        self._owned = owned
        self.descriptor = owned.number
        self.memory = memory
        self.bytes = np.frombuffer(memoryview(self.memory), np.uint8)
        _segments.add(self)

    @classmethod
    def create(cls, size: int) -> Self | None:
        """Make a sealed segment, or give None where the system has no room for one.

        Shared memory only saves time, so it takes at most a quarter of the process's descriptors.
        """
        allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if allowed != resource.RLIM_INFINITY and len(_segments) >= allowed // 4:
            return None
        owned = try_call(OwnedDescriptor, os.memfd_create, "evalue", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        if isinstance(owned, OSError):
            return None
        seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
        if try_call(os.posix_fallocate, owned.number, 0, size):  # so that a shortage is no SIGBUS later
            return None
        if isinstance(try_call(fcntl.fcntl, owned.number, fcntl.F_ADD_SEALS, seals), OSError):
            return None
        memory = try_call(Mapping, owned.number, size)
        return None if isinstance(memory, OSError) else cls(owned, memory)

    def __reduce__(self) -> tuple[Any, ...]:
        return _passed_segment, (reduction.DupFd(self.descriptor),)


def _passed_segment(duplicate: Any) -> Segment:
    owned = OwnedDescriptor(duplicate.detach)
    return Segment(owned, Mapping(owned.number, os.fstat(owned.number).st_size))


class SegmentStore(ForkAware):
    """The sender's segments, smallest first. Any thread may claim one, and so may the core."""

    def __init__(self) -> None:
        self.after_fork()

    def claim(self, size: int) -> Segment | None:
        """A segment of at least `size` bytes, marked busy, or None if the store's bounds allow none."""
        for segment in self.segments:
            if segment.memory.size >= size and segment.memory.change_state(FREE, BUSY):
                return segment
        with self._growing:
            return self._grow(size)

    def clear(self) -> None:
        self.segments: list[Segment] = []

    def after_fork(self) -> None:
        self._growing = threading.Lock()
        self.clear()  # the parent still writes to the ones that a fork copied

    def _grow(self, size: int) -> Segment | None:
        step = 1 << max(size.bit_length() - 4, 12)  # a little room, for messages whose size varies
        size = -(-size // step) * step
        self.segments = [segment for segment in self.segments if segment.memory.state != RETIRED]
        too_small = [segment for segment in self.segments if segment.memory.state == FREE]
        while len(self.segments) >= MAX_SEGMENTS or self._bytes() + size > MAX_POOL_BYTES:
            if not too_small or size > MAX_POOL_BYTES:
                return None
            if (smallest := too_small.pop(0)).memory.change_state(FREE, RETIRED):
                self.segments = [segment for segment in self.segments if segment is not smallest]
        if segment := Segment.create(size):
            segment.memory.state = BUSY
            self.segments = sorted([*self.segments, segment], key=lambda segment: segment.memory.size)
        return segment

    def _bytes(self) -> int:
        return sum(segment.memory.size for segment in self.segments)


class Maps:
    """The receiver's maps, by inode. They are kept, since new pages cost more than a copy."""

    def __init__(self) -> None:
        self.recent: dict[int, Mapping] = {}
        self._alive: weakref.WeakSet[Mapping] = weakref.WeakSet()

    def map(self, descriptor: int, status: os.stat_result) -> Mapping | None:
        if (memory := self.recent.get(status.st_ino)) is None:
            self._forget_some()
            if len(self._alive) >= 2 * MAX_SEGMENTS:  # the peer sets the pace
                return None
            mapped = try_call(functools.partial(Mapping, turns_private=True), descriptor, status.st_size)
            if isinstance(mapped, OSError):
                return None
            memory = mapped
            self.recent[status.st_ino] = memory
            self._alive.add(memory)
        memory.sign(status.st_ino)
        return memory

    def _forget_some(self) -> None:
        for number, memory in list(self.recent.items()):
            if memory.state == RETIRED or (len(self.recent) >= MAX_SEGMENTS and memory.unsign()):
                del self.recent[number]


def check_segment(descriptor: int, size: int) -> os.stat_result:
    """Refuse a peer's segment that could crash this process with a SIGBUS.

    Touching a map past the end of its file is one, so the peer must be unable to shrink it. So is touching a
    hole that the peer has punched in huge pages, when the system has none left.
    """
    seals = try_call(fcntl.fcntl, descriptor, _GET_SEALS)
    sealed = not isinstance(seals, OSError) and seals & _SEAL_SHRINK
    status = os.fstat(descriptor)
    if not sealed or not size <= status.st_size <= min(512 * status.st_blocks, MAX_POOL_BYTES):
        raise DecodeError(
            "the shared memory is not sealed against shrinking, or does not have the claimed size"
        )
    if os.fstatvfs(descriptor).f_bsize > resource.getpagesize():
        raise DecodeError("the shared memory is made of huge pages")
    return status


def copy_out(descriptor: int, size: int) -> Array:
    """A private copy of a segment's start. The sender has the segment back at once."""
    copy = np.empty(size, np.uint8)
    os.preadv(descriptor, [copy.data], 0)
    try_call(os.pwrite, descriptor, bytes([FREE]), 0)
    return copy
