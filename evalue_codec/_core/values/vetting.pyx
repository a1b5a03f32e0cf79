# cython: language_level=3, auto_pickle=False
"""Finds the usual values valid without making any object.

Valid means that a decoder which rebuilds no registered class would take the value. No value is ever found
invalid: for a rare form, a blob or malformed bytes the answer is only False, and the decoder is the judge.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from .cursor cimport Cursor, remaining, take, take_items, take_uvar
from .decode_tensor cimport skip_tensor
from .everyday cimport *
from .format cimport *
from .forms cimport *
from .objects cimport utf8_data
from .text cimport all_ascii

from evalue_codec._format.dtypes import CODES
from evalue_codec._format.errors import DecodeError

cdef enum:
    MOST_KEYS = 128  # of one dict, since each may be compared with all before it

cdef struct Room:  # that the limits leave
    int levels
    uint64_t keys

cdef frozenset dtype_names = frozenset([name.encode() for name in CODES])


@cython.final
@cython.no_gc
cdef class Encoded:
    """A value that has been found valid, and has not been decoded."""


cdef Encoded new_encoded(const uint8_t* data, size_t size):
    cdef Encoded encoded = Encoded.__new__(Encoded)
    encoded.data = PyBytes_FromStringAndSize(<const char*>data, size)
    return encoded


cdef bint is_surely_valid(const uint8_t* data, size_t size, int max_depth, uint64_t max_keys) except -1:
    cdef Cursor cursor = Cursor(data, 0, size, False)
    try:
        return vet_value(&cursor, Room(max_depth, max_keys)) and cursor.at == size
    except DecodeError:
        return False


cdef bint stays_named(Cursor cursor, str name, int levels, uint64_t max_keys) except -1:
    """Say whether the value after a name is surely valid, and stays a `Named` where no object is rebuilt."""
    cdef Py_ssize_t size
    cdef const char* data = utf8_data(<PyObject*>name, &size)
    try:
        return levels >= DEEPEST_FORM - 1 and vet_kept_name(&cursor, Text(<const uint8_t*>data, size), Room(levels, max_keys))
    except DecodeError:
        return False


cdef inline Room inside(Room room) noexcept:
    return Room(room.levels - 1, room.keys)


cdef inline bint vet_value(Cursor* cursor, Room room) except -1:
    cdef uint8_t tag = take(cursor, 1, "tag")[0]
    if tag == INT or tag == DOUBLE:
        return take(cursor, 8, "number") != NULL
    if tag == STRING:
        return is_utf8(take_text(cursor))
    if tag == BOOL:
        return vet_bool(cursor)
    return tag == NONE or vet_compound(cursor, tag, room)


cdef bint vet_compound(Cursor* cursor, uint8_t tag, Room room) except -1:
    if tag == DICT_STRING_KEY or tag == DICT_INT_KEY:
        return room.levels > 0 and vet_entries(cursor, tag, inside(room))
    if tag == NAMED:
        return room.levels > 0 and vet_named(cursor, inside(room))
    if tag == LIST or tag == TUPLE:
        return room.levels > 0 and vet_items(cursor, tag, inside(room))
    if tag == BOOL_LIST or tag == TENSOR_LIST:
        return vet_items(cursor, tag, room)
    if tag == TENSOR:
        return vet_tensor(cursor)
    if not (tag == INT_LIST or tag == DOUBLE_LIST or tag == BYTES):
        return False
    cdef uint64_t count = take_uvar(cursor, "count")
    cdef size_t width = take_width(cursor, tag)
    return width != 0 and take_items(cursor, count, width, "items") != NULL


cdef inline bint vet_bool(Cursor* cursor) except -1:
    return take(cursor, 1, "bool")[0] <= 1


cdef inline bint vet_tensor(Cursor* cursor) except -1:
    return remaining(cursor) >= 2 and not rest_of(cursor)[1] & IN_BLOB and skip_tensor(cursor) == 0


cdef bint vet_items(Cursor* cursor, uint8_t tag, Room room) except -1:
    cdef uint64_t index, count = take_uvar(cursor, "count")
    for index in range(count):
        if not (
            vet_bool(cursor) if tag == BOOL_LIST else vet_tensor(cursor) if tag == TENSOR_LIST else vet_value(cursor, room)
        ):
            return False
    return True


cdef bint vet_entries(Cursor* cursor, uint8_t tag, Room room) except -1:
    cdef Text keys[MOST_KEYS]
    cdef uint64_t index, bit, seen = 0, count = take_uvar(cursor, "count")
    if count > MOST_KEYS or (tag == DICT_INT_KEY and count > room.keys):
        return False
    for index in range(count):
        keys[index] = take_text(cursor) if tag == DICT_STRING_KEY else Text(take(cursor, 8, "key"), 8)
        if tag == DICT_STRING_KEY and not is_utf8(keys[index]):
            return False
        bit = bit_for(keys[index])
        if (seen & bit and is_repeated(keys, index)) or not vet_value(cursor, room):
            return False
        seen |= bit
    return True


cdef inline uint64_t bit_for(Text key) noexcept:
    """Return one of 64 bits. Equal keys have the same."""
    return <uint64_t>1 << ((key.size + 5 * key.data[0] + 11 * key.data[key.size - 1]) % 64 if key.size else 0)


cdef bint is_repeated(const Text* keys, size_t index) noexcept:
    cdef size_t earlier
    for earlier in range(index):
        if keys[earlier].size == keys[index].size and not memcmp(keys[earlier].data, keys[index].data, keys[index].size):
            return True
    return False


cdef inline bint is_utf8(Text text) noexcept:
    return text.size == 0 or all_ascii(text.data, text.size) or has_valid_sequences(text)


cdef bint has_valid_sequences(Text text) noexcept:
    cdef size_t at = 0, length
    while at < text.size:
        length = 1 if text.data[at] < 0x80 else sequence_length(text.data + at, text.size - at)
        if length == 0:
            return False
        at += length
    return True


cdef inline size_t sequence_length(const uint8_t* data, size_t size) noexcept:
    """Return the length of a character beyond ASCII, or 0 for a surrogate, an overlong form or other bytes."""
    cdef uint8_t lead = data[0]
    cdef size_t at, length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    cdef uint8_t low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    cdef uint8_t high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    if not (0xC2 <= lead <= 0xF4 and length <= size and low <= data[1] <= high):
        return 0
    for at in range(2, length):
        if data[at] & 0xC0 != 0x80:
            return 0
    return length


include "vetting_names.pxi"
