# cython: language_level=3, auto_pickle=False
"""Reads many ranges of a file at once. For a small record, a Python call costs as much as the read."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t

cdef extern from "pythread.h" nogil:
    """
    #ifdef _WIN32
    #include <process.h>
    #define pread(descriptor, target, size, offset) (-1)
    #else
    #include <unistd.h>
    #endif
    """
    Py_ssize_t pread(int descriptor, void* target, size_t size, int64_t offset)
    int getpid()

    ctypedef void* PyThread_type_lock
    const unsigned long PYTHREAD_INVALID_THREAD_ID
    unsigned long PyThread_start_new_thread(void (*run)(void*) noexcept nogil, void* argument)
    PyThread_type_lock PyThread_allocate_lock()
    int PyThread_acquire_lock(PyThread_type_lock lock, bint wait)
    void PyThread_release_lock(PyThread_type_lock lock)
    void PyThread_free_lock(PyThread_type_lock lock)

cdef struct Range:
    int64_t offset
    Py_ssize_t size

cdef struct Job:
    int descriptor
    Range* ranges
    size_t count, done
    char* target
    PyThread_type_lock running


cdef void run(void* argument) noexcept nogil:
    cdef Job* job = <Job*>argument
    cdef Range wanted
    cdef size_t end
    while job.done < job.count:
        wanted, end = job.ranges[job.done], job.done + 1
        while end < job.count and job.ranges[end].offset == wanted.offset + wanted.size:
            wanted.size, end = wanted.size + job.ranges[end].size, end + 1
        if pread(job.descriptor, job.target, wanted.size, wanted.offset) != wanted.size:
            break
        job.target, job.done = job.target + wanted.size, end
    PyThread_release_lock(job.running)


@cython.no_gc
cdef class Gathering:
    cdef Job job
    cdef bytearray block
    cdef int thread_owner  # the process in which another thread is at work, or 0

    def __cinit__(self, int descriptor, list offsets not None, list sizes not None):
        cdef Range* ranges = <Range*>PyMem_Malloc(len(sizes) * sizeof(Range))
        cdef Py_ssize_t number, count = 0, total = 0
        cdef Range wanted
        self.job = Job(descriptor, ranges, 0, 0, NULL, PyThread_allocate_lock())
        if ranges == NULL or self.job.running == NULL:
            raise MemoryError()
        for number in range(len(sizes)):
            wanted = Range(offsets[number], <unsigned int>sizes[number])
            if count and wanted.offset == ranges[count - 1].offset + ranges[count - 1].size:
                ranges[count - 1].size += wanted.size
            else:
                ranges[count], count = wanted, count + 1
            total += wanted.size
        self.block = PyByteArray_FromStringAndSize(NULL, total)
        self.job.count, self.job.target = count, PyByteArray_AS_STRING(self.block)
        PyThread_acquire_lock(self.job.running, True)

    def start(self):
        if PyThread_start_new_thread(run, &self.job) != PYTHREAD_INVALID_THREAD_ID:
            self.thread_owner = getpid()

    def result(self):
        if not self.thread_owner:
            with nogil:
                run(&self.job)
        self.wait()
        return self.block if self.job.done == self.job.count else None

    cdef void wait(self) noexcept:
        if self.thread_owner == getpid():  # a fork leaves the thread behind
            with nogil:
                PyThread_acquire_lock(self.job.running, True)
        self.thread_owner = 0

    def __dealloc__(self):
        self.wait()
        PyMem_Free(self.job.ranges)
        if self.job.running != NULL:
            PyThread_free_lock(self.job.running)
