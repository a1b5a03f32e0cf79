# cython: language_level=3, auto_pickle=False, boundscheck=False, cdivision=True
"""Byte planes: byte 0 of every element, then byte 1, and so on. numpy moves such bytes one at a time."""

from libc.stdint cimport uint8_t

cdef extern from * nogil:
    """
    /* With a constant width, the compiler makes vector shuffles of these loops. */
    #define EV_FOR_EACH_BYTE(width, move) \
        for (size_t item = 0; item < count; item++) for (size_t byte = 0; byte < (width); byte++) move(width)
    #define EV_BY_WIDTH(move) switch (width) { \
        case 2: EV_FOR_EACH_BYTE(2, move); break; \
        case 4: EV_FOR_EACH_BYTE(4, move); break; \
        case 8: EV_FOR_EACH_BYTE(8, move); break; \
        default: EV_FOR_EACH_BYTE(width, move); }
    #define EV_TO_PLANE(width) target[byte * count + item] = source[item * (width) + byte]
    #define EV_FROM_PLANE(width) target[item * (width) + byte] = source[byte * count + item]
    #define EV_MOVER(name, move) \
        static void name(const uint8_t *__restrict source, uint8_t *__restrict target, size_t count, size_t width) { \
            EV_BY_WIDTH(move) }
    EV_MOVER(to_planes, EV_TO_PLANE)
    EV_MOVER(from_planes, EV_FROM_PLANE)
    """
    void to_planes(const uint8_t* source, uint8_t* target, size_t count, size_t width)
    void from_planes(const uint8_t* source, uint8_t* target, size_t count, size_t width)


def split_planes(const uint8_t[::1] elements not None, uint8_t[::1] planes not None, size_t width, /):
    cdef size_t count = count_of(elements.shape[0], planes.shape[0], width)
    with nogil:
        to_planes(&elements[0], &planes[0], count, width)


def join_planes(const uint8_t[::1] planes not None, uint8_t[::1] elements not None, size_t width, /):
    cdef size_t count = count_of(elements.shape[0], planes.shape[0], width)
    with nogil:
        from_planes(&planes[0], &elements[0], count, width)


cdef size_t count_of(size_t size, size_t other_size, size_t width) except 0:
    if size == 0 or size != other_size or width == 0 or size % width:
        raise ValueError("the buffers do not hold the same whole elements")
    return size // width
