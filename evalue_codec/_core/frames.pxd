from .sink cimport Sink

cdef enum:
    HEADER_SIZE = 32

cdef object finish_record(Sink* sink, object blob_table, object backlog)
