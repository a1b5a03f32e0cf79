# The sending side of a ring. Whatever it cannot take goes over the socket.

cdef enum:
    PEER_CHECK_NS = 10_000  # at least this long between two looks at whether the peer has gone
    LOCK_TRIES = 64
    NAP_NS = 1_000_000
    MOST_NAPS = 20


@cython.final
cdef class Outbox:
    cdef Mapping mapping
    cdef Ring* ring
    cdef int socket, descriptor
    cdef int64_t next_check
    cdef uint64_t stalled_at
    cdef bint is_welcome
    cdef public bint is_paused
    cdef public Mapping offer

    def __cinit__(self, int socket, Mapping ring not None, int descriptor):
        self.socket = socket
        self.mapping = ring
        self.ring = ring_in(ring)
        self.descriptor = descriptor

    def put(self, frame, Mapping segment=None, /):
        if type(frame) is Envelope:
            return self.put((<Envelope>frame).frame, (<Envelope>frame).lease.mapping) and bool(frame.hand_over())
        if type(frame) is not bytes or len(<bytes>frame) > LARGEST_ENTRY or not self.is_usable():
            return False
        cdef Entry entry = Entry(0, len(<bytes>frame), 0)
        if segment is not None:
            entry.segment = self.number_of(segment)
            if entry.segment == 0:
                return False
        if not self.lock():
            return False
        cdef bint is_sent = self.append(&entry, PyBytes_AS_STRING(frame))
        atomic_store(&self.ring.lock, 0)
        return is_sent

    def wait_for_room(self):
        """The socket would cost a busy receiver ten times as much, and it would never catch up."""
        cdef timespec nap = timespec(0, NAP_NS)
        cdef uint64_t taken
        cdef int naps
        for naps in range(MOST_NAPS):
            if self.ring == NULL:
                return False
            taken = atomic_load(&self.ring.taken)
            if taken == self.stalled_at or <uint32_t>(atomic_load(&self.ring.state) - taken) <= CAPACITY // 2:
                return naps > 0
            self.stalled_at = taken
            with nogil:
                nanosleep(&nap, NULL)
        return True

    cpdef uint32_t end_run(self) noexcept:
        return 0 if self.ring == NULL else atomic_fetch_add(&self.ring.state, next_run()) >> 32

    def close(self):
        self.socket = -1
        self.offer = None
        self.mapping = None
        self.ring = NULL

    cdef inline bint is_usable(self) noexcept:
        if self.is_paused or self.socket < 0:
            return False
        if self.offer is not None and atomic_load(&self.offer.head.receiver):
            self.is_welcome = True
            self.offer = None
        cdef int64_t now = nanoseconds()
        if self.is_welcome and now >= self.next_check:
            if has_event(self.socket, 0):
                return False
            self.next_check = now + PEER_CHECK_NS
        return self.is_welcome

    cdef inline bint lock(self) noexcept:
        """A process that dies with the lock leaves the others on the socket."""
        cdef int attempt
        for attempt in range(LOCK_TRIES):
            if atomic_exchange(&self.ring.lock, 1) == 0:
                return True
        return False

    cdef uint64_t number_of(self, Mapping segment) noexcept:
        """A number means something to one process. Unless that is waiting, another may get the message."""
        cdef uint64_t receiver = atomic_load(&segment.head.receiver)  # ordering 7 in ring.pxd
        if receiver == 0:
            return 0
        if receiver == atomic_load(&self.ring.waiting):
            return atomic_load(&segment.head.number)
        if receiver != atomic_load(&self.ring.receiver) and take_turn(self.socket):
            self.ring_bell(self.end_run())  # only to hand it the ring
            give_turn(self.socket)
        return 0

    cdef bint append(self, Entry* entry, const char* frame) noexcept:
        cdef Ring* ring = self.ring
        cdef uint64_t state = atomic_load(&ring.state)
        cdef uint32_t at = state, used = at - <uint32_t>atomic_load(&ring.taken)
        cdef uint32_t end = at + sizeof(Entry) + entry.size
        cdef bint is_open = atomic_load(&ring.rung) == state >> 32 | next_run()
        # A bell for each place that comes free in a full ring would cost more than the socket does.
        if used > (CAPACITY - sizeof(Entry) - entry.size if is_open else CAPACITY // 2):
            return False
        copy_in(ring, at + sizeof(Entry), frame, entry.size)
        entry.run = state >> 32
        copy_in(ring, at, entry, sizeof(Entry))
        if is_open and atomic_compare_exchange_strong(&ring.state, &state, state - at + end):
            return True
        if not take_turn(self.socket):
            return False
        cdef bint is_sent = self.start_run(entry, at, end)
        give_turn(self.socket)
        return is_sent

    cdef bint start_run(self, Entry* entry, uint32_t at, uint32_t end) noexcept:
        entry.run = self.end_run() + 1
        cdef uint64_t run = <uint64_t>entry.run << 32
        copy_in(self.ring, at, entry, sizeof(Entry))
        atomic_store(&self.ring.state, run + end)
        if not self.ring_bell(entry.run):
            atomic_store(&self.ring.state, run + at)  # without the bell, the receiver has not taken it
            return False
        atomic_store(&self.ring.rung, entry.run | next_run())
        return True

    cdef bint ring_bell(self, uint32_t run) noexcept:
        cdef Bell bell = Bell(BELL_MAGIC, run)
        return send_with(self.socket, &bell, sizeof(Bell), self.descriptor) == sizeof(Bell)
