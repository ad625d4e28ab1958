/*
 * Random shapes, schemes, options and data give the reference's scales, codes, loss and dequantised values. Each array
 * lies against a guard page, or at an odd address between bytes that must not change.
 */
#define _GNU_SOURCE
#include "support/fenced.h"
#include "support/rounds.h"
#include "support/scaling.h"

enum { MOST_ELEMENTS = 40000, MARGIN = 64, UNTOUCHED = 0xa5 };

#define ONE_OF(...) pick((const size_t[]){__VA_ARGS__}, COUNT_OF(((const size_t[]){__VA_ARGS__})))

static size_t pick(const size_t *choices, size_t count) { return choices[roll(count)]; }
static bool one_in(size_t odds) { return odds && roll(odds) == 0; }

/* Arrays. */

typedef struct {
    fenced pages;
    dtb_dtype type;
    unsigned char *start, *end;
} array;

static array source, codes, scales, zero_points, results;
static float values[MOST_ELEMENTS];

static unsigned char *margin_start(const array *a) {
    return a->start - a->pages.start < MARGIN ? a->pages.start : a->start - MARGIN;
}

static unsigned char *margin_end(const array *a) {
    return a->pages.end - a->end < MARGIN ? a->pages.end : a->end + MARGIN;
}

static void *place(array *a, dtb_dtype type, size_t count) {
    if (!a->pages.start) a->pages = new_fenced(MOST_ELEMENTS * sizeof(double) + 2 * MARGIN);
    size_t size = bytes_of(type, count), gap = one_in(3) ? roll(2 * MARGIN) : 0;
    a->start = one_in(3) ? a->pages.start + gap : a->pages.end - gap - size;
    a->end = a->start + size, a->type = type;
    memset(margin_start(a), UNTOUCHED, (size_t)(margin_end(a) - margin_start(a)));
    return a->start;
}

static void check_margins(const scaling *s, const array *a, const char *name) {
    for (const unsigned char *byte = margin_start(a); byte < margin_end(a); byte++) {
        if (byte == a->start && (byte = a->end) == margin_end(a)) break;
        if (*byte != UNTOUCHED) FAIL_SCALING(s, "a call wrote to byte %td of %s", byte - a->start, name);
    }
}

/* The same values in either byte order. It fills the spare bits too. */
static void fill_with_noise(const array *a) {
    dtb_dtype unit = is_packed(a->type) ? DTB_U8 : a->type;
    for (unsigned char *at = a->start; at < a->end; at += width(unit))
        store(at, unit, DTB_ORDER_NATIVE, 0, roll_bits());
}

/* Random choices. */

static dtb_dtype any_type_that(bool (*fits)(dtb_dtype)) {
    for (;;) {
        dtb_dtype type = (dtb_dtype)roll(TYPE_LIMIT);
        if (fits(type)) return type;
    }
}

/* Short, or whole vectors, or beside those, or longer than anything that the library keeps on its stack. */
static size_t any_length(void) {
    size_t vectors = 16 * (1 + roll(one_in(3) ? 40 : 8));
    switch (roll(8)) {
    case 0: return 1 + roll(one_in(4) ? 20000 : 300);
    case 1: return vectors + roll(5) - 2;
    case 2:
    case 3: return vectors;
    case 4: return (size_t)32 << roll(one_in(4) ? 10 : 4);
    default: return 1 + roll(9);
    }
}

static void choose_shape(scaling *s) {
    size_t most = one_in(10) ? MOST_ELEMENTS : 2500, count;
    s->rank = ONE_OF(0, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4, 5);
    do {
        count = 1;
        for (size_t axis = 0; axis < s->rank; axis++) {
            s->shape[axis] = axis + 1 == s->rank || one_in(4) ? any_length() : 1 + roll(6);
            count = count > most ? count : count * s->shape[axis];
        }
    } while (count > most);
    if (s->rank && one_in(100)) s->shape[roll(s->rank)] = 0;
}

static float any_tensor_scale(void) {
    if (one_in(10)) return float_of_bits(ONE_OF(1, 0x007fffff, 0x7f7fffff, 0x10000000, 0x70000000));
    return one_in(3) ? 1.0f / 64 : float_of_bits(0x3a000000 + roll(0x08000000));
}

static dtb_scheme any_scheme(void) {
    static const size_t usual_blocks[][3] = {
        {0, 0, 0}, {1, 1, 0},  {1, 1, 0},  {0, 0, 1},  {0, 1, 0},   {1, 0, 0},     {1, 0, 1},  {1, 1, 1},  {1, 1, 16},
        {1, 1, 16}, {1, 1, 32}, {1, 1, 32}, {1, 1, 64}, {1, 1, 128}, {1, 128, 128}, {1, 32, 1}, {1, 4, 32},
    };
    dtb_scheme scheme = {.struct_size = sizeof scheme};
    memcpy(scheme.block, usual_blocks[roll(COUNT_OF(usual_blocks))], sizeof scheme.block);
    for (size_t axis = 0; axis < 3; axis++)
        if (one_in(6)) scheme.block[axis] = one_in(2) ? ONE_OF(0, 1, 2, 3, SIZE_MAX) : any_length();
    scheme.code_type = one_in(2) ? any_type_that(is_code_type)
                                 : (dtb_dtype)ONE_OF(DTB_I8, DTB_I4, DTB_F8_E4M3FN, DTB_F4_E2M1);
    scheme.scale_type = one_in(6) ? 0 : SCALE_TYPES[roll(COUNT_OF(SCALE_TYPES))];
    scheme.scale_rule = (dtb_scale_rule)ONE_OF(DTB_SCALE_DEFAULT, DTB_SCALE_DEFAULT, DTB_SCALE_ABS_MAX,
                                               DTB_SCALE_ABS_MAX_UP, DTB_SCALE_MX);
    if (!is_float(&FORMATS[scheme.code_type]) && one_in(3)) scheme.scale_rule = DTB_SCALE_RANGE;
    if (one_in(3)) scheme.tensor_scale = any_tensor_scale();
    return scheme;
}

/* Half of the time it is what the fastest kernels take. */
static void choose_type_and_options(scaling *s) {
    s->type = one_in(4) ? any_type_that(is_numeric) : (dtb_dtype)ONE_OF(DTB_F32, DTB_F32, DTB_F16, DTB_BF16);
    s->float_state = one_in(2) ? roll_bits() % COUNT_OF(FLOAT_STATES) : 0;
    dtb_convert_options *o = &s->options;
    *o = (dtb_convert_options){.struct_size = sizeof *o};
    if (one_in(2)) return;
    o->rounding = (dtb_rounding)roll(DTB_ROUND_STOCHASTIC + 1);
    o->overflow = (dtb_overflow)roll(DTB_OVERFLOW_SATURATE_FINITE + 1);
    o->nan = (dtb_nan)roll(DTB_NAN_CANONICAL + 1);
    o->src_byte_order = one_in(3) ? (dtb_byte_order)ONE_OF(DTB_ORDER_LITTLE, DTB_ORDER_BIG) : 0;
    o->dst_byte_order = one_in(3) ? (dtb_byte_order)ONE_OF(DTB_ORDER_LITTLE, DTB_ORDER_BIG) : 0;
    o->threads = (uint32_t)roll(4);
    o->seed = roll_bits();
    o->first_index = one_in(2) ? roll_bits() : (UINT64_C(1) << 32) - roll(1000);
}

/* A row or a few, with default options and no zero points, for which the library has a quicker way. */
static void make_short(scaling *s) {
    const size_t length = ONE_OF(0, 0, 16, 32, 128), rows = length ? 1 + roll(4) : 1;
    s->rank = 2, s->shape[0] = rows;
    s->shape[1] = length ? length * (1 + roll(256 / length)) : 1 + roll(one_in(2) ? 1100 : 200);
    s->scheme.block[0] = s->scheme.block[1] = 1, s->scheme.block[2] = length;
    if (s->scheme.scale_rule == DTB_SCALE_RANGE) s->scheme.scale_rule = DTB_SCALE_DEFAULT;
    s->options = (dtb_convert_options){.struct_size = sizeof s->options};
}

/* A zero, an extreme, or whatever follows the largest value: an infinity or a NaN, in types that have them. */
static uint64_t special_code(dtb_dtype type) {
    const format *f = &FORMATS[type];
    const uint64_t specials[] = {0, 0, 1, max_code(f), max_code(f) + 1, max_code(f) + 2, sign_bit(f) - 1, roll_bits()};
    uint64_t sign = one_in(2) ? sign_bit(f) : 0;
    return (specials[roll(COUNT_OF(specials))] ^ sign) & low_bits(f->bits);
}

/* Each block has a magnitude of its own, and some are all zero or all of one sign. */
static void choose_source(const scaling *s, const blocking *b) {
    int centre = one_in(6) ? (int)roll(290) - 155 : (int)roll(16) - 6;
    size_t rarity = ONE_OF(0, 0, 0, 1000, 30), precision = ONE_OF(2, 5, 64, 64, 64);
    uint64_t salt = roll_bits();
    fill_with_noise(&source);
    for (size_t i = 0; i < b->count; i++) {
        uint64_t block = mix(salt + block_at(b, i)), bits = roll_bits();
        int exponent = centre + (int)(block >> 8 & 3) - __builtin_ctzll(roll_bits() | 1 << 20);
        number x = {block % 16 ? FINITE : ZERO, block % 16 > 12 ? block & 1 : bits >> 63, exponent, bits | TOP_BIT};
        x.significand &= ~low_bits(64 - (int)precision);
        store(source.start, s->type, s->options.src_byte_order, i,
              one_in(rarity) ? special_code(s->type) : code_near(s->type, x));
    }
    widen_source(s, source.start, values);
}

/* Moves some sources to where one ulp in the quotient changes the code. */
static void move_to_thresholds(const scaling *s, const blocking *b) {
    for (size_t i = roll(5); i < b->count; i += 1 + roll(8)) {
        float step = step_at(&s->scheme, scales.start, block_at(b, i)), quotient = values[i] / step;
        if (!isnormal(quotient)) continue;
        uint64_t fraction = s->options.rounding <= DTB_ROUND_NEAREST_AWAY ? TOP_BIT : 0;
        if (s->options.rounding == DTB_ROUND_STOCHASTIC)
            fraction = ((uint64_t)draw(s->options.seed, s->options.first_index + i) + 1) << 33;
        number exact = decode(&FORMATS[DTB_F32], bits_of_float(quotient));
        number threshold = between_steps(s->scheme.code_type, exact, fraction);
        float product = float_of_bits(code_near(DTB_F32, threshold)) * step;
        uint64_t code = code_near(s->type, decode(&FORMATS[DTB_F32], result_bits(product)));
        if (code & (sign_bit(&FORMATS[s->type]) - 1)) code += roll(3) - UINT64_C(1);
        store(source.start, s->type, s->options.src_byte_order, i, code);
    }
    widen_source(s, source.start, values);
}

/* The caller's scales may be anything. */
static void spoil_some_scales(const scaling *s, const blocking *b) {
    dtb_dtype type = scale_type_of(&s->scheme);
    size_t rarity = ONE_OF(0, 0, 20, 2);
    for (size_t block = 0; block < b->scale_count; block++) {
        uint64_t code = load(scales.start, type, DTB_ORDER_NATIVE, block);
        if (one_in(rarity)) code = one_in(3) ? code ^ sign_bit(&FORMATS[type]) : special_code(type);
        store(scales.start, type, DTB_ORDER_NATIVE, block, code);
    }
}

/* The calls. */

static void check_all_margins(const scaling *s) {
    check_margins(s, &source, "src");
    check_margins(s, &codes, "codes");
    check_margins(s, &scales, "scales");
    check_margins(s, &zero_points, "zero_points");
}

/* With the loss, without it, and with no codes. The first call fills tables that the second one's quicker ways need. */
static void check_quantize(const scaling *s, scaled_arrays a) {
    dtb_loss reported = NO_LOSS, dry = NO_LOSS;
    for (int turn = 0; turn < 3; turn++) {
        if (s->finds_scales) fill_with_noise(&scales), fill_with_noise(&zero_points);
        if (turn < 2) memset(codes.start, turn ? 0xff : UNTOUCHED, (size_t)(codes.end - codes.start));
        scaled_arrays given = {turn < 2 ? a.codes : NULL, a.scales, a.zero_points};
        run_quantize(s, source.start, given, turn == 0 ? &reported : turn == 2 && !one_in(4) ? &dry : NULL);
        check_all_margins(s);
        if (s->finds_scales) check_scales(s, values, a);
        if (turn == 2) break;
        dtb_loss expected = check_codes(s, values, a, 1);
        if (turn == 0 && !loss_agrees(&reported, &expected)) fail_with_scaled_loss(s, &reported, &expected);
    }
    if (!same_loss(&dry, &NO_LOSS) && !same_loss(&dry, &reported)) fail_with_scaled_loss(s, &dry, &reported);
    add_loss_to_digest(&reported);
}

static void one_round(void) {
    scaling s = {.scheme = any_scheme()};
    choose_shape(&s);
    choose_type_and_options(&s);
    if (one_in(4)) make_short(&s);
    s.finds_scales = !one_in(3);
    const dtb_scheme *scheme = &s.scheme;
    const blocking b = blocking_in(&s);
    size_t scale_count = SIZE_MAX;
    CHECK_SCALING_CALL(&s, dtb_scheme_scale_count(scheme, s.shape, s.rank, &scale_count));
    if (scale_count != b.scale_count) FAIL_SCALING(&s, "there are %zu scales, not %zu", b.scale_count, scale_count);

    scaled_arrays a;
    place(&source, s.type, b.count);
    a.codes = place(&codes, scheme->code_type, b.count);
    a.scales = place(&scales, scale_type_of(scheme), scale_count);
    a.zero_points = place(&zero_points, scheme->code_type, scale_count);
    if (rule_of(scheme) != DTB_SCALE_RANGE) a.zero_points = NULL;
    choose_source(&s, &b);
    find_scales(scheme, &b, values, s.type, s.options.rounding, a.scales, a.zero_points);
    if (!s.finds_scales) {
        spoil_some_scales(&s, &b);
        /* Given zero points need no rule, and only a scheme that names the range rule needs them. */
        if (!is_float(&FORMATS[scheme->code_type]) && one_in(4)) {
            fill_with_noise(&zero_points);
            a.zero_points = a.zero_points && scheme->scale_rule != DTB_SCALE_RANGE ? NULL : zero_points.start;
        }
    }
    move_to_thresholds(&s, &b);
    check_abs_max(&s, source.start, values);
    check_quantize(&s, a);

    if (one_in(2)) fill_with_noise(&codes), spoil_some_scales(&s, &b);
    s.finds_scales = false;
    choose_type_and_options(&s);
    for (int turn = 0; turn < (b.count <= 1100 ? 2 : 1); turn++) {
        run_dequantize(&s, a, place(&results, s.type, b.count));
        check_dequantized(&s, a, results.start, 1);
        check_margins(&s, &results, "dst");
    }
    check_all_margins(&s);
}

static void test(void) { run_rounds(one_round, 3000); }

int main(void) { return on_every_path(test) || report_digest(); }
