# Reads the usual stored form of times, UUIDs and decimals, with no Python object. spec/names.md has the rules.
#
# Each `scan_` function takes the bytes that follow the name of a Named value, up to the end of the input. It
# returns the size of that value, which is then known to be valid. It returns 0 for a value in any other form,
# valid or not: the general reader in `_codec/everyday/` decides about that one, and words the error.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcmp

from .format cimport NONE, STRING, TUPLE, load_int64

cdef enum:  # the names that the core knows
    OTHER_NAME
    EV_DATETIME
    EV_DATE
    EV_TIME
    EV_TIMEDELTA
    EV_UUID
    EV_DECIMAL
    EV_SCALAR
    EV_COMPLEX
    EV_SET
    EV_FROZENSET
    EV_TENSOR
    EV_BIGINT

cdef enum:
    DEEPEST_FORM = 3  # levels that a datetime or a time counts against the limit: Named, Tuple and attributes
    UUID_TEXT_SIZE = 36

cdef extern from * nogil:
    r"""
    /* The fixed parts of the stored forms. A literal ends after each escape, since a letter could extend it. */
    #define EV_ZONE_KEY "\x0c\x03\x04" "zone"
    #define EV_LABEL_KEY "\x05" "label"
    #define EV_FOLD_KEY "\x04" "fold" "\x05"
    #define EV_DAYS_KEY "\x0c\x03\x04" "days" "\x04"
    #define EV_SECONDS_KEY "\x07" "seconds" "\x04"
    #define EV_MICROSECONDS_KEY "\x0c" "microseconds" "\x04"
    #define EV_NUMPY_MARK "\x0c\x03\x04" "type" "\x02\x0d" "numpy.ndarray" EV_MARK_END
    #define EV_TORCH_MARK "\x0c\x03\x04" "type" "\x02\x0c" "torch.Tensor" EV_MARK_END
    #define EV_MARK_END "\x05" "dtype" "\x00\x0d" "requires_grad" "\x05\x00"

    #define literal_size(literal) (sizeof(literal) - 1)
    #define starts_with(data, size, literal) \
        ((size) >= literal_size(literal) && memcmp(data, literal, literal_size(literal)) == 0)

    /* One more than the value of each hex digit in lower case, and 0 for any other byte. */
    static const unsigned char ev_hex_digits[256] = {
        ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['a'] = 11, 12, 13, 14, 15, 16
    };
    static const unsigned char ev_uuid_places[16] = {0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34};
    """
    const char* EV_ZONE_KEY
    const char* EV_LABEL_KEY
    const char* EV_FOLD_KEY
    const char* EV_DAYS_KEY
    const char* EV_SECONDS_KEY
    const char* EV_MICROSECONDS_KEY
    const char* EV_NUMPY_MARK
    const char* EV_TORCH_MARK
    const unsigned char* ev_hex_digits
    const unsigned char* ev_uuid_places  # where each byte of a UUID stands in its text

    # Macros, which take one of the constants above.
    size_t literal_size(const char* literal) noexcept
    bint starts_with(const uint8_t* data, size_t size, const char* literal) noexcept

cdef struct Moment:  # a date, a time of day, or both
    int year, month, day
    int hour, minute, second, microsecond
    bint has_offset
    int32_t offset  # in seconds east of UTC; always whole minutes
    bint fold
    const uint8_t* zone  # an IANA name, inside the input
    size_t zone_size  # 0 if there is none
    const uint8_t* label  # the name of a fixed offset, such as "CET"
    size_t label_size

cdef struct Duration:
    int64_t days, seconds, microseconds


cdef inline int known_name(const uint8_t* name, size_t size) noexcept nogil:
    """Return the `EV_` constant for a name, or `OTHER_NAME`."""
    if size == 11 and memcmp(name, b"ev.datetime", 11) == 0:
        return EV_DATETIME
    if size == 7 and memcmp(name, b"ev.uuid", 7) == 0:
        return EV_UUID
    if size == 7 and memcmp(name, b"ev.date", 7) == 0:
        return EV_DATE
    if size == 7 and memcmp(name, b"ev.time", 7) == 0:
        return EV_TIME
    if size == 12 and memcmp(name, b"ev.timedelta", 12) == 0:
        return EV_TIMEDELTA
    if size == 10 and memcmp(name, b"ev.decimal", 10) == 0:
        return EV_DECIMAL
    if size == 9 and memcmp(name, b"ev.scalar", 9) == 0:
        return EV_SCALAR
    if size == 9 and memcmp(name, b"ev.tensor", 9) == 0:
        return EV_TENSOR
    if size == 6 and memcmp(name, b"ev.set", 6) == 0:
        return EV_SET
    if size == 12 and memcmp(name, b"ev.frozenset", 12) == 0:
        return EV_FROZENSET
    if size == 10 and memcmp(name, b"ev.complex", 10) == 0:
        return EV_COMPLEX
    if size == 9 and memcmp(name, b"ev.bigint", 9) == 0:
        return EV_BIGINT
    return OTHER_NAME


cdef inline size_t scan_known(int name, const uint8_t* data, size_t size) noexcept nogil:
    """Check the value of any name that has a `scan_` function, for a caller that needs only its size."""
    cdef Moment moment
    cdef Duration duration
    cdef uint8_t uuid[16]
    if name == EV_DATETIME:
        return scan_datetime(data, size, &moment)
    if name == EV_UUID:
        return scan_uuid(data, size, uuid)
    if name == EV_DATE:
        return scan_date(data, size, &moment)
    if name == EV_TIME:
        return scan_time(data, size, &moment)
    if name == EV_TIMEDELTA:
        return scan_timedelta(data, size, &duration)
    return scan_decimal(data, size) if name == EV_DECIMAL else 0


cdef inline size_t scan_date(const uint8_t* data, size_t size, Moment* moment) noexcept nogil:
    return 12 if size >= 12 and data[0] == STRING and data[1] == 10 and parse_day(data + 2, moment) else 0


cdef inline size_t scan_datetime(const uint8_t* data, size_t size, Moment* moment) noexcept nogil:
    cdef size_t length = content_length(data, size)
    if length < 19 or not parse_day(data + 4, moment) or data[14] != c"T":
        return 0
    if not parse_clock(data + 15, length - 11, moment):
        return 0
    cdef size_t end = scan_attributes(data, size, 4 + length, moment)
    return end if end and (moment.has_offset or not moment.zone_size) else 0


cdef inline size_t scan_time(const uint8_t* data, size_t size, Moment* moment) noexcept nogil:
    cdef size_t length = content_length(data, size)
    if length < 8 or not parse_clock(data + 4, length, moment):
        return 0
    return scan_attributes(data, size, 4 + length, moment)


cdef inline size_t scan_timedelta(const uint8_t* data, size_t size, Duration* duration) noexcept nogil:
    cdef size_t seconds_key = literal_size(EV_DAYS_KEY) + 8
    cdef size_t microseconds_key = seconds_key + literal_size(EV_SECONDS_KEY) + 8
    cdef size_t end = microseconds_key + literal_size(EV_MICROSECONDS_KEY) + 8
    if size < end or not (
        starts_with(data, size, EV_DAYS_KEY)
        and starts_with(data + seconds_key, size - seconds_key, EV_SECONDS_KEY)
        and starts_with(data + microseconds_key, size - microseconds_key, EV_MICROSECONDS_KEY)
    ):
        return 0
    duration.days = load_int64(data + seconds_key - 8)
    duration.seconds = load_int64(data + microseconds_key - 8)
    duration.microseconds = load_int64(data + end - 8)
    if not -1_000_000_000 < duration.days < 1_000_000_000:
        return 0
    return end if 0 <= duration.seconds < 86_400 and 0 <= duration.microseconds < 1_000_000 else 0


cdef inline size_t scan_uuid(const uint8_t* data, size_t size, uint8_t* uuid) noexcept nogil:
    """`uuid` gets 16 bytes, the most significant first."""
    if size < 2 + UUID_TEXT_SIZE or data[0] != STRING or data[1] != UUID_TEXT_SIZE:
        return 0
    cdef const uint8_t* text = data + 2
    cdef int index, high, low, flaws = 0
    for index in range(16):
        high = ev_hex_digits[text[ev_uuid_places[index]]] - 1
        low = ev_hex_digits[text[ev_uuid_places[index] + 1]] - 1
        flaws |= high | low
        uuid[index] = <uint8_t>(16 * high + low)
    cdef bint has_hyphens = text[8] == c"-" and text[13] == c"-" and text[18] == c"-" and text[23] == c"-"
    return 2 + UUID_TEXT_SIZE if has_hyphens and flaws >= 0 else 0


cdef inline size_t scan_decimal(const uint8_t* data, size_t size) noexcept nogil:
    """Take a finite number that is spelled by rule W9. Its text follows two bytes into `data`."""
    if size < 3 or data[0] != STRING or not 0 < data[1] < 0x80 or size - 2 < data[1]:
        return 0
    cdef size_t end = 2 + data[1], start = 2 + (data[2] == c"-")
    cdef size_t point = after_digits(data, start, end), digits_end = point
    if point == start or (data[start] == c"0" and point > start + 1):
        return 0
    if point < end and data[point] == c".":
        digits_end = after_digits(data, point + 1, end)
        if digits_end == point + 1:
            return 0
    cdef size_t places = digits_end - point - (digits_end > point)
    cdef bint is_below_one = data[start] == c"0"
    if digits_end == end:
        return 0 if is_below_one and places > 6 and memcmp(data + point + 1, b"000000", 6) == 0 else end
    if point > start + 1 or (is_below_one and places):
        return 0
    return end if is_needed_exponent(data + digits_end, end - digits_end, places) else 0


cdef inline bint is_needed_exponent(const uint8_t* text, size_t length, size_t places) noexcept nogil:
    """Whether it has up to six digits, and a number with that many decimal places is spelled with it."""
    if not 3 <= length <= 8 or text[0] != c"E" or text[2] == c"0" or after_digits(text, 2, length) != length:
        return False
    cdef size_t at, exponent = 0
    for at in range(2, length):
        exponent = 10 * exponent + text[at] - c"0"
    return exponent > places if text[1] == c"+" else text[1] == c"-" and exponent > 6


cdef inline bint is_bigint(const uint8_t* number, size_t size) noexcept nogil:
    """Whether these bytes are the shortest form of an int outside int64."""
    return size > 8 and number[size - 1] != (0xFF if number[size - 2] >> 7 else 0)


cdef inline int64_t days_since_1970(const Moment* moment) noexcept nogil:
    cdef int64_t year = moment.year - (moment.month <= 2)  # of a calendar whose years start in March
    cdef int64_t day_of_year = (153 * ((moment.month + 9) % 12) + 2) // 5 + moment.day - 1
    return 365 * year + year // 4 - year // 100 + year // 400 + day_of_year - 719_468


cdef inline int64_t microseconds_since_midnight(const Moment* moment) noexcept nogil:
    return <int64_t>(3600 * moment.hour + 60 * moment.minute + moment.second) * 1_000_000 + moment.microsecond


cdef inline int64_t microseconds_since_1970(const Moment* moment) noexcept nogil:
    """Count in UTC if the datetime has an offset, and otherwise by its own clock."""
    return (86_400 * days_since_1970(moment) - moment.offset) * 1_000_000 + microseconds_since_midnight(moment)


cdef inline bint is_zone_name(const uint8_t* name, size_t size) noexcept nogil:
    cdef size_t at, parts = 1, length = 0
    cdef uint8_t byte
    for at in range(size):
        byte = name[at]
        if byte == c"/" and length:
            parts += 1
            length = 0
        elif c"a" <= (byte | 0x20) <= c"z" or (length and (is_digit(byte) or byte in b"_+-")):
            length += 1
        else:
            return False
        if length > 40:
            return False
    return length > 0 and parts <= 4


cdef inline size_t content_length(const uint8_t* data, size_t size) noexcept nogil:
    """Return the length of a short String that starts a Tuple of two, or 0. The text is at `data + 4`."""
    if size < 4 or data[0] != TUPLE or data[1] != 2 or data[2] != STRING:
        return 0
    cdef size_t length = data[3]
    return length if length < 0x80 and length <= size - 4 else 0


cdef inline size_t scan_attributes(const uint8_t* data, size_t size, size_t at, Moment* moment) noexcept nogil:
    """Read the zone, the label and the fold from `at` on, and return where they end."""
    if not starts_with(data + at, size - at, EV_ZONE_KEY):
        return 0
    at = scan_name(data, size, at + literal_size(EV_ZONE_KEY), &moment.zone, &moment.zone_size)
    if at == 0 or not starts_with(data + at, size - at, EV_LABEL_KEY):
        return 0
    at = scan_name(data, size, at + literal_size(EV_LABEL_KEY), &moment.label, &moment.label_size)
    if at == 0 or size - at <= literal_size(EV_FOLD_KEY) or not starts_with(data + at, size - at, EV_FOLD_KEY):
        return 0
    if moment.zone_size and (moment.label_size or not is_zone_name(moment.zone, moment.zone_size)):
        return 0
    at += literal_size(EV_FOLD_KEY)
    cdef uint8_t fold = data[at]
    moment.fold = fold
    return at + 1 if fold <= 1 and (moment.has_offset or not moment.label_size) else 0


cdef inline size_t scan_name(
    const uint8_t* data, size_t size, size_t at, const uint8_t** text, size_t* length
) noexcept nogil:
    """Read None, or a short String of ASCII that is not empty. Return where it ends, or 0."""
    text[0], length[0] = data, 0
    if size - at < 2 or data[at] != STRING:
        return at + 1 if at < size and data[at] == NONE else 0
    cdef size_t index, count = data[at + 1]
    if not 0 < count < 0x80 or count > size - at - 2:
        return 0
    text[0], length[0] = data + at + 2, count
    for index in range(count):
        if text[0][index] >= 0x80:
            return 0
    return at + 2 + count


cdef inline bint parse_day(const uint8_t* text, Moment* moment) noexcept nogil:
    """Parse the ten bytes of `YYYY-MM-DD`."""
    cdef int century = two_digits(text), year = two_digits(text + 2)
    moment.year = 100 * century + year
    moment.month = two_digits(text + 5)
    moment.day = two_digits(text + 8)
    if (century | year) < 0 or moment.year == 0 or text[4] != c"-" or text[7] != c"-":
        return False
    return 1 <= moment.month <= 12 and 1 <= moment.day and (moment.day <= 28 or moment.day <= last_day(moment))


cdef inline int last_day(const Moment* moment) noexcept nogil:
    if moment.month == 2:
        return 28 + (moment.year % 4 == 0 and (moment.year % 100 != 0 or moment.year % 400 == 0))
    return 30 if moment.month in (4, 6, 9, 11) else 31


cdef inline bint parse_clock(const uint8_t* text, size_t length, Moment* moment) noexcept nogil:
    """Parse `hh:mm:ss`, with any fraction and offset. `length` is at least 8."""
    cdef int high, middle, low
    cdef size_t at = 8
    moment.hour = two_digits(text)
    moment.minute = two_digits(text + 3)
    moment.second = two_digits(text + 6)
    moment.microsecond = 0
    if not (0 <= moment.hour < 24 and 0 <= moment.minute < 60 and 0 <= moment.second < 60):
        return False
    if length >= 15 and text[8] == c".":
        high, middle, low = two_digits(text + 9), two_digits(text + 11), two_digits(text + 13)
        moment.microsecond = 10_000 * high + 100 * middle + low
        if (high | middle | low) <= 0:
            return False
        at = 15
    return text[2] == c":" and text[5] == c":" and parse_offset(text + at, length - at, moment)


cdef inline bint parse_offset(const uint8_t* text, size_t length, Moment* moment) noexcept nogil:
    moment.has_offset = length != 0
    moment.offset = 0
    if length != 6:
        return length == 0
    cdef int hours = two_digits(text + 1), minutes = two_digits(text + 4)
    if not (0 <= hours < 24 and 0 <= minutes < 60 and text[3] == c":"):
        return False
    moment.offset = 3600 * hours + 60 * minutes
    if text[0] == c"-":
        moment.offset = -moment.offset
        return moment.offset != 0
    return text[0] == c"+"


cdef inline int two_digits(const uint8_t* text) noexcept nogil:
    """Return their number, or -1 unless both are digits."""
    cdef uint8_t tens = text[0] - c"0", ones = text[1] - c"0"
    return 10 * tens + ones if tens < 10 and ones < 10 else -1


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return c"0" <= byte <= c"9"


cdef inline size_t after_digits(const uint8_t* data, size_t at, size_t end) noexcept nogil:
    while at < end and is_digit(data[at]):
        at += 1
    return at
