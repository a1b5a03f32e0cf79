# Part of peeking.pyx: the names that a condition compares with a literal. Each function starts after the name.


cdef int peek_named(Peeker peeker, Cursor* cursor, Text name, double* number) except -1:
    cdef int known = known_name(name.data, name.size)
    cdef size_t size
    if known == EV_DATETIME:
        return peek_datetime(peeker, cursor, number)
    if known == EV_DATE or known == EV_TIME:
        return peek_date_or_time(cursor, known, number)
    if known == EV_UUID or known == EV_DECIMAL:
        size = scan_known(known, rest_of(cursor), remaining(cursor))
        if size == 0:
            return UNKNOWN
        if known == EV_UUID:
            return as_mark(UUID, Text(rest_of(cursor) + 2, size - 2), number)
        return peek_decimal(Text(rest_of(cursor) + 2, size - 2), number)
    if known == EV_SCALAR or (known == EV_TENSOR and pass_pair(cursor)):
        return peek_element(cursor, number) if pass_byte(cursor, TENSOR) else UNKNOWN
    if is_literal(name, "ev.datetime64"):
        return peek_datetime64(cursor, number)
    return peek_path(cursor, number) if is_literal(name, "ev.path") else UNKNOWN


cdef inline int peek_datetime(Peeker peeker, Cursor* cursor, double* number) except -1:
    cdef Moment moment
    memset(&moment, 0, sizeof(Moment))
    if scan_datetime(rest_of(cursor), remaining(cursor), &moment) == 0:
        return UNKNOWN
    number[0] = <double>microseconds_since_1970(&moment)
    if moment.zone_size == 0:
        return INSTANT if moment.has_offset else LOCAL_TIME
    # In the first and the last year, moving a time to its zone's offset can overflow.
    if not 1 < moment.year < 9999:
        return UNKNOWN
    return ZONED if is_known_zone(peeker, Text(moment.zone, moment.zone_size)) else UNKNOWN


cdef inline bint is_known_zone(Peeker peeker, Text zone) except -1:
    """Say whether this system has a zone. A comparison with a time in any other is refused."""
    if zone.size == <size_t>len(peeker.last_zone) and not memcmp(zone.data, <char*>peeker.last_zone, zone.size):
        return True
    name = PyBytes_FromStringAndSize(<const char*>zone.data, zone.size)
    is_known = peeker.zones.get(name)
    if is_known is None and len(peeker.zones) < MOST_ZONES:
        is_known = peeker.zones[name] = peeker.is_known_zone(name.decode("ascii"))
    if is_known:
        peeker.last_zone = name
    return bool(is_known)


cdef int peek_date_or_time(Cursor* cursor, int known, double* number) noexcept:
    cdef Moment moment
    if known == EV_DATE:
        if scan_date(rest_of(cursor), remaining(cursor), &moment) == 0:
            return UNKNOWN
        number[0] = <double>days_since_1970(&moment)
        return DATE
    if scan_time(rest_of(cursor), remaining(cursor), &moment) == 0 or moment.has_offset or moment.zone_size:
        return UNKNOWN
    number[0] = <double>microseconds_since_midnight(&moment)
    return TIME


cdef int peek_decimal(Text text, double* number) noexcept:
    """Take a decimal that `scan_decimal` has accepted, if it has few digits and no exponent.

    The digits and the power of ten are both exact, so their quotient is the nearest double.
    """
    cdef bint is_negative = text.data[0] == c"-"
    cdef const uint8_t* digits = text.data + is_negative
    cdef size_t at, size = text.size - is_negative
    cdef int64_t whole = 0, divisor = 0
    if size > EXACT_DIGITS:
        return UNKNOWN
    for at in range(size):
        if digits[at] == c".":
            divisor = 1
        elif is_digit(digits[at]):
            whole = 10 * whole + (digits[at] - c"0")
            divisor *= 10
        else:
            return UNKNOWN
    number[0] = <double>(-whole if is_negative else whole) / <double>(divisor or 1)
    return DECIMAL


cdef int peek_datetime64(Cursor* cursor, double* number) except -1:
    if not (pass_pair(cursor) and pass_byte(cursor, TENSOR) and comes_next(cursor, INT64)):
        return UNKNOWN
    cdef const uint8_t* data = take_element(cursor, 8)
    if data == NULL or not pass_literal(cursor, EV_UNIT_KEY):
        return UNKNOWN
    cdef int64_t count = load_int64(data), unit = nanoseconds_in(take_text(cursor))
    if unit == 0 or not -(INT64_MAX // unit) <= count <= INT64_MAX // unit:  # which also leaves out NaT
        return UNKNOWN
    number[0] = <double>(count * unit)
    return DATETIME64


cdef int peek_path(Cursor* cursor, double* number) except -1:
    if not (pass_pair(cursor) and pass_byte(cursor, STRING)):
        return UNKNOWN
    cdef Text text = take_text(cursor)
    return as_mark(PATH, text, number) if pass_literal(cursor, EV_POSIX_FLAVOR) and is_normal(text) else UNKNOWN


cdef inline bint is_normal(Text path) noexcept:
    """Say whether no part of a POSIX path is empty or a dot, so that `pathlib` keeps its text."""
    cdef size_t at, start = path.size > 0 and path.data[0] == c"/"
    for at in range(start, path.size + 1):
        if at == path.size or path.data[at] == c"/":
            if at == start or (at == start + 1 and path.data[start] == c"."):
                return False
            start = at + 1
    return True
