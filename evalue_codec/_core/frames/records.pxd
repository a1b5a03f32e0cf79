from libc.stdint cimport uint8_t

from ..values.sink cimport Sink

cdef enum:
    HEADER_SIZE = 32

cdef object finish_record(Sink* sink, object blob_table, object backlog)
cdef object write_record(object lower, object value)
cdef object read_record(const uint8_t* data, size_t available, size_t* size, tuple decoding, bint with_blobs)
