cdef bytes encode_value(object value, object lower, object add_blob)
