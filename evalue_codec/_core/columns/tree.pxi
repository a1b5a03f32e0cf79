# Part of shredder.pyx: the tree of places and branches that `_convert/tables/pieces.py` describes.
#
# Each node is found by its parent, its kind and its key. Records repeat their shapes, so the node that was
# found last time is tried before the hash table. The paths that guide the walk are nodes too.

cdef enum Kind:  # in the order of `KIND_NAMES`
    ROOT, FIELD, POSITION, ITEM  # places
    UNDER_NAME  # holds those branches of a place whose values are stored under one name
    NONES, BOOLS, INTS, UINTS, FLOATS, TEXTS, BINARIES
    DATES, TIMES, DATETIMES, TIMEDELTAS, UUIDS, DECIMALS, DATETIMES64, TIMEDELTAS64
    TENSORS, SCALARS, DICTS, LISTS, TUPLES, SHORT_TUPLES, OPAQUES

cdef tuple KIND_NAMES = tuple(
    "root field position item name none bool int uint float str bytes date time datetime timedelta uuid decimal "
    "datetime64 timedelta64 tensor scalar dict list tuple short_tuple encoded".split()
)

cdef struct Guide:  # where a node stands in each tree of paths, or NULL if no path goes on from it
    Node* kept
    Node* dropped
    Node* opaque

cdef struct Node:
    Kind kind
    Bytes key
    Node* parent
    Node* likely  # the child that is tried first
    Node* follower  # of a field or a position: the sibling that came after it last time
    Guide guide
    bint is_skipped  # of a place: `fields` or `drop` leaves it out
    bint is_end  # of a path
    size_t count  # of a branch: its values. Of a place: the slots up to the last one that is filled.
    Buffer slots  # empty while a branch has every slot from 0 on
    Buffer data
    Buffer ends
    Buffer extra
    size_t children
    size_t number  # in the order of creation
    uint64_t hash
    Node* in_bucket

cdef struct Tree:
    Buffer nodes  # their addresses
    Node** buckets
    size_t bucket_count
    bint trusts_sets  # since the values have been decoded before
    size_t most_set_items

cdef uint64_t hash_seed = int.from_bytes(os.urandom(8), "little")  # so that keys cannot be chosen to collide


cdef inline size_t node_count(Tree* tree) noexcept nogil:
    return tree.nodes.size // sizeof(Node*)


cdef inline Node* node_at(Tree* tree, size_t number) noexcept nogil:
    return (<Node**>tree.nodes.data)[number]


cdef uint64_t hash_of(Node* parent, Kind kind, Bytes key) noexcept nogil:
    cdef uint64_t state = hash_seed ^ (<uintptr_t>parent + <uint64_t>kind)
    cdef size_t at
    for at in range(key.size + 1):
        state *= 0x9E3779B97F4A7C15ULL
        state ^= (state >> 29) ^ (key.data[at] if at < key.size else 0)
    return state


cdef Node* look_up(Tree* tree, Node* parent, Kind kind, Bytes key) noexcept nogil:
    if parent == NULL or tree.bucket_count == 0:
        return NULL
    cdef Node* node = tree.buckets[hash_of(parent, kind, key) % tree.bucket_count]
    while node != NULL and not (node.parent == parent and is_node(node, kind, key)):
        node = node.in_bucket
    return node


cdef inline bint is_node(Node* node, Kind kind, Bytes key) noexcept nogil:
    return node != NULL and node.kind == kind and is_equal(key, node.key.data, node.key.size)


cdef inline Node* child_of(Tree* tree, Node* parent, Node** likely, Kind kind, Bytes key) noexcept nogil:
    """Find or add a node, and remember it in `likely`. It is NULL if it cannot be added."""
    if not is_node(likely[0], kind, key):
        likely[0] = look_up(tree, parent, kind, key)
        if likely[0] == NULL:
            likely[0] = add_node(tree, parent, kind, key)
    return likely[0]


cdef Node* add_node(Tree* tree, Node* parent, Kind kind, Bytes key) noexcept nogil:
    if (kind == FIELD or kind == UNDER_NAME) and not is_utf8(key):
        return NULL
    if node_count(tree) == tree.bucket_count and not add_buckets(tree):
        return NULL
    cdef Node* node = <Node*>calloc(1, sizeof(Node) + key.size)
    if node == NULL or not append(&tree.nodes, &node, sizeof(Node*)):
        free(node)
        return NULL
    memcpy(node + 1, key.data, key.size)
    node.kind = kind
    node.key = Bytes(<uint8_t*>(node + 1), key.size)
    node.parent = parent
    node.number = node_count(tree) - 1
    node.hash = hash_of(parent, kind, key)
    put_in_bucket(tree, node)
    if parent != NULL:
        parent.children += 1
        follow_guide(tree, node, parent.guide)
    return node


cdef void follow_guide(Tree* tree, Node* node, Guide outer) noexcept nogil:
    """Take a new node's step in each tree of paths. A branch stands where its place does."""
    if node.kind > ITEM:
        node.guide = outer
        return
    cdef Node* kept = look_up(tree, outer.kept, node.kind, node.key)
    cdef Node* dropped = look_up(tree, outer.dropped, node.kind, node.key)
    cdef Node* opaque = look_up(tree, outer.opaque, node.kind, node.key)
    if opaque == NULL and node.kind == POSITION:  # the tuples are to become lists
        opaque = look_up(tree, outer.opaque, ITEM, no_key())
    node.is_skipped = (outer.kept != NULL and kept == NULL) or (dropped != NULL and dropped.is_end)
    if kept != NULL and not kept.is_end:
        node.guide.kept = kept
    node.guide.dropped = dropped
    node.guide.opaque = opaque


cdef inline Bytes no_key() noexcept nogil:
    return Bytes(&zeros[0], 0)


cdef inline void put_in_bucket(Tree* tree, Node* node) noexcept nogil:
    node.in_bucket = tree.buckets[node.hash % tree.bucket_count]
    tree.buckets[node.hash % tree.bucket_count] = node


cdef bint add_buckets(Tree* tree) noexcept nogil:
    cdef size_t number, count = 2 * tree.bucket_count + 63
    cdef Node** buckets = <Node**>calloc(count, sizeof(Node*))
    if buckets == NULL:
        return False
    free(tree.buckets)
    tree.buckets = buckets
    tree.bucket_count = count
    for number in range(node_count(tree)):
        put_in_bucket(tree, node_at(tree, number))
    return True


cdef void free_tree(Tree* tree) noexcept nogil:
    cdef size_t number
    cdef Node* node
    for number in range(node_count(tree)):
        node = node_at(tree, number)
        free(node.slots.data)
        free(node.data.data)
        free(node.ends.data)
        free(node.extra.data)
        free(node)
    free(tree.nodes.data)
    free(tree.buckets)


cdef inline Node* claim(Tree* tree, Node* place, Kind kind, Bytes detail, size_t slot, size_t count=1) noexcept nogil:
    """Give `count` slots from `slot` on to a branch of a place, which is returned. Its values follow."""
    cdef Node* branch = child_of(tree, place, &place.likely, kind, detail)
    if branch == NULL or ((branch.count != slot or branch.slots.size) and not list_slots(branch, slot, count)):
        return NULL
    branch.count += count
    return branch


cdef bint list_slots(Node* branch, size_t first, size_t count) noexcept nogil:
    cdef size_t slot
    for slot in range(0 if branch.slots.size else branch.count):
        if not append_int32(&branch.slots, slot):
            return False
    for slot in range(first, first + count):
        if not append_int32(&branch.slots, slot):
            return False
    return True


cdef inline bint add_end(Node* branch, size_t end) noexcept nogil:
    """Note where a value of variable size ends. The first one starts at 0."""
    return (branch.ends.size or append_int32(&branch.ends, 0)) and append_int32(&branch.ends, end)
