# Part of encode.pyx: values that are written with no call of `lower`, as their class's `Shortcut` says.
# Each `write_` function that returns a bint writes nothing, and says so, if the value is not a usual one.

cdef enum:
    DEEPEST_SHORTCUT = MAX_DEPTH - DEEPEST_FORM  # so that no shortcut need count its own levels


cdef inline PyObject* shortcut_for(Encoder* e, PyObject* value) except? NULL:
    """Return a borrowed reference, or NULL. It runs no Python code."""
    if e.shortcuts == NULL:
        return NULL
    cdef PyObject* shortcut = look_up(<ByIdentity>e.shortcuts, <PyObject*>value.ob_type)
    if shortcut == NULL or e.depth > DEEPEST_SHORTCUT:
        return NULL
    if not e.is_current and (<Shortcut>shortcut).is_of_users_class:
        # `Mapping.register(cls)` changes how a class is stored. `lower` then drops all its shortcuts.
        e.is_current = get_cache_token() == (<ByIdentity>e.shortcuts).abc_token
        return shortcut if e.is_current else NULL
    return shortcut


cdef inline bint write_leaf(Encoder* e, PyObject* value) except -1:
    """Write a value that needs no Python code and no allocation, either of which could change its container."""
    cdef PyObject* shortcut = shortcut_for(e, value)
    if shortcut != NULL and (<Shortcut>shortcut).form == EV_SET:
        return write_set(e, value, <Shortcut>shortcut)
    return shortcut != NULL and write_leaf_by(&e.sink, value, <Shortcut>shortcut)


cdef bint write_by(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    cdef int form = shortcut.form
    if form == ATTRIBUTES or form == ITEMS:
        return write_object(e, value, shortcut)
    if write_leaf_by(&e.sink, value, shortcut):
        return True
    if form == EV_DATETIME or form == EV_TIME:
        return write_zoned(e, value, shortcut)
    if form == EV_SET or form == EV_FROZENSET:
        return write_set(e, value, shortcut)
    if form == EV_BIGINT:
        return write_bigint(e, <object>value, shortcut)
    if form == EV_DECIMAL:
        return write_decimal(&e.sink, <object>value, shortcut)
    if form == ANY_NAME:
        return write_stored_name(e, (<object>value).name, (<object>value).value)
    if form == EV_TENSOR:
        return write_marked(e, <object>value, shortcut)
    return form == COPY and write_copy(e, shortcut.function(<object>value))


cdef object lowered_for_list(Encoder* e, PyObject* value):
    """Lower an item as far as is needed to tell whether its list can be a packed one."""
    cdef PyObject* found = shortcut_for(e, value)
    if found == NULL:
        return (<object>e.lower)(<object>value)
    shortcut = <Shortcut>found
    if shortcut.form == COPY:
        copy = shortcut.function(<object>value)
        return (<object>e.lower)(<object>value) if copy is None else copy
    if shortcut.form == MEMBERS and shortcut.name is None:
        found = look_up(shortcut.known, value)
        return (<object>e.lower)(<object>value) if found == NULL else <object>found
    return <object>value  # which becomes a dict, a tuple or a Named


cdef inline bint write_copy(Encoder* e, object copy) except -1:
    return copy is not None and write_compound(e, <PyObject*>copy)


cdef bint write_stored_name(Encoder* e, object name, object value) except -1:
    """Write a `Named`. One of the spec's is checked as a reader would, so nothing malformed is written."""
    if type(name) is not str or not is_ascii(<PyObject*>name):
        return False
    if not (<str>name).startswith("ev."):
        return write_named(e, name, value) == 0
    cdef size_t start = e.sink.size
    cdef int known = known_name(ascii_data(<PyObject*>name), len(name))
    put_byte(&e.sink, NAMED)
    write_text(&e.sink, <PyObject*>name)
    cdef size_t value_start = e.sink.size
    if known != OTHER_NAME and write_without_hooks(e, <PyObject*>value):
        if scan_known(known, e.sink.data + value_start, e.sink.size - value_start) == e.sink.size - value_start:
            return True
    e.sink.size = start
    return False


cdef inline bint write_without_hooks(Encoder* e, PyObject* value) except -1:
    """Write a scalar, a small dict of scalars, or a Tuple of the two. The caller drops any other's bytes."""
    if is_tuple(value) and length_of(value) == 2:
        put_count(&e.sink, TUPLE, 2)
        return write_scalar(&e.sink, items_of(value)[0]) and write_flat_dict(e, items_of(value)[1])
    return write_scalar(&e.sink, value) or write_flat_dict(e, value)


cdef bint write_marked(Encoder* e, object tensor, Shortcut shortcut) except -1:
    """Write numpy's array, or torch's small tensor, under the mark of `exact=True`."""
    cdef bint is_numpy = cnp.PyArray_CheckExact(tensor)
    array = tensor if is_numpy else None if tensor.requires_grad else shortcut.function(tensor)
    if not (cnp.PyArray_CheckExact(array) and is_tensor(<PyObject*>array) and cnp.PyArray_ISNOTSWAPPED(array)):
        return False
    put_head(&e.sink, shortcut)
    put_count(&e.sink, TUPLE, 2)
    put_byte(&e.sink, TENSOR)
    write_tensor(&e.sink, array, <object>e.add_blob)
    if is_numpy:
        put_bytes(&e.sink, EV_NUMPY_MARK, literal_size(EV_NUMPY_MARK))
    else:
        put_bytes(&e.sink, EV_TORCH_MARK, literal_size(EV_TORCH_MARK))
    return True


cdef int word_failure(Encoder* e, PyObject* value) except -1:
    """Call the hook for a value whose own code has just failed. It meets the same failure, and words it."""
    if e.is_exact:
        (<object>e.lower).mark(<object>value, e.depth)
    else:
        (<object>e.lower)(<object>value)
    return 0


# Objects with fields


cdef bint write_object(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    cdef size_t base = e.stack.size
    cdef int depth = e.depth
    if not (is_up_to_date(shortcut, value) and hold_fields(e, value, shortcut) and are_usual(e, base, shortcut)):
        release(&e.stack, base)
        return False
    if shortcut.name is not None:
        put_head(&e.sink, shortcut)
        e.depth += 1
    if shortcut.form == ITEMS:
        write_items(e, TUPLE, base)
    else:
        write_fields(e, base, shortcut)
    e.depth = depth
    return True


cdef inline bint is_up_to_date(Shortcut shortcut, PyObject* value) except -1:
    for kind in shortcut.final_classes:
        if may_have_subclasses(<PyObject*>kind):
            return False
    if shortcut.class_attribute is None:
        return True
    return getattr(type(<object>value), shortcut.class_attribute[0], None) is shortcut.class_attribute[1]


cdef inline bint hold_fields(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    cdef Py_ssize_t index, count = length_of(<PyObject*>shortcut.keys)
    if shortcut.form == ITEMS:
        hold_items(e, value)
        return True
    for index in range(shortcut.field_slots, shortcut.field_slots + shortcut.empty_slots):
        if not is_empty(slot_at(value, shortcut.offsets[index])):
            return False
    make_room(&e.stack, count)
    if shortcut.in_dict:
        return hold_attributes(e, value, shortcut)
    if shortcut.field_slots != count:
        for name in shortcut.attributes:
            hold_attribute(e, value, name)
        return True
    for index in range(count):
        hold(&e.stack, slot_at(value, shortcut.offsets[index]))
    return True


cdef inline bint is_empty(PyObject* item) noexcept:
    return item == <PyObject*>None or (item != NULL and is_dict(item) and dict_size(item) == 0)


cdef inline bint hold_attributes(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    """Hold the fields, and say whether `__dict__` has nothing else."""
    attributes = attributes_of(value)
    if type(attributes) is not dict:
        return False
    cdef Py_ssize_t index, position = 0, found = 0
    cdef PyObject* name
    cdef PyObject* key = NULL
    cdef PyObject* item = NULL
    for index in range(length_of(<PyObject*>shortcut.attributes)):
        name = items_of(<PyObject*>shortcut.attributes)[index]
        if not next_entry(<PyObject*>attributes, &position, &key, &item) or key != name:
            item = PyDict_GetItem(attributes, <object>name)
        if item != NULL:
            hold(&e.stack, item)
            found += 1
        elif shortcut.needs_all:
            return False
        else:
            hold_attribute(e, value, <object>name)
    return found == len(attributes)


cdef int hold_attribute(Encoder* e, PyObject* value, object name) except -1:
    try:
        item = PyObject_GetAttr(<object>value, name)
    except Exception:
        word_failure(e, value)
        raise
    hold(&e.stack, <PyObject*>item)
    return 0


cdef inline bint are_usual(Encoder* e, size_t base, Shortcut shortcut) except -1:
    cdef size_t at
    for at in range(base, e.stack.size):
        if e.stack.items[at] == NULL or e.stack.items[at] == <PyObject*>shortcut.unset:
            return False
    return not e.is_exact or are_as_annotated(e, base, shortcut.guides)


cdef bint are_as_annotated(Encoder* e, size_t base, tuple guides) except -1:
    cdef Py_ssize_t index
    if guides is None or <size_t>len(guides) != e.stack.size - base:
        return False
    for index in range(len(guides)):
        guide = guides[index]
        if guide is not None and not is_exact(<Guide?>guide, e.stack.items[base + index]):
            if not fits(<Guide>guide, <object>e.stack.items[base + index], e.depth):
                return False
    return True


cdef inline int write_fields(Encoder* e, size_t base, Shortcut shortcut) except -1:
    """Write what is held from `base` on as a dict, and release it."""
    cdef size_t index, count = e.stack.size - base
    cdef PyObject* key = NULL
    e.depth += 1
    put_count(&e.sink, DICT_STRING_KEY, count + (shortcut.tag is not None))
    if shortcut.tag is not None:
        write_key(e, <PyObject*>shortcut.tag[0])
        write_value(e, <PyObject*>shortcut.tag[1])
    try:
        for index in range(count):
            key = items_of(<PyObject*>shortcut.keys)[index]
            write_key(e, key)
            write_value(e, e.stack.items[base + index])
    except EncodeError as error:
        leave_item(error, <object>key)
        raise
    release(&e.stack, base)
    return 0


# Sets, whose items are written in the order of their bytes

cdef enum:
    ITEMS_IN_PLACE = 16

cdef struct Encoded:
    const uint8_t* data
    size_t size
    PyObject* item


cdef bint write_set(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    """Its items are leaves, for which no hook runs, as long as their shortcuts hold two levels further in."""
    cdef size_t base = e.stack.size
    if e.depth + 2 > DEEPEST_SHORTCUT:
        return False
    make_room(&e.stack, PySet_GET_SIZE(<object>value))
    if shortcut.form == EV_SET:  # Cython has a loop with no iterator for each of the two types
        for item in <set>value:
            hold(&e.stack, <PyObject*>item)
    else:
        for item in <frozenset>value:
            hold(&e.stack, <PyObject*>item)
    if not sort_items(e, base):
        release(&e.stack, base)
        return False
    put_head(&e.sink, shortcut)
    e.depth += 1
    if not write_held_list(e, base):
        raise faults.changed_while_encoding()
    e.depth -= 1
    return True


cdef bint sort_items(Encoder* e, size_t base) except -1:
    cdef size_t index, start = e.sink.size, count = e.stack.size - base
    cdef Encoded in_place[ITEMS_IN_PLACE]
    cdef Encoded* items = in_place
    if count > ITEMS_IN_PLACE:
        items = <Encoded*>PyMem_Malloc(count * sizeof(Encoded))
    if items == NULL:
        raise MemoryError()
    try:
        if not encode_items(e, base, items):
            return False
        sort_encoded(items, count)
        for index in range(1, count):
            if compare_encoded(&items[index - 1], &items[index]) == 0:
                return False
        for index in range(count):
            e.stack.items[base + index] = items[index].item
        return True
    finally:
        e.sink.size = start
        if items != in_place:
            PyMem_Free(items)


cdef inline bint encode_items(Encoder* e, size_t base, Encoded* items) except -1:
    """Write each item after the end of the value, if all are scalars, or all are leaves of one class.

    Two such items are equal as plain values only if their bytes are. numpy's scalars have padding.
    """
    cdef size_t index, start = e.sink.size, count = e.stack.size - base, before, scalars = 0
    cdef PyObject* item
    for index in range(count):
        item = e.stack.items[base + index]
        before = e.sink.size
        if write_scalar(&e.sink, item):
            scalars += 1
        elif item.ob_type != e.stack.items[base].ob_type or cnp.PyArray_CheckScalar(<object>item):
            return False
        elif not write_leaf(e, item):
            return False
        items[index] = Encoded(NULL, e.sink.size - before, item)
    for index in range(count):  # only now, since the sink may have moved
        items[index].data = e.sink.data + start
        start += items[index].size
    return scalars == 0 or scalars == count


cdef inline void sort_encoded(Encoded* items, size_t count) noexcept:
    if count > ITEMS_IN_PLACE:
        qsort(items, count, sizeof(Encoded), compare_encoded)
        return
    cdef size_t index, at
    for index in range(1, count):
        at = index
        while at and compare_encoded(&items[at - 1], &items[at]) > 0:
            items[at - 1], items[at] = items[at], items[at - 1]
            at -= 1


cdef int compare_encoded(const void* first, const void* second) noexcept nogil:
    """No value's bytes start with those of another, so the common length decides."""
    cdef const Encoded* one = <const Encoded*>first
    cdef const Encoded* other = <const Encoded*>second
    return memcmp(one.data, other.data, min(one.size, other.size))
