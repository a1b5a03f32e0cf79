# Part of decode.pyx: decoding that follows a `Guide`, so that an object is built with no dict in between.
# Whatever is not plainly as the guide says is read as usual, and given to the guide's own check.

cdef int64_t LARGEST_WHOLE_FLOAT = <int64_t>1 << 53


class Miss(Exception):
    """Ends an attempt, which has met a value that needs Python code."""


def ignore_name(name, value, scans):
    return None


cdef inline int before_python(Decoder* d) except -1:
    """Call it before a hook, a check or a user's code runs, or a blob is read. None of those can be undone."""
    if d.is_attempt:
        raise Miss
    resume_collector(&d.cursor)
    return 0


cdef object read_typed(Decoder* d, tuple decoding):
    """Read a whole value by its guide. If its bytes are cut short or invalid, that is the error to report."""
    try:
        return read_guided(d, <Guide?>decoding[GUIDE])
    except ValidationError as error:
        mismatch = error
    resume_collector(&d.cursor)
    if <object>d.tensors.get_blob is None:  # a frame has checksums, and its blobs cannot be read again
        untyped = (<object>decoding)._replace(wrap=None, named=ignore_name, guide=None)
        decode_bytes(d.cursor.start, d.cursor.size, <tuple>untyped, None, None)
    raise mismatch


cdef inline object read_guided(Decoder* d, Guide guide):
    cdef uint8_t tag = d.cursor.start[d.cursor.at] if remaining(&d.cursor) else NONE
    if tag <= BOOL and guide.exact_tags >> tag & 1:
        return read_value(d)
    return read_guided_other(d, tag, guide)


cdef object read_guided_other(Decoder* d, uint8_t tag, Guide guide):
    if tag > BOOL:
        return read_guided_compound(d, tag, guide)
    if guide.choices is not None and (tag == STRING or tag == INT):
        return read_choice(d, tag, guide)
    value = read_any(d)
    return value if is_exact(guide, <PyObject*>value) else converted(d, guide, value)


cdef inline object read_guided_compound(Decoder* d, uint8_t tag, Guide guide):
    if guide.layout is not None and applies_to(guide.layout, tag):
        return read_row(d, guide) if tag == TUPLE else read_fields(d, guide)
    if (tag == LIST and guide.container is list) or (tag == TUPLE and guide.container is tuple):
        take(&d.cursor, 1, "tag")
        return read_items(d, tag, <PyObject*>guide.item)
    if DICT_STRING_KEY <= tag <= DICT_INT_KEY and tag in guide.key_tags:
        take(&d.cursor, 1, "tag")
        return read_dict(d, tag, <PyObject*>guide.entry)
    if guide.attempt is not None and tag != NAMED:
        return read_guided(d, guide.attempt) if d.is_attempt else attempt(d, guide)
    value = read_any(d)
    if is_exact(guide, <PyObject*>value):
        return value
    if BOOL_LIST <= tag <= DOUBLE_LIST and guide.container is list and type(value) is list and value:
        if is_exact(guide.item, items_of(<PyObject*>value)[0]):  # and so are the others
            return value
    return converted(d, guide, value)


cdef inline bint applies_to(Layout layout, uint8_t tag) noexcept:
    if tag != (TUPLE if layout.form == ITEMS else DICT_STRING_KEY):
        return False
    return still_has(<PyObject*>layout.kind, layout.class_attribute)


cdef object converted(Decoder* d, Guide guide, object value):
    cdef int64_t whole
    if guide.takes_whole_floats and as_int64(<PyObject*>value, &whole):
        if -LARGEST_WHOLE_FLOAT <= whole <= LARGEST_WHOLE_FLOAT:
            return <double>whole
    if fits(guide, value, d.depth):
        return value
    before_python(d)
    return guide.check(value)


cdef object attempt(Decoder* d, Guide guide):
    """Follow `guide.attempt`. After a miss, go back and read the value for `guide.check`."""
    cdef size_t start = d.cursor.at, held = d.stack.size
    cdef int depth = d.depth
    cdef TensorHooks tensors = d.tensors
    d.is_attempt = True
    try:
        return read_guided(d, guide.attempt)
    except Miss:
        d.cursor.at, d.depth, d.tensors = start, depth, tensors
        release(&d.stack, held)
    finally:
        d.is_attempt = False
    value = read_any(d)
    before_python(d)
    return guide.check(value)


cdef object read_choice(Decoder* d, uint8_t tag, Guide guide):
    """Text is read as a key is, since it comes again and again too."""
    take(&d.cursor, 1, "tag")
    value = <object>read_key(&d.cursor, &keys) if tag == STRING else load_int64(take(&d.cursor, 8, "int"))
    cdef PyObject* chosen = PyDict_GetItem(guide.choices, value)
    if chosen != NULL:
        return <object>chosen
    before_python(d)
    return guide.check(value)


cdef inline int before_building(Decoder* d, Layout layout) except -1:
    return before_python(d) if layout.runs_python or (layout.runs_code and d.is_attempt) else 0


cdef object read_row(Decoder* d, Guide guide):
    """Read a Tuple that has a guide for each position."""
    cdef Layout layout = guide.layout
    cdef size_t index = 0, base = d.stack.size, count = len(layout.guides)
    if count >= 0x80 or remaining(&d.cursor) < 2 or d.cursor.start[d.cursor.at + 1] != count:
        return converted(d, guide, read_any(d))
    before_building(d, layout)
    take(&d.cursor, 1, "tag")
    enter(d)
    take(&d.cursor, 1, "count")
    try:
        for index in range(count):
            push(d, read_guided(d, <Guide>items_of(<PyObject*>layout.guides)[index]))
    except DecodeError as error:
        leave_item(error, index)
        raise
    d.depth -= 1
    return pop_into(d, base, new_tuple(layout.kind, count))


cdef object read_fields(Decoder* d, Guide guide):
    """Read a dict for as long as its keys come in the layout's order. An absent field is held as NULL."""
    cdef Layout layout = guide.layout
    cdef PyObject** names = items_of(<PyObject*>layout.keys)
    cdef PyObject** guides = items_of(<PyObject*>layout.guides)
    cdef size_t index = 0, base = d.stack.size, fields = len(layout.keys)
    cdef uint64_t done = 0
    before_building(d, layout)
    take(&d.cursor, 1, "tag")
    enter(d)
    cdef uint64_t count = take_uvar(&d.cursor, "count")
    make_room(&d.stack, fields)
    try:
        while index < fields:
            if done < count and take_key(&d.cursor, names[index]):
                item = read_guided(d, <Guide>guides[index])
                hold(&d.stack, <PyObject*>item)
                done += 1
            elif PyBytes_AS_STRING(layout.optional)[index]:
                hold(&d.stack, NULL)
            else:
                break
            index += 1
    except DecodeError as error:
        leave_item(error, <object>names[index])
        raise
    if done < count or index < fields:
        return read_other_keys(d, guide, base, done, count)
    d.depth -= 1
    result = built(d, layout, d.stack.items + base, done)
    release(&d.stack, base)
    return result


cdef inline object built(Decoder* d, Layout layout, PyObject** values, Py_ssize_t present):
    cdef Py_ssize_t index, count = len(layout.keys)
    if layout.form == ATTRIBUTES:
        instance = new_instance(<PyObject*>layout.kind, ())
        for index in range(count):
            set_attribute(instance, items_of(<PyObject*>layout.keys)[index], <object>values[index])
        if layout.after is not None:
            layout.after(instance)
        return instance
    entries = None
    if layout.form == ENTRIES:
        entries = new_dict(present)
        add_entries(entries, layout, values, count)
    return entries if layout.build is None else call_build(d, layout, values, entries)


cdef object call_build(Decoder* d, Layout layout, PyObject** values, dict entries):
    cdef Py_ssize_t keywords = 0 if layout.keywords is None else len(layout.keywords)
    try:
        if entries is not None:
            return layout.build(entries)
        return call_with(
            layout.build, values + layout.unused, len(layout.keys) - layout.unused - keywords,
            <PyObject*>layout.keywords if keywords else NULL,
        )
    except Exception as error:
        resume_collector(&d.cursor)
        if layout.refuse is not None:
            layout.refuse(error)
        raise


cdef inline int add_entries(object entries, Layout layout, PyObject** values, Py_ssize_t count) except -1:
    cdef Py_ssize_t index
    for index in range(count):
        if values[index] != NULL:
            PyDict_SetItem(entries, <object>items_of(<PyObject*>layout.keys)[index], <object>values[index])
    return 0


cdef object read_other_keys(Decoder* d, Guide guide, size_t base, uint64_t done, uint64_t count):
    """Leave a dict to the guide's own check, with the fields that are held from `base` on."""
    before_python(d)
    entries = {}
    add_entries(entries, guide.layout, d.stack.items + base, d.stack.size - base)
    release(&d.stack, base)
    entries = {key: Checked(item) for key, item in entries.items()}
    read_entries(d, DICT_STRING_KEY, entries, done, count, NULL)
    d.depth -= 1
    resume_collector(&d.cursor)
    return guide.check(entries)


cdef inline bint take_key(Cursor* cursor, PyObject* key) noexcept:
    cdef size_t size = text_length(key)
    if not is_ascii(key) or size >= 0x80 or size >= remaining(cursor):
        return False
    cdef const uint8_t* data = cursor.start + cursor.at
    if data[0] != size or not are_equal(data + 1, ascii_data(key), size):
        return False
    cursor.at += 1 + size
    return True


cdef inline bint are_equal(const uint8_t* one, const uint8_t* other, size_t size) noexcept:
    if not 0 < size <= 16:
        return memcmp(one, other, size) == 0
    cdef Ends ends = ends_of(one, size), other_ends = ends_of(other, size)
    return ends.first == other_ends.first and ends.last == other_ends.last
