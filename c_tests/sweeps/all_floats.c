/*
 * all_floats [DTYPE...]: converts all 2^32 floats to each small float named, with and without saturation.
 * With no arguments, it gives each of the four named converters all of its inputs.
 */
#define _GNU_SOURCE
#include "../support/conversion.h"

/*
 * No target has more than 10 bits of mantissa, so its values and ties lie at multiples of 2^12 in a float's code.
 * Within such a block, the reference need only be asked about the first code and both ends of the rest.
 */
enum { BLOCK = 1 << 12 };

static void sweep(conversion c) {
    static uint32_t src[BLOCK];
    static unsigned char dst[2 * BLOCK];
    size_t size = width(c.to);
    uint32_t thin = thinning(UINT32_MAX);
    for (uint32_t block = 0; block < 1 << 20; block += thin) {
        uint32_t first = block * BLOCK;
        for (uint32_t i = 0; i < BLOCK; i++) src[i] = first + i;
        run(&c, src, BLOCK, dst);
        const uint32_t probes[] = {0, 1, BLOCK - 1};
        for (size_t i = 0; i < COUNT_OF(probes); i++) {
            uint64_t code = src[probes[i]], expected[1];
            predict(&c, &code, 1, expected, NULL);
            check_results(&c, &src[probes[i]], 1, dst + probes[i] * size, expected);
        }
        if (memcmp(dst + size, dst + 2 * size, (BLOCK - 2) * size))
            FAIL_IN(&c, "the floats from %#x to %#x do not all give one result", first + 1, first + BLOCK - 1);
    }
}

static void widen_all(conversion c) {
    static samples s;
    static uint32_t src[1 << 15], dst[1 << 16], expected[1 << 16];
    start_samples(&s, c.from, c.to);
    add_bulk(&s, 1);
    store_source(&c, s.codes, s.count, src);
    predict(&c, s.codes, s.count, expected, NULL);
    for (c.float_state = 0; c.float_state < COUNT_OF(FLOAT_STATES); c.float_state++) {
        run(&c, src, s.count, memset(dst, 0, sizeof dst));
        check_results(&c, src, s.count, dst, expected);
    }
}

static void named_converters(void) {
    for (size_t which = 0; which < COUNT_OF(NAMED_PAIRS); which++)
        (NAMED_PAIRS[which][0] == DTB_F32 ? sweep : widen_all)(named_converter(which));
}

static char **target_names;

static void named_targets(void) {
    for (char **name = target_names; *name; name++) {
        conversion c = plain(DTB_F32, 0);
        CHECK_OK(dtb_dtype_from_name(*name, &c.to));
        CHECK(dtb_dtype_kind(c.to) == DTB_KIND_FLOAT && width(c.to) <= 2);
        sweep(c);
        c.options.overflow = DTB_OVERFLOW_SATURATE;
        sweep(c);
    }
}

int main(int argc, char **argv) {
    target_names = argv + 1;
    return on_every_path(argc > 1 ? named_targets : named_converters);
}
