/*
 * all_floats [DTYPE...]: converts all 2^32 floats to each small float named, with and without saturation.
 * With no arguments, it gives each of the four named converters all of its inputs.
 */
#define _GNU_SOURCE
#include "../support/conversion.h"

/*
 * No target has more than 10 bits of mantissa, so its values and ties lie at multiples of 2^12 in a float's code.
 * Within such a span, the reference need only be asked about the first code and both ends of the rest.
 */
enum { SPAN = 1 << 12, ROW = 512 };

static void sweep(conversion c, size_t length) {
    static uint32_t src[SPAN];
    static unsigned char dst[2 * SPAN];
    size_t group = bytes_of(c.to, BYTE_GROUP), size = bytes_of(c.to, SPAN);
    /* Rows share their arithmetic with long runs, so they take a sample. */
    uint32_t thin = thinning(UINT32_MAX) * (length == ROW ? 7 : 1);
    for (uint32_t span = 0; span < 1 << 20; span += thin) {
        uint32_t first = span * SPAN;
        for (uint32_t i = 0; i < SPAN; i++) src[i] = first + i;
        for (size_t start = 0; start < SPAN; start += length) run(&c, src + start, length, dst + bytes_of(c.to, start));
        uint64_t at_first = reference(c.from, c.to, &c.options, first, 0).code;
        uint64_t after_first = reference(c.from, c.to, &c.options, first + 1, 0).code;
        CHECK_EQ(reference(c.from, c.to, &c.options, first + SPAN - 1, 0).code, after_first);
        /* Past the second group of elements, it is enough that the bytes repeat. */
        size_t suspects = memcmp(dst + group, dst + 2 * group, size - 2 * group) ? SPAN : 2 * BYTE_GROUP;
        for (uint32_t i = 0; i < suspects; i++) {
            uint64_t actual = load(dst, c.to, DTB_ORDER_NATIVE, i), expected = i ? after_first : at_first;
            if (actual != expected) FAIL_IN(&c, "%#x gave %#" PRIx64 ", not %#" PRIx64, first + i, actual, expected);
        }
    }
}

static void widen_all(conversion c, size_t length) {
    static samples s;
    static uint32_t src[1 << 15], dst[1 << 16], expected[1 << 16];
    start_samples(&s, c.from, c.to);
    add_bulk(&s, 1);
    store_source(&c, s.codes, s.count, src);
    predict(&c, s.codes, s.count, expected, NULL);
    for (c.float_state = 0; c.float_state < COUNT_OF(FLOAT_STATES); c.float_state++) {
        memset(dst, 0, sizeof dst);
        for (size_t start = 0; start < s.count; start += length) run(&c, (uint16_t *)src + start, length, dst + start);
        check_results(&c, src, s.count, dst, expected);
    }
}

/* In long runs, and in rows, for which they have other kernels. */
static void named_converters(void) {
    for (size_t which = 0; which < COUNT_OF(NAMED_PAIRS); which++) {
        conversion c = named_converter(which);
        (c.from == DTB_F32 ? sweep : widen_all)(c, SPAN);
        c.float_state = COUNT_OF(FLOAT_STATES) - 1;
        (c.from == DTB_F32 ? sweep : widen_all)(c, ROW);
    }
}

static char **target_names;

static void named_targets(void) {
    for (char **name = target_names; *name; name++) {
        conversion c = plain(DTB_F32, 0);
        CHECK_OK(dtb_dtype_from_name(*name, &c.to));
        CHECK(dtb_dtype_kind(c.to) == DTB_KIND_FLOAT && FORMATS[c.to].bits <= 16);
        sweep(c, SPAN);
        c.options.overflow = DTB_OVERFLOW_SATURATE;
        sweep(c, SPAN);
    }
}

int main(int argc, char **argv) {
    target_names = argv + 1;
    return on_every_path(argc > 1 ? named_targets : named_converters);
}
