/* A KV cache in int8. Each token adds one row, with a scale for each head, and attention reads one head at a time. */
#include <dtypebuf.h>
#include <math.h>
#include <stdio.h>

enum { MOST_TOKENS = 256, HEADS = 4, HEAD_SIZE = 128, ROW = HEADS * HEAD_SIZE };

/* The keys of one layer; its values would be another of these. All layers can share the plan. */
typedef struct {
    size_t tokens;
    int8_t codes[MOST_TOKENS][ROW];
    float scales[MOST_TOKENS][HEADS];
} kv_cache;

/* No block spans two rows, so a new token never changes what earlier ones stored. */
static dtb_status make_plan(dtb_plan **plan) {
    const dtb_scheme by_head = DTB_SCHEME_BY_GROUP(DTB_I8, HEAD_SIZE);
    return dtb_plan_new_scaled(DTB_F32, &by_head, ROW, NULL, plan);
}

static dtb_status append(const dtb_plan *plan, kv_cache *cache, const float *row) {
    if (cache->tokens == MOST_TOKENS) return DTB_ERROR_OUT_OF_RANGE;
    const dtb_window token = {cache->tokens, 1, 0, ROW};
    dtb_status status = dtb_plan_encode(plan, row, 0, cache->codes, cache->scales, NULL, &token);
    if (status == DTB_OK) cache->tokens++;
    return status;
}

static dtb_status read_head(const dtb_plan *plan, const kv_cache *cache, size_t head, float *keys) {
    const dtb_window of_head = {0, cache->tokens, head * HEAD_SIZE, HEAD_SIZE};
    return dtb_plan_decode(plan, cache->codes, cache->scales, NULL, keys, 0, &of_head);
}

/* In place of a model. Its heads run from 0.001 to 1,000,000 in size, which no one scale could serve. */
static float key(size_t token, size_t position) {
    return (float)(sin((double)(token * 1000 + position)) * pow(1000, (double)(position / HEAD_SIZE) - 1));
}

static double relative_error(const float *keys, size_t tokens, size_t head) {
    double error = 0, size = 0;
    for (size_t token = 0; token < tokens; token++)
        for (size_t i = 0; i < HEAD_SIZE; i++) {
            const float exact = key(token, head * HEAD_SIZE + i);
            error += pow(keys[token * HEAD_SIZE + i] - exact, 2);
            size += pow(exact, 2);
        }
    return sqrt(error / size);
}

int main(void) {
    static kv_cache cache;
    static float row[ROW], keys[MOST_TOKENS * HEAD_SIZE];

    dtb_plan *plan;
    dtb_status status = make_plan(&plan);
    for (size_t token = 0; token < MOST_TOKENS && status == DTB_OK; token++) {
        for (size_t i = 0; i < ROW; i++) row[i] = key(token, i);
        status = append(plan, &cache, row);
    }
    printf("%zu tokens in %zu bytes, not %zu\n", cache.tokens, sizeof cache.codes + sizeof cache.scales,
           MOST_TOKENS * sizeof row);
    for (size_t head = 0; head < HEADS && status == DTB_OK; head++) {
        status = read_head(plan, &cache, head, keys);
        if (status == DTB_OK) printf("head %zu: error %.3f%%\n", head, 100 * relative_error(keys, cache.tokens, head));
    }
    dtb_plan_free(plan);
    if (status != DTB_OK) return fprintf(stderr, "%s %s\n", dtb_status_name(status), dtb_last_error()), 1;
    return 0;
}
