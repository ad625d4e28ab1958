/*
 * Results do not depend on length, address, byte order or neighbours, and nothing outside the buffers is touched.
 * A packed source's spare bits hold what follows it in `source`, which a call must ignore.
 */
#define _GNU_SOURCE
#include "support/conversion.h"
#include "support/fenced.h"

enum { LONGEST = 1100, MARGIN = 128, UNTOUCHED = 0xa5 };

static samples inputs;
static uint64_t source[LONGEST], expected[LONGEST];
static fenced src_pages, dst_pages;

static bool is_untouched(const unsigned char *start, const unsigned char *end) {
    return start == end || (*start == UNTOUCHED && memcmp(start, start + 1, (size_t)(end - start - 1)) == 0);
}

static void check_at(const conversion *c, size_t count, unsigned char *src, unsigned char *dst, const dtb_loss *loss) {
    unsigned char *end = dst + bytes_of(src == dst ? c->from : c->to, count);
    unsigned char *before = dst - dst_pages.start < MARGIN ? dst_pages.start : dst - MARGIN;
    unsigned char *after = dst_pages.end - end < MARGIN ? dst_pages.end : end + MARGIN;
    memset(before, UNTOUCHED, (size_t)(after - before));
    memcpy(src, source, bytes_of(c->from, count));
    dtb_loss reported = run(c, src, count, dst);
    check_results(c, source, count, dst, expected);
    if (c->entry == CONVERT_WITH_LOSS) check_loss(c, source, &reported, loss);

    /* In place, the source's bytes past the last result are not the destination's. */
    size_t written = src == dst ? bytes_of(c->to, count) : 0;
    if (memcmp(src + written, (char *)source + written, bytes_of(c->from, count) - written))
        FAIL_IN(c, "a call of %zu elements wrote to its source", count);
    if (!is_untouched(before, dst) || !is_untouched(end, after))
        FAIL_IN(c, "a call of %zu elements wrote outside %p", count, (void *)dst);
}

/* Against each guard page, at odd addresses and in place: lengths 0 to 300, those around the library's strips, and for
 * the named converters, which have kernels for rows, all the others too. */
static void check_lengths(conversion c, uint32_t thin) {
    store_source(&c, inputs.codes, LONGEST, source);
    predict(&c, inputs.codes, LONGEST, expected, NULL);
    dtb_loss loss = NO_LOSS;
    size_t stride = thinning(7);
    for (size_t count = 0; count <= LONGEST; count++) {
        bool is_wanted = count <= 300 || (count + 1) % 512 <= 2 || (c.entry == NAMED_CONVERTER && count % stride == 0);
        if (is_wanted && (count == LONGEST || random_below(thin) == 0)) {
            size_t src_bytes = bytes_of(c.from, count), dst_bytes = bytes_of(c.to, count);
            size_t src_offset = random_below(64), dst_offset = random_below(64);
            check_at(&c, count, src_pages.end - src_bytes, dst_pages.end - dst_bytes, &loss);
            check_at(&c, count, src_pages.start, dst_pages.start, &loss);
            check_at(&c, count, src_pages.start + src_offset, dst_pages.start + dst_offset, &loss);
            unsigned char *shared = dst_pages.end - src_bytes - (count % 2 ? dst_offset : 0);
            if (fits_in_place(c.from, c.to)) check_at(&c, count, shared, shared, &loss);
        }
        if (c.entry == CONVERT_WITH_LOSS && count < LONGEST)
            add_loss(&loss, c.from, inputs.codes[count], c.to,
                     reference(c.from, c.to, &c.options, inputs.codes[count], count));
    }
}

/* A kernel that tests a whole tile for special values must notice a single one, in any lane. */
static void check_lone_landmarks(conversion c, uint32_t thin) {
    enum { COUNT = 131 };
    uint64_t ordinary[COUNT];
    for (size_t i = 0; i < COUNT; i++) ordinary[i] = ordinary_code(c.from, c.to);
    store_source(&c, ordinary, COUNT, source);
    predict(&c, ordinary, COUNT, expected, NULL);
    start_with_landmarks(&inputs, c.from, c.to);
    for (size_t i = 0; i < inputs.count; i++) {
        for (size_t position = random_below(thin); position < COUNT; position += thin) {
            const uint64_t codes[] = {inputs.codes[i], ordinary[position]};
            for (size_t turn = 0; turn < COUNT_OF(codes); turn++) {
                store(source, c.from, c.options.src_byte_order, position, codes[turn]);
                store(expected, c.to, c.options.dst_byte_order, position,
                      reference(c.from, c.to, &c.options, codes[turn], position).code);
                if (turn > 0) continue;
                run(&c, source, COUNT, dst_pages.start);
                check_results(&c, source, COUNT, dst_pages.start, expected);
            }
        }
    }
}

static void test(void) {
    src_pages = new_fenced(sizeof source + MARGIN);
    dst_pages = new_fenced(sizeof source + MARGIN);
    for (size_t which = 0; which < COUNT_OF(NAMED_PAIRS); which++) {
        conversion c = named_converter(which);
        start_with_mixture(&inputs, c.from, c.to, LONGEST, 50);
        check_lengths(c, 1); /* Its first calls choose the kernels, and the later ones find them chosen. */
        check_lone_landmarks(c, thinning(7));
        start_with_mixture(&inputs, c.from, c.to, LONGEST, 2);
        for (c.float_state = 0; c.float_state < COUNT_OF(FLOAT_STATES); c.float_state++) check_lengths(c, thinning(50));
    }
    uint32_t thin = thinning(100);
    FOR_EACH_PAIR(from, to) {
        start_with_mixture(&inputs, from, to, LONGEST, 50);
        check_lengths(plain(from, to), thin);
        conversion c = with_random_options(from, to);
        if (thin == 1) check_lengths(c, 3), c = with_random_options(from, to);
        if (thin == 1 || random_below(2)) c.entry = CONVERT_WITH_LOSS;
        check_lengths(c, thin == 1 ? 3 : thin);
        check_lone_landmarks(plain(from, to), thin == 1 ? 31 : 500);
        if (thin == 1) check_lone_landmarks(with_random_options(from, to), 131);
    }
}

int main(void) { return on_every_path(test); }
