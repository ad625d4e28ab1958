/* A conversion, scaled or not, allocates nothing, not even to fail, and fits in a small stack. */
#define _GNU_SOURCE
#include "support/allocations.h"
#include "support/scaling.h"
#include <pthread.h>

enum { COUNT = 1500 };
static uint64_t src[COUNT], dst[COUNT];

static void scale_everything(void) {
    enum { ROWS = 3, COLUMNS = 5001, ALL = ROWS * COLUMNS };
    static uint64_t values[ALL], codes[ALL], scales[ALL], zero_points[ALL];
    static const size_t blocks[][3] = {{0, 0, 0}, {1, 1, 0}, {0, 0, 1}, {1, 1, 32}, {1, 128, 128}};
    static const dtb_dtype types[] = {DTB_F32, DTB_BF16, DTB_F64, DTB_I4};
    size_t turn = 0;
    FOR_EACH_TYPE(code_type) for (size_t b = 0; b < COUNT_OF(blocks) && is_code_type(code_type); b++) {
        if (++turn % thinning(7)) continue;
        dtb_scheme scheme = {sizeof scheme, .code_type = code_type};
        memcpy(scheme.block, blocks[b], sizeof scheme.block);
        scheme.scale_type = SCALE_TYPES[random_below(COUNT_OF(SCALE_TYPES))];
        if (!is_float(&FORMATS[code_type]) && random_below(2)) scheme.scale_rule = DTB_SCALE_RANGE;
        bool has_zero_points = rule_of(&scheme) == DTB_SCALE_RANGE;
        scaling s = scaling_of(scheme, types[turn % COUNT_OF(types)], 1, ROWS, COLUMNS);
        if (random_below(2)) s.options = with_random_options(DTB_F32, DTB_F32).options;
        s.options.threads = 8;
        scaled_arrays a = {codes, scales, has_zero_points ? zero_points : NULL};
        dtb_loss loss = NO_LOSS;
        float largest;
        run_quantize(&s, values, a, NULL);
        s.finds_scales = random_below(2);
        run_quantize(&s, values, a, &loss);
        run_dequantize(&s, a, values);
        CHECK_OK(dtb_abs_max(values, s.type, ALL, &s.options, &largest));
    }
    CHECK_FAILS(dtb_scheme_scale_count(NULL, NULL, 0, &turn), DTB_ERROR_NULL_POINTER, "scheme");
}

static void *convert_everything(void *unused) {
    long before = allocations.attempts;
    for (size_t which = 0; which < COUNT_OF(NAMED_PAIRS); which++) {
        conversion c = named_converter(which);
        run(&c, src, COUNT, dst);
    }
    FOR_EACH_PAIR(from, to) {
        conversion c = plain(from, to);
        run(&c, src, COUNT, dst);
        c = with_random_options(from, to);
        c.options.threads = 8;
        run(&c, src, COUNT, dst);
        c.entry = CONVERT_WITH_LOSS;
        run(&c, src, COUNT, from % 2 ? dst : NULL);
    }
    CHECK_FAILS(convert_f32_to_f16(NULL, 1, dst), DTB_ERROR_NULL_POINTER, "src");
    scale_everything();
    CHECK_EQ(allocations.attempts, before);
    return unused;
}

static void test(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, 128 << 10) == 0); /* musl's default */
    CHECK(pthread_create(&thread, &attributes, convert_everything, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(void) {
    /* The first call of all chooses the path, which must not allocate either. */
    pid_t child = fork();
    if (child == 0) {
        CHECK(setenv("DTYPEBUF_CPU", "portable", 1) == 0);
        convert_everything(NULL);
        exit(0);
    }
    CHECK(child_passed(child));
    return on_every_path(test);
}
