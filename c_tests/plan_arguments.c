/* What plans refuse, and the edge cases that they accept. boundary_arguments.c tries each argument by itself. */
#define _GNU_SOURCE
#include "support/allocations.h"
#include <math.h>

#define WINDOW(...) (&(dtb_window){__VA_ARGS__})
#define OPTIONS(...) (&(dtb_plan_options){.struct_size = sizeof(dtb_plan_options), __VA_ARGS__})

static const dtb_status INVALID = DTB_ERROR_INVALID_ARGUMENT, TOO_LARGE = DTB_ERROR_OUT_OF_RANGE;
static float values[64 * 256], scales[1024];
static unsigned char codes[2 * 64 * 256], zero_points[1024];
static dtb_plan *plan;

static void making(void) {
    const dtb_scheme by_column = DTB_SCHEME_BY_TILE(DTB_I8, 0, 1), groups = DTB_SCHEME_BY_GROUP(DTB_U4, 64);
    CHECK_FAILS(dtb_plan_new_scaled(DTB_F32, &by_column, 8, NULL, &plan), INVALID, "block[1]");
    CHECK_FAILS(dtb_plan_new_ggml(DTB_F32, DTB_GGML_Q8_K, 96, NULL, &plan), INVALID, "columns is 96");
    CHECK(dtb_plan_new_cast(DTB_F32, DTB_UTF8, 8, NULL, &plan) != DTB_OK && strstr(dtb_last_error(), "code_type"));

    CHECK_FAILS(dtb_plan_new_cast(DTB_F32, DTB_I4, 9, OPTIONS(.code_stride = 4), &plan), INVALID, "takes 5 bytes");
    CHECK_FAILS(dtb_plan_new_ggml(DTB_F32, DTB_GGML_Q8_0, 64, OPTIONS(.code_stride = 67), &plan), INVALID, "68");
    CHECK_FAILS(dtb_plan_new_scaled(DTB_F32, &groups, 576, OPTIONS(.scale_stride = 35), &plan), INVALID, "scale_stride");
    CHECK_FAILS(dtb_plan_new_scaled(DTB_F32, &groups, 576, OPTIONS(.zero_point_stride = 4), &plan), INVALID,
                "zero_point_stride");

    CHECK_FAILS(dtb_plan_new_cast(DTB_F32, DTB_F16, 32, OPTIONS(.importance = values), &plan), INVALID, "importance");
    CHECK_FAILS(dtb_plan_new_scaled(DTB_F32, &groups, 32, OPTIONS(.importance = values), &plan), INVALID, "importance");
    CHECK_FAILS(dtb_plan_new_ggml(DTB_F32, DTB_GGML_Q8_0, 32, OPTIONS(.importance = values), &plan), INVALID,
                "importance");
    const float unfit[] = {-1e-45f, (float)INFINITY, (float)NAN};
    dtb_scheme searched = groups;
    searched.scale_rule = DTB_SCALE_LEAST_ERROR;
    for (size_t i = 0; i < COUNT_OF(unfit); i++) {
        const float weights[32] = {-0.0f, [31] = unfit[i]};
        const dtb_plan_options *options = OPTIONS(.importance = weights);
        CHECK_FAILS(dtb_plan_new_scaled(DTB_F32, &searched, 32, options, &plan), INVALID, "importance[31]");
        CHECK_FAILS(dtb_plan_new_ggml(DTB_F32, DTB_GGML_Q4_0, 32, options, &plan), INVALID, "importance[31]");
    }
}

static dtb_status encode(const dtb_window *window) { return dtb_plan_encode(plan, values, 0, codes, scales, NULL, window); }
static dtb_status decode(const dtb_window *window) { return dtb_plan_decode(plan, codes, scales, NULL, values, 0, window); }

static void windows(void) {
    const dtb_scheme tiles = DTB_SCHEME_BY_TILE(DTB_I8, 4, 32);
    CHECK_OK(dtb_plan_new_scaled(DTB_F32, &tiles, 80, NULL, &plan));
    CHECK_OK(encode(WINDOW(4, 3, 32, 48)));
    const dtb_window cutting[] = {{1, 4, 0, 32}, {0, 4, 16, 48}, {0, 4, 0, 48}};
    for (size_t i = 0; i < COUNT_OF(cutting); i++) {
        CHECK_FAILS(encode(&cutting[i]), INVALID, "cuts the blocks of 4 x 32");
        CHECK_OK(decode(&cutting[i]));
    }
    CHECK_FAILS(decode(WINDOW(0, 1, 79, 2)), TOO_LARGE, "the plan has 80");
    CHECK_FAILS(decode(WINDOW(0, 0, 81, 0)), TOO_LARGE, "the plan has 80");
    CHECK_FAILS(dtb_plan_decode(plan, codes, scales, NULL, values, 39, WINDOW(0, 2, 0, 10)), INVALID, "takes 40 bytes");
    CHECK_FAILS(dtb_plan_encode(plan, values, 0, codes, scales, zero_points, WINDOW(0, 4, 0, 80)), INVALID, "zero_points");
    CHECK_OK(dtb_plan_encode(plan, NULL, 0, NULL, NULL, NULL, WINDOW(7, 0, 0, 80)));
    CHECK_OK(dtb_plan_decode(plan, NULL, NULL, NULL, NULL, 0, WINDOW(0, 3, 80, 0)));
    dtb_plan_free(plan);

    const dtb_scheme unsigned_rows = DTB_SCHEME_BY_ROW(DTB_U8), wide = DTB_SCHEME_BY_ROW(DTB_I32);
    CHECK_OK(dtb_plan_new_scaled(DTB_F32, &unsigned_rows, 80, NULL, &plan));
    CHECK_FAILS(encode(WINDOW(0, 1, 0, 80)), DTB_ERROR_NULL_POINTER, "zero_points");
    dtb_plan_free(plan);
    CHECK_OK(dtb_plan_new_scaled(DTB_F32, &wide, 80, NULL, &plan));
    CHECK_FAILS(encode(WINDOW(0, 1, 0, 80)), DTB_ERROR_UNSUPPORTED, "dequantised only");
    CHECK_OK(decode(WINDOW(0, 1, 0, 80)));
    dtb_plan_free(plan);
}

/* Each row has four floats, then their four halves. */
static void overlap(void) {
    CHECK_OK(dtb_plan_new_cast(DTB_F32, DTB_F16, 4, OPTIONS(.code_stride = 24), &plan));
    for (size_t offset = 0; offset < 24; offset++) {
        dtb_status status = dtb_plan_encode(plan, codes, 24, codes + offset, NULL, NULL, WINDOW(0, 3, 0, 4));
        CHECK_EQ(status, offset == 16 ? DTB_OK : DTB_ERROR_OVERLAP);
    }
    dtb_plan_free(plan);
}

static void calls_allocate_nothing(void) {
    const dtb_scheme tiles = DTB_SCHEME_BY_TILE(DTB_I4, 8, 32);
    dtb_plan *plans[3];
    CHECK_OK(dtb_plan_new_cast(DTB_BF16, DTB_F8_E5M2, 256, NULL, &plans[0]));
    CHECK_OK(dtb_plan_new_scaled(DTB_BF16, &tiles, 256, NULL, &plans[1]));
    CHECK_OK(dtb_plan_new_ggml(DTB_BF16, DTB_GGML_Q8_K, 256, NULL, &plans[2]));
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        const long before = allocations.attempts;
        plan = plans[i];
        CHECK_OK(encode(WINDOW(0, 64, 0, 256)));
        CHECK_OK(decode(WINDOW(1, 60, 3, 201)));
        CHECK_EQ(allocations.attempts, before);
        dtb_plan_free(plan);
    }
}

int main(void) {
    making();
    windows();
    overlap();
    calls_allocate_nothing();
}
