from .sink cimport Sink

# Takes the sink once the value is in it, and gives the result.
ctypedef object (*Finish)(Sink* sink, object add_blob, object context)

cdef object encode_value(object value, object lower, object add_blob, size_t start, Finish finish, object context)
cdef object as_bytes(Sink* sink, object add_blob, object context)
