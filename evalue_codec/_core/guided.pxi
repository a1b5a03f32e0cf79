# Part of decode.pyx: decoding that follows a `Guide`, so that a dataclass is built with no dict in between.
# Whatever is not plainly as the guide says is read as usual, and given to the guide's own check.

cdef enum:  # the fields of a `Guide`, and of its `Layout`
    CHECK, EXACT_TYPES, ITEM, LAYOUT

cdef enum:
    KIND, KEYS, GUIDES, AFTER


cdef inline PyObject* part(PyObject* fields, Py_ssize_t index) noexcept:
    return items_of(fields)[index]


cdef object read_guided(Decoder* d, PyObject* guide):
    cdef uint8_t tag = d.cursor.start[d.cursor.at] if remaining(&d.cursor) else NONE
    cdef PyObject* item = part(guide, ITEM)
    if tag == DICT_STRING_KEY and part(guide, LAYOUT) != <PyObject*>None:
        instance = read_instance(d, part(guide, LAYOUT))
        if instance is not None:
            return instance
    elif tag == LIST and item != <PyObject*>None:
        take(&d.cursor, 1, "tag")
        return read_items(d, LIST, item)
    value = read_value(d)
    if is_exact(<PyObject*>value, guide):
        return value
    if BOOL_LIST <= tag <= DOUBLE_LIST and item != <PyObject*>None and is_list(<PyObject*>value):
        if length_of(<PyObject*>value) and is_exact(part(<PyObject*>value, 0), item):  # and so are the others
            return value
    resume_collector(&d.cursor)
    return (<object>part(guide, CHECK))(value)


cdef inline bint is_exact(PyObject* value, PyObject* guide) noexcept:
    cdef PyObject* kinds = part(guide, EXACT_TYPES)
    cdef Py_ssize_t index
    for index in range(length_of(kinds)):
        if part(kinds, index) == <PyObject*>value.ob_type:
            return True
    return False


cdef object read_instance(Decoder* d, PyObject* layout):
    """None, with nothing taken, unless the dict has exactly the layout's keys in their order."""
    cdef size_t start = d.cursor.at
    cdef PyObject* keys = part(layout, KEYS)
    cdef Py_ssize_t index = 0
    take(&d.cursor, 1, "tag")
    enter(d)
    instance = None
    if take_uvar(&d.cursor, "count") == length_of(keys):
        instance = new_instance(part(layout, KIND), ())
        try:
            while index < length_of(keys) and take_key(&d.cursor, part(keys, index)):
                set_attribute(instance, part(keys, index), read_guided(d, part(part(layout, GUIDES), index)))
                index += 1
        except DecodeError as error:
            leave_item(error, <object>part(keys, index))
            raise
    d.depth -= 1
    if instance is None or index < length_of(keys):
        resume_collector(&d.cursor)
        d.cursor.at = start
        return None
    if part(layout, AFTER) != <PyObject*>None:
        resume_collector(&d.cursor)
        (<object>part(layout, AFTER))(instance)
    return instance


cdef inline bint take_key(Cursor* cursor, PyObject* key) except -1:
    cdef size_t size = text_length(key)
    if not is_ascii(key) or size >= 0x80 or size >= remaining(cursor):
        return False
    cdef const uint8_t* data = take(cursor, 1 + size, "text")
    return data[0] == size and memcmp(data + 1, ascii_data(key), size) == 0
