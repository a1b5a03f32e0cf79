# The iterator that users get.

cdef extern from "Python.h":
    PyObject* PyIter_Next(object items)  # NULL at the end, and with an exception pending
    PyObject* raise_pending "PyErr_Occurred"() except *


@cython.final
cdef class Exclusive:
    """An iterator that refuses a second caller while it works for one, and never steps over a failure.

    Neither a `Run` nor `itertools.chain` survives two callers, and a generator around them would be slow.
    No signal handler runs between the moment when an item is taken and the moment when it is returned.
    """

    cdef object items, resume, failure
    cdef bint is_busy

    def __cinit__(self, items, resume=None):
        self.items = iter(items)
        self.resume = resume

    def __iter__(self):
        return self

    def __next__(self):
        if self.is_busy:
            raise ValueError("the iterator is already executing; give each thread its own, or use a lock")
        self.is_busy = True
        try:
            if self.failure is not None:
                if self.resume is None:
                    raise stopped_by(self.failure)
                self.items = self.resume(self.failure)
                self.failure = None
            return self.next_item()
        finally:
            self.is_busy = False

    cdef inline object next_item(self):
        """To enter a `try` block for each item would slow a scan of small records by more than 1%."""
        cdef PyObject* item = PyIter_Next(self.items)
        if item == NULL:
            self.note_failure()
            raise StopIteration
        value = <object>item
        Py_DECREF(value)
        return value

    cdef int note_failure(self) except -1:
        """Raise the exception that is pending, if there is one, and keep it."""
        try:
            raise_pending()
        except BaseException as error:
            # The traceback refers to this iterator, so the exception itself would keep files open in a cycle.
            self.failure = type(error) if self.resume is None else error
            raise
        return 0
