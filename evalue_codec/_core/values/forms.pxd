# Steps through a value's bytes, for the scans that make no objects: `vetting.pyx` and `peeking.pyx`.
#
# Each function raises a `DecodeError` where the input ends too soon. A scan then leaves the value to the decoder.

from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from .cursor cimport Cursor, remaining, take, take_uvar
from .format cimport DOUBLE_LIST, INT_LIST, TUPLE, int_list_width

cdef struct Text:  # inside the input
    const uint8_t* data
    size_t size

cdef extern from *:
    r"""
    /* The fixed parts of the stored forms that `everyday.pxd` does not read. */
    #define EV_POSIX_FLAVOR "\x0c\x02\x06" "flavor" "\x02\x05" "posix" "\x04" "pure" "\x05"
    #define EV_WINDOWS_FLAVOR "\x0c\x02\x06" "flavor" "\x02\x07" "windows" "\x04" "pure" "\x05"
    #define EV_UNIT_KEY "\x0c\x02\x04" "unit" "\x02"
    #define EV_SCALAR_KEY "\x06" "scalar" "\x05"
    #define EV_MAXLEN_KEY "\x0c\x01\x06" "maxlen"
    #define EV_TYPE_KEY "\x0c\x01\x04" "type" "\x02"
    #define EV_STRINGS_NAME "\x0f\x0a" "ev.strings"
    #define EV_ARRAY_DTYPE_KEY "\x0c\x03\x04" "type" "\x02\x0d" "numpy.ndarray" "\x05" "dtype" "\x02"
    #define EV_NO_GRADIENT "\x0d" "requires_grad" "\x05\x00"
    #define EV_START_KEY "\x0c\x03\x05" "start"
    #define EV_STOP_KEY "\x04" "stop"
    #define EV_STEP_KEY "\x04" "step"

    #define has_literal(cursor, literal) ((cursor)->size - (cursor)->at >= sizeof(literal) - 1 \
        && memcmp((cursor)->start + (cursor)->at, literal, sizeof(literal) - 1) == 0)
    #define pass_literal(cursor, literal) (has_literal(cursor, literal) && ((cursor)->at += sizeof(literal) - 1))
    #define is_literal(text, literal) \
        ((text).size == sizeof(literal) - 1 && memcmp((text).data, literal, sizeof(literal) - 1) == 0)
    """
    const char* EV_POSIX_FLAVOR
    const char* EV_WINDOWS_FLAVOR
    const char* EV_UNIT_KEY
    const char* EV_SCALAR_KEY
    const char* EV_MAXLEN_KEY
    const char* EV_TYPE_KEY
    const char* EV_STRINGS_NAME
    const char* EV_ARRAY_DTYPE_KEY
    const char* EV_NO_GRADIENT
    const char* EV_START_KEY
    const char* EV_STOP_KEY
    const char* EV_STEP_KEY

    # Macros, which take a string literal or one of the constants above.
    bint pass_literal(Cursor* cursor, const char* literal) noexcept  # moves on only if those bytes come next
    bint is_literal(Text text, const char* literal) noexcept


cdef inline Text take_text(Cursor* cursor) except *:
    cdef size_t size = take_uvar(cursor, "length")
    return Text(take(cursor, size, "text"), size)


cdef inline Py_ssize_t take_width(Cursor* cursor, uint8_t tag) except -1:
    """Return the size of each item after the count of a packed list, text or bytes. It is 0 for a wrong dtype."""
    return int_list_width(take(cursor, 1, "dtype")[0]) if tag == INT_LIST else 8 if tag == DOUBLE_LIST else 1


cdef inline const uint8_t* rest_of(Cursor* cursor) noexcept:
    """Return where the `remaining` bytes start, for a `scan_` function."""
    return cursor.start + cursor.at


cdef inline bint comes_next(Cursor* cursor, uint8_t byte) noexcept:
    return remaining(cursor) > 0 and rest_of(cursor)[0] == byte


cdef inline bint pass_byte(Cursor* cursor, uint8_t byte) noexcept:
    """Move on if this byte comes next, and say whether it does."""
    if not comes_next(cursor, byte):
        return False
    cursor.at += 1
    return True


cdef inline bint pass_pair(Cursor* cursor) noexcept:
    """Enter the Tuple of a name that has attributes."""
    return pass_byte(cursor, TUPLE) and pass_byte(cursor, 2)


cdef inline bint is_users_name(Text name) noexcept:
    return name.size < 3 or memcmp(name.data, b"ev.", 3) != 0


cdef inline bint is_dict_name(Text name) noexcept:
    """Say whether a name's value is a DictStringKey with no further rule, into which paths lead."""
    return is_literal(name, "ev.counter") or is_literal(name, "ev.simple_namespace") or is_literal(name, "ev.namespace")


cdef inline long long nanoseconds_in(Text unit) noexcept:
    """Return the length of one of numpy's usual units of time, or 0 for any other."""
    if is_literal(unit, "ns") or is_literal(unit, "us") or is_literal(unit, "ms"):
        return 1 if unit.data[0] == c"n" else 1000 if unit.data[0] == c"u" else 1_000_000
    if is_literal(unit, "s") or is_literal(unit, "m"):
        return 1_000_000_000LL if unit.data[0] == c"s" else 60_000_000_000LL
    return 3_600_000_000_000LL if is_literal(unit, "h") else 86_400_000_000_000LL if is_literal(unit, "D") else 0
