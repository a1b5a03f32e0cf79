# cython: language_level=3, auto_pickle=False, cdivision=True
"""The short way for small messages: through a ring in shared memory, or whole off a socket.

Every system call here is non-blocking and made with the GIL held, and each method's work is all or nothing.
So threads need no lock, and Ctrl-C cannot come in between. The rest is left to `ipc`.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_SetFromErrno
from libc.errno cimport EAGAIN, EMFILE, errno
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy
from posix.fcntl cimport fcntl
from posix.mman cimport MAP_FAILED, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE, mmap, munmap
from posix.stat cimport fstat, struct_stat
from posix.time cimport nanosleep, timespec
from posix.unistd cimport close, getpid

from ..values.decode cimport decode_bytes
from ..values.decode_tensor cimport Blob, Blobs, new_blobs
from ..values.encode cimport encode_value
from ..values.encode_tensor cimport BlobTable
from ..values.format cimport load_uint32
from ..frames.records cimport HEADER_SIZE, finish_record
from .ring cimport *
from ..values.sink cimport Sink
from .sockets cimport *

from evalue_codec._core.frames.records import decode_record, encode_record
from evalue_codec._format.engine import Decoding, Tagged
from evalue_codec._format.errors import DecodeError
from evalue_codec._format.frames import ENVELOPE, MAX_POOL_BYTES, WORTH_SHARING, WORTH_TWO_CORES
from evalue_codec._format.limits import NO_LIMITS
from evalue_codec._format.tags import Tag

RING_SIZE = sizeof(Ring)

include "mapping.pxi"
include "envelopes.pxi"
include "outbox.pxi"
include "inbox.pxi"
