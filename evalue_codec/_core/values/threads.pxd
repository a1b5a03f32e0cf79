# Whether another thread could change a tensor while it is copied.

cdef extern from "Python.h":
    ctypedef struct PyThreadState
    ctypedef struct PyInterpreterState
    PyThreadState* PyThreadState_Get()
    PyThreadState* PyThreadState_Next(PyThreadState*)
    PyInterpreterState* PyThreadState_GetInterpreter(PyThreadState*)
    PyThreadState* PyInterpreterState_ThreadHead(PyInterpreterState*)


cdef inline bint is_only_thread() noexcept:
    cdef PyThreadState* own = PyThreadState_Get()
    cdef PyThreadState* first = PyInterpreterState_ThreadHead(PyThreadState_GetInterpreter(own))
    return first == own and PyThreadState_Next(own) == NULL
