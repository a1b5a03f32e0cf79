# Part of decode.pyx: Named values. The core builds the usual forms of the names that it knows, as far as the
# hook's `Naming` allows, and follows the guide of a registered class. The hook reads everything else.

cdef enum:
    MINUTES_IN_A_DAY = 24 * 60
    MOST_WORDS = 32

cdef extern from "numpy/arrayobject.h":
    object new_scalar "PyArray_Scalar"(void* element, cnp.dtype dtype, PyObject* base)

cdef list scalar_dtypes = [
    numpy_dtype(code) if code in DTYPES and DTYPES[code].in_numpy else None for code in range(256)
]
cdef list fixed_zones = [None] * (2 * MINUTES_IN_A_DAY)  # by their offset in minutes, from a day west on
cdef object named_class = Named, int_from_bytes = int.from_bytes, NOT_READ = object()
cdef object decimal_class, uuid_class, unknown_safety  # imported for the first such value
cdef Py_ssize_t uuid_number_slot, uuid_safety_slot


cdef object read_named(Decoder* d):
    cdef size_t offset = d.cursor.at - 1
    cdef int known = OTHER_NAME
    if d.naming != NULL and not d.tensors.literal and d.depth + DEEPEST_FORM <= d.max_depth:
        known = name_at(&d.cursor)
    if known != OTHER_NAME and (known in (EV_SCALAR, EV_COMPLEX, EV_BIGINT) or (<Naming>d.naming).rebuilds):
        value = build_known(d, known)
        if value is not NOT_READ:
            return value
    if known != OTHER_NAME and <object>d.examples is not None and (value := read_example(d, known)) is not None:
        return value
    cdef TensorHooks outside = d.tensors
    cdef bint keep_tags = d.keep_tags
    cdef PyObject* examples = d.examples
    enter(d)
    name = read_key(&d.cursor, &keys)
    d.keep_tags = False
    if <object>examples is not None and name.startswith("ev."):  # a dict's keys and a set's items must be right
        d.examples = <PyObject*>None
    try:
        value = read_under(d, name, known)
    except DecodeError as error:
        default_offset(error, offset)
        leave_named(error, name)
        raise
    d.tensors = outside
    d.keep_tags = keep_tags
    d.examples = examples
    d.depth -= 1
    return value


cdef inline int name_at(Cursor* cursor) noexcept:
    cdef size_t size = cursor.start[cursor.at] if remaining(cursor) else 0
    return known_name(cursor.start + cursor.at + 1, size) if 0 < size < remaining(cursor) else OTHER_NAME


cdef inline object read_under(Decoder* d, str name, int known):
    """Read the value that follows a name, and return what the two stand for."""
    if d.tensors.literal:
        return new_named(name, read_any(d))
    if name in <frozenset>d.literal_names:
        d.tensors.wrap = <PyObject*>None
        d.tensors.literal = True
    if d.naming == NULL:
        return call_named(d, name, read_any(d))
    if name.startswith("ev."):
        return read_under_spec_name(d, <Naming>d.naming, name, known)
    if (<Naming>d.naming).guides is None:
        return new_named(name, read_any(d))
    guide = (<Naming>d.naming).guides.get(name)
    return call_named(d, name, read_any(d)) if guide is None else read_guided(d, <Guide?>guide)


cdef object read_under_spec_name(Decoder* d, Naming naming, str name, int known):
    if not naming.rebuilds and is_valid_as_it_is(d, name, known):
        return new_named(name, read_any(d))
    if known == EV_TENSOR and naming.reads_marks and is_next(&d.cursor, TUPLE, 2, TENSOR):
        return read_marked(d, name)
    value = read_any(d)
    if (known == EV_SET or known == EV_FROZENSET) and (items := set_of_scalars(d, value, known)) is not None:
        return items if naming.rebuilds else new_named(name, value)
    if type(value) is str and naming.constants is not None and value in naming.constants.get(name, ()):
        return naming.constants[name][value]
    return call_named(d, name, value)


cdef inline bint is_valid_as_it_is(Decoder* d, str name, int known) except -1:
    """Whether the next value is known to be valid under a name that stays a `Named` in stored form."""
    if scan_known(known, d.cursor.start + d.cursor.at, remaining(&d.cursor)):
        return True
    return stays_named(d.cursor, name, d.max_depth - d.depth, d.max_keys)


cdef object call_named(Decoder* d, str name, object value):
    before_python(d)
    if d.scans == NULL:
        scans = Scans()
        d.scans = <PyObject*>scans
        Py_XINCREF(d.scans)
    return (<object>d.named)(name, value, <object>d.scans)


cdef inline object new_named(str name, object value):
    result = new_instance(<PyObject*>named_class, ())
    set_attribute(result, <PyObject*>"name", name)
    set_attribute(result, <PyObject*>"value", value)
    return result


cdef inline bint is_next(Cursor* cursor, uint8_t first, uint8_t second, uint8_t third) noexcept:
    cdef const uint8_t* data = cursor.start + cursor.at
    return remaining(cursor) >= 3 and data[0] == first and data[1] == second and data[2] == third


cdef object set_of_scalars(Decoder* d, object items, int known):
    """Return the set for a valid list of scalars, or None for any other value."""
    if type(items) is not list or <uint64_t>len(<list>items) > d.max_keys:
        return None
    for item in <list>items:
        if not (type(item) is str or type(item) is int or type(item) is float or item is None):
            return None
    result = PySet_New(items) if known == EV_SET else PyFrozenSet_New(items)
    return result if len(result) == len(<list>items) else None


cdef object read_marked(Decoder* d, str name):
    """Read a Tuple of a tensor and its mark. The mark of a usual array or a small torch tensor is skipped."""
    take(&d.cursor, 3, "tag")
    cdef size_t head = d.cursor.at, index = 0
    enter(d)
    try:
        content = read_next_tensor(d)
        tensor = unmarked(d, content, d.cursor.start + head) if cnp.PyArray_CheckExact(content) else None
        index = 1
        attributes = read_any(d) if tensor is None else None
    except DecodeError as error:
        leave_item(error, index, content if index else ...)
        raise
    d.depth -= 1
    return call_named(d, name, (content, attributes)) if tensor is None else tensor


cdef inline object unmarked(Decoder* d, cnp.ndarray array, const uint8_t* head):
    cdef const uint8_t* mark = d.cursor.start + d.cursor.at
    if starts_with(mark, remaining(&d.cursor), EV_NUMPY_MARK):
        d.cursor.at += literal_size(EV_NUMPY_MARK)
        return array
    wrap = (<Naming>d.naming).torch_wrap
    # A tensor in a blob may be tied to another, and a dtype that numpy lacks needs a carrier.
    if wrap is None or head[1] & IN_BLOB or scalar_dtypes[head[0]] is None or not cnp.PyArray_ISWRITEABLE(array):
        return None
    if not starts_with(mark, remaining(&d.cursor), EV_TORCH_MARK):
        return None
    d.cursor.at += literal_size(EV_TORCH_MARK)
    return wrap(array, head[0])


cdef object build_known(Decoder* d, int known):
    """Build the value whose name is next, and go past it. Return `NOT_READ` if its form is not the usual one."""
    cdef size_t start = d.cursor.at + 1 + d.cursor.start[d.cursor.at], size = 0
    if start > d.cursor.size:  # another thread has changed the input
        return NOT_READ
    cdef const uint8_t* data = d.cursor.start + start
    cdef size_t room = d.cursor.size - start
    cdef Moment moment
    cdef Duration duration
    cdef uint8_t uuid[16]
    memset(&moment, 0, sizeof(moment))  # the compiler cannot see that a scan sets what is then used
    memset(&duration, 0, sizeof(duration))
    value = NOT_READ
    if known == EV_DATETIME and (size := scan_datetime(data, room, &moment)):
        value = build_moment(d, &moment, known)
    elif known == EV_UUID and (size := scan_uuid(data, room, uuid)):
        value = build_uuid(d, uuid)
    elif known == EV_SCALAR and (size := scalar_size(data, room, start)):
        value = build_scalar(data, size)
    elif known == EV_DATE and (size := scan_date(data, room, &moment)):
        value = date_new(moment.year, moment.month, moment.day)
    elif known == EV_TIMEDELTA and (size := scan_timedelta(data, room, &duration)):
        value = timedelta_new(duration.days, duration.seconds, duration.microseconds)
    elif known == EV_TIME and (size := scan_time(data, room, &moment)):
        value = build_moment(d, &moment, known)
    elif known == EV_DECIMAL and (size := scan_decimal(data, room)):
        value = build_decimal(d, data, size)
    elif (known == EV_SET or known == EV_FROZENSET) and (size := words_size(data, room, d.max_keys)):
        value = build_set_of_words(data, size, known)
    elif known == EV_BIGINT and (size := bigint_size(data, room)):
        value = int_from_bytes(PyBytes_FromStringAndSize(<const char*>data + 2, size - 2), "little", signed=True)
    elif known == EV_COMPLEX and room >= 18 and data[0] == DOUBLE_LIST and data[1] == 2:
        value, size = PyComplex_FromDoubles(load_double(data + 2), load_double(data + 10)), 18
    if value is not NOT_READ:
        d.cursor.at = start + size
    return value


cdef inline object build_moment(Decoder* d, Moment* m, int known):
    zone = zone_for(d, m) if m.zone_size else fixed_zone(d, m) if m.has_offset else None
    if zone is NOT_READ:
        return NOT_READ
    if known == EV_TIME:
        return time_new(m.hour, m.minute, m.second, m.microsecond, zone, m.fold)
    result = datetime_new(m.year, m.month, m.day, m.hour, m.minute, m.second, m.microsecond, zone, m.fold)
    if m.zone_size:  # the writer may have had other rules for the zone
        offset = zone.utcoffset(result)
        if not PyDelta_CheckExact(offset) or 86_400 * timedelta_days(offset) + timedelta_seconds(offset) != m.offset:
            return NOT_READ
    return result


cdef inline object fixed_zone(Decoder* d, Moment* moment):
    cdef int offset = moment.offset
    if moment.label_size:
        return timezone_new(timedelta_new(0, offset, 0), as_text(&d.cursor, moment.label, moment.label_size))
    if offset == 0:
        return get_utc()
    cdef Py_ssize_t place = MINUTES_IN_A_DAY + offset // 60
    if fixed_zones[place] is None:
        fixed_zones[place] = timezone_new(timedelta_new(0, offset, 0))
    return fixed_zones[place]


cdef object zone_for(Decoder* d, Moment* moment):
    """Find the zone of that name, once for each value that is decoded. It is `NOT_READ` if there is none."""
    cdef Cursor text = Cursor(moment.zone - 1, 0, 1 + moment.zone_size, False)
    name = read_key(&text, &keys)
    if d.zones == NULL:
        zones = {}
        d.zones = <PyObject*>zones
        Py_XINCREF(d.zones)
    zone = (<dict>d.zones).get(name)
    if zone is None:
        resume_collector(&d.cursor)
        zone = (<dict>d.zones)[name] = zone_called(name) or NOT_READ
    return zone


cdef object build_uuid(Decoder* d, const uint8_t* number):
    global uuid_class, unknown_safety, uuid_number_slot, uuid_safety_slot
    if uuid_class is None:
        resume_collector(&d.cursor)
        from uuid import UUID, SafeUUID

        uuid_number_slot, uuid_safety_slot = offset_of(UUID, UUID.int), offset_of(UUID, UUID.is_safe)
        unknown_safety, uuid_class = SafeUUID.unknown, UUID
    result = new_instance(<PyObject*>uuid_class, ())
    fill_slot(result, uuid_number_slot, from_uint128(number))
    fill_slot(result, uuid_safety_slot, unknown_safety)
    return result


cdef object build_decimal(Decoder* d, const uint8_t* data, size_t size):
    global decimal_class
    if decimal_class is None:
        resume_collector(&d.cursor)
        from decimal import Decimal

        decimal_class = Decimal
    return decimal_class(as_text(&d.cursor, data + 2, size - 2))


cdef inline size_t bigint_size(const uint8_t* data, size_t room) noexcept:
    """Return the size of short Bytes that are the shortest form of an int outside int64, or 0."""
    cdef size_t length = data[1] if room > 2 and data[0] == BYTES else 0
    return 2 + length if 0 < length < 0x80 and length <= room - 2 and is_bigint(data + 2, length) else 0


cdef inline size_t words_size(const uint8_t* data, size_t room, uint64_t max_keys) noexcept:
    """Return the size of a short List of short Strings of ASCII, such as tags, or 0 for any other value."""
    if room < 2 or data[0] != LIST or data[1] > min(max_keys, <uint64_t>MOST_WORDS):
        return 0
    cdef size_t size, at = 2
    for _ in range(data[1]):
        size = data[at + 1] if room - at > 2 and data[at] == STRING else 0
        if not 0 < size <= min(room - at - 2, <size_t>LONGEST_CACHED_KEY) or not all_ascii(data + at + 2, size):
            return 0
        at += 2 + size
    return at


cdef object build_set_of_words(const uint8_t* data, size_t size, int known):
    """They are read as keys are, since they come again and again too, and each needs its hash."""
    cdef Cursor words = Cursor(data, 2, size, False)
    cdef Py_ssize_t count = 0
    result = set()
    while remaining(&words):
        take(&words, 1, "tag")
        PySet_Add(result, read_key(&words, &keys))
        count += 1
    return NOT_READ if len(result) < count else result if known == EV_SET else PyFrozenSet_New(result)


cdef inline size_t scalar_size(const uint8_t* data, size_t room, size_t start) noexcept:
    """Return the size of a tensor of rank 0 and of one of numpy's own dtypes, or 0 for any other value."""
    if room < 4 or data[0] != TENSOR or data[2] or data[3]:
        return 0
    dtype = scalar_dtypes[data[1]]
    if dtype is None:
        return 0
    cdef size_t at, size = (<cnp.dtype>dtype).itemsize
    cdef size_t end = 4 + (-(start + 4) & (size - 1))
    if room < end + size:
        return 0
    for at in range(4, end):
        if data[at]:
            return 0
    return end + size


cdef inline object build_scalar(const uint8_t* data, size_t size):
    cdef double element[2]  # aligned for any dtype
    dtype = scalar_dtypes[data[1]]
    if dtype is None or <size_t>(<cnp.dtype>dtype).itemsize > size:  # another thread has changed the input
        return NOT_READ
    cdef size_t width = (<cnp.dtype>dtype).itemsize
    memcpy(element, data + size - width, min(width, sizeof(element)))
    return new_scalar(element, <cnp.dtype>dtype, NULL)
