# The receiving side of a socket, and of its ring if it has one.
#
# A bell stays on the socket while its run lasts. That keeps the socket readable, and lets another process
# go on where this one stopped. So where a bell may come, the socket is peeked at before it is read.

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef enum:
    LARGEST_READ = 16 << 10
    SMALLEST_FRAME = 64
    MOST_STEPS = 64  # a hostile peer could keep us going round
    SPIN_NS = 5_000  # before other processes are offered the core
    WATCH_NS = 200_000  # before sleeping: waking an idle core takes longer than a message does

cdef enum Found:
    MESSAGE
    NOTHING
    OTHER  # a large frame, part of one, garbage, or the socket's end
    ON_SOCKET
    BELL
    RUN_IS_OVER
    BAD_ENTRY

cdef uint8_t incoming[LARGEST_READ]


@cython.final
cdef class Inbox:
    cdef int socket
    cdef size_t largest
    cdef size_t without_bell  # bytes that a peek has shown. One peek walks the whole queue, so it must last.
    cdef bint takes_ring
    cdef dict segments
    cdef Mapping mapping
    cdef Ring* ring
    cdef uint32_t run, entry_at
    cdef Entry entry
    cdef bint is_in_run, is_watched, is_waiting, is_lively
    cdef public bint is_paused
    cdef readonly bytes frame, ahead
    cdef readonly int descriptor, error
    cdef readonly uint64_t segment, records, offset, last_size

    def __cinit__(self, int socket, size_t largest, bint takes_ring, dict segments not None):
        self.socket = socket
        self.largest = largest
        self.takes_ring = takes_ring
        self.segments = segments
        self.descriptor = NO_DESCRIPTOR
        self.is_lively = True

    def take(self, decoding, timeout, /):
        cdef bint may_wait = self.is_lively and (timeout is None or timeout >= 0.001)
        found = self.advance(may_wait)
        if found == NOTHING and may_wait and not self.is_waiting:
            self.wait()
            found = self.advance(False)
        if found != MESSAGE or self.descriptor != NO_DESCRIPTOR or <size_t>len(self.frame) > self.largest:
            return self
        if self.segment:
            return self.take_shared(decoding)
        frame = self.pop()
        result = decode_record(frame, decoding, True)
        if result is not None and (<tuple>result)[1] == len(frame):
            return (<tuple>result)[0]
        self.frame = frame
        self.records -= 1
        self.offset -= len(frame)
        return self

    cdef object take_shared(self, decoding):
        cdef Mapping mapping = self.segments.get(self.segment)
        frame = self.frame
        if mapping is None or mapping.size > self.largest or (opened := open_envelope(frame)) is None:
            return self
        if self.frame is not frame or self.is_paused:  # another thread has run meanwhile
            return self
        self.pop()
        return mapping.decode(*opened, decoding)

    def fetch(self):
        found = self.advance(False)
        if found == BAD_ENTRY:
            raise DecodeError("the ring in shared memory is damaged", 0)
        self.is_paused = found != NOTHING
        self.is_lively |= self.is_paused
        return found == MESSAGE

    def has_message(self):
        return self.advance(False) == MESSAGE

    cpdef bytes pop(self):
        frame = self.frame
        self.frame = None
        self.records += 1
        self.offset += len(frame)
        self.last_size = len(frame)
        return frame

    def read_ahead(self, buffer):
        count = min(len(buffer), len(self.ahead))
        buffer[:count], self.ahead = self.ahead[:count], self.ahead[count:] or None
        return count

    def watch(self):
        if not self.is_watched and not self.is_paused and self.ahead is None:
            self.find(False)
        self.is_watched = True

    cpdef void close_descriptor(self) noexcept:
        close_received(&self.descriptor)

    def close(self):
        self.socket = -1
        self.frame = None
        self.ahead = None
        self.is_in_run = False
        self.segments = {}
        self.mapping = None
        self.ring = NULL
        self.close_descriptor()

    cdef Found advance(self, bint keeps_run) except *:
        """Move the next message into private memory, where the peer cannot change it."""
        if self.is_paused or self.ahead is not None:
            return OTHER
        if self.frame is not None:
            return MESSAGE
        found = self.find(keeps_run)
        if found not in (MESSAGE, ON_SOCKET):
            return found
        self.close_descriptor()
        found = self.read_entry() if found == MESSAGE else self.read_socket()
        self.is_lively |= found == MESSAGE
        return found

    cdef Found find(self, bint keeps_run) except *:
        """Go past what is used up. A run that is kept open spares the sender the next bell."""
        cdef int step, descriptor
        for step in range(MOST_STEPS):
            if self.is_paused or self.socket < 0 or self.ahead is not None:
                return OTHER
            if self.is_in_run:
                found = self.look_in_ring()
                if found == NOTHING and not keeps_run:
                    self.end_empty_run()
                    continue
                if found != RUN_IS_OVER:
                    return found
                self.is_in_run = False
            found = ON_SOCKET if not self.takes_ring or self.without_bell else self.peek()
            if found != BELL:
                return found
            if self.ring == NULL:
                descriptor = NO_DESCRIPTOR
                receive(self.socket, incoming, 1, MSG_PEEK, &descriptor)
                if not self.attach(&descriptor):
                    return ON_SOCKET
            elif self.look_in_ring() == RUN_IS_OVER:
                recv(self.socket, incoming, sizeof(Bell), 0)
            else:
                self.is_in_run = True
        return NOTHING

    cdef Found peek(self) noexcept:
        cdef Py_ssize_t count = recv(self.socket, incoming, LARGEST_READ, MSG_PEEK)
        cdef size_t at = 0, size
        if count < 0 and errno == EAGAIN:
            return NOTHING
        if count >= <Py_ssize_t>sizeof(Bell) and load_uint32(incoming) == BELL_MAGIC:
            self.run = load_uint32(incoming + 4)
            if self.ring != NULL:
                atomic_store(&self.ring.receiver, process_id)
            return BELL
        while <Py_ssize_t>at + SMALLEST_FRAME <= count and (size := self.small_size(incoming + at)):
            at += size
        self.without_bell = at
        return ON_SOCKET

    cdef bint attach(self, int* descriptor) except -1:
        """Map the peer's ring, close its descriptor, and say whether there is now a ring.

        It must run no Python code: another thread could then take the message that comes next.
        """
        if descriptor[0] == DROPPED:
            raise OSError(EMFILE, "cannot take the shared memory: too many open files")
        try:
            if descriptor[0] >= 0 and is_safe_to_map(descriptor[0], sizeof(Ring)):
                self.mapping = Mapping.__new__(Mapping, descriptor[0], sizeof(Ring))
                self.ring = ring_in(self.mapping)
        finally:
            close_received(descriptor)
        return self.ring != NULL

    cdef Found look_in_ring(self) noexcept:
        cdef uint64_t state = atomic_load(&self.ring.state)
        self.entry_at = atomic_load(&self.ring.taken)
        cdef uint32_t used = <uint32_t>state - self.entry_at
        if used == 0:
            return NOTHING if state >> 32 == self.run else RUN_IS_OVER
        copy_out(self.ring, self.entry_at, &self.entry, sizeof(Entry))
        if self.entry.run != self.run:
            return RUN_IS_OVER
        if not SMALLEST_FRAME <= self.entry.size <= LARGEST_ENTRY:
            return BAD_ENTRY
        return MESSAGE if sizeof(Entry) + self.entry.size <= used <= CAPACITY else BAD_ENTRY

    cdef void end_empty_run(self) noexcept:
        """Unless a message has just come."""
        cdef uint64_t state = <uint64_t>self.run << 32 | self.entry_at
        atomic_compare_exchange_strong(&self.ring.state, &state, state + next_run())

    cdef Found read_entry(self) except *:
        self.frame = PyBytes_FromStringAndSize(NULL, self.entry.size)
        self.segment = self.entry.segment
        copy_out(self.ring, self.entry_at + sizeof(Entry), PyBytes_AS_STRING(self.frame), self.entry.size)
        atomic_store(&self.ring.taken, <uint32_t>(self.entry_at + sizeof(Entry) + self.entry.size))
        if self.is_watched:
            self.find(False)
        return MESSAGE

    cdef Found read_socket(self) except *:
        """No byte of the next frame is read, so the socket stays readable for it."""
        cdef Py_ssize_t count = receive(self.socket, incoming, SMALLEST_FRAME, 0, &self.descriptor)
        cdef size_t size = self.small_size(incoming) if count == SMALLEST_FRAME else 0
        self.segment = 0
        self.without_bell = self.without_bell - size if 0 < size < self.without_bell else 0
        if count <= 0:
            self.error = self.error or (errno if count < 0 and errno != EAGAIN else 0)
            return NOTHING if count < 0 and errno == EAGAIN else OTHER
        if count == sizeof(Bell) and load_uint32(incoming) == BELL_MAGIC and self.takes_ring:
            return self.follow_bell()
        if size > SMALLEST_FRAME:
            count += max(recv(self.socket, incoming + count, size - count, 0), 0)
        if <size_t>count != size:
            self.ahead = PyBytes_FromStringAndSize(<char*>incoming, count)
            self.without_bell = 0
            return OTHER
        self.frame = PyBytes_FromStringAndSize(<char*>incoming, count)
        return MESSAGE

    cdef Found follow_bell(self) except *:
        """It was read, since another process had taken the frames that the last peek showed."""
        cdef Bell bell = Bell(BELL_MAGIC, load_uint32(incoming + 4))
        if self.ring == NULL and not self.attach(&self.descriptor):
            self.ahead = PyBytes_FromStringAndSize(<char*>&bell, sizeof(Bell))
            return OTHER
        self.run = bell.run
        self.is_in_run = True
        return self.advance(False)

    cdef inline size_t small_size(self, const uint8_t* header) noexcept:
        """Of the frame that starts here, or 0 if it is none, or is large."""
        cdef uint64_t size
        memcpy(&size, header + 8, sizeof(size))
        if load_uint32(header) != FRAME_MAGIC or size > min(self.largest, <size_t>LARGEST_READ):
            return 0
        return size if size >= SMALLEST_FRAME else 0

    cdef void wait(self) noexcept:
        cdef Ring* ring = self.ring
        mapping = self.mapping  # another thread may close the inbox meanwhile
        cdef uint64_t quiet = <uint64_t>self.run << 32 | self.entry_at
        cdef int64_t start = nanoseconds(), waited = 0
        cdef bint is_in_run = self.is_in_run
        cdef int socket = self.socket
        self.is_waiting = True
        with nogil:
            if ring != NULL:
                atomic_store(&ring.waiting, process_id)
            while waited < WATCH_NS and (
                atomic_load(&ring.state) == quiet if is_in_run else not has_event(socket, POLLIN)
            ):
                if waited > SPIN_NS:
                    sched_yield()
                waited = nanoseconds() - start
            if ring != NULL:
                atomic_store(&ring.waiting, 0)
        self.is_waiting = False
        self.is_lively = waited < WATCH_NS


def with_messages(list channels not None, list inboxes not None, /):
    cdef pollfd sockets[256]
    cdef Py_ssize_t number, count = len(inboxes), unsure = 0
    cdef Inbox inbox
    if count > 256:
        return []
    for number in range(count):
        if type(inboxes[number]) is not Inbox:
            return []
        inbox = inboxes[number]
        is_plain = not (inbox.is_in_run or inbox.is_paused or inbox.frame or inbox.ahead or inbox.socket < 0)
        found = NOTHING if is_plain else inbox.advance(not inbox.is_watched)
        if found not in (MESSAGE, NOTHING):
            return []
        # The bell of an open run makes the socket readable, so there only a hang-up is news.
        sockets[number] = pollfd(-1 if found == MESSAGE else inbox.socket, 0 if inbox.is_in_run else POLLIN, 0)
        unsure += found == NOTHING
    if unsure and poll(sockets, count, 0) < 0:
        return []
    for number in range(count):
        if sockets[number].revents and (<Inbox>inboxes[number]).advance(False) not in (MESSAGE, NOTHING):
            return []
    return [channels[number] for number in range(count) if (<Inbox>inboxes[number]).frame is not None]
