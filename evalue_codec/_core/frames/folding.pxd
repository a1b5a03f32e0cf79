# CRC-32 by carry-less multiplication, 256 bits at a time.
#
# zlib-ng does that only with AVX-512, so on AMD's Zen 3 and on Intel's desktop processors this is twice as fast.

from libc.stdint cimport uint8_t, uint32_t

cdef extern from * nogil:
    """
    #if defined(__x86_64__) && defined(__linux__) && (__GNUC__ >= 11 || __clang_major__ >= 16)
    #include <immintrin.h>

    #define FOLDING __attribute__((target("avx2,pclmul,vpclmulqdq")))
    #define can_fold() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq"))
    #define has_avx512() __builtin_cpu_supports("avx512f")

    /* Multiplying a block by a power of x moves it forward onto a later one, and keeps the remainder.
       Each pair has the powers for a block's two halves, for a move by that many bytes. */
    #define BY_16 _mm_set_epi64x(0x0CCAA009E, 0x1751997D0)
    #define BY_32 _mm_set_epi64x(0x15A546366, 0x0F1DA05AA)
    #define BY_128 _mm_set_epi64x(0x14A7FE880, 0x1E88EF372)

    #define block_at(at) _mm_loadu_si128((const __m128i *)(at))
    #define pair_at(at) _mm256_loadu_si256((const __m256i *)(at))

    FOLDING static inline __m128i fold_block(__m128i block, __m128i later) {
        return _mm_clmulepi64_si128(block, BY_16, 0x00) ^ _mm_clmulepi64_si128(block, BY_16, 0x11) ^ later;
    }

    FOLDING static inline __m256i fold_pair(__m256i pair, __m128i distance, __m256i later) {
        __m256i powers = _mm256_broadcastsi128_si256(distance);
        return _mm256_clmulepi64_epi128(pair, powers, 0x00) ^ _mm256_clmulepi64_epi128(pair, powers, 0x11) ^ later;
    }

    FOLDING static void fold(const uint8_t *at, size_t size, uint32_t state, uint8_t *folded) {
        const uint8_t *end = at + size;
        __m256i first = pair_at(at) ^ _mm256_set_epi64x(0, 0, 0, state);
        at += 32;
        if (end - at >= 96) {  /* four pairs side by side, since each multiplication waits for the last */
            __m256i second = pair_at(at), third = pair_at(at + 32), fourth = pair_at(at + 64);
            for (at += 96; end - at >= 128; at += 128) {
                first = fold_pair(first, BY_128, pair_at(at));
                second = fold_pair(second, BY_128, pair_at(at + 32));
                third = fold_pair(third, BY_128, pair_at(at + 64));
                fourth = fold_pair(fourth, BY_128, pair_at(at + 96));
            }
            first = fold_pair(first, BY_32, second);
            first = fold_pair(first, BY_32, third);
            first = fold_pair(first, BY_32, fourth);
        }
        for (; end - at >= 32; at += 32) first = fold_pair(first, BY_32, pair_at(at));
        __m128i block = fold_block(_mm256_castsi256_si128(first), _mm256_extracti128_si256(first, 1));
        if (at < end) block = fold_block(block, block_at(at));
        _mm_storeu_si128((__m128i *)folded, block);
    }
    #else
    #define can_fold() 0
    #define has_avx512() 0
    #define fold(at, size, state, folded)
    #endif
    """
    bint can_fold() noexcept
    bint has_avx512() noexcept
    # Gives 16 bytes that leave the same state, starting from 0. `size` is a multiple of 16, and at least 32.
    void fold(const uint8_t* data, size_t size, uint32_t state, uint8_t* folded) noexcept
