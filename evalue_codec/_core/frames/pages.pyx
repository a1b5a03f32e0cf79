# cython: language_level=3, auto_pickle=False
"""A part of a large allocation, whose pages go back to the system when the last array on it does."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t

cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #include <unistd.h>
    static void discard_whole_pages(uintptr_t start, uintptr_t end) {
        uintptr_t page = getpagesize();
        start = (start + page - 1) & -page;
        end &= -page;
        if (start < end) madvise((void *)start, end - start, MADV_DONTNEED);
    }
    #else
    #define discard_whole_pages(start, end)
    #endif
    """
    void discard_whole_pages(uintptr_t start, uintptr_t end) noexcept


@cython.final
@cython.no_gc
cdef class Pages:
    cdef Py_buffer part

    def __cinit__(self, part):
        PyObject_GetBuffer(part, &self.part, PyBUF_WRITABLE)

    def __dealloc__(self):
        discard_whole_pages(<uintptr_t>self.part.buf, <uintptr_t>self.part.buf + self.part.len)
        PyBuffer_Release(&self.part)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.part.buf, self.part.len, False, flags)
