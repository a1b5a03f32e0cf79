/* Where written bytes go. */
#include "internal.h"

ev_sink ev_to_buffer(void *buffer, size_t capacity) {
    return (ev_sink){0, buffer, capacity, NULL, NULL, false, 0, 0};
}

ev_sink ev_to_callback(ev_callback callback, void *context) {
    return (ev_sink){0, NULL, 0, callback, context, false, 0, 0};
}

ev_status ev_sink_status(const ev_sink *sink) {
    return !sink->has_failed ? EV_OK : sink->callback ? EV_WRITE_FAILED : EV_NO_ROOM;
}

void ev_put(ev_sink *sink, const void *bytes, size_t size) {
    if (size && !sink->has_failed) {
        if (sink->callback)
            sink->has_failed = !sink->callback(sink->context, bytes, size);
        else if (size <= sink->capacity - sink->size)
            memcpy(sink->buffer + sink->size, bytes, size);
        else
            sink->has_failed = true;
    }
    sink->size += size;
}

void ev_put_number(ev_sink *sink, uint64_t number, size_t size) {
    uint8_t bytes[8];
    store(bytes, number, sizeof bytes);
    ev_put(sink, bytes, size);
}

/* Fewer than ALIGNMENT. */
void ev_put_zeros(ev_sink *sink, size_t count) {
    static const uint8_t ZEROS[ALIGNMENT] = {0};
    ev_put(sink, ZEROS, count);
}

/* W4 */
void ev_put_masked(ev_sink *sink, const uint8_t *bytes, size_t size, uint8_t mask) {
    uint8_t piece[64];
    if (mask == 0xFF) {
        ev_put(sink, bytes, size);
        return;
    }
    for (size_t count; size; bytes += count, size -= count) {
        count = size < sizeof piece ? size : sizeof piece;
        for (size_t at = 0; at < count; at++) piece[at] = bytes[at] & mask;
        ev_put(sink, piece, count);
    }
}
