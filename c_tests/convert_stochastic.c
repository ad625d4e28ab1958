/* Stochastic rounding follows its formula to the last bit, in any chunks, and is unbiased and uncorrelated. */
#define _GNU_SOURCE
#include "support/conversion.h"

static conversion stochastic(dtb_dtype from, dtb_dtype to, uint64_t seed, uint64_t first_index) {
    conversion c = plain(from, to);
    c.options.rounding = DTB_ROUND_STOCHASTIC;
    c.options.seed = seed;
    c.options.first_index = first_index;
    return c;
}

/* Random inputs would miss a wrong low bit, so each one here lies beside the threshold of its own draw. */
static void check_thresholds(dtb_dtype from, dtb_dtype to, size_t count) {
    enum { LONGEST = 6000 };
    static uint64_t codes[LONGEST], src[LONGEST], dst[LONGEST], expected[LONGEST];
    /* The index crosses a multiple of 2^32, where the key changes, or wraps at 2^64. */
    uint64_t boundary = (uint64_t)random_below(3) << 32, first_index = boundary - random_below(count);
    conversion c = stochastic(from, to, random_bits(), first_index);
    int lowest, highest;
    binades(from, to, &lowest, &highest);
    for (size_t i = 0; i < count; i++) {
        uint64_t threshold = ((uint64_t)draw(c.options.seed, first_index + i) + 1) << 33;
        number x = random_in_binade(lowest + (int)random_below((uint64_t)(highest - lowest + 1)));
        uint64_t code = code_near(from, between_steps(to, x, threshold));
        codes[i] = (code + random_below(3) - 1) & low_bits(FORMATS[from].bits);
    }
    store_source(&c, codes, count, src);
    predict(&c, codes, count, expected, NULL);
    run(&c, src, count, dst);
    check_results(&c, src, count, dst, expected);

    conversion chunk = c;
    size_t unit = is_packed(from) || is_packed(to) ? BYTE_GROUP : 1;
    memset(dst, 0, bytes_of(to, count));
    for (size_t start = 0, length; start < count; start += length) {
        length = (1 + random_below(700 / unit)) * unit;
        if (length > count - start) length = count - start;
        chunk.options.first_index = first_index + start;
        chunk.entry = random_below(2) ? CONVERT : CONVERT_WITH_LOSS;
        run(&chunk, (char *)src + bytes_of(from, start), length, (char *)dst + bytes_of(to, start));
    }
    check_results(&c, src, count, dst, expected);
}

enum { TRIALS = 1 << 16 };

/* Rounds a value with this fraction many times, and notes each time whether it went up. */
static void toss(conversion c, int exponent, double fraction, bool *went_up) {
    static uint64_t src[TRIALS], dst[TRIALS];
    number low = scaled(false, 1, exponent);
    uint64_t code = code_near(c.from, between_steps(c.to, low, (uint64_t)ldexp(fraction, 64)));
    uint64_t below = code_near(c.to, low);
    for (size_t i = 0; i < TRIALS; i++) store(src, c.from, DTB_ORDER_NATIVE, i, code);
    run(&c, src, TRIALS, dst);
    for (size_t i = 0; i < TRIALS; i++) {
        uint64_t steps = load(dst, c.to, DTB_ORDER_NATIVE, i) - below;
        CHECK(steps <= 1);
        went_up[i] = steps;
    }
}

/* A fair count strays by five standard deviations less than once in a million times. */
static void check_count(const char *what, uint64_t detail, size_t hits, size_t trials, double odds) {
    double deviations = ((double)hits - (double)trials * odds) / sqrt((double)trials * odds * (1 - odds));
    if (fabs(deviations) > 5) FAIL("%s (%#" PRIx64 ") is off by %.1f standard deviations", what, detail, deviations);
}

static void check_independent(const char *what, uint64_t detail, const bool *a, const bool *b, size_t trials) {
    size_t equal = 0;
    for (size_t i = 0; i < trials; i++) equal += a[i] == b[i];
    check_count(what, detail, equal, trials, 0.5);
}

static void check_bias(void) {
    static const struct { dtb_dtype from, to; int exponent; } cases[] = {
        {DTB_F32, DTB_BF16, 0}, {DTB_F32, DTB_F16, -20}, {DTB_F32, DTB_F8_E4M3FN, 3}, {DTB_F64, DTB_F32, 0},
        {DTB_F64, DTB_F8_E5M2, 0}, {DTB_I64, DTB_F64, 62}, {DTB_I32, DTB_BF16, 30}, {DTB_F32, DTB_I8, 4},
    };
    static const double fractions[] = {1.0 / 1024, 0.125, 341.0 / 1024, 0.5, 0.875, 1023.0 / 1024};
    static bool went_up[TRIALS];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t f = 0; f < COUNT_OF(fractions); f++) {
            uint64_t seed = i * COUNT_OF(fractions) + f;
            toss(stochastic(cases[i].from, cases[i].to, seed, 0), cases[i].exponent, fractions[f], went_up);
            size_t ups = 0;
            for (size_t trial = 0; trial < TRIALS; trial++) ups += went_up[trial];
            check_count("the share rounded up", i, ups, TRIALS, fractions[f]);
        }
    }
}

static void check_correlation(void) {
    static bool first[TRIALS], second[TRIALS];
    toss(stochastic(DTB_F32, DTB_BF16, 0, 0), 0, 0.5, first);
    for (size_t lag = 1; lag < TRIALS / 2; lag = lag < 64 ? lag + 1 : lag * 2)
        check_independent("agreement between neighbours", lag, first, first + lag, TRIALS - lag);
    for (int bit = 0; bit < 64; bit++) {
        uint64_t change = UINT64_C(1) << bit;
        toss(stochastic(DTB_F32, DTB_BF16, change, 0), 0, 0.5, second);
        check_independent("agreement between seeds", change, first, second, TRIALS);
        check_independent("agreement between seeds, one element apart", change, first + 1, second, TRIALS - 1);
        toss(stochastic(DTB_F32, DTB_BF16, 0, change), 0, 0.5, second);
        check_independent("agreement between distant indices", change, first, second, TRIALS);
    }
}

static void test(void) {
    FOR_EACH_PAIR(from, to) check_thresholds(from, to, 6000 / thinning(40));
    /* The statistics are a property of the formula, so a thinned run loses nothing without them. */
    if (thinning(2) > 1) return;
    check_bias();
    check_correlation();
}

int main(void) { return on_every_path(test); }
