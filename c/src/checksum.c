/* CRC-32: by a table, or with the processor's own instructions where there are some. */
#include "internal.h"

#if defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#elif defined(__x86_64__) && defined(__GNUC__) && __STDC_HOSTED__
#include <immintrin.h>
#define MAY_FOLD
#endif

/* A CRC is linear, so the table follows from its entries for the eight bits. */
#define BIT(byte, bit, entry) ((byte) >> (bit) & 1 ? (entry) : 0)
#define ENTRY(n)                                                                                         \
    (BIT(n, 0, 0x77073096u) ^ BIT(n, 1, 0xEE0E612Cu) ^ BIT(n, 2, 0x076DC419u) ^ BIT(n, 3, 0x0EDB8832u) ^ \
     BIT(n, 4, 0x1DB71064u) ^ BIT(n, 5, 0x3B6E20C8u) ^ BIT(n, 6, 0x76DC4190u) ^ BIT(n, 7, 0xEDB88320u))
#define FOUR(n) ENTRY(n), ENTRY((n) + 1), ENTRY((n) + 2), ENTRY((n) + 3)
#define SIXTEEN(n) FOUR(n), FOUR((n) + 4), FOUR((n) + 8), FOUR((n) + 12)
#define SIXTY_FOUR(n) SIXTEEN(n), SIXTEEN((n) + 16), SIXTEEN((n) + 32), SIXTEEN((n) + 48)

static const uint32_t TABLE[256] = {SIXTY_FOUR(0), SIXTY_FOUR(64), SIXTY_FOUR(128), SIXTY_FOUR(192)};

static uint32_t by_table(uint32_t state, const uint8_t *at, size_t size) {
    for (; size; size--) state = TABLE[(state ^ *at++) & 0xFF] ^ state >> 8;
    return state;
}

#ifdef MAY_FOLD
#define FOLDING __attribute__((target("pclmul")))

static inline __m128i block_at(const uint8_t *at) { return _mm_loadu_si128((const __m128i *)(const void *)at); }

/* Multiplying by a power of x moves a block forward onto a later one, and keeps the remainder. */
FOLDING static inline __m128i fold(__m128i block, __m128i powers, __m128i later) {
    __m128i low = _mm_clmulepi64_si128(block, powers, 0x00), high = _mm_clmulepi64_si128(block, powers, 0x11);
    return _mm_xor_si128(_mm_xor_si128(low, high), later);
}

/* `size` is a positive multiple of 16. */
FOLDING static uint32_t by_folding(uint32_t state, const uint8_t *at, size_t size) {
    const __m128i by_one = _mm_set_epi64x(0x0CCAA009E, 0x1751997D0);
    const __m128i by_four = _mm_set_epi64x(0x1C6E41596, 0x154442BD4);
    const uint8_t *end = at + size;
    __m128i first = _mm_xor_si128(block_at(at), _mm_cvtsi64_si128(state));
    at += 16;
    if (end - at >= 48) {
        __m128i second = block_at(at), third = block_at(at + 16), fourth = block_at(at + 32);
        for (at += 48; end - at >= 64; at += 64) {
            first = fold(first, by_four, block_at(at));
            second = fold(second, by_four, block_at(at + 16));
            third = fold(third, by_four, block_at(at + 32));
            fourth = fold(fourth, by_four, block_at(at + 48));
        }
        first = fold(fold(fold(first, by_one, second), by_one, third), by_one, fourth);
    }
    for (; at < end; at += 16) first = fold(first, by_one, block_at(at));
    return by_table(0, (const uint8_t *)&first, sizeof first);
}
#endif

uint32_t ev_crc32(uint32_t crc, const void *bytes, size_t size) {
    const uint8_t *at = bytes;
    uint32_t state = ~crc;
#if defined(__ARM_FEATURE_CRC32)
    for (; size >= 8; at += 8, size -= 8) state = __crc32d(state, load64(at));
#elif defined(MAY_FOLD)
    if (size >= 32 && __builtin_cpu_supports("pclmul")) {
        state = by_folding(state, at, size - size % 16);
        at += size - size % 16;
        size %= 16;
    }
#endif
    return ~by_table(state, at, size);
}
