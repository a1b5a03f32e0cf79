# Part of shredder.pyx: memory that grows with no GIL, and that Arrow later takes over without a copy.

cdef struct Buffer:
    uint8_t* data
    size_t size
    size_t room


cdef inline uint8_t* extend(Buffer* buffer, size_t size) noexcept nogil:
    """Add so many bytes, and give their address. It is NULL if there is no memory for them."""
    if size >= buffer.room - buffer.size and not grow(buffer, size):
        return NULL
    buffer.size += size
    return buffer.data + buffer.size - size


cdef bint grow(Buffer* buffer, size_t size) noexcept nogil:
    cdef size_t room = max(2 * buffer.room, buffer.size + size + 16)
    cdef void* data = realloc(buffer.data, room)
    if data == NULL:
        return False
    buffer.data = <uint8_t*>data
    buffer.room = room
    return True


cdef inline bint append(Buffer* buffer, const void* data, size_t size) noexcept nogil:
    cdef uint8_t* target = extend(buffer, size)
    if target != NULL:
        memcpy(target, data, size)
    return target != NULL


cdef inline bint append_int32(Buffer* buffer, uint64_t number) noexcept nogil:
    """Arrow's offsets have 32 bits, so a larger number fails."""
    cdef int32_t narrow = <int32_t>number
    return number <= INT32_MAX and append(buffer, &narrow, 4)


@cython.final
cdef class Memory:
    """Owns the bytes of a finished `Buffer`."""

    cdef void* data
    cdef size_t size

    def __dealloc__(self):
        free(self.data)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, True, flags)

    def __len__(self):
        return self.size


cdef object handed_over(Buffer* buffer):
    """Move a buffer's bytes into a Python object, and free the room that they do not need."""
    if buffer.size == 0:
        return b""
    cdef Memory memory = Memory.__new__(Memory)
    memory.data = realloc(buffer.data, buffer.size)
    if memory.data == NULL:
        raise MemoryError()
    memory.size = buffer.size
    buffer[0] = Buffer(NULL, 0, 0)
    return memory
