# cython: language_level=3, auto_pickle=False, cdivision=True
"""Looks at one scalar of a value without making any object, so that a search can pass over most records.

`_frames/peeks.py` says what each kind is, and what its number means. A rare form or malformed bytes are UNKNOWN.
"""

cimport cython
from cpython cimport array
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.object cimport Py_SIZE
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from ..frames.checksum cimport short_crc
from .cursor cimport Cursor, remaining, take, take_items, take_uvar
from .decode_tensor cimport skip_tensor
from .everyday cimport *
from .format cimport *
from .forms cimport *

import array

from evalue_codec._format.errors import DecodeError

cdef enum:  # `Kind` in `_frames/peeks.py`
    UNKNOWN, ABSENT, IS_NONE, NUMBER, TEXT, UUID, PATH, DECIMAL, DATE, TIME, LOCAL_TIME, INSTANT, ZONED, DATETIME64

cdef enum:  # dtype codes
    FLOAT32 = 6
    FLOAT64 = 7
    BOOL_DTYPE = 11

cdef enum:
    EXACT_DIGITS = 15  # that a double always holds
    MOST_ZONES = 1024

cdef int64_t exact_in_a_double = <int64_t>1 << 53


@cython.final
cdef class Peeker:
    """Looks at some paths of keys in each value that a `Run` shows it."""

    def __cinit__(self, tuple paths not None, dict sought not None, is_known_zone):
        self.paths = paths
        self.sought = sought
        for mark in sought:
            self.sought_bits |= <uint64_t>1 << <uint64_t>(mark % 64)
        self.is_known_zone = is_known_zone
        self.zones = {}
        self.last_zone = b""
        self.found = array.array("d")

    cdef int look(self, const uint8_t* data, size_t size) except -1:
        cdef Py_ssize_t filled = Py_SIZE(self.found)
        cdef double number
        cdef int kind
        array.resize_smart(self.found, filled + 2 * len(self.paths))
        for keys in self.paths:
            number = 0
            kind = peek(self, Cursor(data, 0, size, False), <tuple?>keys, &number)
            self.found.data.as_doubles[filled] = kind
            self.found.data.as_doubles[filled + 1] = number
            filled += 2
        return 0


cdef int peek(Peeker peeker, Cursor cursor, tuple keys, double* number) except -1:
    """Return the kind of what the keys lead to, and set its number."""
    try:
        for key in keys:
            if not enter_dict(&cursor):
                return UNKNOWN
            if not find_entry(&cursor, <bytes?>key):
                return ABSENT
        return peek_value(peeker, &cursor, number)
    except DecodeError:
        return UNKNOWN


cdef inline bint enter_dict(Cursor* cursor) except -1:
    """Go past the tag of a DictStringKey, and past any names around it that paths see through."""
    cdef Text name
    while pass_byte(cursor, NAMED):
        name = take_text(cursor)
        if is_dict_name(name):
            break
        if not (is_users_name(name) or (is_literal(name, "ev.container") and pass_pair(cursor))):
            return False
    return pass_byte(cursor, DICT_STRING_KEY)


cdef inline bint find_entry(Cursor* cursor, bytes key) except -1:
    cdef uint64_t index, count = take_uvar(cursor, "count")
    cdef Text found
    for index in range(count):
        found = take_text(cursor)
        if found.size == <size_t>len(key) and memcmp(found.data, PyBytes_AS_STRING(key), found.size) == 0:
            return True
        skip_value(cursor, 1)
    return False


cdef inline int peek_value(Peeker peeker, Cursor* cursor, double* number) except -1:
    cdef Text name
    while pass_byte(cursor, NAMED):  # a registered class compares as what is stored for it
        name = take_text(cursor)
        if not is_users_name(name):
            return peek_named(peeker, cursor, name, number)
    cdef uint8_t tag = take(cursor, 1, "tag")[0]
    if tag == DOUBLE:
        number[0] = load_double(take(cursor, 8, "double"))
        return NUMBER
    if tag == INT:
        return as_number(load_int64(take(cursor, 8, "int")), number)
    if tag == BOOL:
        return as_number(take(cursor, 1, "bool")[0], number)
    if tag == STRING:
        return peek_text(peeker, take_text(cursor), number)
    return IS_NONE if tag == NONE else peek_element(cursor, number) if tag == TENSOR else UNKNOWN


cdef inline int peek_text(Peeker peeker, Text text, double* number) except -1:
    cdef uint64_t mark = short_crc(text.data, text.size, 0)
    number[0] = <double>mark
    if not peeker.sought_bits >> mark % 64 & 1 or mark not in peeker.sought:
        return TEXT
    sought = peeker.sought[mark]
    is_same = sought is not None and <size_t>len(<bytes?>sought) == text.size
    return TEXT if is_same and memcmp(text.data, PyBytes_AS_STRING(sought), text.size) == 0 else UNKNOWN


cdef inline int as_number(int64_t whole, double* number) noexcept:
    number[0] = <double>whole
    return NUMBER if -exact_in_a_double <= whole <= exact_in_a_double else UNKNOWN


cdef inline int as_mark(int kind, Text text, double* number) noexcept:
    number[0] = short_crc(text.data, text.size, 0)
    return kind


cdef const uint8_t* take_element(Cursor* cursor, size_t size) except? NULL:
    """Go past a tensor of rank 0 whose dtype has this size, and return its element. Return NULL for any other."""
    if remaining(cursor) < 3 or rest_of(cursor)[1] != 0 or rest_of(cursor)[2] != 0:  # its flags and its rank
        return NULL
    skip_tensor(cursor)
    return rest_of(cursor) - size


cdef int peek_element(Cursor* cursor, double* number) except -1:
    """Look at a tensor of rank 0, whose tag has been passed."""
    if remaining(cursor) == 0:
        return UNKNOWN
    cdef uint8_t code = rest_of(cursor)[0]
    cdef size_t size = 4 if code == FLOAT32 else 8 if code == FLOAT64 else 1 if code == BOOL_DTYPE else int_list_width(code)
    cdef const uint8_t* data = take_element(cursor, size) if size else NULL
    cdef float single
    if data == NULL:
        return UNKNOWN
    if code == FLOAT32:
        memcpy(&single, data, 4)
        number[0] = single
    elif code == FLOAT64:
        number[0] = load_double(data)
    else:
        return as_number(data[0] != 0 if code == BOOL_DTYPE else load_int(data, size, code <= INT64 and code != UINT8), number)
    return NUMBER


cdef inline int64_t load_int(const uint8_t* data, size_t size, bint is_signed) noexcept:
    cdef int64_t whole = -1 if is_signed and data[size - 1] >> 7 else 0
    memcpy(&whole, data, size)
    return whole


include "peeking_names.pxi"
include "skipping.pxi"
