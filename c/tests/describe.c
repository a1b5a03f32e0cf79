/* What the library makes of some bytes, as JSON: the vectors' form of the value, and the bytes written again.
 * Dtypes are given by code, and a Named stays one. */
#include "describe.h"

#include <inttypes.h>
#include <string.h>

#include "../examples/copying.h"

static bool to_hex(void *out, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at++) fprintf(out, "%02x", ((const uint8_t *)bytes)[at]);
    return true;
}

static bool to_nowhere(void *context, const void *bytes, size_t size) { return !context && bytes && size; }

static void print_text(FILE *out, ev_bytes text) {
    fputc('"', out);
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        byte < ' ' || byte == '"' || byte == '\\' ? fprintf(out, "\\u%04x", byte) : fputc(byte, out);
    }
    fputc('"', out);
}

static void print_int(FILE *out, int64_t number) { fprintf(out, "{\"int\":\"%" PRId64 "\"}", number); }

static void print_bool(FILE *out, int64_t truth) { fprintf(out, "{\"bool\":%s}", truth ? "true" : "false"); }

static void print_string(FILE *out, ev_bytes text) {
    fputs("{\"string\":", out), print_text(out, text), fputc('}', out);
}

static void print_double(FILE *out, double number) {
    ev_swap_bytes(EV_FLOAT64, &number, 8);
    fputs("{\"double\":\"", out), to_hex(out, &number, 8), fputs("\"}", out);
}

static void print_tensor(FILE *out, const ev_tensor *tensor) {
    void *elements = malloc(tensor->size + !tensor->size);
    if (ev_copy_tensor(tensor, NULL, elements, tensor->size) != EV_OK) abort();
    fprintf(out, "{\"tensor\":{\"dtype\":%d,\"shape\":[", tensor->dtype);
    for (unsigned at = 0; at < tensor->rank; at++) fprintf(out, "%s%" PRId64, at ? "," : "", tensor->dims[at]);
    fputs(ev_has_order(tensor, NULL) ? "],\"order\":null" : "],\"order\":[", out);
    for (unsigned at = 0; at < tensor->rank && !ev_has_order(tensor, NULL); at++)
        fprintf(out, "%d%c", tensor->order[at], at + 1 < tensor->rank ? ',' : ']');
    fputs(",\"data\":\"", out), to_hex(out, elements, tensor->size), fputs("\"}}", out);
    free(elements);
}

static void print_value(FILE *out, ev_cursor *cursor);

static void print_items(FILE *out, ev_cursor *cursor, const ev_item *item) {
    bool is_dict = item->tag == EV_DICT_STRING_KEY || item->tag == EV_DICT_INT_KEY;
    fprintf(out, "{\"%s\":[", is_dict ? "dict" : item->tag == EV_TUPLE ? "tuple" : "list");
    for (size_t at = 0; at < item->count; at++) {
        fputs(at ? "," : "", out);
        switch (item->tag) {
        case EV_BOOL_LIST: print_bool(out, ev_int_at(item, at)); break;
        case EV_INT_LIST: print_int(out, ev_int_at(item, at)); break;
        case EV_DOUBLE_LIST: print_double(out, ev_double_at(item, at)); break;
        default: print_value(out, cursor);
        }
    }
    fputs("]}", out);
}

static void print_value(FILE *out, ev_cursor *cursor) {
    ev_item item;
    if (ev_next(cursor, &item) != EV_OK) abort();
    if (item.key_tag != EV_NONE) {
        fputc('[', out);
        item.key_tag == EV_INT ? print_int(out, item.int_key) : print_string(out, item.key);
        fputc(',', out);
    }
    switch (item.tag) {
    case EV_NONE: fputs("{\"none\":null}", out); break;
    case EV_TENSOR: print_tensor(out, &item.tensor); break;
    case EV_STRING: print_string(out, item.bytes); break;
    case EV_DOUBLE: print_double(out, item.real); break;
    case EV_INT: print_int(out, item.integer); break;
    case EV_BOOL: print_bool(out, item.integer); break;
    case EV_BYTES: fputs("{\"bytes\":\"", out), to_hex(out, item.bytes.data, item.bytes.size), fputs("\"}", out); break;
    case EV_NAMED:
        fputs("{\"named\":{\"name\":", out), print_text(out, item.bytes), fputs(",\"value\":", out);
        print_value(out, cursor), fputs("}}", out);
        break;
    default: print_items(out, cursor, &item);
    }
    fputs(item.key_tag != EV_NONE ? "]" : "", out);
}

static ev_status describe_value(FILE *out, const uint8_t *bytes, size_t size) {
    ev_cursor cursor;
    ev_writer writer;
    ev_sink hex = ev_to_callback(to_hex, out);
    bool is_frame = size >= 4 && !memcmp(bytes, "\x89" "EVF", 4);
    if ((is_frame ? ev_open_record : ev_open_value)(&cursor, bytes, size, NULL) != EV_OK) return cursor.status;
    fputs("{\"rewritten\":\"", out);
    ev_begin_value(&writer, hex);
    if ((is_frame ? copy_record(&cursor, &hex) : copy_items(cursor, &writer)) != EV_OK) abort();
    fputs("\",\"expected\":", out), print_value(out, &cursor), fputs("}", out);
    return EV_OK;
}

static ev_status describe_file(FILE *out, const uint8_t *bytes, size_t size) {
    ev_file file;
    ev_cursor cursor;
    ev_sink trial = ev_to_callback(to_nowhere, NULL), hex = ev_to_callback(to_hex, out);
    ev_open_file(&file, bytes, size);
    ev_status status = copy_file(&file, NULL, &trial);
    if (status != EV_OK) return status;
    fprintf(out, "{\"finished\":%s,\"rewritten\":\"", file.is_finished ? "true" : "false");
    ev_open_file(&file, bytes, size), copy_file(&file, NULL, &hex);
    fputs("\",\"metadata\":[", out);
    ev_open_file(&file, bytes, size);
    for (size_t number = 0; ev_next_metadata(&file, &cursor, NULL) == EV_OK; number++)
        fputs(number ? "," : "", out), print_value(out, &cursor);
    fputs("],\"expected\":{\"list\":[", out);
    ev_open_file(&file, bytes, size);
    for (size_t number = 0; ev_next_record(&file, &cursor, NULL) == EV_OK; number++)
        fputs(number ? "," : "", out), print_value(out, &cursor);
    fputs("]}}", out);
    return EV_OK;
}

void describe(FILE *out, bool is_file, const uint8_t *bytes, size_t size) {
    static const char *const KINDS[] = {"truncated", "checksum", "limit", "unsupported", "invalid"};
    uint8_t *exact = memcpy(malloc(size + !size), bytes, size); /* so that ASan sees a read past the end */
    ev_status status = (is_file ? describe_file : describe_value)(out, exact, size);
    if (status == EV_END || status > EV_INVALID) abort();
    if (status != EV_OK) fprintf(out, "{\"error\":\"%s\"}", KINDS[status - EV_TRUNCATED]);
    free(exact);
}

char *described(bool is_file, const uint8_t *bytes, size_t size) {
    static char *text;
    size_t length;
    free(text);
    FILE *out = open_memstream(&text, &length);
    describe(out, is_file, bytes, size);
    fclose(out);
    return text;
}
