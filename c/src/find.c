/* Looking up a key or an index. */
#include "internal.h"

static bool has_key(const ev_item *item, const char *key) {
    size_t at = 0;
    if (item->key_tag != EV_STRING) return false;
    while (at < item->key.size && key[at] && (uint8_t)key[at] == item->key.data[at]) at++;
    return at == item->key.size && !key[at];
}

static bool has_number(const ev_item *item, size_t index, int64_t number) {
    return item->key_tag == EV_INT ? item->int_key == number : item->key_tag == EV_NONE && (uint64_t)number == index;
}

static ev_status find(ev_cursor cursor, const char *key, int64_t number, ev_cursor *found) {
    ev_item item;
    do TRY(ev_next(&cursor, &item));
    while (item.tag == EV_NAMED);
    ev_tag around = item.tag;
    for (size_t index = 0, count = is_container(around) ? item.count : 0; index < count; index++) {
        TRY(ev_next(&cursor, &item));
        if (key ? has_key(&item, key) : has_number(&item, index, number)) {
            ev_branch(&cursor, item.start, around == EV_TENSOR_LIST ? around : EV_LIST, found);
            return EV_OK;
        }
        TRY(ev_skip(&cursor, &item));
    }
    return EV_NOT_FOUND;
}

ev_status ev_find(const ev_cursor *cursor, const char *key, ev_cursor *found) {
    return find(*cursor, key, 0, found);
}

ev_status ev_find_int(const ev_cursor *cursor, int64_t key_or_index, ev_cursor *found) {
    return find(*cursor, NULL, key_or_index, found);
}
