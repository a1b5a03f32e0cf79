# Shared memory that is mapped. Unlike Python's `mmap`, it keeps no descriptor.

cdef extern from "<pthread.h>":
    int pthread_atfork(void (*prepare)() noexcept, void (*parent)() noexcept, void (*child)() noexcept)

cdef enum:
    FREE, BUSY, RETIRED
    BLOB_ALIGNMENT = 64

cdef uint64_t forks = 0, process_id


cdef void count_fork() noexcept:
    global forks
    forks += 1


cdef void name_process() noexcept:
    """The system's own number could be that of an earlier process, or of one in another namespace."""
    global process_id
    process_id = <uint64_t>nanoseconds() << 22 | <uint64_t>getpid()


name_process()
pthread_atfork(count_fork, NULL, name_process)


@cython.final
cdef class Mapping:
    cdef SegmentHead* head
    cdef readonly size_t size
    cdef object __weakref__

    def __cinit__(self, int descriptor, size_t size, copy_from=None):
        if size < sizeof(SegmentHead):
            raise ValueError("too small for a segment")
        cdef int kind = MAP_SHARED if copy_from is None else MAP_PRIVATE
        cdef void* start = mmap(NULL, size, PROT_READ | PROT_WRITE, kind, descriptor, copy_from or 0)
        if start == MAP_FAILED:
            PyErr_SetFromErrno(OSError)
        self.head, self.size = <SegmentHead*>start, size

    def __dealloc__(self):
        if self.head != NULL:
            munmap(self.head, self.size)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.head, self.size, False, flags)

    @property
    def state(self):
        return self.head.state

    @state.setter
    def state(self, uint8_t state):
        self.head.state = state

    cpdef bint change_state(self, uint8_t old, uint8_t new) noexcept:
        if self.head.state != old:
            return False
        self.head.state = new
        return True

    def sign(self, uint64_t number):
        atomic_store(&self.head.number, number)
        atomic_store(&self.head.receiver, process_id)

    def unsign(self):
        atomic_store(&self.head.receiver, 0)
        return self.head.state != BUSY

    def decode(self, bytes data not None, list sizes not None, decoding):
        lease = lease_on(self)
        cdef Blobs blobs = new_blobs(len(sizes))
        cdef size_t number, size, at = BLOB_ALIGNMENT
        for number in range(blobs.count):
            size = sizes[number]
            if at > self.size or size > self.size - at:
                raise DecodeError("the shared memory does not have the claimed size")
            blobs.blobs[number] = Blob(<uint8_t*>self.head + at, size, 0)
            at += padded(size)
        blobs.viewed = memoryview(lease)
        return decode_bytes(<uint8_t*>PyBytes_AS_STRING(data), len(data), <tuple>decoding, blobs, None)


@cython.final
@cython.no_gc
cdef class Lease:
    """The base of a message's arrays. When the last of them goes, the sender has the segment back."""

    cdef Mapping mapping
    cdef uint64_t forks

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.mapping.head, self.mapping.size, False, flags)

    def __dealloc__(self):
        # After a fork two processes hold the arrays, and neither can know when both are done.
        if self.mapping is not None and self.mapping.head.state == BUSY:
            atomic_thread_fence(memory_order_seq_cst)
            self.mapping.head.state = FREE if self.forks == forks else RETIRED


cdef Lease lease_on(Mapping mapping):
    cdef Lease lease = Lease.__new__(Lease)
    lease.mapping, lease.forks = mapping, forks
    return lease


cdef inline size_t padded(size_t size) noexcept:
    return (size + BLOB_ALIGNMENT - 1) & ~<size_t>(BLOB_ALIGNMENT - 1)


cdef Ring* ring_in(Mapping mapping) except NULL:
    if mapping.size != sizeof(Ring):
        raise ValueError("not the size of a ring")
    return <Ring*>mapping.head
