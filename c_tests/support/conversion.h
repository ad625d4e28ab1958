/* One conversion under test: making the call, and holding its results to the reference. */
#ifndef CONVERSION_H
#define CONVERSION_H

#include "float_state.h"
#include "paths.h"
#include "reference_loss.h"
#include "samples.h"

typedef struct {
    dtb_dtype from, to;
    dtb_convert_options options;
    enum { CONVERT, CONVERT_WITH_LOSS, NAMED_CONVERTER } entry;
    size_t float_state; /* an index into FLOAT_STATES */
} conversion;

static const dtb_dtype NAMED_PAIRS[][2] = {
    {DTB_F32, DTB_F16}, {DTB_F32, DTB_BF16}, {DTB_F16, DTB_F32}, {DTB_BF16, DTB_F32},
};
static const dtb_loss NO_LOSS = {.struct_size = sizeof(dtb_loss)};

static inline conversion plain(dtb_dtype from, dtb_dtype to) {
    return (conversion){.from = from, .to = to, .options = {.struct_size = sizeof(dtb_convert_options)}};
}

static inline conversion named_converter(size_t which) {
    conversion c = plain(NAMED_PAIRS[which][0], NAMED_PAIRS[which][1]);
    c.entry = NAMED_CONVERTER;
    return c;
}

static inline conversion with_random_options(dtb_dtype from, dtb_dtype to) {
    conversion c = plain(from, to);
    c.options.rounding = random_below(DTB_ROUND_STOCHASTIC + 1);
    c.options.overflow = random_below(DTB_OVERFLOW_SATURATE_FINITE + 1);
    c.options.nan = random_below(DTB_NAN_CANONICAL + 1);
    c.options.src_byte_order = random_below(DTB_ORDER_BIG + 1);
    c.options.dst_byte_order = random_below(DTB_ORDER_BIG + 1);
    c.options.seed = random_bits();
    c.options.first_index = random_bits();
    c.float_state = random_below(COUNT_OF(FLOAT_STATES));
    return c;
}

static inline bool fits_in_place(dtb_dtype from, dtb_dtype to) { return FORMATS[to].bits <= FORMATS[from].bits; }

static inline void describe(const conversion *c) {
    static const char *const entries[] = {"dtb_convert", "dtb_convert_with_loss", "the named converter"};
    const dtb_convert_options *o = &c->options;
    fprintf(stderr, "%s on %s, %s to %s: rounding %u, overflow %u, nan %u, byte orders %u and %u, threads %u, ",
            entries[c->entry], dtb_cpu_path(), dtb_dtype_name(c->from), dtb_dtype_name(c->to), o->rounding, o->overflow,
            o->nan, o->src_byte_order, o->dst_byte_order, o->threads);
    fprintf(stderr, "seed %#" PRIx64 ", first_index %#" PRIx64 ", FPU control %#x\n", o->seed, o->first_index,
            FLOAT_STATES[c->float_state]);
}

#define FAIL_IN(c, ...) (describe(c), FAIL(__VA_ARGS__))

/* Half of the time, default options are given as NULL, for which the library has quicker ways. */
static inline const dtb_convert_options *as_passed(const dtb_convert_options *o) {
    static uint64_t calls;
    bool are_default = !(o->rounding | o->overflow | o->nan | o->src_byte_order | o->dst_byte_order | o->threads);
    return are_default && mix(++calls) % 2 ? NULL : o;
}

/* The loss stays empty unless the entry reports it. */
static inline dtb_loss run(const conversion *c, const void *src, size_t count, void *dst) {
    dtb_loss loss = NO_LOSS;
    dtb_status status;
    set_float_control(FLOAT_STATES[c->float_state]);
    uint32_t before = float_control(); /* a CPU ignores the settings that it lacks */
    if (c->entry == CONVERT) status = dtb_convert(src, c->from, count, dst, c->to, as_passed(&c->options));
    else if (c->entry == CONVERT_WITH_LOSS)
        status = dtb_convert_with_loss(src, c->from, count, dst, c->to, as_passed(&c->options), &loss);
    else if (c->to == DTB_F16) status = convert_f32_to_f16(src, count, dst);
    else if (c->to == DTB_BF16) status = convert_f32_to_bf16(src, count, dst);
    else if (c->from == DTB_F16) status = convert_f16_to_f32(src, count, dst);
    else status = convert_bf16_to_f32(src, count, dst);
    uint32_t after = float_control();
    set_float_control(FLOAT_STATES[0]);
    if (status != DTB_OK) FAIL_IN(c, "%s", dtb_last_error());
    if (after != before) FAIL_IN(c, "the FPU control went from %#x to %#x", before, after);
    return loss;
}

static inline void store_source(const conversion *c, const uint64_t *codes, size_t count, void *src) {
    for (size_t i = 0; i < count; i++) store(src, c->from, c->options.src_byte_order, i, codes[i]);
}

/* Writes the reference's results, and adds to *loss unless that is NULL. */
static inline void predict(const conversion *c, const uint64_t *codes, size_t count, void *expected, dtb_loss *loss) {
    for (size_t i = 0; i < count; i++) {
        outcome result = reference(c->from, c->to, &c->options, codes[i], i);
        store(expected, c->to, c->options.dst_byte_order, i, result.code);
        add_to_digest(result.code);
        if (loss) add_loss(loss, c->from, codes[i], c->to, result);
    }
}

static inline void check_results(const conversion *c, const void *src, size_t count, const void *dst,
                                 const void *expected) {
    if (spare_bits(dst, c->to, count)) FAIL_IN(c, "the spare bits after %zu elements are not zero", count);
    size_t grouped = count - count % BYTE_GROUP;
    for (size_t i = memcmp(dst, expected, bytes_of(c->to, grouped)) ? 0 : grouped; i < count; i++) {
        uint64_t actual = load(dst, c->to, c->options.dst_byte_order, i);
        uint64_t wanted = load(expected, c->to, c->options.dst_byte_order, i);
        if (actual != wanted)
            FAIL_IN(c, "element %zu of %zu, written to %p: %#" PRIx64 " gave %#" PRIx64 ", not %#" PRIx64, i, count,
                    dst, load(src, c->from, c->options.src_byte_order, i), actual, wanted);
    }
}

static inline void print_loss(const char *label, const dtb_loss *l) {
    fprintf(stderr, "%s: count %" PRIu64 ", inexact %" PRIu64 ", overflowed %" PRIu64 ", zeroed %" PRIu64, label,
            l->count, l->inexact, l->overflowed, l->zeroed);
    fprintf(stderr, ", nans %" PRIu64 ", infinities %" PRIu64 ", max_error %a, sums %a and %a\n", l->nans,
            l->infinities, l->max_error, l->sum_squared_error, l->sum_squared_source);
}

static inline void fail_with_loss(const conversion *c, const dtb_loss *actual, const dtb_loss *expected) {
    print_loss("  actual", actual);
    print_loss("expected", expected);
    FAIL_IN(c, "the loss is wrong");
}

/* Where the report is wrong, it looks for a single element that shows the fault. */
static inline void check_loss(const conversion *c, const void *src, const dtb_loss *actual, const dtb_loss *expected) {
    if (cast_loss_agrees(actual, expected, c->from, c->to)) return;
    conversion single = *c;
    for (size_t i = 0; i < expected->count; i++, single.options.first_index++) {
        uint64_t code = load(src, c->from, c->options.src_byte_order, i), element = 0;
        store_source(c, &code, 1, &element);
        dtb_loss reported = run(&single, &element, 1, NULL), wanted = NO_LOSS;
        add_loss(&wanted, c->from, code, c->to, reference(c->from, c->to, &single.options, code, 0));
        if (cast_loss_agrees(&reported, &wanted, c->from, c->to)) continue;
        fprintf(stderr, "for the input %#" PRIx64 "\n", code);
        fail_with_loss(&single, &reported, &wanted);
    }
    fail_with_loss(c, actual, expected);
}

/* The bits of the two sums and the maximum, which the reference fixes only to within rounding. */
static inline void add_loss_to_digest(const dtb_loss *loss) {
    const double figures[] = {loss->max_error, loss->sum_squared_error, loss->sum_squared_source};
    for (size_t i = 0; i < COUNT_OF(figures); i++) add_to_digest(load(figures, DTB_F64, DTB_ORDER_NATIVE, i));
}

static inline bool same_loss(const dtb_loss *a, const dtb_loss *b) {
    return memcmp(&a->count, &b->count, sizeof *a - offsetof(dtb_loss, count)) == 0;
}

#endif
