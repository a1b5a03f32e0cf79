/* Puts a frame around a value. */
#include "internal.h"

/* After its header, a frame is a row of parts: the value with the blob table, then each blob. */
typedef struct {
    ev_sink *out;
    ev_sink part; /* sums what passes through it on the way to `out` */
    unsigned kind;
    uint64_t start;
    uint32_t crc, closing;
} frame_writer;

static bool sum(void *context, const void *bytes, size_t size) {
    frame_writer *frame = context;
    frame->crc = ev_crc32(frame->crc, bytes, size);
    return true;
}

static bool sum_and_put(void *context, const void *bytes, size_t size) {
    ev_put(((frame_writer *)context)->out, bytes, size);
    return sum(context, bytes, size);
}

/* Write the sum so far, and add that field to another. */
static void put_crc(frame_writer *frame, uint32_t *outer) {
    uint8_t field[CRC_SIZE];
    store(field, frame->crc, CRC_SIZE);
    ev_put(frame->out, field, CRC_SIZE);
    *outer = ev_crc32(*outer, field, CRC_SIZE);
    frame->crc = 0;
}

/* `size` is the frame's, but for its last padding and the fields after that. */
static void begin_frame(frame_writer *frame, ev_sink *out, unsigned kind, uint64_t size, uint64_t value_size,
                        size_t blob_count) {
    *frame = (frame_writer){out, ev_to_callback(sum_and_put, frame), kind, out->size, 0, 0};
    ev_put(&frame->part, MAGIC, 4);
    ev_put_number(&frame->part, VERSION | kind << 8, 4);
    ev_put_number(&frame->part, aligned(size + ending_size(VERSION, kind)), 8);
    ev_put_number(&frame->part, value_size, 8);
    ev_put_number(&frame->part, blob_count, 4);
    put_crc(frame, &frame->closing);
}

static void pad(frame_writer *frame, size_t leaving) {
    ev_put_zeros(frame->out, (size_t)((frame->start - frame->out->size - leaving) % ALIGNMENT));
}

static ev_status end_frame(frame_writer *frame) {
    ev_sink *out = frame->out;
    pad(frame, ending_size(VERSION, frame->kind));
    frame->crc = frame->closing;
    if (frame->kind == INDEX) {
        ev_put_number(&frame->part, out->binding, CRC_SIZE);
        ev_put_number(&frame->part, frame->start, OFFSET_SIZE);
    }
    put_crc(frame, &out->binding);
    out->frames++;
    if (frame->kind == INDEX) out->frames = out->binding = 0;
    return ev_sink_status(out);
}

/* With no heap to keep its pieces' CRCs in, the blob is read a second time for them. */
static void put_blob(frame_writer *frame, const ev_blob *blob) {
    ev_sink summing = ev_to_callback(sum, frame);
    pad(frame, 0);
    ev_put_masked(frame->out, blob->data, blob->size, blob->mask);
    for (size_t at = 0, size; at < blob->size; at += size) {
        size = blob->size - at < CHECKED_PIECE ? blob->size - at : CHECKED_PIECE;
        ev_put_masked(&summing, blob->data + at, size, blob->mask);
        put_crc(frame, &frame->closing);
    }
}

static ev_status put_frame(const ev_writer *writer, unsigned kind, ev_sink *out) {
    frame_writer frame;
    const ev_blob *blobs = writer->blobs;
    size_t count = writer->blob_count;
    uint64_t size = EV_HEADER_SIZE + writer->sink.size + (uint64_t)count * BLOB_ENTRY_SIZE + CRC_SIZE;
    for (size_t number = 0; number < count; number++)
        size = aligned(size) + blobs[number].size + CRC_SIZE * count_of_pieces(blobs[number].size, true);
    begin_frame(&frame, out, kind, size, writer->sink.size, count);
    ev_put(&frame.part, writer->sink.buffer, (size_t)writer->sink.size);
    for (size_t number = 0; number < count; number++) {
        ev_put_zeros(&frame.part, 1); /* no codec */
        ev_put_number(&frame.part, blobs[number].size, 8);
        ev_put_number(&frame.part, blobs[number].size, 8);
    }
    put_crc(&frame, &frame.closing);
    for (size_t number = 0; number < count; number++) put_blob(&frame, &blobs[number]);
    return end_frame(&frame);
}

void ev_begin_record(ev_writer *writer, void *buffer, size_t capacity, ev_blob *blobs, size_t most_blobs) {
    ev_begin_value(writer, ev_to_buffer(buffer, capacity));
    writer->is_record = true;
    writer->blobs = blobs;
    writer->most_blobs = most_blobs;
}

ev_status ev_end_record(ev_writer *writer, ev_sink *out) {
    TRY(writer->is_record ? ev_end_value(writer) : EV_MISUSE);
    return put_frame(writer, RECORD, out);
}

ev_status ev_end_metadata(ev_writer *writer, ev_sink *out) {
    TRY(writer->is_record || writer->sink.callback ? EV_MISUSE : ev_end_value(writer));
    return writer->sink.buffer[0] == EV_DICT_STRING_KEY ? put_frame(writer, METADATA, out) : EV_MISUSE;
}

ev_status ev_write_index(ev_sink *out, const int64_t *sizes, size_t count) {
    frame_writer frame;
    ev_writer writer;
    if (count != out->frames) return EV_MISUSE;
    ev_begin_value(&writer, ev_to_buffer(NULL, 0)); /* only to measure it */
    ev_write_ints(&writer, sizes, count);
    begin_frame(&frame, out, INDEX, EV_HEADER_SIZE + writer.sink.size + CRC_SIZE, writer.sink.size, 0);
    ev_begin_value(&writer, frame.part);
    ev_write_ints(&writer, sizes, count);
    put_crc(&frame, &frame.closing);
    return end_frame(&frame);
}
