/* A KV cache in fp8. Each token adds one row, with a scale for each head, and attention reads rows back as floats. */
#include <dtypebuf.h>
#include <math.h>
#include <stdio.h>

enum { MOST_TOKENS = 256, HEADS = 4, HEAD_SIZE = 128 };

/* The keys of one layer; its values would be another of these. */
typedef struct {
    size_t tokens;
    uint8_t codes[MOST_TOKENS][HEADS][HEAD_SIZE];
    float scales[MOST_TOKENS][HEADS];
} kv_cache;

/* One scale for each run along the last axis, so a new token never changes what earlier ones stored. */
static const dtb_scheme scheme = DTB_SCHEME_BY_ROW(DTB_F8_E4M3FN);

static dtb_status append(kv_cache *cache, const float *row) {
    if (cache->tokens == MOST_TOKENS) return DTB_ERROR_OUT_OF_RANGE;
    const size_t shape[] = {HEADS, HEAD_SIZE};
    dtb_status status = dtb_quantize(row, DTB_F32, shape, 2, &scheme, cache->codes[cache->tokens],
                                     cache->scales[cache->tokens], NULL, NULL, NULL);
    if (status == DTB_OK) cache->tokens++;
    return status;
}

/* Rows that were stored one by one lie as if they had been quantised together, so one call reads any run of them. */
static dtb_status read_rows(const kv_cache *cache, size_t first, size_t count, float *rows) {
    if (first >= cache->tokens || count > cache->tokens - first) return DTB_ERROR_OUT_OF_RANGE;
    const size_t shape[] = {count, HEADS, HEAD_SIZE};
    return dtb_dequantize(cache->codes + first, cache->scales + first, NULL, &scheme, shape, 3, rows, DTB_F32, NULL);
}

/* In place of a model. Its heads run from 0.001 to 1,000,000 in size, which no plain fp8 could hold. */
static float key(size_t token, size_t position) {
    return (float)(sin((double)(token * 1000 + position)) * pow(1000, (double)(position / HEAD_SIZE) - 1));
}

int main(void) {
    enum { ROW = HEADS * HEAD_SIZE };
    static kv_cache cache;
    static float row[ROW], rows[MOST_TOKENS * ROW];

    dtb_status status = DTB_OK;
    for (size_t token = 0; token < MOST_TOKENS && status == DTB_OK; token++) {
        for (size_t i = 0; i < ROW; i++) row[i] = key(token, i);
        status = append(&cache, row);
    }
    if (status == DTB_OK) status = read_rows(&cache, 0, cache.tokens, rows);
    if (status != DTB_OK) return fprintf(stderr, "%s %s\n", dtb_status_name(status), dtb_last_error()), 1;

    printf("%zu tokens in %zu bytes, not %zu\n", cache.tokens, sizeof cache.codes + sizeof cache.scales, sizeof rows);
    for (size_t head = 0; head < HEADS; head++) {
        double error = 0, size = 0;
        for (size_t token = 0; token < cache.tokens; token++)
            for (size_t i = head * HEAD_SIZE; i < (head + 1) * HEAD_SIZE; i++) {
                error += pow(rows[token * ROW + i] - key(token, i), 2);
                size += pow(key(token, i), 2);
            }
        printf("head %zu: error %.3f%%\n", head, 100 * sqrt(error / size));
    }
    return 0;
}
