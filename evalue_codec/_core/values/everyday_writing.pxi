# Part of encode.pyx: times, UUIDs, decimals and numbers, in the forms of spec/names.md.

cdef enum:
    LONGEST_MOMENT = 4 + 32  # the start of the Tuple, and the text
    LARGEST_ELEMENT = 16

cdef extern from *:
    """
    #define scalar_data(scalar) ((char *)(scalar) + sizeof(PyObject))  /* as in numpy's arrayscalars.h */
    """
    const char* scalar_data(object scalar) noexcept

cdef object timezone_class = type(get_utc())


cdef bint write_leaf_by(Sink* sink, PyObject* value, Shortcut shortcut) except -1:
    cdef int form = shortcut.form
    if form == EV_DATETIME or form == EV_TIME:
        return write_in_utc(sink, <object>value, shortcut)
    if form == MEMBERS:
        return write_member(sink, look_up(shortcut.known, value), shortcut)
    if form == EV_UUID:
        return write_uuid(sink, slot_at(value, shortcut.offsets[0]), shortcut)
    if form == EV_SCALAR:
        write_numpy_scalar(sink, <object>value, shortcut)
    elif form == EV_DATE:
        write_date(sink, <object>value, shortcut)
    elif form == EV_TIMEDELTA:
        write_timedelta(sink, <object>value, shortcut)
    elif form == EV_COMPLEX:
        write_complex(sink, PyComplex_AsCComplex(<object>value), shortcut)
    else:
        return False
    return True


cdef inline int put_head(Sink* sink, Shortcut shortcut) except -1:
    return put_bytes(sink, PyBytes_AS_STRING(shortcut.head), length_of(<PyObject*>shortcut.head))


cdef inline bint write_member(Sink* sink, PyObject* scalar, Shortcut shortcut) except -1:
    cdef size_t start = sink.size
    put_head(sink, shortcut)
    if scalar != NULL and write_scalar(sink, scalar):
        return True
    sink.size = start
    return False


cdef inline bint write_in_utc(Sink* sink, object value, Shortcut shortcut) except -1:
    """Write a datetime or a time that is naive, or in UTC."""
    cdef Moment moment
    zone = read_moment(value, shortcut.form, &moment)
    if zone is not None and zone is not get_utc():
        return False
    moment.has_offset = zone is not None
    write_moment(sink, &moment, shortcut)
    return True


cdef bint write_zoned(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    cdef Moment moment
    zone = read_moment(<object>value, shortcut.form, &moment)
    cdef bint is_fixed = type(zone) is timezone_class
    try:
        name = label_of(zone) if is_fixed else name_of_zone(zone, shortcut)
        offset = zone.utcoffset(<object>value if shortcut.form == EV_DATETIME else None)
    except Exception:
        word_failure(e, value)
        raise
    if name is not None:
        if not (is_str(<PyObject*>name) and is_ascii(<PyObject*>name) and len(name)):
            return False
        if is_fixed:
            moment.label, moment.label_size = ascii_data(<PyObject*>name), len(name)
        else:
            moment.zone, moment.zone_size = ascii_data(<PyObject*>name), len(name)
    moment.has_offset = offset is not None
    if moment.has_offset:
        if not PyDelta_CheckExact(offset) or timedelta_microseconds(offset) or timedelta_seconds(offset) % 60:
            return False
        if not -1 <= timedelta_days(offset) <= 0 or (timedelta_days(offset) and not timedelta_seconds(offset)):
            return False
        moment.offset = 86_400 * timedelta_days(offset) + timedelta_seconds(offset)
    write_moment(&e.sink, &moment, shortcut)
    return True


cdef inline object label_of(object fixed_zone):
    arguments = fixed_zone.__getinitargs__()
    return arguments[1] if len(arguments) > 1 else None


cdef inline object name_of_zone(object zone, Shortcut shortcut):
    """A zone that has a name is remembered. One without may be made anew for each datetime."""
    cdef PyObject* known = look_up(shortcut.known, <PyObject*>zone)
    if known != NULL:
        return <object>known
    name = shortcut.function(zone)
    if name is not None:
        shortcut.known.add(zone, name)
    return name


cdef inline object read_moment(object value, int form, Moment* moment):
    """Copy the fields of a datetime or a time, and return its `tzinfo`."""
    moment.offset = 0
    moment.zone_size = moment.label_size = 0
    if form == EV_TIME:
        moment.hour, moment.minute, moment.second = time_hour(value), time_minute(value), time_second(value)
        moment.microsecond, moment.fold = time_microsecond(value), time_fold(value)
        return time_tzinfo(value)
    read_day(value, moment)
    moment.hour, moment.minute = datetime_hour(value), datetime_minute(value)
    moment.second, moment.microsecond = datetime_second(value), datetime_microsecond(value)
    moment.fold = datetime_fold(value)
    return datetime_tzinfo(value)


cdef inline void read_day(object value, Moment* moment) noexcept:
    moment.year, moment.month, moment.day = date_year(value), date_month(value), date_day(value)


cdef int write_moment(Sink* sink, Moment* moment, Shortcut shortcut) except -1:
    put_head(sink, shortcut)
    cdef uint8_t* start = reserve(sink, LONGEST_MOMENT)
    cdef uint8_t* end = start + 4
    if shortcut.form == EV_DATETIME:
        end = put_day(end, moment)
        end[0] = c"T"
        end += 1
    end = put_clock(end, moment)
    start[0], start[1], start[2], start[3] = TUPLE, 2, STRING, end - start - 4
    sink.size += end - start
    put_bytes(sink, EV_ZONE_KEY, literal_size(EV_ZONE_KEY))
    put_name(sink, moment.zone, moment.zone_size)
    put_bytes(sink, EV_LABEL_KEY, literal_size(EV_LABEL_KEY))
    put_name(sink, moment.label, moment.label_size)
    put_bytes(sink, EV_FOLD_KEY, literal_size(EV_FOLD_KEY))
    return put_byte(sink, moment.fold)


cdef inline int put_name(Sink* sink, const uint8_t* text, size_t size) except -1:
    if size == 0:
        return put_byte(sink, NONE)
    put_count(sink, STRING, size)
    return put_bytes(sink, text, size)


cdef inline uint8_t* put_day(uint8_t* text, Moment* moment) noexcept:
    put_digits(put_digits(text, <unsigned>moment.year // 100), <unsigned>moment.year % 100)
    return put_after(put_after(text + 4, c"-", moment.month), c"-", moment.day)


cdef inline uint8_t* put_clock(uint8_t* text, Moment* moment) noexcept:
    cdef unsigned fraction = moment.microsecond, minutes = abs(moment.offset) // 60
    text = put_after(put_after(put_digits(text, moment.hour), c":", moment.minute), c":", moment.second)
    if fraction:
        text = put_digits(put_digits(put_after(text, c".", fraction // 10_000), fraction // 100 % 100), fraction % 100)
    if moment.has_offset:
        text = put_after(put_after(text, c"-" if moment.offset < 0 else c"+", minutes // 60), c":", minutes % 60)
    return text


cdef inline uint8_t* put_after(uint8_t* text, char separator, unsigned number) noexcept:
    text[0] = separator
    return put_digits(text + 1, number)


cdef inline uint8_t* put_digits(uint8_t* text, unsigned number) noexcept:
    """Write a number below 100 as two digits, and return their end."""
    text[0] = c"0" + number // 10
    text[1] = c"0" + number % 10
    return text + 2


cdef inline int write_date(Sink* sink, object value, Shortcut shortcut) except -1:
    cdef Moment moment
    read_day(value, &moment)
    put_head(sink, shortcut)
    put_count(sink, STRING, 10)
    put_day(extend(sink, 10), &moment)
    return 0


cdef inline int write_timedelta(Sink* sink, object value, Shortcut shortcut) except -1:
    cdef int64_t days = timedelta_days(value), seconds = timedelta_seconds(value)
    cdef int64_t microseconds = timedelta_microseconds(value)
    put_head(sink, shortcut)
    put_bytes(sink, EV_DAYS_KEY, literal_size(EV_DAYS_KEY))
    put_bytes(sink, &days, 8)
    put_bytes(sink, EV_SECONDS_KEY, literal_size(EV_SECONDS_KEY))
    put_bytes(sink, &seconds, 8)
    put_bytes(sink, EV_MICROSECONDS_KEY, literal_size(EV_MICROSECONDS_KEY))
    return put_bytes(sink, &microseconds, 8)


cdef inline bint write_uuid(Sink* sink, PyObject* number, Shortcut shortcut) except -1:
    cdef uint8_t uuid[16]
    cdef const char* digits = b"0123456789abcdef"
    cdef int index
    if number == NULL or not as_uint128(number, uuid):
        return False
    put_head(sink, shortcut)
    put_count(sink, STRING, UUID_TEXT_SIZE)
    cdef uint8_t* text = extend(sink, UUID_TEXT_SIZE)
    text[8] = text[13] = text[18] = text[23] = c"-"
    for index in range(16):
        text[ev_uuid_places[index]] = digits[uuid[index] >> 4]
        text[ev_uuid_places[index] + 1] = digits[uuid[index] & 15]
    return True


cdef bint write_decimal(Sink* sink, object number, Shortcut shortcut) except -1:
    text = str(number)
    if "e" in text:  # the thread's context asks for lower case
        return False
    put_head(sink, shortcut)
    return write_scalar(sink, <PyObject*>text)


cdef bint write_bigint(Encoder* e, object number, Shortcut shortcut) except -1:
    size = (number if number >= 0 else ~number).bit_length() // 8 + 1
    put_head(&e.sink, shortcut)
    return write_bytes(&e.sink, number.to_bytes(size, "little", signed=True), <object>e.add_blob) == 0


cdef inline int write_complex(Sink* sink, Py_complex number, Shortcut shortcut) except -1:
    put_head(sink, shortcut)
    put_count(sink, DOUBLE_LIST, 2)
    put_bytes(sink, &number.real, 8)
    return put_bytes(sink, &number.imag, 8)


cdef inline int write_numpy_scalar(Sink* sink, object scalar, Shortcut shortcut) except -1:
    """Write it as a tensor of rank 0."""
    cdef size_t size = shortcut.width
    put_head(sink, shortcut)
    cdef uint8_t* start = reserve(sink, 4 + 2 * LARGEST_ELEMENT)
    cdef size_t padding = -(sink.size + 4) & (size - 1)
    memset(start, 0, 4 + LARGEST_ELEMENT)
    start[0], start[1] = TENSOR, shortcut.code
    copy_short(start + 4 + padding, <const uint8_t*>scalar_data(scalar), size)
    sink.size += 4 + padding + size
    return 0
