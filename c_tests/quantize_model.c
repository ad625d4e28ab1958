/*
 * Random shapes, schemes, options and data give the reference's scales, codes, loss and dequantised values. Each array
 * lies against a guard page, or at an odd address between bytes that must not change.
 */
#define _GNU_SOURCE
#include "support/fenced.h"
#include "support/random_scaling.h"

enum { MOST_ELEMENTS = 40000, MARGIN = 64, UNTOUCHED = 0xa5 };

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

/* A row or a few, with default options and no zero points, as an engine has them. */
static void make_short(scaling *s) {
    const size_t length = ONE_OF(0, 0, 16, 32, 128), rows = length ? 1 + roll(4) : 1;
    s->rank = 2, s->shape[0] = rows;
    s->shape[1] = length ? length * (1 + roll(256 / length)) : 1 + roll(one_in(2) ? 1100 : 200);
    s->scheme.block[0] = s->scheme.block[1] = 1, s->scheme.block[2] = length;
    if (s->scheme.scale_rule == DTB_SCALE_RANGE) s->scheme.scale_rule = DTB_SCALE_DEFAULT;
    if ((float)s->scheme.zero_point < lowest_code_of(&s->scheme)) s->scheme.narrow_range = 0;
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

/* With the loss, without it, and with no codes. */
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
    if (!is_float(&FORMATS[scheme->code_type]) && one_in(10)) {
        s.scheme.code_type = DTB_I32;
        a.codes = place(&codes, DTB_I32, b.count), fill_with_noise(&codes);
        if (a.zero_points) a.zero_points = place(&zero_points, DTB_I32, scale_count), fill_with_noise(&zero_points);
    }
    s.finds_scales = false;
    choose_type_and_options(&s);
    run_dequantize(&s, a, place(&results, s.type, b.count));
    check_dequantized(&s, a, results.start, 1);
    check_margins(&s, &results, "dst");
    check_all_margins(&s);
}

static void test(void) { run_rounds(one_round, 3000); }

int main(void) { return on_every_path(test) || report_digest(); }
