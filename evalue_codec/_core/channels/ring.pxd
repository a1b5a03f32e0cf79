# The layout of shared memory, as spec/channels.md gives it. The peer can write anything here at any time,
# so a field is read once, and no offset is used before it has been masked.
#
# Every field that both sides use is a sequentially consistent atomic, so all of their loads and stores fall in
# one order, on Arm as on x86. Only entries and blobs are plain memory. These are the orderings that matter:
#
# 1. An entry is whole before it is read. The sender copies it in and then stores `state`; the receiver loads
#    `state` and then copies it out. The store releases and the load acquires.
# 2. An entry is read before it is overwritten. Likewise through `taken`, in the other direction.
# 3. Senders see one another's entries and `rung`. Likewise through `lock`.
# 4. No entry is added to a run that has ended. Both change `state` by compare-and-swap, so one of them fails.
# 5. Blobs are whole before they are read. The sender fills the segment before it publishes the entry (1), or
#    before the system call that sends the frame.
# 6. Blobs are done with before they are overwritten. The receiver stores FREE after its last use, and the
#    sender's compare-and-swap to BUSY comes before its first write.
# 7. A segment's number is not forgotten while a message with it is under way. The sender stores BUSY and then
#    loads `receiver`; the receiver stores 0 there and then loads the state. In one order of all four, at least
#    one side sees the other's store. With a plain load, Arm could let both see the old values.
# 8. A number belongs to the id beside it. The receiver stores `number` before `receiver`, and the sender loads
#    them the other way round.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

cdef extern from "<stdatomic.h>" nogil:
    ctypedef uint64_t Word "_Atomic uint64_t"
    uint64_t atomic_load(Word* word)
    void atomic_store(Word* word, uint64_t value)
    uint64_t atomic_exchange(Word* word, uint64_t value)
    uint64_t atomic_fetch_add(Word* word, uint64_t value)
    bint atomic_compare_exchange_strong(Word* word, uint64_t* expected, uint64_t value)

    # The same generic functions, for a segment's state.
    ctypedef uint8_t Byte "_Atomic uint8_t"
    uint8_t load_byte "atomic_load"(Byte* byte)
    void store_byte "atomic_store"(Byte* byte, uint8_t value)
    bint exchange_byte_if "atomic_compare_exchange_strong"(Byte* byte, uint8_t* expected, uint8_t value)

cdef enum:
    CAPACITY = 512 << 10
    LARGEST_ENTRY = 64 << 10
    FRAME_MAGIC = 0x46564589
    BELL_MAGIC = 0x52564589  # 89 45 56 52

cdef struct Ring:
    Word state  # the current run's number, times 2^32, plus the bytes written
    uint8_t gap[56]  # what different processes write lies in different cache lines
    Word taken
    uint8_t second_gap[56]
    Word lock
    Word rung  # the last run for which a bell was sent, plus 2^32
    uint8_t third_gap[48]
    Word receiver  # the id of the process that mapped the ring last
    Word waiting  # the same, while it waits for a message
    uint8_t fourth_gap[48]
    uint8_t data[CAPACITY]

cdef struct Entry:  # a frame follows
    uint32_t run
    uint32_t size
    uint64_t segment  # the receiver's number for the one that holds the blobs, or 0

cdef struct Bell:
    uint32_t magic
    uint32_t run

cdef struct SegmentHead:
    Byte state
    Word receiver
    Word number


cdef inline void copy_in(Ring* ring, uint32_t at, const void* source, size_t size) noexcept:
    cdef size_t start = at % CAPACITY, first = min(size, CAPACITY - start)
    memcpy(ring.data + start, source, first)
    memcpy(ring.data, <const char*>source + first, size - first)


cdef inline void copy_out(Ring* ring, uint32_t at, void* target, size_t size) noexcept:
    cdef size_t start = at % CAPACITY, first = min(size, CAPACITY - start)
    memcpy(target, ring.data + start, first)
    memcpy(<char*>target + first, ring.data, size - first)


cdef inline uint64_t next_run() noexcept nogil:
    return <uint64_t>1 << 32


cdef inline int64_t nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return <int64_t>now.tv_sec * 1_000_000_000 + now.tv_nsec
