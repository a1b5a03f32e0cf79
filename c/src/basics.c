/* The wording of a status, and the tests on bytes that readers and writers share. */
#include "internal.h"

const char *ev_status_text(ev_status status) {
    switch (status) {
    case EV_OK: return "no error";
    case EV_END: return "there is nothing more to read";
    case EV_TRUNCATED: return "the bytes are cut short";
    case EV_CHECKSUM: return "a checksum does not match";
    case EV_LIMIT: return "the value is nested too deep, or has too many dims";
    case EV_UNSUPPORTED: return "it is compressed, or was written by a newer version";
    case EV_INVALID: return "it breaks a rule of the .ev format";
    case EV_NOT_FOUND: return "there is no such key or index";
    case EV_NO_ROOM: return "a buffer is too small";
    case EV_MISUSE: return "the calls to the writer do not make up one value";
    case EV_WRITE_FAILED: return "the bytes could not be written";
    }
    return "an unknown status";
}

bool ev_is_zero(const uint8_t *bytes, size_t size) {
    return !size || (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

/* The size of the character at `text`, which is not ASCII, or 0 if it breaks G3. */
static size_t character_size(const uint8_t *text, size_t available) {
    static const uint32_t SMALLEST[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t size = text[0] >= 0xF0 ? 4 : text[0] >= 0xE0 ? 3 : 2;
    uint32_t code = text[0] & (0x7Fu >> size);
    REQUIRE(text[0] >= 0xC0 && text[0] < 0xF8, 0);
    REQUIRE(size <= available, 0);
    for (size_t at = 1; at < size; at++) {
        REQUIRE((text[at] & 0xC0) == 0x80, 0);
        code = code << 6 | (text[at] & 0x3Fu);
    }
    REQUIRE(code >= SMALLEST[size], 0);
    REQUIRE(code <= 0x10FFFF, 0);
    REQUIRE(code < 0xD800 || code > 0xDFFF, 0);
    return size;
}

bool ev_is_utf8(const uint8_t *text, size_t size) {
    for (size_t at = 0, step; at < size; at += step) {
        if (size - at >= 8 && !(load64(text + at) & 0x8080808080808080u))
            step = 8;
        else if (!(step = text[at] < 0x80 ? 1 : character_size(text + at, size - at)))
            return false;
    }
    return true;
}
