/* What scaled conversion refuses, naming the field and writing nothing, and the edge cases that it accepts. */
#define _GNU_SOURCE
#include "support/scaling.h"

static unsigned char memory[1024];
static const size_t MATRIX[] = {3, 5};
static const dtb_scheme INT4_BY_ROW = DTB_SCHEME_BY_ROW(DTB_I4);

enum { VALUES, CODES, SCALES, ZERO_POINTS, ARRAY_COUNT };
enum { FIND, GIVE, DEQUANTIZE, CALL_COUNT };

typedef struct {
    dtb_scheme scheme;
    size_t room_to_grow[2];
    const size_t *shape;
    size_t rank;
    dtb_dtype type;
    unsigned char *arrays[ARRAY_COUNT];
} arguments;

static arguments valid(void) {
    return (arguments){INT4_BY_ROW, {0}, MATRIX, 2, DTB_F32, {memory + 100, memory + 300, memory + 500, NULL}};
}

static arguments valid_with_zero_points(void) {
    arguments a = valid();
    a.scheme.scale_rule = DTB_SCALE_RANGE, a.arrays[ZERO_POINTS] = memory + 700;
    return a;
}

static dtb_status make_call(int call, const arguments *a) {
    unsigned char *const *at = a->arrays;
    dtb_loss loss = NO_LOSS, *report = &loss;
    for (size_t i = 0; i < sizeof memory; i++) memory[i] = (unsigned char)i;
    dtb_status status;
    if (call == FIND)
        status = dtb_quantize(at[VALUES], a->type, a->shape, a->rank, &a->scheme, at[CODES], at[SCALES],
                              at[ZERO_POINTS], NULL, report);
    else if (call == GIVE)
        status = dtb_quantize_with_scales(at[VALUES], a->type, a->shape, a->rank, &a->scheme, at[CODES], at[SCALES],
                                          at[ZERO_POINTS], NULL, report);
    else
        status = dtb_dequantize(at[CODES], at[SCALES], at[ZERO_POINTS], &a->scheme, a->shape, a->rank, at[VALUES],
                                a->type, NULL);
    for (size_t i = 0; i < sizeof memory && status != DTB_OK; i++) CHECK_EQ(memory[i], i % 256);
    CHECK(status == DTB_OK || same_loss(&loss, &NO_LOSS));
    return status;
}

/* Sets of statuses. */
enum {
    ACCEPTED = 1 << DTB_OK,
    INVALID = 1 << DTB_ERROR_INVALID_ARGUMENT,
    UNFIT = INVALID | 1 << DTB_ERROR_UNSUPPORTED,
    MISSING = 1 << DTB_ERROR_NULL_POINTER,
    TOO_LARGE = 1 << DTB_ERROR_OUT_OF_RANGE,
    OVERLAPPING = 1 << DTB_ERROR_OVERLAP,
};

static void expect_at(int line, dtb_status status, unsigned statuses, const char *word) {
    if (statuses >> status & 1 && (status == DTB_OK || strstr(strchr(dtb_last_error(), ':'), word))) return;
    FAIL("from line %d, for %s: %s, \"%s\"", line, word, dtb_status_name(status), status ? dtb_last_error() : "");
}

#define EXPECT(call, statuses, word) expect_at(__LINE__, call, statuses, word)

/* After `change` to the valid arguments `a`, every call that takes them answers alike. */
#define EXPECT_OF_ALL(change, statuses, word)                                                      \
    do {                                                                                           \
        arguments a = valid();                                                                     \
        change;                                                                                    \
        for (int call = 0; call < CALL_COUNT; call++) EXPECT(make_call(call, &a), statuses, word); \
    } while (0)

/* The same, with dtb_scheme_scale_count too. */
#define EXPECT_OF_SCHEME(change, statuses, word)                                            \
    do {                                                                                    \
        EXPECT_OF_ALL(change, statuses, word);                                              \
        arguments a = valid();                                                              \
        size_t count = 77;                                                                  \
        change;                                                                             \
        EXPECT(dtb_scheme_scale_count(&a.scheme, a.shape, a.rank, &count), statuses, word); \
        CHECK_EQ(count == 77, (statuses) != ACCEPTED);                                      \
    } while (0)

static void types(void) {
    for (dtb_dtype type = 0; type <= TYPE_LIMIT; type++) {
        bool is_scale_type = type == 0;
        for (size_t i = 0; i < COUNT_OF(SCALE_TYPES); i++) is_scale_type |= type == SCALE_TYPES[i];
        bool is_code = is_numeric(type) && is_code_type(type);
        if (type != DTB_I32)
            EXPECT_OF_SCHEME((a.scheme.code_type = type, a.scheme.scale_rule = DTB_SCALE_ABS_MAX),
                             is_code ? ACCEPTED : UNFIT, "code_type");
        EXPECT_OF_SCHEME(a.scheme.scale_type = type, is_scale_type ? ACCEPTED : UNFIT, "scale_type");
        EXPECT_OF_ALL(a.type = type, is_numeric(type) ? ACCEPTED : UNFIT, "_type");
        float largest;
        EXPECT(dtb_abs_max(memory, type, 5, NULL, &largest), is_numeric(type) ? ACCEPTED : UNFIT, "type");
    }
}

static void other_fields(void) {
    EXPECT_OF_SCHEME(a.scheme.scale_rule = 99, INVALID, "scale_rule");
    const float wrong[] = {-1, -FLT_TRUE_MIN, INFINITY, -INFINITY, NAN};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        EXPECT_OF_SCHEME(a.scheme.tensor_scale = wrong[i], INVALID, "tensor_scale");
    EXPECT_OF_SCHEME(a.scheme.tensor_scale = FLT_TRUE_MIN, ACCEPTED, "tensor_scale");

    /* A later header's struct works while the fields that the library does not know are zero. */
    const size_t later = sizeof(dtb_scheme) + sizeof(size_t), too_short = offsetof(dtb_scheme, scale_rule);
    const size_t absurd[] = {0, 1, sizeof(void *), too_short, sizeof(dtb_scheme) + 1, SIZE_MAX};
    EXPECT_OF_SCHEME(a.scheme.struct_size = later, ACCEPTED, "struct_size");
    EXPECT_OF_SCHEME((a.scheme.struct_size = later, a.room_to_grow[0] = 1), UNFIT, "struct_size");
    for (size_t i = 0; i < COUNT_OF(absurd); i++)
        EXPECT_OF_SCHEME(a.scheme.struct_size = absurd[i], INVALID, "struct_size");
}

static void integer_fields(void) {
    EXPECT_OF_ALL(a.scheme.code_type = DTB_I32, call == DEQUANTIZE ? ACCEPTED : UNFIT, "code_type");
    EXPECT_OF_SCHEME(a.scheme.zero_point = 8, INVALID, "zero_point");
    EXPECT_OF_SCHEME(a.scheme.zero_point = -9, INVALID, "zero_point");
    EXPECT_OF_SCHEME((a.scheme.zero_point = -8, a.scheme.narrow_range = 1), INVALID, "zero_point");
    EXPECT_OF_ALL(a.scheme.zero_point = 7, call == FIND ? INVALID : ACCEPTED, "zero_point");
    EXPECT_OF_ALL(a.scheme.zero_point = -8, call == FIND ? INVALID : ACCEPTED, "ABS_MAX");
    EXPECT_OF_SCHEME((a.scheme.zero_point = -8, a.scheme.scale_rule = DTB_SCALE_ABS_MAX), ACCEPTED, "zero_point");
    EXPECT_OF_SCHEME((a.scheme.code_type = DTB_U4, a.scheme.zero_point = 8), ACCEPTED, "zero_point");
    EXPECT_OF_SCHEME((a.scheme.code_type = DTB_F4_E2M1, a.scheme.zero_point = 1), INVALID, "zero_point");
    EXPECT_OF_SCHEME((a.scheme.code_type = DTB_F4_E2M1, a.scheme.narrow_range = 1), INVALID, "narrow_range");
    EXPECT_OF_ALL((a.scheme.code_type = DTB_U4, a.scheme.scale_rule = DTB_SCALE_ABS_MAX, a.scheme.narrow_range = 1),
                  call == DEQUANTIZE ? ACCEPTED : INVALID, "narrow_range");
    const dtb_scale_rule peak = DTB_SCALE_SIGNED_PEAK;
    EXPECT_OF_SCHEME((a.scheme.scale_rule = peak, a.scheme.code_type = DTB_F4_E2M1), INVALID, "scale_rule");
    EXPECT_OF_SCHEME((a.scheme.scale_rule = peak, a.scheme.scale_type = DTB_F8_E8M0), INVALID, "scale_type");
    EXPECT_OF_SCHEME((a.scheme.scale_rule = peak, a.scheme.code_type = DTB_U4), INVALID, "zero_point");
    const dtb_scale_rule least = DTB_SCALE_LEAST_ERROR;
    EXPECT_OF_ALL((a.scheme.scale_rule = least, a.scheme.code_type = DTB_U4), call == FIND ? INVALID : ACCEPTED, "zero_point");
    const dtb_scheme searched = DTB_SCHEME(DTB_I4, DTB_F32, least, 1, 1, 0, 0);
    const dtb_convert_options up = {.struct_size = sizeof up, .rounding = DTB_ROUND_UP};
    EXPECT(dtb_quantize(memory, DTB_F32, MATRIX, 2, &searched, memory + 300, memory + 500, NULL, &up, NULL), INVALID, "rounding");

    /* However near an end the zero point is, the default rule clamps nothing. */
    for (int32_t zero_point = 1; zero_point < 15; zero_point++) {
        dtb_scheme scheme = DTB_SCHEME_BY_ROW(DTB_U4);
        scheme.zero_point = zero_point;
        float pair[] = {-420, 420}, scale;
        CHECK_OK(dtb_quantize(pair, DTB_F32, (size_t[]){2}, 1, &scheme, memory, &scale, NULL, NULL, NULL));
        CHECK_OK(dtb_dequantize(memory, &scale, NULL, &scheme, (size_t[]){2}, 1, pair, DTB_F32, NULL));
        CHECK(pair[0] == -420 && pair[1] == 420);
    }

    /* The struct of the first release ends before these fields. */
    const size_t first_size = offsetof(dtb_scheme, zero_point);
    EXPECT_OF_SCHEME((a.scheme.struct_size = first_size, a.scheme.zero_point = 99), ACCEPTED, "zero_point");
}

static void zero_points(void) {
    EXPECT_OF_ALL(a = valid_with_zero_points(), ACCEPTED, "zero_points");
    EXPECT_OF_ALL((a.scheme.code_type = DTB_F4_E2M1, a.arrays[ZERO_POINTS] = memory), UNFIT, "zero_points");
    arguments a = valid();
    a.arrays[ZERO_POINTS] = memory;
    for (int call = 0; call < CALL_COUNT; call++)
        EXPECT(make_call(call, &a), call == FIND ? UNFIT : ACCEPTED, "zero_points");
    a = valid();
    a.scheme.scale_rule = DTB_SCALE_RANGE;
    for (int call = 0; call < CALL_COUNT; call++) EXPECT(make_call(call, &a), MISSING, "zero_points");
    a.scheme.code_type = DTB_F8_E4M3FN;
    EXPECT(make_call(FIND, &a), UNFIT, "scale_rule");

    /* Unsigned codes get zero points by default, but those that were written without any can still be used. */
    a = valid();
    a.scheme.code_type = DTB_U4;
    for (int call = 0; call < CALL_COUNT; call++)
        EXPECT(make_call(call, &a), call == FIND ? MISSING : ACCEPTED, "ABS_MAX");
    a.arrays[ZERO_POINTS] = memory;
    for (int call = 0; call < CALL_COUNT; call++) EXPECT(make_call(call, &a), ACCEPTED, "zero_points");
}

static void shapes(void) {
    const size_t half = (size_t)1 << (4 * sizeof half);
    const size_t wraps_to_zero[] = {half, half}, batch_wraps[] = {half, half + 1, 1, 1};
    const size_t bytes_wrap[] = {SIZE_MAX / 4 + 2};
    EXPECT_OF_SCHEME(a.shape = wraps_to_zero, TOO_LARGE, "shape");
    EXPECT_OF_SCHEME((a.shape = batch_wraps, a.rank = 4), TOO_LARGE, "shape");
    EXPECT_OF_ALL((a.shape = bytes_wrap, a.rank = 1), TOO_LARGE, "shape");
    EXPECT_OF_SCHEME((a.shape = NULL, a.rank = 0), ACCEPTED, "shape");
    EXPECT_OF_ALL(a.arrays[SCALES] = (void *)(UINTPTR_MAX - 1), TOO_LARGE, "scales");
    EXPECT_OF_ALL(a.arrays[SCALES] = NULL, MISSING, "scales");
    EXPECT_OF_ALL(a.arrays[VALUES] = NULL, MISSING, call == DEQUANTIZE ? "dst" : "src");
    EXPECT_OF_SCHEME(a.shape = NULL, MISSING, "shape");

    /* With no elements there are no blocks, however long the other axes are. */
    const size_t empty[][2] = {{0, 5}, {3, 0}, {SIZE_MAX / 16, 0}};
    for (size_t i = 0; i < COUNT_OF(empty); i++)
        EXPECT_OF_SCHEME((a.shape = empty[i], memset(a.arrays, 0, sizeof a.arrays)), ACCEPTED, "shape");
    float largest = -1;
    CHECK_OK(dtb_abs_max(NULL, DTB_F16, 0, NULL, &largest));
    CHECK_EQ(bits_of_float(largest), 0);
}

/* Every distance between two arrays, of which the call writes at least one, from just apart to just apart. */
static void overlap(int call, int fixed, int moved) {
    const ptrdiff_t sizes[] = {60, 8, 12, 2};
    static const char *const names[] = {[CODES] = "codes", [SCALES] = "scales", [ZERO_POINTS] = "zero_points"};
    static const unsigned written[] = {[FIND] = ~(1u << VALUES), [GIVE] = 1 << CODES, [DEQUANTIZE] = 1 << VALUES};
    if (!(written[call] & (1u << fixed | 1u << moved))) return;
    for (ptrdiff_t distance = -sizes[moved]; distance <= sizes[fixed]; distance++) {
        arguments a = moved == ZERO_POINTS ? valid_with_zero_points() : valid();
        a.arrays[moved] = a.arrays[fixed] + distance;
        bool are_apart = distance == -sizes[moved] || distance == sizes[fixed];
        EXPECT(make_call(call, &a), are_apart ? ACCEPTED : OVERLAPPING, names[moved]);
    }
}

int main(void) {
    types();
    integer_fields();
    other_fields();
    zero_points();
    shapes();
    for (int call = 0; call < CALL_COUNT; call++)
        for (int fixed = 0; fixed < ARRAY_COUNT; fixed++)
            for (int moved = fixed + 1; moved < ARRAY_COUNT; moved++) overlap(call, fixed, moved);
}
