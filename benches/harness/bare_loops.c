/*
 * The AVX2 loops that an engine's author would write. They give the library's bits for ordinary finite data, check
 * nothing, and need rows that are a multiple of 32 long. All take the same arguments; the casts ignore `scales`.
 */
#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define LOOP(name) void name(float *values, uint8_t *codes, float *scales, size_t rows, size_t columns)

static inline __m256 magnitudes(__m256 x) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0f), x); }

static inline float largest_magnitude(const float *x, size_t count) {
    __m256 most[4] = {0};
    for (size_t i = 0; i < count; i += 32)
        for (int k = 0; k < 4; k++) most[k] = _mm256_max_ps(most[k], magnitudes(_mm256_loadu_ps(x + i + 8 * k)));
    __m256 all = _mm256_max_ps(_mm256_max_ps(most[0], most[1]), _mm256_max_ps(most[2], most[3]));
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}

/* One correction gives the product with the reciprocal the bits of a division. */
static inline __m256 divide(__m256 x, __m256 scale, __m256 reciprocal) {
    __m256 estimate = _mm256_mul_ps(x, reciprocal);
    return _mm256_fmadd_ps(_mm256_fnmadd_ps(estimate, scale, x), reciprocal, estimate);
}

static inline __m256i pack_bytes(const __m256i words[4]) {
    __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(words[0], words[1]), _mm256_packs_epi32(words[2], words[3]));
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

LOOP(encode_i8) {
    for (size_t row = 0; row < rows; row++, values += columns, codes += columns) {
        scales[row] = largest_magnitude(values, columns) / 127;
        const __m256 scale = _mm256_set1_ps(scales[row]), reciprocal = _mm256_set1_ps(1 / scales[row]);
        for (size_t i = 0; i < columns; i += 32) {
            __m256i words[4];
            for (int k = 0; k < 4; k++)
                words[k] = _mm256_cvtps_epi32(divide(_mm256_loadu_ps(values + i + 8 * k), scale, reciprocal));
            _mm256_storeu_si256((void *)(codes + i), pack_bytes(words));
        }
    }
}

LOOP(decode_i8) {
    for (size_t row = 0; row < rows; row++, values += columns, codes += columns) {
        const __m256 scale = _mm256_set1_ps(scales[row]);
        for (size_t i = 0; i < columns; i += 32)
            for (int k = 0; k < 32; k += 8) {
                __m256i words = _mm256_cvtepi8_epi32(_mm_loadl_epi64((void *)(codes + i + k)));
                _mm256_storeu_ps(values + i + k, _mm256_mul_ps(_mm256_cvtepi32_ps(words), scale));
            }
    }
}

/* Adding a power of two whose last place is the code's rounds a magnitude, and leaves the code's low bits. */
static inline __m256i round_to_e4m3(__m256 magnitude) {
    __m256i exponent = _mm256_and_si256(_mm256_castps_si256(magnitude), _mm256_set1_epi32(0x7f800000));
    exponent = _mm256_max_epi32(exponent, _mm256_set1_epi32((127 - 6) << 23));
    __m256i power = _mm256_add_epi32(exponent, _mm256_set1_epi32(20 << 23));
    __m256i sum = _mm256_castps_si256(_mm256_add_ps(magnitude, _mm256_castsi256_ps(power)));
    __m256i binade = _mm256_sub_epi32(_mm256_srli_epi32(exponent, 20), _mm256_set1_epi32((127 - 6) << 3));
    return _mm256_add_epi32(_mm256_sub_epi32(sum, power), binade);
}

LOOP(encode_e4m3fn) {
    for (size_t row = 0; row < rows; row++, values += columns, codes += columns) {
        scales[row] = largest_magnitude(values, columns) / 448;
        const __m256 scale = _mm256_set1_ps(scales[row]), reciprocal = _mm256_set1_ps(1 / scales[row]);
        for (size_t i = 0; i < columns; i += 32) {
            __m256i words[4], signs[4];
            for (int k = 0; k < 4; k++) {
                __m256 x = _mm256_loadu_ps(values + i + 8 * k);
                words[k] = round_to_e4m3(divide(magnitudes(x), scale, reciprocal)), signs[k] = _mm256_castps_si256(x);
            }
            __m256i sign = _mm256_and_si256(pack_bytes(signs), _mm256_set1_epi8(-128));
            _mm256_storeu_si256((void *)(codes + i), _mm256_or_si256(pack_bytes(words), sign));
        }
    }
}

/* Moved into an f16's fields, a code has a 256th of its value. */
LOOP(decode_e4m3fn) {
    for (size_t row = 0; row < rows; row++, values += columns, codes += columns) {
        const __m256 scale = _mm256_set1_ps(scales[row] * 256);
        for (size_t i = 0; i < columns; i += 16) {
            __m256i shorts = _mm256_slli_epi16(_mm256_cvtepi8_epi16(_mm_loadu_si128((void *)(codes + i))), 7);
            shorts = _mm256_andnot_si256(_mm256_set1_epi16(0x4000), shorts);
            _mm256_storeu_ps(values + i, _mm256_mul_ps(_mm256_cvtph_ps(_mm256_castsi256_si128(shorts)), scale));
            _mm256_storeu_ps(values + i + 8, _mm256_mul_ps(_mm256_cvtph_ps(_mm256_extracti128_si256(shorts, 1)), scale));
        }
    }
}

/* A scale for each 32. */
LOOP(decode_i4) {
    const __m256i shifts = _mm256_setr_epi32(28, 24, 20, 16, 12, 8, 4, 0);
    for (size_t block = 0; block < rows * columns / 32; block++, values += 32, codes += 16) {
        const __m256 scale = _mm256_set1_ps(scales[block]);
        for (int k = 0; k < 4; k++) {
            int32_t eight;
            memcpy(&eight, codes + 4 * k, sizeof eight);
            __m256i words = _mm256_srai_epi32(_mm256_sllv_epi32(_mm256_set1_epi32(eight), shifts), 28);
            _mm256_storeu_ps(values + 8 * k, _mm256_mul_ps(_mm256_cvtepi32_ps(words), scale));
        }
    }
}

LOOP(encode_f16) {
    (void)scales;
    for (size_t i = 0; i < rows * columns; i += 16) {
        __m128i low = _mm256_cvtps_ph(_mm256_loadu_ps(values + i), 0);
        __m128i high = _mm256_cvtps_ph(_mm256_loadu_ps(values + i + 8), 0);
        _mm256_storeu_si256((void *)(codes + 2 * i), _mm256_set_m128i(high, low));
    }
}

LOOP(decode_f16) {
    (void)scales;
    for (size_t i = 0; i < rows * columns; i += 32)
        for (int k = 0; k < 32; k += 8)
            _mm256_storeu_ps(values + i + k, _mm256_cvtph_ps(_mm_loadu_si128((void *)(codes + 2 * (i + k)))));
}

static inline __m256i round_to_bf16(const float *x) {
    __m256i bits = _mm256_loadu_si256((void *)x);
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    return _mm256_srli_epi32(_mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff))), 16);
}

LOOP(encode_bf16) {
    (void)scales;
    for (size_t i = 0; i < rows * columns; i += 16) {
        __m256i shorts = _mm256_packus_epi32(round_to_bf16(values + i), round_to_bf16(values + i + 8));
        _mm256_storeu_si256((void *)(codes + 2 * i), _mm256_permute4x64_epi64(shorts, 0xd8));
    }
}

LOOP(decode_bf16) {
    (void)scales;
    for (size_t i = 0; i < rows * columns; i += 32)
        for (int k = 0; k < 32; k += 8) {
            __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128((void *)(codes + 2 * (i + k))));
            _mm256_storeu_si256((void *)(values + i + k), _mm256_slli_epi32(words, 16));
        }
}
