# The C types of base.py.


cdef class State:
    cdef object dims, tried


cdef class Node:
    cdef readonly str expected
    cdef readonly object exact, native
    cdef object check(self, object value, State state)
    cdef object built(self, object value, State state)
    cdef Py_ssize_t misfit(self, object value) except -1
    cdef object mismatch(self, object value)
    cdef object checked(self, object value, State state)
    cdef object checked_at(self, object step, object value, State state)
    cdef object made(self, object make, object parts)
    cdef object remembered(self, object value, State state)


cdef class _Outcome:
    cdef object value, error, result


cdef class Check:
    cdef readonly Node node


cdef class Custom(Node):
    cdef object convert


cdef class Choice(Custom):
    cdef readonly list values
