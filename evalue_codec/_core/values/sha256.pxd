# SHA-256 of a few bytes, by the processor's own instructions.
#
# A digest takes one hash for each entry of a dict, and calling hashlib costs several times as much as that hash.

from libc.stdint cimport uint8_t

cdef enum:
    DIGEST_SIZE = 32

cdef extern from * nogil:
    """
    #if defined(__x86_64__) && (defined(__linux__) || defined(__APPLE__)) && (__GNUC__ >= 8 || __clang_major__ >= 8)
    #include <cpuid.h>
    #include <immintrin.h>

    #define HASHING __attribute__((target("sha,sse4.1")))
    #define words_at(at) _mm_loadu_si128((const __m128i *)(at))
    #define swap_words(words) _mm_shuffle_epi8(words, _mm_set_epi64x(0x0C0D0E0F08090A0B, 0x0405060700010203))

    static int has_sha_instructions(void) {
        unsigned int a, b, c, d;
        return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_SHA);
    }

    static const uint32_t round_constants[64] = {
        0x428A2F98, 0x71374491, 0xB5C0FBCF, 0xE9B5DBA5, 0x3956C25B, 0x59F111F1, 0x923F82A4, 0xAB1C5ED5,
        0xD807AA98, 0x12835B01, 0x243185BE, 0x550C7DC3, 0x72BE5D74, 0x80DEB1FE, 0x9BDC06A7, 0xC19BF174,
        0xE49B69C1, 0xEFBE4786, 0x0FC19DC6, 0x240CA1CC, 0x2DE92C6F, 0x4A7484AA, 0x5CB0A9DC, 0x76F988DA,
        0x983E5152, 0xA831C66D, 0xB00327C8, 0xBF597FC7, 0xC6E00BF3, 0xD5A79147, 0x06CA6351, 0x14292967,
        0x27B70A85, 0x2E1B2138, 0x4D2C6DFC, 0x53380D13, 0x650A7354, 0x766A0ABB, 0x81C2C92E, 0x92722C85,
        0xA2BFE8A1, 0xA81A664B, 0xC24B8B70, 0xC76C51A3, 0xD192E819, 0xD6990624, 0xF40E3585, 0x106AA070,
        0x19A4C116, 0x1E376C08, 0x2748774C, 0x34B0BCB5, 0x391C0CB3, 0x4ED8AA4A, 0x5B9CCA4F, 0x682E6FF3,
        0x748F82EE, 0x78A5636F, 0x84C87814, 0x8CC70208, 0x90BEFFFA, 0xA4506CEB, 0xBEF9A3F7, 0xC67178F2,
    };

    /* The instructions keep the state as two vectors: the words A, B, E and F, and the words C, D, G and H. */
    HASHING static inline void hash_block(__m128i state[2], const uint8_t *block) {
        __m128i abef = state[0], cdgh = state[1], words[4];
        #pragma GCC unroll 16
        for (int step = 0; step < 16; step++) {  /* four rounds each */
            __m128i next;
            if (step < 4) {
                next = swap_words(words_at(block + 16 * step));
            } else {
                next = _mm_sha256msg1_epu32(words[step % 4], words[(step + 1) % 4]);
                next = _mm_add_epi32(next, _mm_alignr_epi8(words[(step + 3) % 4], words[(step + 2) % 4], 4));
                next = _mm_sha256msg2_epu32(next, words[(step + 3) % 4]);
            }
            words[step % 4] = next;
            next = _mm_add_epi32(next, words_at(round_constants + 4 * step));
            cdgh = _mm_sha256rnds2_epu32(cdgh, abef, next);
            abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_shuffle_epi32(next, 0x0E));
        }
        state[0] = _mm_add_epi32(state[0], abef);
        state[1] = _mm_add_epi32(state[1], cdgh);
    }

    HASHING static void short_sha256(const uint8_t *data, size_t size, uint8_t *digest) {
        __m128i state[2] = {
            _mm_set_epi64x(0x6A09E667BB67AE85, 0x510E527F9B05688C),
            _mm_set_epi64x(0x3C6EF372A54FF53A, 0x1F83D9AB5BE0CD19),
        };
        uint8_t tail[128] = {0};  /* the last bytes, a set bit, zeros, and the count of bits */
        size_t left = size % 64, tail_size = left < 56 ? 64 : 128;
        uint64_t bits = __builtin_bswap64((uint64_t)size * 8);
        memcpy(tail, data + size - left, left);
        tail[left] = 0x80;
        memcpy(tail + tail_size - 8, &bits, 8);
        for (size_t at = 0; at < size - left; at += 64) hash_block(state, data + at);
        for (size_t at = 0; at < tail_size; at += 64) hash_block(state, tail + at);
        __m128i reversing = _mm_set_epi64x(0x0001020304050607, 0x08090A0B0C0D0E0F);
        _mm_storeu_si128((__m128i *)digest, _mm_shuffle_epi8(_mm_unpackhi_epi64(state[1], state[0]), reversing));
        _mm_storeu_si128((__m128i *)digest + 1, _mm_shuffle_epi8(_mm_unpacklo_epi64(state[1], state[0]), reversing));
    }
    #else
    #define has_sha_instructions() 0
    #define short_sha256(data, size, digest)
    #endif
    """
    bint has_sha_instructions() noexcept
    void short_sha256(const uint8_t* data, size_t size, uint8_t* digest) noexcept
