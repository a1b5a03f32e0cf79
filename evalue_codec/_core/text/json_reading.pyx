# cython: language_level=3, auto_pickle=False
"""Parses the usual JSON record, and makes the checks for losses on the way.

With `json.loads`, those checks take a Python call for each object and each float. This parser declines whatever
they might refuse, and the general way then decides: a mistake, a repeated key, NaN, an integer beyond 64 bits, a
float that overflows or underflows, half of a surrogate pair, and deep nesting.
"""

from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport isinf
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from json.decoder import scanstring

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    void* PyUnicode_DATA(object text)

cdef extern from "float.h":
    int FLT_EVAL_METHOD

cdef enum:
    DEEPEST = 32
    MOST_INT_DIGITS = 19  # which fit a uint64
    MOST_EXACT_DIGITS = 15  # which fit a double
    KEY_SLOTS = 512
    LONGEST_KEPT_KEY = 48

cdef struct Text:
    const uint8_t* at
    const uint8_t* end

cdef object DECLINED = object()
cdef list recent_keys = [""] * KEY_SLOTS


def parse_usual_json(str source not None, /):
    cdef Py_ssize_t size
    cdef Text text
    try:
        text.at = <const uint8_t*>PyUnicode_AsUTF8AndSize(source, &size)
    except UnicodeEncodeError:
        return None
    text.end = text.at + size
    value = read_value(&text, 0)
    skip_space(&text)
    return value if value is not DECLINED and text.at == text.end else None


cdef inline int peek(Text* text) noexcept:
    """The next byte, or -1 at the end."""
    return text.at[0] if text.at < text.end else -1


cdef inline bint take(Text* text, int byte) noexcept:
    if peek(text) != byte:
        return False
    text.at += 1
    return True


cdef inline bint take_word(Text* text, const char* word, Py_ssize_t size) noexcept:
    if text.end - text.at < size or memcmp(text.at, word, size) != 0:
        return False
    text.at += size
    return True


cdef inline void skip_space(Text* text) noexcept:
    while peek(text) in (c" ", c"\n", c"\r", c"\t"):
        text.at += 1


cdef inline bint take_mark(Text* text, int byte) noexcept:
    skip_space(text)
    return take(text, byte)


cdef object read_value(Text* text, int depth):
    if take_mark(text, c'"'):
        return read_string(text, False)
    if take(text, c"{"):
        return read_object(text, depth + 1) if depth < DEEPEST else DECLINED
    if take(text, c"["):
        return read_array(text, depth + 1) if depth < DEEPEST else DECLINED
    if take_word(text, b"true", 4):
        return True
    if take_word(text, b"false", 5):
        return False
    if take_word(text, b"null", 4):
        return None
    return read_number(text)


cdef object read_object(Text* text, int depth):
    cdef dict entries = {}
    cdef Py_ssize_t count = 0
    while not take_mark(text, c"}"):
        if (count and not take(text, c",")) or not take_mark(text, c'"'):
            return DECLINED
        key = read_string(text, True)
        if key is DECLINED or not take_mark(text, c":"):
            return DECLINED
        item = read_value(text, depth)
        if item is DECLINED:
            return DECLINED
        entries[key] = item
        count += 1
    return entries if len(entries) == count else DECLINED


cdef object read_array(Text* text, int depth):
    cdef list items = []
    while not take_mark(text, c"]"):
        if items and not take(text, c","):
            return DECLINED
        item = read_value(text, depth)
        if item is DECLINED:
            return DECLINED
        items.append(item)
    return items


cdef object read_string(Text* text, bint is_key):
    """Read what follows an opening quote."""
    cdef const char* start = <const char*>text.at
    cdef bint has_escapes = False
    cdef int byte
    while not take(text, c'"'):
        byte = peek(text)
        if byte < 0x20:
            return DECLINED
        text.at += 1
        if byte == c"\\":
            has_escapes = True
            if not skip_escape(text):
                return DECLINED
    cdef Py_ssize_t size = <const char*>text.at - start - 1
    if has_escapes:
        return scanstring(PyUnicode_DecodeUTF8(start, size + 1, NULL), 0)[0]
    if is_key and 0 < size <= LONGEST_KEPT_KEY:
        return key_for(start, size)
    return PyUnicode_DecodeUTF8(start, size, NULL)


cdef bint skip_escape(Text* text) noexcept:
    """Go past what follows a backslash, and say whether it stands for a whole character."""
    if peek(text) in (c'"', c"\\", c"/", c"b", c"f", c"n", c"r", c"t"):
        text.at += 1
        return True
    cdef int unit = read_code_unit(text)
    if 0xD800 <= unit < 0xDC00:
        return take(text, c"\\") and 0xDC00 <= read_code_unit(text) < 0xE000
    return unit >= 0 and not 0xDC00 <= unit < 0xE000


cdef int read_code_unit(Text* text) noexcept:
    """Read a `u` and four hex digits, or return -1."""
    cdef int byte, unit = 0
    if not take(text, c"u"):
        return -1
    for _ in range(4):
        byte = peek(text)
        if c"0" <= byte <= c"9":
            unit = 16 * unit + byte - c"0"
        elif c"a" <= (byte | 0x20) <= c"f":
            unit = 16 * unit + (byte | 0x20) - c"a" + 10
        else:
            return -1
        text.at += 1
    return unit


cdef object key_for(const char* start, Py_ssize_t size):
    """Records repeat their keys, so the last ASCII key is kept for each hash."""
    cdef size_t slot = 0
    cdef Py_ssize_t index
    for index in range(size):
        slot = 31 * slot + <uint8_t>start[index]
    slot %= KEY_SLOTS
    key = recent_keys[slot]
    if len(<str>key) != size or memcmp(PyUnicode_DATA(key), start, size) != 0:
        key = PyUnicode_DecodeUTF8(start, size, NULL)
        if PyUnicode_IS_ASCII(key):
            recent_keys[slot] = key
    return key


cdef object read_number(Text* text):
    cdef const uint8_t* start = text.at
    cdef uint64_t digits = 0, exponent = 0
    cdef bint is_negative = take(text, c"-")
    cdef bint starts_with_zero = peek(text) == c"0"
    cdef Py_ssize_t whole = read_digits(text, &digits), decimals = 0
    if not whole or (starts_with_zero and whole > 1):
        return DECLINED
    if take(text, c"."):
        decimals = read_digits(text, &digits)
        if not decimals:
            return DECLINED
    if take(text, c"e") or take(text, c"E"):
        if not take(text, c"-"):
            take(text, c"+")
        return rounded_float(start) if read_digits(text, &exponent) else DECLINED
    if not decimals:
        if whole > MOST_INT_DIGITS or digits > <uint64_t>INT64_MAX:
            return DECLINED
        return -<int64_t>digits if is_negative else <int64_t>digits
    if whole + decimals > MOST_EXACT_DIGITS or FLT_EVAL_METHOD != 0:
        return rounded_float(start)
    cdef double quotient = exact_quotient(digits, decimals)
    return -quotient if is_negative else quotient


cdef inline Py_ssize_t read_digits(Text* text, uint64_t* number) noexcept:
    """Append digits to a number, which wraps if they are too many, and return their count."""
    cdef const uint8_t* start = text.at
    while c"0" <= peek(text) <= c"9":
        number[0] = 10 * number[0] + (text.at[0] - c"0")
        text.at += 1
    return text.at - start


cdef inline double exact_quotient(uint64_t digits, Py_ssize_t decimals) noexcept:
    """A double holds both numbers exactly, so one division rounds correctly."""
    cdef double power = 1
    for _ in range(decimals):
        power *= 10
    return <double>digits / power


cdef object rounded_float(const uint8_t* start):
    """Convert a number whose syntax has been checked. Python ends a string's UTF-8 with a zero byte."""
    cdef char* end
    cdef double number = PyOS_string_to_double(<const char*>start, &end, NULL)
    return DECLINED if number == 0 or isinf(number) else number
