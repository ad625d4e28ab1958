/* One scaled conversion under test: making the calls, and holding their results to the reference. */
#ifndef SCALING_H
#define SCALING_H

#include "conversion.h"
#include "reference_scaled.h"

static const dtb_dtype SCALE_TYPES[] = {DTB_F32, DTB_F16, DTB_BF16, DTB_F8_E4M3FN, DTB_F8_E8M0};

static inline bool is_code_type(dtb_dtype type) {
    const format *f = &FORMATS[type];
    return is_numeric(type) && (is_float(f) ? has_sign(f) && f->bits <= 8 : f->family != BOOLEAN && f->bits <= 16);
}

typedef struct {
    dtb_scheme scheme;
    size_t shape[5], rank;
    dtb_dtype type; /* of the unquantised side */
    dtb_convert_options options;
    bool finds_scales;
    size_t float_state; /* an index into FLOAT_STATES */
} scaling;

typedef struct {
    void *codes, *scales, *zero_points;
} scaled_arrays;

static inline scaling scaling_of(dtb_scheme scheme, dtb_dtype type, size_t batch, size_t rows, size_t columns) {
    return (scaling){scheme, {batch, rows, columns}, 3, type, {.struct_size = sizeof(dtb_convert_options)}, true, 0};
}

static inline blocking blocking_in(const scaling *s) { return blocking_of(&s->scheme, s->shape, s->rank); }

static inline void describe_scaling(const scaling *s) {
    const dtb_scheme *scheme = &s->scheme;
    const dtb_convert_options *o = &s->options;
    fprintf(stderr, "on %s, %s of shape [", dtb_cpu_path(), dtb_dtype_name(s->type));
    for (size_t axis = 0; axis < s->rank; axis++) fprintf(stderr, axis ? ", %zu" : "%zu", s->shape[axis]);
    fprintf(stderr, "], %s by {%zu, %zu, %zu}, %s scales %s, rule %u, tensor_scale %a\n",
            dtb_dtype_name(scheme->code_type), scheme->block[0], scheme->block[1], scheme->block[2],
            dtb_dtype_name(scale_type_of(scheme)), s->finds_scales ? "found" : "given", scheme->scale_rule,
            scheme->tensor_scale);
    fprintf(stderr, "zero_point %d, narrow_range %u, ", (int)scheme->zero_point, (unsigned)scheme->narrow_range);
    fprintf(stderr, "rounding %u, overflow %u, nan %u, byte orders %u and %u, threads %u, FPU control %#x\n",
            o->rounding, o->overflow, o->nan, o->src_byte_order, o->dst_byte_order, o->threads,
            FLOAT_STATES[s->float_state]);
}

#define FAIL_SCALING(s, ...) (describe_scaling(s), FAIL(__VA_ARGS__))

/* Makes a call in the caller's floating-point state, which it must leave as it was. */
#define CHECK_SCALING_CALL(s, call)                                                                     \
    do {                                                                                                \
        set_float_control(FLOAT_STATES[(s)->float_state]);                                              \
        uint32_t before_ = float_control();                                                             \
        dtb_status status_ = (call);                                                                    \
        uint32_t after_ = float_control();                                                              \
        set_float_control(FLOAT_STATES[0]);                                                             \
        if (status_ != DTB_OK) FAIL_SCALING(s, "%s", dtb_last_error());                                 \
        if (after_ != before_) FAIL_SCALING(s, "the FPU control went from %#x to %#x", before_, after_); \
    } while (0)

static inline void run_quantize(const scaling *s, const void *src, scaled_arrays a, dtb_loss *loss) {
    if (s->finds_scales)
        CHECK_SCALING_CALL(s, dtb_quantize(src, s->type, s->shape, s->rank, &s->scheme, a.codes, a.scales,
                                           a.zero_points, as_passed(&s->options), loss));
    else
        CHECK_SCALING_CALL(s, dtb_quantize_with_scales(src, s->type, s->shape, s->rank, &s->scheme, a.codes, a.scales,
                                                       a.zero_points, as_passed(&s->options), loss));
}

static inline void run_dequantize(const scaling *s, scaled_arrays a, void *dst) {
    CHECK_SCALING_CALL(s, dtb_dequantize(a.codes, a.scales, a.zero_points, &s->scheme, s->shape, s->rank, dst, s->type,
                                         as_passed(&s->options)));
}

/* The source as the arithmetic sees it. */
static inline void widen_source(const scaling *s, const void *src, float *values) {
    for (size_t i = 0, count = blocking_in(s).count; i < count; i++)
        values[i] = as_float(s->type, load(src, s->type, s->options.src_byte_order, i));
}

static inline double zero_point_at(const scaling *s, scaled_arrays a, size_t block) {
    if (!a.zero_points) return s->scheme.zero_point;
    if (s->scheme.code_type == DTB_I32) return (int32_t)load(a.zero_points, DTB_I32, DTB_ORDER_NATIVE, block);
    return float_at(a.zero_points, s->scheme.code_type, block);
}

static inline void check_block_array(const scaling *s, const char *what, dtb_dtype type, const void *actual,
                                     const void *expected) {
    size_t count = blocking_in(s).scale_count;
    if (spare_bits(actual, type, count)) FAIL_SCALING(s, "the spare bits after the last %s are not zero", what);
    for (size_t block = 0; block < count; block++) {
        uint64_t got = load(actual, type, DTB_ORDER_NATIVE, block);
        uint64_t wanted = load(expected, type, DTB_ORDER_NATIVE, block);
        if (got != wanted) FAIL_SCALING(s, "%s %zu is %#" PRIx64 ", not %#" PRIx64, what, block, got, wanted);
        add_to_digest(got);
    }
}

static inline void check_scales(const scaling *s, const float *values, scaled_arrays a) {
    blocking b = blocking_in(s);
    void *scales = calloc(b.scale_count + 1, 4), *zero_points = a.zero_points ? calloc(b.scale_count + 1, 2) : NULL;
    find_scales(&s->scheme, &b, values, s->type, s->options.rounding, scales, zero_points);
    check_block_array(s, "scale", scale_type_of(&s->scheme), a.scales, scales);
    if (zero_points) check_block_array(s, "zero point", s->scheme.code_type, a.zero_points, zero_points);
    free(scales);
    free(zero_points);
}

/* Checks one code in every `stride`, and gives the loss of those. */
static inline dtb_loss check_codes(const scaling *s, const float *values, scaled_arrays a, size_t stride) {
    blocking b = blocking_in(s);
    dtb_dtype type = s->scheme.code_type;
    dtb_loss loss = NO_LOSS;
    if (spare_bits(a.codes, type, b.count)) FAIL_SCALING(s, "the spare bits after the last code are not zero");
    for (size_t i = 0; i < b.count; i += stride) {
        size_t block = block_at(&b, i);
        float step = step_at(&s->scheme, a.scales, block), zero_point = (float)zero_point_at(s, a, block);
        outcome wanted = quantized(&s->scheme, values[i], step, zero_point, &s->options, i);
        if (s->finds_scales && isnan(step) && is_float(&FORMATS[type])) wanted.code = 0;
        uint64_t code = load(a.codes, type, DTB_ORDER_NATIVE, i);
        if (code != wanted.code)
            FAIL_SCALING(s, "element %zu, in block %zu: %a / %a + %g gave %#" PRIx64 ", not %#" PRIx64, i, block,
                         values[i], step, zero_point, code, wanted.code);
        add_to_digest(code);
        add_scaled_loss(&loss, values[i], wanted.overflowed, dequantized(type, code, step, zero_point));
    }
    return loss;
}

static inline void check_dequantized(const scaling *s, scaled_arrays a, const void *dst, size_t stride) {
    blocking b = blocking_in(s);
    dtb_dtype type = s->scheme.code_type;
    if (spare_bits(dst, s->type, b.count)) FAIL_SCALING(s, "the spare bits after the last result are not zero");
    for (size_t i = 0; i < b.count; i += stride) {
        size_t block = block_at(&b, i);
        float step = step_at(&s->scheme, a.scales, block);
        double zero_point = zero_point_at(s, a, block);
        uint64_t code = load(a.codes, type, DTB_ORDER_NATIVE, i);
        uint64_t got = load(dst, s->type, s->options.dst_byte_order, i);
        uint64_t wanted = reference(DTB_F32, s->type, &s->options, dequantized(type, code, step, zero_point), i).code;
        if (got != wanted)
            FAIL_SCALING(s, "dequantised element %zu, in block %zu: (code %#" PRIx64 " - %g) * %a gave %#" PRIx64
                            ", not %#" PRIx64, i, block, code, zero_point, step, got, wanted);
        add_to_digest(got);
    }
}

static inline void fail_with_scaled_loss(const scaling *s, const dtb_loss *actual, const dtb_loss *expected) {
    print_loss("  actual", actual);
    print_loss("expected", expected);
    FAIL_SCALING(s, "the loss is wrong");
}

static inline void check_abs_max(const scaling *s, const void *src, const float *values) {
    size_t count = blocking_in(s).count;
    float actual = -1, expected = 0;
    for (size_t i = 0; i < count; i++)
        if (isnan(values[i]) || fabsf(values[i]) > expected) expected = fabsf(values[i]);
    CHECK_SCALING_CALL(s, dtb_abs_max(src, s->type, count, as_passed(&s->options), &actual));
    if (bits_of_float(actual) != result_bits(expected))
        FAIL_SCALING(s, "dtb_abs_max gave %#x, not %#x", bits_of_float(actual), result_bits(expected));
}

#endif
