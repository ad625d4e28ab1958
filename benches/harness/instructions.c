/* Run under callgrind, dumps the instruction count of each conversion under the name "MODE SOURCE TARGET". */
#include "../../c_tests/support/types.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef UNDER_QEMU /* It prints the names, and qemu_counter.c the counts. */
#include "qemu_counter.h"
#include <unistd.h>
#define CALLGRIND_ZERO_STATS syscall(START_COUNTING)
#define CALLGRIND_DUMP_STATS_AT(name) (syscall(PRINT_COUNT), puts(name))
#else
#include <valgrind/callgrind.h>
#endif

static const struct mode {
    const char *name;
    dtb_convert_options options;
    int with_loss;
} MODES[] = {
    {.name = "default"},
    {.name = "nearest-even", .options.rounding = DTB_ROUND_NEAREST_EVEN},
    {.name = "nearest-away", .options.rounding = DTB_ROUND_NEAREST_AWAY},
    {.name = "toward-zero", .options.rounding = DTB_ROUND_TOWARD_ZERO},
    {.name = "up", .options.rounding = DTB_ROUND_UP},
    {.name = "down", .options.rounding = DTB_ROUND_DOWN},
    {.name = "stochastic", .options.rounding = DTB_ROUND_STOCHASTIC},
    {.name = "saturate", .options.overflow = DTB_OVERFLOW_SATURATE},
    {.name = "canonical", .options.nan = DTB_NAN_CANONICAL},
    {.name = "swapped", .options = {.src_byte_order = DTB_ORDER_BIG, .dst_byte_order = DTB_ORDER_BIG}},
    {.name = "loss", .with_loss = 1},
};

static _Alignas(64) double values[COUNT], src[COUNT], dst[COUNT], returned[COUNT];

static void check(dtb_status status) {
    if (status == DTB_OK) return;
    fprintf(stderr, "%s\n", dtb_last_error());
    exit(1);
}

static void measure(const struct mode *mode, dtb_dtype source, dtb_dtype target) {
    dtb_convert_options options = mode->options;
    options.struct_size = sizeof options;
    dtb_loss loss = {.struct_size = sizeof loss};
    char name[80];
    snprintf(name, sizeof name, "%s %s %s", mode->name, dtb_dtype_name(source), dtb_dtype_name(target));

    CALLGRIND_ZERO_STATS;
    check(mode->with_loss ? dtb_convert_with_loss(src, source, COUNT, dst, target, &options, &loss)
                          : dtb_convert(src, source, COUNT, dst, target, &options));
    CALLGRIND_DUMP_STATS_AT(name);
}

/* Both ways between a float and each common code type, with the scales found. */
static void measure_scaled(const char *layout, size_t block_columns, dtb_dtype scale_type, dtb_dtype wide, dtb_scale_rule rule) {
    static const dtb_dtype code_types[] = {DTB_I8, DTB_I4, DTB_F8_E4M3FN, DTB_F4_E2M1};
    static float scales[COUNT];
    const size_t shape[] = {COUNT / 1024, 1024};
    check(dtb_convert(values, DTB_F64, COUNT, src, wide, NULL));
    for (int is_back = 0; is_back < 2; is_back++) {
        for (size_t i = 0; i < sizeof code_types / sizeof *code_types; i++) {
            const dtb_scheme scheme = DTB_SCHEME(code_types[i], scale_type, rule, 1, 1, block_columns, 0);
            char name[80];
            snprintf(name, sizeof name, "%s-%s %s %s", is_back ? "dequantize" : "quantize", layout,
                     dtb_dtype_name(wide), dtb_dtype_name(code_types[i]));
            CALLGRIND_ZERO_STATS;
            check(dtb_quantize(src, wide, shape, 2, &scheme, dst, scales, NULL, NULL, NULL));
            if (is_back) {
                CALLGRIND_ZERO_STATS;
                check(dtb_dequantize(dst, scales, NULL, &scheme, shape, 2, returned, wide, NULL));
            }
            CALLGRIND_DUMP_STATS_AT(name);
        }
    }
}

/* Both ways between f32 and each type of ggml's. */
static void measure_ggml(void) {
    check(dtb_convert(values, DTB_F64, COUNT, src, DTB_F32, NULL));
    for (int is_back = 0; is_back < 2; is_back++) {
        for (dtb_ggml_type type = 0; type <= DTB_GGML_Q2_0; type++) {
            char name[80];
            snprintf(name, sizeof name, "%s-ggml float32 type-%u", is_back ? "dequantize" : "quantize", type);
            memset(dst, 0, sizeof dst);
            CALLGRIND_ZERO_STATS;
            if (is_back ? dtb_ggml_dequantize(dst, type, COUNT, returned, DTB_F32, NULL) == DTB_OK
                        : dtb_ggml_quantize(src, DTB_F32, COUNT, dst, type, NULL, NULL) == DTB_OK)
                CALLGRIND_DUMP_STATS_AT(name);
        }
    }
}

/* Rows of 128, a call each, where the checks and the dispatch are much of the cost. */
static void measure_short_calls(void) {
    enum { ROW = 128 };
    const size_t shape[] = {1, ROW};
    const dtb_convert_options options = {.struct_size = sizeof options};
    const dtb_scheme scheme = DTB_SCHEME_BY_ROW(DTB_I8);
    const dtb_window window = {.rows = 1, .columns = ROW};
    float scale;
    dtb_plan *plan;
    check(dtb_plan_new_scaled(DTB_F32, &scheme, ROW, NULL, &plan));
    check(dtb_convert(values, DTB_F64, COUNT, src, DTB_F32, NULL));
#define MEASURE_ROWS(name, call)                                                                                       \
    CALLGRIND_ZERO_STATS;                                                                                              \
    for (size_t row = 0; row < COUNT / ROW; row++) check(call);                                                        \
    CALLGRIND_DUMP_STATS_AT("short-call float32 " name)
    MEASURE_ROWS("converter", convert_f32_to_f16((const float *)src, ROW, (uint16_t *)dst));
    MEASURE_ROWS("convert", dtb_convert(src, DTB_F32, ROW, dst, DTB_F16, &options));
    MEASURE_ROWS("quantize", dtb_quantize(src, DTB_F32, shape, 2, &scheme, dst, &scale, NULL, NULL, NULL));
    MEASURE_ROWS("dequantize", dtb_dequantize(dst, &scale, NULL, &scheme, shape, 2, returned, DTB_F32, NULL));
    MEASURE_ROWS("encode", dtb_plan_encode(plan, src, 0, dst, &scale, NULL, &window));
    MEASURE_ROWS("decode", dtb_plan_decode(plan, dst, &scale, NULL, returned, 0, &window));
    MEASURE_ROWS("to-q8_0", dtb_ggml_quantize(src, DTB_F32, ROW, dst, DTB_GGML_Q8_0, NULL, NULL));
    MEASURE_ROWS("from-q8_0", dtb_ggml_dequantize(dst, DTB_GGML_Q8_0, ROW, returned, DTB_F32, NULL));
    dtb_plan_free(plan);
}

int main(void) {
    puts(dtb_cpu_path());
    for (size_t i = 0; i < COUNT; i++) values[i] = 1 + 5.0 * rand() / RAND_MAX; /* Every type's range holds these. */
    for (const struct mode *mode = MODES; mode < MODES + sizeof MODES / sizeof *MODES; mode++) {
        FOR_EACH_TYPE(source) {
            /* The other sources reach the same loops after an exact widening. */
            if (mode != MODES && source != DTB_F32 && source != DTB_F64 && source != DTB_I64) continue;
            const dtb_convert_options order = {sizeof order, .dst_byte_order = mode->options.src_byte_order};
            check(dtb_convert(values, DTB_F64, COUNT, src, source, &order));
            FOR_EACH_TYPE(target) measure(mode, source, target);
        }
    }
    const dtb_dtype wides[] = {DTB_F32, DTB_F16, DTB_BF16};
    for (size_t i = 0; i < sizeof wides / sizeof *wides; i++) {
        measure_scaled("row", 0, DTB_F32, wides[i], DTB_SCALE_DEFAULT);
        measure_scaled("group", 32, DTB_F32, wides[i], DTB_SCALE_DEFAULT);
        measure_scaled("mx", 32, DTB_F8_E8M0, wides[i], DTB_SCALE_DEFAULT);
    }
    measure_scaled("search", 32, DTB_F32, DTB_F32, DTB_SCALE_LEAST_ERROR);
    measure_ggml();
    measure_short_calls();
    return 0;
}
