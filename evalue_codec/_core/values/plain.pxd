cimport numpy as cnp

cdef int dtype_code(object value) except -2
cdef cnp.ndarray scalar_as_array(object value)
