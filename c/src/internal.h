/* What the library's files share. Rules such as G2 are those of spec/. */
#ifndef EVALUE_INTERNAL_H
#define EVALUE_INTERNAL_H

#include "evalue.h"

#if __STDC_HOSTED__
#include <string.h>
#else /* a compiler needs these three of any environment */
void *memcpy(void *target, const void *source, size_t size);
void *memset(void *target, int byte, size_t size);
int memcmp(const void *first, const void *second, size_t size);
#endif

#ifdef EV_NOTE_REFUSALS /* with which the tests see that each check fails on some vector */
void ev_note_refusal(const char *file, int line);
#else
#define ev_note_refusal(file, line) ((void)0)
#endif

#define REQUIRE(holds, otherwise)                \
    do {                                         \
        if (!(holds)) {                          \
            ev_note_refusal(__FILE__, __LINE__); \
            return (otherwise);                  \
        }                                        \
    } while (0)

#define TRY(call)                       \
    do {                                \
        ev_status tried = (call);       \
        if (tried != EV_OK) return tried; \
    } while (0)

enum { HAS_DIM_ORDER = 1, IN_BLOB = 2 };
enum { BYTES_IN_BLOB = 0x8E };
enum { VERSION = 2 };
enum { RECORD, INDEX, METADATA, FIRST_SKIPPABLE = 128 };
enum { COMPRESSED_VALUE = 1 }; /* the one flag that a reader must understand */
enum { SKIPPABLE_MARK = 2 };   /* in an index, beside EV_METADATA_MARK */
enum { ALIGNMENT = 64, CRC_SIZE = 4, OFFSET_SIZE = 8, BLOB_ENTRY_SIZE = 17, BLOB_THRESHOLD = 4096 };

#define MAGIC "\x89" "EVF"
#define NO_BLOB SIZE_MAX
#define CHECKED_PIECE ((uint32_t)1 << 16)

static inline uint32_t load32(const uint8_t *at) {
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline uint64_t load64(const uint8_t *at) { return load32(at) | (uint64_t)load32(at + 4) << 32; }

static inline void store(uint8_t *at, uint64_t number, size_t size) {
    for (size_t index = 0; index < size; index++, number >>= 8) at[index] = (uint8_t)number;
}

static inline uint64_t aligned(uint64_t size) { return (size + ALIGNMENT - 1) & ~(uint64_t)(ALIGNMENT - 1); }

/* B4: how many CRCs follow a blob of this size. */
static inline uint64_t count_of_pieces(uint64_t size, bool in_pieces) {
    return in_pieces && size ? (size - 1) / CHECKED_PIECE + 1 : 1;
}

/* The fields that close a frame. */
static inline size_t ending_size(unsigned version, unsigned kind) {
    return kind != INDEX ? CRC_SIZE : OFFSET_SIZE + CRC_SIZE + (version > 1 ? CRC_SIZE : 0u);
}

static inline bool is_dict(unsigned tag) { return tag == EV_DICT_STRING_KEY || tag == EV_DICT_INT_KEY; }

/* Whether values follow that are inside this one. */
static inline bool is_container(unsigned tag) {
    return tag == EV_TUPLE || tag == EV_NAMED || (tag >= EV_TENSOR_LIST && tag <= EV_DICT_INT_KEY);
}

/* Level 0 is a list of the one outermost value. */
static inline void start_nesting(ev_nesting *nesting, ev_tag around) {
    nesting->depth = 0;
    nesting->left[0] = 1;
    nesting->tags[0] = (uint8_t)around;
}

/* Count one value, with `count` more inside it. */
static inline ev_status nest(ev_nesting *nesting, ev_tag tag, size_t count) {
    REQUIRE(!is_container(tag) || tag == EV_TENSOR_LIST || nesting->depth < EV_MAX_DEPTH, EV_LIMIT); /* V7 */
    nesting->left[nesting->depth]--;
    if (is_container(tag)) {
        nesting->left[++nesting->depth] = count;
        nesting->tags[nesting->depth] = (uint8_t)tag;
    }
    while (nesting->depth && !nesting->left[nesting->depth]) nesting->depth--;
    return EV_OK;
}

bool ev_is_zero(const uint8_t *bytes, size_t size);
bool ev_is_utf8(const uint8_t *text, size_t size);
bool ev_is_permutation(const uint8_t *order, unsigned rank);
ev_status ev_data_size(const ev_tensor *tensor, uint64_t *size);

/* A cursor over the value at `at`, which lies in the same bytes as `from`. They may be one cursor. */
void ev_branch(const ev_cursor *from, const uint8_t *at, ev_tag around, ev_cursor *cursor);

/* Set a cursor whose `blobs` are filled in, and hold its value to every rule. */
ev_status ev_open_checked(ev_cursor *cursor, const uint8_t *bytes, size_t size, const ev_scratch *scratch);

void ev_put(ev_sink *sink, const void *bytes, size_t size);
void ev_put_number(ev_sink *sink, uint64_t number, size_t size);
void ev_put_zeros(ev_sink *sink, size_t count);
void ev_put_masked(ev_sink *sink, const uint8_t *bytes, size_t size, uint8_t mask);
ev_status ev_sink_status(const ev_sink *sink);

#endif
