/* Reads and writes the .ev format, at its basic level: no zstd, and Named values pass through unchecked.
 *
 * Nothing here allocates, and nothing is shared between calls, so any number of threads may each use
 * their own structs. What a reader gives are views into your bytes, which must outlive them and not change.
 * Fields that are not described are private.
 */
#ifndef EVALUE_H
#define EVALUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Lower these to save stack, for the library and its callers alike. Larger values are then EV_LIMIT. */
#ifndef EV_MAX_RANK
#define EV_MAX_RANK 64
#endif
#ifndef EV_MAX_DEPTH
#define EV_MAX_DEPTH 64
#endif

#define EV_HEADER_SIZE 32

typedef enum {
    EV_OK,
    EV_END,         /* there is no further item or record */
    EV_TRUNCATED,   /* these five are the specification's kinds of refusal */
    EV_CHECKSUM,
    EV_LIMIT,
    EV_UNSUPPORTED,
    EV_INVALID,
    EV_NOT_FOUND,   /* no such key or index */
    EV_NO_ROOM,     /* a buffer of yours is too small */
    EV_MISUSE,      /* the calls to a writer do not make up one value */
    EV_WRITE_FAILED /* your callback returned false */
} ev_status;

/* A few words for a status, such as "a checksum does not match". */
const char *ev_status_text(ev_status status);

typedef enum {
    EV_NONE, EV_TENSOR, EV_STRING, EV_DOUBLE, EV_INT, EV_BOOL, EV_TUPLE, EV_BOOL_LIST, EV_INT_LIST,
    EV_DOUBLE_LIST, EV_TENSOR_LIST, EV_LIST, EV_DICT_STRING_KEY, EV_DICT_INT_KEY, EV_BYTES, EV_NAMED
} ev_tag;

/* Codes below 128 are the ScalarType numbers of PyTorch and ExecuTorch. */
typedef enum {
    EV_UINT8, EV_INT8, EV_INT16, EV_INT32, EV_INT64, EV_FLOAT16, EV_FLOAT32, EV_FLOAT64,
    EV_COMPLEX32, EV_COMPLEX64, EV_COMPLEX128, EV_BOOL8, EV_BFLOAT16 = 15,
    EV_FLOAT8_E5M2 = 23, EV_FLOAT8_E4M3FN, EV_FLOAT8_E5M2FNUZ, EV_FLOAT8_E4M3FNUZ,
    EV_UINT16, EV_UINT32, EV_UINT64, EV_UINT2 = 31, EV_UINT4 = 33, EV_INT2 = 38, EV_INT4 = 40,
    EV_FLOAT8_E8M0FNU = 44, EV_FLOAT4_E2M1FN_X2, EV_FLOAT4_E2M1FN = 128, EV_FLOAT6_E2M3FN, EV_FLOAT6_E3M2FN,
    EV_FLOAT8_E3M4, EV_FLOAT8_E4M3, EV_FLOAT8_E4M3B11FNUZ
} ev_dtype;

/* The bytes of one element, or 0 for a code that the format lacks. */
size_t ev_element_size(unsigned dtype);

/* ---- Tensors ---- */

typedef struct {
    ev_dtype dtype;
    unsigned rank;
    int64_t dims[EV_MAX_RANK];  /* the logical shape */
    uint8_t order[EV_MAX_RANK]; /* the axes from outermost to innermost in memory: 0, 1, 2... is C order */
    const void *data;           /* little-endian; aligned for its dtype if your bytes are aligned to 16 */
    size_t size;                /* in bytes */
} ev_tensor;

/* Describe `data`, without copying it. Here and below, NULL as an `order` is C order. */
ev_status ev_make_tensor(ev_tensor *tensor, ev_dtype dtype, unsigned rank, const int64_t *dims,
                         const uint8_t *order, const void *data);

/* Whether the data lies as `order` says. Where a dim of size 1 stands makes no difference. */
bool ev_has_order(const ev_tensor *tensor, const uint8_t *order);

/* Copy the elements to `out`, which must not overlap them, so that they lie in `order`. */
ev_status ev_copy_tensor(const ev_tensor *tensor, const uint8_t *order, void *out, size_t capacity);

/* On a big-endian processor, turn elements from little-endian to native, or back. Otherwise do nothing. */
void ev_swap_bytes(ev_dtype dtype, void *data, size_t size);

/* ---- Reading values ---- */

typedef struct {
    const uint8_t *data; /* text is UTF-8, with no NUL at its end */
    size_t size;
} ev_bytes;

/* One value. Of a container it is only the start: the next `count` values at `depth + 1` are inside it. */
typedef struct {
    ev_tag tag;
    unsigned depth;
    ev_tag key_tag;   /* in a dict, EV_STRING or EV_INT; otherwise EV_NONE */
    ev_bytes key;
    int64_t int_key;
    size_t count;     /* of a tuple, list or dict; 1 for a Named */
    int64_t integer;  /* of an Int, or 0 or 1 for a Bool */
    double real;      /* of a Double */
    ev_bytes bytes;   /* of a String or Bytes; the name of a Named; the packed items of a list of numbers */
    ev_tensor tensor;

    ev_dtype packed_as;
    size_t blob;
    const uint8_t *entry, *start;
} ev_item;

typedef struct {
    unsigned depth;
    size_t left[EV_MAX_DEPTH + 2];
    uint8_t tags[EV_MAX_DEPTH + 2];
} ev_nesting;

typedef struct {
    const uint8_t *table, *current_at;
    size_t count, current;
    bool in_pieces;
} ev_blob_table;

/* A place in a value. It may be copied, to come back to that place. */
typedef struct {
    const uint8_t *start, *at, *end; /* after a refusal, `at` is near the fault */
    ev_blob_table blobs;
    ev_status status;
    bool is_checked;
    ev_nesting nesting;
} ev_cursor;

/* Optional memory for finding repeated keys. Without it, a dict of n keys is walked n / 32 times.
 * With four slots for each key, that is once. */
typedef struct {
    const uint8_t **slots;
    size_t count;
} ev_scratch;

/* Check a whole bare value, as `ev.dumps` gives it, and put the cursor before it. `scratch` may be NULL. */
ev_status ev_open_value(ev_cursor *cursor, const void *bytes, size_t size, const ev_scratch *scratch);

/* Read the next value, going into containers. A BoolList, IntList or DoubleList is one item. */
ev_status ev_next(ev_cursor *cursor, ev_item *item);

/* Go past what is left inside `item`. */
ev_status ev_skip(ev_cursor *cursor, const ev_item *item);

/* An item of a BoolList or IntList, or of a DoubleList. `index` must be below the count. */
int64_t ev_int_at(const ev_item *list, size_t index);
double ev_double_at(const ev_item *list, size_t index);

/* Look into the dict, tuple or list that `cursor` stands before, and give a cursor over one value in it.
 * The names around that container are passed over. `found` may be `cursor`, and changes only on success. */
ev_status ev_find(const ev_cursor *cursor, const char *key, ev_cursor *found);
ev_status ev_find_int(const ev_cursor *cursor, int64_t key_or_index, ev_cursor *found);

/* ---- Reading records ---- */

/* The size of a frame, from its first EV_HEADER_SIZE bytes: what to read from a socket for one message. */
ev_status ev_frame_size(const void *header, uint64_t *size);

/* Verify every checksum of the one record that `bytes` hold, check its value, and put the cursor before it.
 * That is a message, or what `ev.dumps` gives with `checksum=True`. */
ev_status ev_open_record(ev_cursor *cursor, const void *bytes, size_t size, const ev_scratch *scratch);

typedef struct {
    size_t offset;    /* of the next frame */
    bool is_finished; /* after EV_END: false if the writer is still at work, or died */

    const uint8_t *bytes;
    size_t size, unlisted;
} ev_file;

/* Start at the first record of a file that is in memory, or mapped. */
void ev_open_file(ev_file *file, const void *bytes, size_t size);

/* Open the next record, as `ev_open_record` does. With NULL as the cursor, only go past it.
 * A refusal that leaves `offset` as it was is final. After any other, the next record can be read. */
ev_status ev_next_record(ev_file *file, ev_cursor *cursor, const ev_scratch *scratch);

/* Open the next dict of metadata, going past any records. Where a later one has the same key, that wins.
 * To read the records too, use a copy of `file` for this. */
ev_status ev_next_metadata(ev_file *file, ev_cursor *cursor, const ev_scratch *scratch);

/* The CRC-32 of zlib. Pass 0, or the CRC of the bytes before these. */
uint32_t ev_crc32(uint32_t crc, const void *bytes, size_t size);

/* ---- Writing ---- */

/* Takes all of the bytes, or returns false. */
typedef bool (*ev_callback)(void *context, const void *bytes, size_t size);

typedef struct {
    uint64_t size; /* the bytes so far. It goes on counting in a full buffer, to say how large that must be. */

    uint8_t *buffer;
    size_t capacity;
    ev_callback callback;
    void *context;
    bool has_failed;
    size_t frames; /* since the last index */
    uint32_t binding;
} ev_sink;

ev_sink ev_to_buffer(void *buffer, size_t capacity);
ev_sink ev_to_callback(ev_callback callback, void *context);

/* A writer's note of one large tensor, or of large Bytes. */
typedef struct {
    const uint8_t *data;
    size_t size, head_at, head_size;
    uint8_t mask;
} ev_blob;

/* A writer keeps its first error, so it is enough to check the status of the call that ends it. */
typedef struct {
    ev_sink sink; /* `sink.size` is the size of the value */

    ev_blob *blobs;
    size_t blob_count, most_blobs;
    ev_status status;
    bool is_record, has_key;
    ev_nesting nesting;
} ev_writer;

/* Between these two, write one bare value. */
void ev_begin_value(ev_writer *writer, ev_sink sink);
ev_status ev_end_value(ev_writer *writer);

/* Between these two, write one value, which then goes to `out` as a record: a message, or part of a file.
 * The value is put together in `buffer`, but for its tensors of 4,096 bytes or more. Each of those takes
 * one of `blobs`, and is read only by `ev_end_record`. */
void ev_begin_record(ev_writer *writer, void *buffer, size_t capacity, ev_blob *blobs, size_t most_blobs);
ev_status ev_end_record(ev_writer *writer, ev_sink *out);

/* End a value that `ev_begin_value` has begun in a buffer, and write it to `out` as a file's metadata.
 * It must be a dict with string keys. Write it before the records. */
ev_status ev_end_metadata(ev_writer *writer, ev_sink *out);

#define EV_METADATA_MARK 1

/* Finish a file. `sizes` says how much `out->size` grew with each record since the last index; for metadata,
 * add EV_METADATA_MARK to that. The index binds those frames, so they must all have gone through this `out`. */
ev_status ev_write_index(ev_sink *out, const int64_t *sizes, size_t count);

ev_status ev_write_none(ev_writer *writer);
ev_status ev_write_bool(ev_writer *writer, bool value);
ev_status ev_write_int(ev_writer *writer, int64_t value);
ev_status ev_write_double(ev_writer *writer, double value);
ev_status ev_write_string(ev_writer *writer, const char *utf8, size_t size);
ev_status ev_write_bytes(ev_writer *writer, const void *bytes, size_t size);
ev_status ev_write_tensor(ev_writer *writer, const ev_tensor *tensor);
ev_status ev_write_bools(ev_writer *writer, const bool *items, size_t count);
ev_status ev_write_ints(ev_writer *writer, const int64_t *items, size_t count);
ev_status ev_write_doubles(ev_writer *writer, const double *items, size_t count);

/* As `ev_write_bytes`. But in a record, 4,096 bytes or more take one of its `blobs` as a tensor does, and are
 * read only by `ev_end_record`. Readers can then pass over them. */
ev_status ev_write_bytes_view(ev_writer *writer, const void *bytes, size_t size);

/* Start a Tuple, List, TensorList or dict, which the next `count` values fill. */
ev_status ev_write_container(ev_writer *writer, ev_tag tag, size_t count);

/* In a dict, call one of these before each value. It is up to you that no key comes twice. */
ev_status ev_write_key(ev_writer *writer, const char *utf8, size_t size);
ev_status ev_write_int_key(ev_writer *writer, int64_t key);

/* Put the next value under a name. */
ev_status ev_write_name(ev_writer *writer, const char *utf8, size_t size);

/* Write what `ev_next` gave, with its key. Bytes go as by `ev_write_bytes_view`. */
ev_status ev_write_item(ev_writer *writer, const ev_item *item);

#ifdef __cplusplus
}
#endif
#endif
