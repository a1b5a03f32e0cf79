# The format's constants, and its numbers in memory.

from libc.stdint cimport int64_t, uint8_t

cdef extern from *:
    """
    /* The compiler gives up on inlining in Cython's long functions, and these calls are most of a small value.
       Under AddressSanitizer, so much inlining takes minutes to compile. */
    #if defined(__has_feature)
    #if __has_feature(address_sanitizer)
    #define EV_SANITIZED
    #endif
    #endif
    #if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__) && !defined(EV_SANITIZED)
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #endif
    """

cdef enum:
    NONE = 0
    TENSOR = 1
    STRING = 2
    DOUBLE = 3
    INT = 4
    BOOL = 5
    TUPLE = 6
    BOOL_LIST = 7
    INT_LIST = 8
    DOUBLE_LIST = 9
    TENSOR_LIST = 10
    LIST = 11
    DICT_STRING_KEY = 12
    DICT_INT_KEY = 13
    BYTES = 14
    NAMED = 15
    BYTES_IN_BLOB = 0x8E

cdef enum:  # the dtype codes that an IntList may have
    UINT8 = 0
    INT8 = 1
    INT16 = 2
    INT32 = 3
    INT64 = 4
    UINT16 = 27
    UINT32 = 28

cdef enum:
    HAS_DIM_ORDER = 0x01
    IN_BLOB = 0x02
    MAX_RANK = 64
    MAX_DEPTH = 64
    MAX_UVAR_SIZE = 9
    LARGE_COPY = 1 << 18  # from this size on, a copy lets other threads run

cdef extern from * nogil:
    """
    #if PY_BIG_ENDIAN
    #error "the core copies numbers as they lie in memory; big-endian hosts use the schema"
    #endif
    #define ev_load(name, type) \
        static inline type name(const void *at) { type n; memcpy(&n, at, sizeof n); return n; }
    ev_load(load_int16, int16_t)
    ev_load(load_uint16, uint16_t)
    ev_load(load_int32, int32_t)
    ev_load(load_uint32, uint32_t)
    ev_load(load_int64, int64_t)
    ev_load(load_double, double)
    """
    # These read from any address, aligned or not.
    int64_t load_int16(const void* at) noexcept
    int64_t load_uint16(const void* at) noexcept
    int64_t load_int32(const void* at) noexcept
    int64_t load_uint32(const void* at) noexcept
    int64_t load_int64(const void* at) noexcept
    double load_double(const void* at) noexcept

from libc.string cimport memcpy


cdef inline void copy_bytes(void* target, const void* source, size_t size) noexcept:
    if size >= LARGE_COPY:
        with nogil:
            memcpy(target, source, size)
    elif size:
        memcpy(target, source, size)


cdef inline void copy_short(uint8_t* target, const uint8_t* source, size_t size) noexcept nogil:
    """Most keys and strings are short, and two overlapping moves cost less than a call."""
    if size > 16:
        memcpy(target, source, size)
    elif size >= 8:
        memcpy(target, source, 8)
        memcpy(target + size - 8, source + size - 8, 8)
    elif size >= 4:
        memcpy(target, source, 4)
        memcpy(target + size - 4, source + size - 4, 4)
    elif size:
        target[0], target[size // 2], target[size - 1] = source[0], source[size // 2], source[size - 1]


cdef inline size_t int_list_width(uint8_t code) noexcept:
    """The size of an IntList's elements, or 0 for a dtype that it may not have."""
    if code == UINT8 or code == INT8:
        return 1
    if code == UINT16 or code == INT16:
        return 2
    if code == UINT32 or code == INT32:
        return 4
    return 8 if code == INT64 else 0
