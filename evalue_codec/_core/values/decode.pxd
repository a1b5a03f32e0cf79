from libc.stdint cimport uint8_t

cdef object decode_bytes(const uint8_t* data, size_t size, tuple decoding, object get_blob, object viewed)
cdef object decode_buffer(object data, tuple decoding, object get_blob, bint view)
