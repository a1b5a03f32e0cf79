/* What the vectors do not reach. It is also compiled as C++. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "evalue.h"

#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), exit(1)))

static uint8_t bytes[1 << 17], other[1 << 17];
static ev_writer writer;
static ev_cursor root, found;
static ev_item item;

static void begin(void) { ev_begin_value(&writer, ev_to_buffer(bytes, sizeof bytes)); }

static ev_status reopen(const ev_scratch *scratch) {
    CHECK(ev_end_value(&writer) == EV_OK);
    return ev_open_value(&root, bytes, (size_t)writer.sink.size, scratch);
}

static uint32_t crc_bit_by_bit(const uint8_t *at, size_t size) {
    uint32_t state = 0xFFFFFFFF;
    for (size_t bit = 0; bit < 8 * size; bit++)
        state = state >> 1 ^ ((state ^ (uint32_t)at[bit / 8] >> bit % 8) & 1 ? 0xEDB88320 : 0);
    return ~state;
}

static void test_checksums_of_every_length_and_alignment(void) {
    CHECK(ev_crc32(0, "123456789", 9) == 0xCBF43926);
    for (size_t at = 0; at < 400; at++) bytes[at] = (uint8_t)(at * at + 7 * at);
    for (size_t size = 0; size < 380; size++) {
        const uint8_t *start = bytes + size % 17;
        CHECK(ev_crc32(ev_crc32(0, start, size / 9), start + size / 9, size - size / 9) == crc_bit_by_bit(start, size));
    }
}

static void test_finding(void) {
    const int64_t dims[] = {1}, ints[] = {-1, 300};
    const double doubles[] = {1.5};
    const bool bools[] = {false, true};
    ev_tensor tensor;
    CHECK(ev_make_tensor(&tensor, EV_UINT8, 1, dims, NULL, "x") == EV_OK);
    begin(), ev_write_name(&writer, "n", 1), ev_write_container(&writer, EV_DICT_STRING_KEY, 3);
    ev_write_key(&writer, "ab", 2), ev_write_container(&writer, EV_TUPLE, 3);
    ev_write_ints(&writer, ints, 2), ev_write_doubles(&writer, doubles, 1), ev_write_bools(&writer, bools, 2);
    ev_write_key(&writer, "a\0", 2), ev_write_none(&writer);
    ev_write_key(&writer, "a", 1), ev_write_container(&writer, EV_DICT_INT_KEY, 1), ev_write_int_key(&writer, -5);
    ev_write_container(&writer, EV_TENSOR_LIST, 1), ev_write_tensor(&writer, &tensor);
    CHECK(reopen(NULL) == EV_OK);
    CHECK(ev_find(&root, "abc", &found) == EV_NOT_FOUND && ev_find_int(&root, 0, &found) == EV_NOT_FOUND);
    CHECK(!ev_find(&root, "a", &found) && !ev_find_int(&found, -5, &found) && !ev_find_int(&found, 0, &found));
    CHECK(!ev_next(&found, &item) && *(const char *)item.tensor.data == 'x' && ev_next(&found, &item) == EV_END);
    CHECK(!ev_find(&root, "ab", &found) && ev_find_int(&found, 3, &found) == EV_NOT_FOUND && !ev_next(&found, &item));
    CHECK(!ev_next(&found, &item) && ev_int_at(&item, 0) == -1 && ev_int_at(&item, 1) == 300);
    CHECK(!ev_next(&found, &item) && ev_double_at(&item, 0) == 1.5);
    CHECK(!ev_next(&found, &item) && ev_int_at(&item, 1) == 1);
}

static void test_a_repeated_key_is_found_with_any_scratch(void) {
    static const uint8_t *slots[5000];
    for (size_t count = 0; count <= 5000; count = count * 7 + 2) {
        const ev_scratch scratch = {slots, count};
        for (int64_t repeated = 0; repeated < 300; repeated += 23) { /* the last, 299, is no repeat */
            begin(), ev_write_container(&writer, EV_DICT_INT_KEY, 300);
            for (int64_t key = 0; key < 300; key++)
                ev_write_int_key(&writer, key < 299 ? key : repeated), ev_write_none(&writer);
            CHECK(reopen(&scratch) == (repeated == 299 ? EV_OK : EV_INVALID));
        }
    }
    begin(), ev_write_string(&writer, "", 0), bytes[0] = 99;
    CHECK(reopen(NULL) == EV_UNSUPPORTED && ev_next(&root, &item) == EV_UNSUPPORTED);
}

static void test_reordering(void) {
    const int64_t dims[] = {1, 2, 1, 3}, negative[] = {-1};
    const uint8_t last[] = {0, 2, 3, 1}, same[] = {3, 0, 1, 2}, twice[] = {0, 0, 1, 2};
    const int16_t elements[] = {0, 1, 2, 3, 4, 5}, expected[] = {0, 3, 1, 4, 2, 5};
    ev_tensor tensor;
    CHECK(ev_make_tensor(&tensor, EV_INT16, 1, negative, NULL, elements) == EV_INVALID);
    CHECK(ev_make_tensor(&tensor, EV_INT16, 4, dims, NULL, elements) == EV_OK && !ev_has_order(&tensor, last));
    CHECK(ev_copy_tensor(&tensor, last, other, 11) == EV_NO_ROOM &&
          ev_copy_tensor(&tensor, twice, other, 12) == EV_INVALID);
    CHECK(ev_copy_tensor(&tensor, last, other, 12) == EV_OK && !memcmp(other, expected, 12));
    CHECK(ev_make_tensor(&tensor, EV_INT16, 4, dims, last, other) == EV_OK && ev_has_order(&tensor, same));
    ev_swap_bytes(EV_INT16, other, 12);
    CHECK(other[2] == 3 && other[3] == 0);
}

static bool refuse(void *calls, const void *data, size_t size) { return ++*(int *)calls && data && !size; }

static void test_a_writer_refuses_what_would_be_invalid(void) {
    int calls = 0;
    begin(), ev_write_container(&writer, EV_LIST, 2), ev_write_none(&writer);
    CHECK(ev_end_value(&writer) == EV_MISUSE);
    begin(), ev_write_none(&writer);
    CHECK(ev_write_none(&writer) == EV_MISUSE);
    begin(), ev_write_container(&writer, EV_DICT_INT_KEY, 1);
    CHECK(ev_write_int(&writer, 1) == EV_MISUSE);
    begin(), ev_write_container(&writer, EV_TENSOR_LIST, 1);
    CHECK(ev_write_bool(&writer, true) == EV_MISUSE);
    begin(), ev_write_string(&writer, "\xff", 1);
    CHECK(ev_end_value(&writer) == EV_INVALID);
    begin();
    for (int depth = 0; depth < 65; depth++) CHECK(ev_write_name(&writer, "", 0) == (depth < 64 ? EV_OK : EV_LIMIT));
    ev_begin_value(&writer, ev_to_buffer(bytes, 3)), ev_write_bytes(&writer, "hello", 5);
    CHECK(ev_end_value(&writer) == EV_NO_ROOM && writer.sink.size == 7);
    ev_begin_value(&writer, ev_to_callback(refuse, &calls)), ev_write_double(&writer, 1);
    CHECK(ev_end_value(&writer) == EV_WRITE_FAILED && calls == 1);
}

static void test_records(void) {
    static uint8_t value[64], data[4096] = {7};
    const int64_t dims[] = {4096};
    ev_sink out = ev_to_buffer(bytes, sizeof bytes);
    ev_tensor tensor;
    ev_blob blob;
    ev_file file;
    uint64_t size;
    ev_make_tensor(&tensor, EV_UINT8, 1, dims, NULL, data);
    for (size_t attempt = 0; attempt < 3; attempt++) {
        ev_begin_record(&writer, value, sizeof value, &blob, attempt > 0), ev_write_container(&writer, EV_TUPLE, 2);
        ev_write_tensor(&writer, &tensor), ev_write_tensor(&writer, &tensor);
        CHECK(ev_end_record(&writer, &out) == (attempt ? EV_OK : EV_NO_ROOM));
    }
    CHECK(ev_frame_size(bytes, &size) == EV_OK && size == 128 + 4096 + 64 && out.size == 2 * size);
    CHECK(ev_open_record(&root, bytes, (size_t)size + 1, NULL) == EV_INVALID);
    CHECK(!ev_open_record(&root, bytes, (size_t)size, NULL) && !ev_find_int(&root, 1, &found) &&
          !ev_next(&found, &item));
    CHECK(item.tensor.data == bytes + 128 && bytes[128]-- == 7);
    ev_open_file(&file, bytes, (size_t)out.size);
    CHECK(ev_next_record(&file, &root, NULL) == EV_CHECKSUM && ev_next(&root, &item) == EV_CHECKSUM);
    CHECK(ev_next_record(&file, &root, NULL) == EV_OK && ev_next_record(&file, &root, NULL) == EV_END &&
          !file.is_finished);
}

static void test_metadata_and_the_index(void) {
    static uint8_t value[64];
    ev_sink out = ev_to_buffer(bytes, sizeof bytes), another = ev_to_buffer(other, sizeof other);
    ev_file file;
    ev_begin_value(&writer, ev_to_buffer(value, sizeof value)), ev_write_int(&writer, 1);
    CHECK(ev_end_metadata(&writer, &out) == EV_MISUSE && out.size == 0);
    ev_begin_value(&writer, ev_to_buffer(value, sizeof value)), ev_write_container(&writer, EV_DICT_STRING_KEY, 1);
    ev_write_key(&writer, "step", 4), ev_write_int(&writer, 7);
    CHECK(ev_end_metadata(&writer, &out) == EV_OK);
    const int64_t entry = (int64_t)out.size + EV_METADATA_MARK;
    CHECK(ev_write_index(&another, &entry, 1) == EV_MISUSE && ev_write_index(&out, &entry, 1) == EV_OK);
    ev_open_file(&file, bytes, (size_t)out.size);
    CHECK(!ev_next_metadata(&file, &root, NULL) && !ev_find(&root, "step", &found) && !ev_next(&found, &item));
    CHECK(item.integer == 7 && ev_next_metadata(&file, &root, NULL) == EV_END && file.is_finished);
}

int main(void) {
    test_checksums_of_every_length_and_alignment();
    test_finding();
    test_a_repeated_key_is_found_with_any_scratch();
    test_reordering();
    test_a_writer_refuses_what_would_be_invalid();
    test_records();
    test_metadata_and_the_index();
    return 0;
}
