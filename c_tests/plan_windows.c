/*
 * Any window of any plan, with any strides, equals that part of what one call gives for the whole matrix. Each window
 * starts or ends at a guard page, and no bit outside it may change.
 */
#define _GNU_SOURCE
#include "support/fenced.h"
#include "support/random_scaling.h"

enum { MOST_ELEMENTS = 40000, ROOM = 16 * MOST_ELEMENTS, MARGIN = 64 };
enum { VALUES, CODES, SCALES, ZERO_POINTS, ARRAY_COUNT };
static const char *const NAMES[] = {"values", "codes", "scales", "zero_points"};

/* An array with one element for each block of `height` x `width` values. Positions in it are in bits. */
typedef struct {
    size_t bits, height, width, row_length, byte_stride;
    unsigned char whole[8 * MOST_ELEMENTS]; /* from the one call, with no gaps */
    fenced pages;
    unsigned char expected[ROOM], *first, *last; /* the bytes that are watched, and what they must end as */
} array;

static array arrays[ARRAY_COUNT];
static struct {
    enum { CAST, SCALED, GGML } kind;
    scaling s;
    dtb_ggml_type ggml_type;
    size_t rows, columns;
    dtb_plan *plan;
} now;

static void copy_bits(unsigned char *to, size_t at, const unsigned char *from, size_t start, size_t count) {
    if ((at | start | count) % 8 == 0) memcpy(to + at / 8, from + start / 8, count / 8), count = 0;
    for (; count--; at++, start++)
        to[at / 8] = (unsigned char)((to[at / 8] & ~(1u << at % 8)) | (from[start / 8] >> start % 8 & 1u) << at % 8);
}

static size_t any_stride(size_t row_bits, size_t rows) {
    return one_in(2) || rows > 2000 || !row_bits ? 0 : (row_bits + 7) / 8 + ONE_OF(0, 1, 3, 32, 64);
}

static void lay_out(array *a, size_t bits, size_t height, size_t width) {
    a->bits = bits, a->height = height, a->width = width, a->row_length = (now.columns - 1) / width + 1;
    a->byte_stride = any_stride(a->row_length * bits, now.rows);
}

/*
 * Puts a window of an array among noise, and gives the pointer for the call. The elements of an input are there, and
 * those of an output are expected.
 */
static void *place(int which, dtb_window w, bool is_output) {
    array *a = &arrays[which];
    if (!a->bits) return NULL;
    if (!a->pages.start) a->pages = new_fenced(ROOM);
    size_t row = w.row / a->height, rows = (w.row + w.rows - 1) / a->height + 1 - row;
    size_t column = w.column / a->width, length = ((w.column + w.columns - 1) / a->width + 1 - column) * a->bits;
    if (which == VALUES) a->byte_stride = any_stride(length, rows);
    size_t stride = a->byte_stride ? 8 * a->byte_stride : which == VALUES ? length : a->row_length * a->bits;
    size_t start = which == VALUES ? 0 : row * stride + column * a->bits;
    size_t size = (start % 8 + (rows - 1) * stride + length + 7) / 8;

    unsigned char *bytes = one_in(2) ? a->pages.start : a->pages.end - size;
    a->first = bytes == a->pages.start ? bytes : bytes - MARGIN, a->last = a->first + size + MARGIN;
    for (unsigned char *at = a->first; at < a->last; at++) *at = (unsigned char)(at - a->first) * 37 ^ 0xa5;
    memcpy(a->expected, a->first, size + MARGIN);
    for (size_t i = 0; i < rows; i++) {
        size_t source = ((row + i) * a->row_length + column) * a->bits;
        copy_bits(a->expected + (bytes - a->first), start % 8 + i * stride, a->whole, source, length);
    }
    if (!is_output) memcpy(a->first, a->expected, size + MARGIN);
    return (void *)((uintptr_t)bytes - start / 8);
}

static void check_window(dtb_window w, bool encodes) {
    void *at[ARRAY_COUNT];
    for (int i = 0; i < ARRAY_COUNT; i++) at[i] = place(i, w, encodes == (i != VALUES));
    size_t stride = arrays[VALUES].byte_stride;
    if (encodes)
        CHECK_SCALING_CALL(&now.s, dtb_plan_encode(now.plan, at[0], stride, at[1], at[2], at[3], &w));
    else
        CHECK_SCALING_CALL(&now.s, dtb_plan_decode(now.plan, at[1], at[2], at[3], at[0], stride, &w));
    for (const array *a = arrays; a < arrays + ARRAY_COUNT; a++) {
        if (!a->bits || !memcmp(a->first, a->expected, (size_t)(a->last - a->first))) continue;
        FAIL_SCALING(&now.s, "kind %d, ggml type %u: to %s %zu x %zu from row %zu, column %zu, leaves wrong %s", now.kind,
                     now.ggml_type, encodes ? "encode" : "decode", w.rows, w.columns, w.row, w.column, NAMES[a - arrays]);
    }
}

/* Some whole blocks of an axis. */
static void choose_span(size_t length, size_t block, size_t *start, size_t *count) {
    size_t blocks = (length - 1) / block + 1, first = one_in(2) ? 0 : roll(blocks);
    size_t end = one_in(2) ? blocks : first + 1 + roll(blocks - first);
    *start = first * block, *count = (end == blocks ? length : end * block) - *start;
}

static dtb_window any_window(const array *blocks) {
    dtb_window w;
    choose_span(now.rows, blocks->height, &w.row, &w.rows);
    choose_span(now.columns, blocks->width, &w.column, &w.columns);
    return w;
}

static size_t ggml_block_length(dtb_ggml_type type, size_t *bytes) {
    for (size_t length = 32; length <= 256; length *= 2)
        if (dtb_ggml_byte_count(type, length, bytes) == DTB_OK) return length;
    return 0;
}

static void choose_format(void) {
    scaling *s = &now.s;
    *s = (scaling){.scheme = any_scheme(), .rank = 2, .finds_scales = true};
    choose_type_and_options(s);
    now.kind = one_in(2) ? SCALED : one_in(2) ? CAST : GGML;
    if (one_in(4) && lowest_code_of(&s->scheme) < (float)s->scheme.zero_point && s->options.rounding <= DTB_ROUND_NEAREST_AWAY)
        s->scheme.scale_rule = DTB_SCALE_LEAST_ERROR;
    size_t most = one_in(10) ? MOST_ELEMENTS : 3000, length = 1, bytes = 0;
    if (now.kind == GGML) {
        do now.ggml_type = (dtb_ggml_type)roll(64);
        while (!(length = ggml_block_length(now.ggml_type, &bytes)));
    }
    do {
        now.columns = (any_length() + length - 1) / length * length;
        now.rows = one_in(4) ? any_length() : 1 + roll(9);
    } while (now.rows * now.columns > most);
    s->shape[0] = now.rows, s->shape[1] = now.columns;
    if (!s->scheme.block[1]) s->scheme.block[1] = now.rows;
    if (now.kind == CAST) s->scheme.code_type = any_type_that(is_numeric);

    size_t code_bits = (size_t)FORMATS[s->scheme.code_type].bits;
    lay_out(&arrays[VALUES], (size_t)FORMATS[s->type].bits, 1, 1);
    lay_out(&arrays[CODES], now.kind == GGML ? 8 * bytes : code_bits, 1, length);
    blocking b = blocking_in(s);
    lay_out(&arrays[SCALES], now.kind == SCALED ? (size_t)FORMATS[scale_type_of(&s->scheme)].bits : 0, b.block[1], b.block[2]);
    bool has_zero_points = now.kind == SCALED && rule_of(&s->scheme) == DTB_SCALE_RANGE;
    lay_out(&arrays[ZERO_POINTS], has_zero_points ? code_bits : 0, b.block[1], b.block[2]);
}

static void make_plan(void) {
    const scaling *s = &now.s;
    const dtb_plan_options options = {
        sizeof options, as_passed(&s->options), arrays[CODES].byte_stride, arrays[SCALES].byte_stride,
        arrays[ZERO_POINTS].byte_stride, NULL, s->float_state == 0 && one_in(2), 0,
    };
    CHECK_SCALING_CALL(s, now.kind == CAST     ? dtb_plan_new_cast(s->type, s->scheme.code_type, now.columns, &options, &now.plan)
                          : now.kind == SCALED ? dtb_plan_new_scaled(s->type, &s->scheme, now.columns, &options, &now.plan)
                                               : dtb_plan_new_ggml(s->type, now.ggml_type, now.columns, &options, &now.plan));
}

static void choose_values(void) {
    const size_t count = now.rows * now.columns, rarity = ONE_OF(0, 0, 500);
    static float floats[MOST_ELEMENTS];
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = roll_bits();
        floats[i] = float_of_bits(one_in(rarity) ? ONE_OF(0, 0x7f800000, 0xffc00001, 0x7f7fffff) : (bits & 0x83ffffff) + 0x3e000000);
    }
    const dtb_convert_options in_order = {.struct_size = sizeof in_order, .dst_byte_order = now.s.options.src_byte_order};
    CHECK_OK(dtb_convert(floats, DTB_F32, count, arrays[VALUES].whole, now.s.type, &in_order));
}

static void one_round(void) {
    choose_format();
    make_plan();
    choose_values();
    const scaling *s = &now.s;
    const dtb_convert_options *options = as_passed(&s->options);
    const size_t count = now.rows * now.columns;
    void *values = arrays[VALUES].whole, *codes = arrays[CODES].whole;
    const scaled_arrays stored = {codes, arrays[SCALES].whole, arrays[ZERO_POINTS].bits ? arrays[ZERO_POINTS].whole : NULL};

    dtb_status status = DTB_OK;
    if (now.kind == CAST) CHECK_OK(dtb_convert(values, s->type, count, codes, s->scheme.code_type, options));
    if (now.kind == SCALED) run_quantize(s, values, stored, NULL);
    if (now.kind == GGML) status = dtb_ggml_quantize(values, s->type, count, codes, now.ggml_type, options, NULL);
    const array *blocks = &arrays[now.kind == SCALED ? SCALES : CODES];
    if (status == DTB_OK) {
        for (int turn = 0; turn < 3; turn++) check_window(any_window(blocks), true);
    } else {
        const dtb_window w = any_window(blocks);
        CHECK_EQ(dtb_plan_encode(now.plan, values, 0, codes, NULL, NULL, &w), status);
        for (size_t i = 0; i < count / blocks->width * blocks->bits / 8; i++) arrays[CODES].whole[i] = (unsigned char)roll_bits();
    }

    if (now.kind == CAST) CHECK_OK(dtb_convert(codes, s->scheme.code_type, count, values, s->type, options));
    if (now.kind == SCALED) run_dequantize(s, stored, values);
    if (now.kind == GGML) CHECK_OK(dtb_ggml_dequantize(codes, now.ggml_type, count, values, s->type, options));
    for (int turn = 0; turn < 4; turn++) check_window(any_window(turn ? &arrays[VALUES] : blocks), false);
    dtb_plan_free(now.plan);
}

static void test(void) { run_rounds(one_round, 3000); }

int main(void) { return on_every_path(test); }
