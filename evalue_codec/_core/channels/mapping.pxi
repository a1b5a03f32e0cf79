# Shared memory that is mapped. Unlike Python's `mmap`, it keeps no descriptor.

cdef extern from "<pthread.h>":
    int pthread_atfork(void (*prepare)() noexcept, void (*parent)() noexcept, void (*child)() noexcept)

cdef extern from "<Python.h>":
    bint PyGILState_Check()

cdef extern from "<sys/mman.h>":
    """
    #ifdef MREMAP_FIXED
    #define move_map(from, to, size) (mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) != MAP_FAILED)
    #else  /* nor are there segments on such a system */
    #define move_map(from, to, size) 0
    #endif
    """
    bint move_map(void* source, void* target, size_t size)

cdef extern from "<unistd.h>":
    int getpagesize()

cdef extern from "<sys/statvfs.h>":
    struct FileSystem "statvfs":
        unsigned long f_bsize
    int fstatvfs(int descriptor, FileSystem* found)

cdef enum:
    FREE, BUSY, RETIRED
    BLOB_ALIGNMENT = 64
    GET_SEALS = 1034  # Linux's numbers, which older headers lack
    SEAL_SHRINK = 2

cdef struct Twin:
    # A copy-on-write map of a segment, which nothing touches unless the process forks. All of them are a list.
    void* start
    SegmentHead* shared
    size_t size
    size_t leases
    Twin* previous
    Twin* next

cdef int64_t largest_segment = MAX_POOL_BYTES
cdef uint64_t forks = 0, process_id
cdef Twin twins
twins.previous = twins.next = &twins


cdef void before_fork() noexcept:
    """Make the arrays that were received private, so that neither process sees what the other writes.

    A twin takes its segment's place at the same address. It shows the segment's pages until they are written
    to, so the sender must never use that segment again.
    """
    global forks
    forks += 1
    cdef Twin* twin = twins.next if PyGILState_Check() else &twins  # only the GIL keeps the list still
    while twin != &twins:
        if twin.leases and twin.start != NULL:
            store_byte(&twin.shared.state, RETIRED)
            if move_map(twin.start, twin.shared, twin.size):
                twin.start = NULL
        twin = twin.next


cdef void name_process() noexcept:
    """The system's own number could be that of an earlier process, or of one in another namespace."""
    global process_id
    process_id = <uint64_t>nanoseconds() << 22 | <uint64_t>getpid()


name_process()
pthread_atfork(before_fork, NULL, name_process)


@cython.final
cdef class OwnedDescriptor:
    # No signal handler runs in compiled code, so nothing can come between opening a descriptor and owning it.
    cdef readonly int number

    def __cinit__(self, open_it, *arguments):
        self.number = -1
        self.number = open_it(*arguments)

    def __dealloc__(self):
        if self.number >= 0:
            close(self.number)


@cython.final
cdef class Mapping:
    cdef SegmentHead* head
    cdef readonly size_t size
    cdef Twin twin
    cdef object __weakref__

    def __cinit__(self, int descriptor, size_t size, copy_from=None, bint turns_private=False):
        if size < sizeof(SegmentHead):
            raise ValueError("too small for a segment")
        cdef int kind = MAP_SHARED if copy_from is None else MAP_PRIVATE
        cdef void* start = mmap(NULL, size, PROT_READ | PROT_WRITE, kind, descriptor, copy_from or 0)
        if start == MAP_FAILED:
            PyErr_SetFromErrno(OSError)
        self.head = <SegmentHead*>start
        self.size = size
        if turns_private:
            start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0)
            if start == MAP_FAILED:
                PyErr_SetFromErrno(OSError)
            self.twin = Twin(start, self.head, size, 0, twins.previous, &twins)
            twins.previous.next = &self.twin
            twins.previous = &self.twin

    def __dealloc__(self):
        if self.twin.next != NULL:
            self.twin.previous.next = self.twin.next
            self.twin.next.previous = self.twin.previous
        if self.twin.start != NULL:
            munmap(self.twin.start, self.size)
        if self.head != NULL:
            munmap(self.head, self.size)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.head, self.size, False, flags)

    @property
    def state(self):
        return load_byte(&self.head.state)

    @state.setter
    def state(self, uint8_t state):
        store_byte(&self.head.state, state)

    cpdef bint change_state(self, uint8_t old, uint8_t new) noexcept:
        return exchange_byte_if(&self.head.state, &old, new)

    def sign(self, uint64_t number):
        atomic_store(&self.head.number, number)
        atomic_store(&self.head.receiver, process_id)

    def unsign(self):
        atomic_store(&self.head.receiver, 0)
        return load_byte(&self.head.state) != BUSY  # ordering 7 in ring.pxd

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
        if self.mapping is not None:
            self.mapping.twin.leases -= 1
            self.mapping.change_state(BUSY, FREE if self.forks == forks else RETIRED)


cdef Lease lease_on(Mapping mapping):
    cdef Lease lease = Lease.__new__(Lease)
    lease.mapping = mapping
    lease.forks = forks
    mapping.twin.leases += 1
    return lease


cdef inline size_t padded(size_t size) noexcept:
    return (size + BLOB_ALIGNMENT - 1) & ~<size_t>(BLOB_ALIGNMENT - 1)


cdef bint is_safe_to_map(int descriptor, size_t size) noexcept:
    """Whether a peer's memory can be touched with no SIGBUS.

    These are the checks of `check_segment` in `ipc/_links/segments.py`, for a caller that must run no Python code.
    """
    cdef struct_stat status
    cdef FileSystem system
    cdef int seals = fcntl(descriptor, GET_SEALS)
    if seals < 0 or not seals & SEAL_SHRINK:
        return False
    if fstat(descriptor, &status) != 0 or fstatvfs(descriptor, &system) != 0:
        return False
    cdef bint has_holes = status.st_size > 512 * status.st_blocks
    cdef bint has_huge_pages = system.f_bsize > <size_t>getpagesize()
    return <int64_t>size <= status.st_size <= largest_segment and not has_holes and not has_huge_pages


cdef Ring* ring_in(Mapping mapping) except NULL:
    if mapping.size != sizeof(Ring):
        raise ValueError("not the size of a ring")
    return <Ring*>mapping.head
