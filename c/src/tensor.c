/* How a tensor lies in memory. */
#include "internal.h"

size_t ev_element_size(unsigned dtype) {
    switch (dtype) {
    case EV_UINT8: case EV_INT8: case EV_BOOL8: case EV_UINT2: case EV_UINT4: case EV_INT2: case EV_INT4:
    case EV_FLOAT8_E5M2: case EV_FLOAT8_E4M3FN: case EV_FLOAT8_E5M2FNUZ: case EV_FLOAT8_E4M3FNUZ:
    case EV_FLOAT8_E8M0FNU: case EV_FLOAT8_E3M4: case EV_FLOAT8_E4M3: case EV_FLOAT8_E4M3B11FNUZ:
    case EV_FLOAT4_E2M1FN_X2: case EV_FLOAT4_E2M1FN: case EV_FLOAT6_E2M3FN: case EV_FLOAT6_E3M2FN: return 1;
    case EV_INT16: case EV_UINT16: case EV_FLOAT16: case EV_BFLOAT16: return 2;
    case EV_INT32: case EV_UINT32: case EV_FLOAT32: case EV_COMPLEX32: return 4;
    case EV_INT64: case EV_UINT64: case EV_FLOAT64: case EV_COMPLEX64: return 8;
    case EV_COMPLEX128: return 16;
    default: return 0;
    }
}

bool ev_is_permutation(const uint8_t *order, unsigned rank) {
    uint64_t seen = 0;
    for (unsigned at = 0; at < rank; at++) {
        REQUIRE(order[at] < rank, false);
        REQUIRE(!(seen >> order[at] & 1), false);
        seen |= (uint64_t)1 << order[at];
    }
    return true;
}

ev_status ev_data_size(const ev_tensor *tensor, uint64_t *size) {
    uint64_t product = ev_element_size(tensor->dtype);
    bool is_empty = false;
    for (unsigned axis = 0; axis < tensor->rank; axis++) {
        uint64_t dim = tensor->dims[axis] ? (uint64_t)tensor->dims[axis] : 1;
        REQUIRE((product | dim) >> 31 == 0 || dim <= INT64_MAX / product, EV_INVALID); /* T3 */
        product *= dim;
        is_empty |= !tensor->dims[axis];
    }
    *size = is_empty ? 0 : product;
    return EV_OK;
}

static unsigned axis_at(const uint8_t *order, unsigned place) { return order ? order[place] : place; }

ev_status ev_make_tensor(ev_tensor *tensor, ev_dtype dtype, unsigned rank, const int64_t *dims,
                         const uint8_t *order, const void *data) {
    uint64_t size;
    if (!ev_element_size(dtype)) return EV_UNSUPPORTED;
    if (rank > EV_MAX_RANK) return EV_LIMIT;
    if (order && !ev_is_permutation(order, rank)) return EV_INVALID;
    tensor->dtype = dtype;
    tensor->rank = rank;
    tensor->data = data;
    for (unsigned axis = 0; axis < rank; axis++) {
        tensor->dims[axis] = dims[axis];
        tensor->order[axis] = (uint8_t)axis_at(order, axis);
    }
    TRY(ev_data_size(tensor, &size));
    tensor->size = (size_t)size;
    return tensor->size == size ? EV_OK : EV_LIMIT;
}

bool ev_has_order(const ev_tensor *tensor, const uint8_t *order) {
    if (order && !ev_is_permutation(order, tensor->rank)) return false;
    for (unsigned place = 0, own = 0; place < tensor->rank && tensor->size; place++) {
        if (tensor->dims[axis_at(order, place)] == 1) continue;
        while (tensor->dims[tensor->order[own]] == 1) own++;
        if (tensor->order[own++] != axis_at(order, place)) return false;
    }
    return true;
}

/* With a constant size, a compiler makes one move of each `memcpy`. */
static inline void gather(uint8_t *out, const uint8_t *in, size_t count, size_t stride, size_t size) {
    for (size_t at = 0; at < count; at++) memcpy(out + at * size, in + at * stride, size);
}

static void copy_row(uint8_t *out, const uint8_t *in, size_t count, size_t stride, size_t size) {
    switch (size) {
    case 1: gather(out, in, count, stride, 1); break;
    case 2: gather(out, in, count, stride, 2); break;
    case 4: gather(out, in, count, stride, 4); break;
    default: gather(out, in, count, stride, size);
    }
}

static void reorder(const ev_tensor *tensor, const uint8_t *order, uint8_t *out) {
    size_t strides[EV_MAX_RANK], index[EV_MAX_RANK] = {0}, size = ev_element_size(tensor->dtype), from = 0;
    for (size_t place = tensor->rank, step = size; place--; step *= (size_t)tensor->dims[tensor->order[place]])
        strides[tensor->order[place]] = step;
    unsigned inner = axis_at(order, tensor->rank - 1);
    for (size_t done = 0, row = (size_t)tensor->dims[inner]; done < tensor->size; done += row * size) {
        copy_row(out + done, (const uint8_t *)tensor->data + from, row, strides[inner], size);
        for (unsigned place = tensor->rank - 1; place--;) { /* as an odometer counts */
            unsigned axis = axis_at(order, place);
            from += strides[axis];
            if (++index[axis] < (size_t)tensor->dims[axis]) break;
            from -= strides[axis] * index[axis];
            index[axis] = 0;
        }
    }
}

ev_status ev_copy_tensor(const ev_tensor *tensor, const uint8_t *order, void *out, size_t capacity) {
    if (order && !ev_is_permutation(order, tensor->rank)) return EV_INVALID;
    if (capacity < tensor->size) return EV_NO_ROOM;
    if (!ev_has_order(tensor, order))
        reorder(tensor, order, out);
    else if (tensor->size)
        memcpy(out, tensor->data, tensor->size);
    return EV_OK;
}

void ev_swap_bytes(ev_dtype dtype, void *data, size_t size) {
    const uint16_t one = 1;
    size_t width = ev_element_size(dtype) >> (dtype >= EV_COMPLEX32 && dtype <= EV_COMPLEX128);
    if (*(const uint8_t *)&one || width < 2) return;
    for (uint8_t *number = data; size >= width; number += width, size -= width) {
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            uint8_t byte = number[low];
            number[low] = number[high];
            number[high] = byte;
        }
    }
}
