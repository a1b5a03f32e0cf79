# Part of decode.pyx: decoding that follows a `Guide`, so that a dataclass is built with no dict in between.
# Whatever is not plainly as the guide says is read as usual, and given to the guide's own check.

cdef enum:  # the fields of a `Guide`, and of its `Layout`
    CHECK, EXACT_TYPES, ITEM, LAYOUT, ENTRY, KEY_TAGS, CHOICES

cdef enum:
    KIND, KEYS, GUIDES, AFTER


cdef inline PyObject* part(PyObject* fields, Py_ssize_t index) noexcept:
    return items_of(fields)[index]


cdef object read_guided(Decoder* d, PyObject* guide):
    cdef uint8_t tag = d.cursor.start[d.cursor.at] if remaining(&d.cursor) else NONE
    cdef PyObject* item = part(guide, ITEM)
    if tag == DICT_STRING_KEY and part(guide, LAYOUT) != <PyObject*>None:
        return read_instance(d, guide)
    if tag == LIST and item != <PyObject*>None:
        take(&d.cursor, 1, "tag")
        return read_items(d, LIST, item)
    if DICT_STRING_KEY <= tag <= DICT_INT_KEY and tag in <bytes>part(guide, KEY_TAGS):
        take(&d.cursor, 1, "tag")
        return read_dict(d, tag, part(guide, ENTRY))
    if (tag == STRING or tag == INT) and part(guide, CHOICES) != <PyObject*>None:
        return read_choice(d, tag, guide)
    value = read_value(d)
    if is_exact(<PyObject*>value, guide):
        return value
    if BOOL_LIST <= tag <= DOUBLE_LIST and item != <PyObject*>None and is_list(<PyObject*>value):
        if length_of(<PyObject*>value) and is_exact(part(<PyObject*>value, 0), item):  # and so are the others
            return value
    resume_collector(&d.cursor)
    return (<object>part(guide, CHECK))(value)


cdef object read_choice(Decoder* d, uint8_t tag, PyObject* guide):
    """Text is read as a key is, since it comes again and again too."""
    take(&d.cursor, 1, "tag")
    value = <object>read_key(&d.cursor, &keys) if tag == STRING else load_int64(take(&d.cursor, 8, "int"))
    cdef PyObject* chosen = PyDict_GetItem(<object>part(guide, CHOICES), value)
    if chosen != NULL:
        return <object>chosen
    resume_collector(&d.cursor)
    return (<object>part(guide, CHECK))(value)


cdef inline bint is_exact(PyObject* value, PyObject* guide) noexcept:
    cdef PyObject* kinds = part(guide, EXACT_TYPES)
    cdef Py_ssize_t index
    for index in range(length_of(kinds)):
        if part(kinds, index) == <PyObject*>value.ob_type:
            return True
    return False


cdef object read_instance(Decoder* d, PyObject* guide):
    """Set the fields for as long as the keys come in the layout's order. Nothing is ever read twice."""
    cdef PyObject* layout = part(guide, LAYOUT)
    cdef PyObject* keys = part(layout, KEYS)
    cdef uint64_t index = 0
    take(&d.cursor, 1, "tag")
    enter(d)
    cdef uint64_t count = take_uvar(&d.cursor, "count")
    cdef uint64_t most = min(count, <uint64_t>length_of(keys))
    instance = new_instance(part(layout, KIND), ())
    try:
        while index < most and take_key(&d.cursor, part(keys, index)):
            set_attribute(instance, part(keys, index), read_guided(d, part(part(layout, GUIDES), index)))
            index += 1
    except DecodeError as error:
        leave_item(error, <object>part(keys, index))
        raise
    if index < count or index < <uint64_t>length_of(keys):
        return read_other_keys(d, guide, instance, index, count)
    d.depth -= 1
    if part(layout, AFTER) != <PyObject*>None:
        resume_collector(&d.cursor)
        (<object>part(layout, AFTER))(instance)
    return instance


cdef object read_other_keys(Decoder* d, PyObject* guide, object begun, uint64_t done, uint64_t count):
    """Leave a dict to the guide's own check, once its first `done` fields have been set on `begun`."""
    resume_collector(&d.cursor)
    cdef dict entries = {}
    for key in (<tuple>part(part(guide, LAYOUT), KEYS))[:done]:
        entries[key] = Checked(PyObject_GenericGetAttr(begun, key))
    read_entries(d, DICT_STRING_KEY, entries, done, count, NULL)
    d.depth -= 1
    resume_collector(&d.cursor)
    return (<object>part(guide, CHECK))(entries)


cdef inline bint take_key(Cursor* cursor, PyObject* key) except -1:
    cdef size_t size = text_length(key)
    if not is_ascii(key) or size >= 0x80 or size >= remaining(cursor):
        return False
    cdef const uint8_t* data = cursor.start + cursor.at
    if data[0] != size or memcmp(data + 1, ascii_data(key), size) != 0:
        return False
    take(cursor, 1 + size, "text")
    return True
