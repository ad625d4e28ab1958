/*
 * Every pair of types under every rounding, overflow and NaN rule gives the reference's bits and loss, whatever the
 * state of the floating-point unit. It prints a digest of them all, which TEST_DIGEST holds to another machine's.
 */
#define _GNU_SOURCE
#include "support/conversion.h"

/* Longer than two of the library's strips, and short enough that one wrong error shows in the sums. */
enum { CHUNK = 1100 };

static size_t next_hostile_state(void) {
    static size_t turn;
    return 1 + turn++ % (COUNT_OF(FLOAT_STATES) - 1);
}

static void check_chunk(conversion c, const uint64_t *codes, size_t count, bool in_every_state) {
    static uint64_t src[CHUNK], dst[CHUNK], expected[CHUNK];
    dtb_loss expected_loss = NO_LOSS;
    store_source(&c, codes, count, src);
    predict(&c, codes, count, expected, &expected_loss);

    dtb_loss first_loss = NO_LOSS;
    for (size_t turn = 0; turn < (in_every_state ? COUNT_OF(FLOAT_STATES) : 2); turn++) {
        c.float_state = turn ? next_hostile_state() : 0;
        c.entry = CONVERT;
        run(&c, src, count, memset(dst, 0xa5, bytes_of(c.to, count)));
        check_results(&c, src, count, dst, expected);

        c.entry = CONVERT_WITH_LOSS;
        bool dry = turn % 2;
        dtb_loss loss = run(&c, src, count, dry ? NULL : memset(dst, 0xa5, bytes_of(c.to, count)));
        check_results(&c, src, count, dst, expected);
        check_loss(&c, src, &loss, &expected_loss);
        if (turn == 0) first_loss = loss;
        if (!same_loss(&loss, &first_loss)) fail_with_loss(&c, &loss, &first_loss);
    }
    add_loss_to_digest(&first_loss);
}

/* A call of one element has code of its own. This takes one in `thin`, in any byte orders. */
static void check_one_by_one(conversion c, const uint64_t *codes, size_t count, uint32_t thin) {
    uint64_t first_index = c.options.first_index;
    for (size_t i = random_below(thin); i < count; i += thin) {
        uint64_t src = UINT64_MAX, dst = UINT64_MAX, expected = 0;
        uint32_t orders = random_below(2) ? 0 : random_below(9);
        c.options.src_byte_order = orders % 3, c.options.dst_byte_order = orders / 3;
        c.options.first_index = first_index + i;
        c.float_state = random_below(2) ? 0 : next_hostile_state();
        store_source(&c, &codes[i], 1, &src);
        predict(&c, &codes[i], 1, &expected, NULL);
        run(&c, &src, 1, &dst);
        check_results(&c, &src, 1, &dst, &expected);
    }
}

/* Each rounding mode meets each chunk under `overflow_rules` of the three, which take turns. */
static void check_rules(const samples *s, dtb_nan nan, uint32_t overflow_rules, bool has_landmarks) {
    enum { ALL = DTB_OVERFLOW_SATURATE_FINITE + 1 };
    conversion c = plain(s->from, s->to);
    c.options.nan = nan;
    /* Between integers nothing is rounded, which the landmarks are enough to show. */
    bool may_round = has_landmarks || is_float(&FORMATS[c.from]) || is_float(&FORMATS[c.to]);
    dtb_rounding last = may_round ? DTB_ROUND_STOCHASTIC : DTB_ROUND_DEFAULT;
    for (c.options.rounding = 0; c.options.rounding <= last; c.options.rounding++) {
        c.options.seed = random_bits();
        for (size_t start = 0; start < s->count; start += CHUNK) {
            size_t count = s->count - start < CHUNK ? s->count - start : CHUNK;
            c.options.first_index = start;
            /* Of two, one is the default. */
            uint32_t first = overflow_rules == 2 ? random_below(2) * (ALL - 1) : random_below(ALL);
            for (uint32_t turn = 0; turn < overflow_rules; turn++) {
                c.options.overflow = (first + turn) % ALL;
                bool is_default = !c.options.rounding && !c.options.overflow && !nan;
                check_chunk(c, s->codes + start, count, is_default && has_landmarks);
                check_one_by_one(c, s->codes + start, count, count > 200 ? 23 : thinning(5));
            }
        }
    }
}

static void test(void) {
    static samples s;
    uint32_t thin = thinning(UINT32_MAX);
    FOR_EACH_PAIR(from, to) {
        /* In order, special values fill whole vectors and leave the others alone. */
        start_samples(&s, from, to);
        add_bulk(&s, FORMATS[from].bits <= 8 ? 1 : thin);
        check_rules(&s, DTB_NAN_PRESERVE, thin == 1 ? 2 : 1, false);

        /* Shuffled, they share vectors with ordinary ones. */
        start_with_landmarks(&s, from, to);
        if (thin == 1) add_bulk(&s, FORMATS[from].bits <= 8 ? 2 : 16);
        shuffle(&s);
        check_rules(&s, DTB_NAN_PRESERVE, 3, true);
        if (is_float(&FORMATS[to]) || thin == 1) check_rules(&s, DTB_NAN_CANONICAL, thin == 1 ? 3 : 1, true);
    }
}

int main(void) { return on_every_path(test) || report_digest(); }
