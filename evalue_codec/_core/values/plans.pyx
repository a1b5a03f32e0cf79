# cython: language_level=3, auto_pickle=False
"""Plans for the classes that the core writes and builds by itself. plans.pyi describes them."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport PyObject_GenericGetAttr
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t
from libc.string cimport memset

from .everyday cimport OTHER_NAME, known_name
from .format cimport BOOL, DICT_INT_KEY, DICT_STRING_KEY, DOUBLE, INT, MAX_DEPTH, NAMED, NONE, STRING
from .objects cimport slot_offset
from .scalars cimport is_valid_text, write_text
from .sink cimport Sink, close_sink, contents, open_sink, put_byte

from abc import get_cache_token

from evalue_codec._format.dtypes import DTYPES

cdef enum:
    FIRST_SIZE = 16
    MOST_ENTRIES = 4096
    USUAL_HEAD = 128  # bytes

cdef dict scalar_tags = {type(None): NONE, str: STRING, float: DOUBLE, int: INT, bool: BOOL}
cdef dict forms = {
    "members": MEMBERS,
    "any name": ANY_NAME,
    "copy": COPY,
    "attributes": ATTRIBUTES,
    "items": ITEMS,
    "entries": ENTRIES,
    "arguments": ARGUMENTS,
}


@cython.final
cdef class ByIdentity:
    def __cinit__(self):
        self.held = []
        self.resize(FIRST_SIZE)
        self.clear()

    def __dealloc__(self):
        PyMem_Free(self.pairs)

    def __class_getitem__(cls, item):
        return cls

    def add(self, key, value):
        if len(self.held) >= 2 * MOST_ENTRIES:
            return
        if 2 * (<size_t>len(self.held) + 2) > self.mask:
            self.resize(2 * (self.mask + 1))
        self.held.append(key)
        self.held.append(value)
        place_of(self, <PyObject*>key)[0] = Pair(<PyObject*>key, <PyObject*>value)

    def get(self, key):
        cdef PyObject* value = look_up(self, <PyObject*>key)
        return None if value == NULL else <object>value

    def clear(self):
        emptied = []
        self.abc_token = get_cache_token()
        memset(self.pairs, 0, (self.mask + 1) * sizeof(Pair))
        self.held = emptied  # last, since that may run a finalizer which uses the table

    cdef int resize(self, size_t size) except -1:
        cdef Pair* pairs = <Pair*>PyMem_Calloc(size, sizeof(Pair))
        if pairs == NULL:
            raise MemoryError()
        PyMem_Free(self.pairs)
        self.pairs = pairs
        self.mask = size - 1
        cdef Py_ssize_t at
        for at in range(0, len(self.held), 2):
            key, value = self.held[at], self.held[at + 1]
            place_of(self, <PyObject*>key)[0] = Pair(<PyObject*>key, <PyObject*>value)
        return 0


@cython.final
cdef class Shortcut:
    def __cinit__(
        self, kind, str form, str name=None, *, function=None, code=0, keys=(), attributes=(),
        in_dict=False, slots=(), empty_slots=(), tag=None, unset=..., final_classes=(), needs_all=False,
        class_attribute=None,
    ):
        cdef bytes text = (name or "").encode("utf-8", "surrogatepass")
        self.form = known_name(text, len(text)) if form == "spec" else forms[form]
        if self.form == OTHER_NAME or len(attributes) != len(keys):
            raise ValueError("the core has no such shortcut")
        self.name = name
        self.head = b"" if name is None else head_for(name)
        self.known = ByIdentity()
        self.function = function
        self.code = code
        self.width = DTYPES[code].size
        self.keys = keys
        self.attributes = attributes
        self.in_dict = in_dict
        self.tag = tag
        self.unset = unset
        self.needs_all = needs_all
        self.class_attribute = name_and_value(class_attribute)
        self.is_of_users_class = self.form in (MEMBERS, ATTRIBUTES, ITEMS)
        self.final_classes = final_classes
        self.offsets = <Py_ssize_t*>PyMem_Calloc(len(slots) + len(empty_slots) + 1, sizeof(Py_ssize_t))
        if self.offsets == NULL:
            raise MemoryError()
        for index, slot in enumerate([*slots, *empty_slots]):
            self.offsets[<Py_ssize_t>index] = offset_of(kind, slot)
        self.field_slots = len(slots)
        self.empty_slots = len(empty_slots)

    def __dealloc__(self):
        PyMem_Free(self.offsets)


cdef tuple name_and_value(object attribute):
    """Check a `class_attribute`, which is later read with no check."""
    if attribute is None:
        return None
    name, value = attribute
    return <str?>name, value


cdef bytes head_for(str name):
    if not is_valid_text(<PyObject*>name):
        raise ValueError("a name must be Unicode text")
    cdef uint8_t scratch[USUAL_HEAD]
    cdef Sink sink
    open_sink(&sink, scratch, USUAL_HEAD)
    try:
        put_byte(&sink, NAMED)
        write_text(&sink, <PyObject*>name)
        return contents(&sink)
    finally:
        close_sink(&sink)


cdef Py_ssize_t offset_of(object kind, object slot) except -1:
    """Return where an instance of `kind` keeps the object in one of its slots."""
    cdef Py_ssize_t offset = slot_offset(kind, slot)
    if offset < 0:
        raise TypeError(f"{slot!r} is not a slot of {kind!r}")
    return offset


cdef class Lowering:
    def __init__(self, ByIdentity shortcuts not None, Lowering inexact=None):
        self.shortcuts = shortcuts
        self.inexact = inexact


@cython.final
cdef class Guide:
    def __cinit__(self, check):
        self.check = check
        self.exact_types = ()
        self.key_tags = b""

    def take_as_they_are(self, kinds):
        self.exact_types = tuple(kinds)
        self.takes_any = object in self.exact_types
        for kind, tag in scalar_tags.items():
            self.exact_tags |= (self.takes_any or kind in self.exact_types) << tag


@cython.final
cdef class Layout:
    def __cinit__(
        self, str form, kind, keys, guides, *, optional=(), keywords=(), unused=0, after=None,
        build=None, refuse=None, is_compiled=False, class_attribute=None,
    ):
        self.form = forms[form]
        self.kind = kind
        self.keys = tuple(keys)
        self.guides = tuple([<Guide?>guide for guide in guides])
        self.optional = bytes(optional or len(self.keys))
        self.keywords = keywords or None
        self.unused = unused
        self.after = after
        self.build = build
        self.refuse = refuse
        self.class_attribute = name_and_value(class_attribute)
        self.runs_python = (after is not None or refuse is not None) and not is_compiled
        self.runs_code = after is not None or refuse is not None or hasattr(kind, "__del__")
        if not issubclass(kind, tuple if self.form == ITEMS else object):
            raise TypeError("only a tuple is built from items")
        if not len(self.keys) == len(self.guides) == len(self.optional) >= unused + len(keywords):
            raise ValueError("a layout needs a guide for each key")


cdef class Naming:
    def __init__(self, *, rebuilds, reads_marks, dict guides, dict constants=None):
        self.rebuilds = rebuilds
        self.reads_marks = reads_marks
        self.guides = guides
        self.constants = constants


cdef bint fits(Guide guide, object value, int depth) except -1:
    """Whether the guide's check is known to give a value with the same types and content back."""
    if is_exact(guide, <PyObject*>value):
        return True
    if depth > MAX_DEPTH:
        return False
    if guide.attempt is not None:
        return fits(guide.attempt, value, depth + 1)
    if type(value) is guide.container:
        return all_fit(guide.item, value, depth + 1)
    if guide.layout is not None and type(value) is guide.layout.kind:
        return fields_fit(guide.layout, value, depth + 1)
    if type(value) is dict and guide.entry is not None:
        return entries_fit(guide, value, depth + 1)
    is_choice = guide.choices is not None and (type(value) is str or type(value) is int)
    return is_choice and type(guide.choices.get(value)) is type(value)


cdef bint all_fit(Guide guide, object items, int depth) except -1:
    if guide.takes_any:
        return True
    for item in items:
        if not (is_exact(guide, <PyObject*>item) or fits(guide, item, depth)):
            return False
    return True


cdef bint entries_fit(Guide guide, dict entries, int depth) except -1:
    cdef uint8_t tag
    for key, item in entries.items():
        tag = DICT_STRING_KEY if type(key) is str else DICT_INT_KEY if type(key) is int else 0
        if tag not in guide.key_tags or not fits(guide.entry, item, depth):
            return False
    return True


cdef bint fields_fit(Layout layout, object value, int depth) except -1:
    cdef Py_ssize_t index
    if layout.form == ITEMS:
        items = tuple(value)
    elif layout.form == ENTRIES and layout.build is None and tuple(value) == layout.keys:
        items = tuple(value.values())
    elif layout.form == ATTRIBUTES and not layout.runs_code:
        return attributes_fit(layout, value, depth)
    else:
        return False
    if len(items) != len(layout.guides):
        return False
    for index in range(len(items)):
        if not fits(<Guide>layout.guides[index], items[index], depth):
            return False
    return True


cdef bint attributes_fit(Layout layout, object instance, int depth) except -1:
    cdef Py_ssize_t index
    try:
        for index in range(len(layout.keys)):
            if not fits(<Guide>layout.guides[index], PyObject_GenericGetAttr(instance, layout.keys[index]), depth):
                return False
    except AttributeError:
        return False
    return True
