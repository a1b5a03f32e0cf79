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
