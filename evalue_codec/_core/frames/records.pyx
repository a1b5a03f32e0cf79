# cython: language_level=3, auto_pickle=False
"""Record frames that are small enough to be in memory whole: built, verified and decoded.

Whatever is not an intact record with uncompressed blobs is left to `_frames`, which finds out what it is.
"""

cimport cython
from cpython cimport array
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.object cimport Py_SIZE
from cpython.ref cimport Py_DECREF, PyObject
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from .checksum cimport CHECKED_PIECE, crc, short_crc
from .intact cimport *
from .packs cimport Pack, intact_pack
from ..values.decode cimport decode_bytes
from ..values.decode_tensor cimport Blob, Blobs, new_blobs
from ..values.encode cimport encode_value
from ..values.encode_tensor cimport BlobTable
from ..values.format cimport *
from ..values.peeking cimport Peeker
from ..values.sink cimport Sink, contents, extend
from ..values.vetting cimport is_surely_valid

import array

from evalue_codec._format import faults
from evalue_codec._format.errors import DecodeError, relocate
from evalue_codec._format.frames import MAX_PACKED_VALUE, SMALL_FRAME
from evalue_codec._helpers.interrupts import stopped_by

cdef enum:
    PACK_MARK = 3  # in an index

cdef uint8_t zeros[2 * ALIGNMENT]
cdef size_t small_frame = SMALL_FRAME
cdef size_t max_packed_value = MAX_PACKED_VALUE
cdef object expanded_value = None  # imported when it is first needed
cdef object no_blobs = faults.no_blobs
cdef array.array no_sizes = array.array("q")


cdef inline int add_size(array.array sizes, long long size) except -1:
    cdef Py_ssize_t count = Py_SIZE(sizes)
    array.resize_smart(sizes, count + 1)
    sizes.data.as_longlongs[count] = size
    return 0


cdef inline int64_t piece_crc(const uint8_t* data, Part part, size_t number) except -1:
    cdef size_t start = part.start + number * CHECKED_PIECE
    return crc(data + start, part.end - start if number + 1 == part.pieces else <size_t>CHECKED_PIECE)


include "frame_writing.pxi"
include "exclusive.pxi"
include "frame_reading.pxi"
