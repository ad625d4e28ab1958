/* Arrays of many megabytes, which the library shares among threads and writes past the cache. Neither changes a bit. */
#define _GNU_SOURCE
#include "support/fenced.h"
#include "support/rounds.h"
#include "support/scaling.h"
#include "support/threads.h"

/* A wrong cache line holds at least one element in so many. */
enum { STRIDE = 13, PERIOD = BYTE_GROUP * 1031, ROOM = 48 << 20 };

static fenced src_pages, first_pages[4], second_pages[4];
static float *values;

/* A pattern repeats, but a few larger values make each thread's share differ. */
static void *make_source(const scaling *s, size_t count) {
    size_t size = bytes_of(s->type, count), period = bytes_of(s->type, PERIOD);
    unsigned char *src = src_pages.end - size;
    for (size_t i = 0; i < PERIOD; i++) store(src, s->type, DTB_ORDER_NATIVE, i, ordinary_code(s->type, DTB_F32));
    for (size_t done = period; done < size; done += period)
        memcpy(src + done, src, size - done < period ? size - done : period);
    for (int i = 0; i < 40; i++) {
        uint64_t code = code_near(s->type, random_in_binade(7 + i % 3));
        store(src, s->type, DTB_ORDER_NATIVE, random_below(count), code);
    }
    return src;
}

typedef struct {
    scaled_arrays arrays;
    void *dst;
    size_t sizes[4];
    dtb_loss loss;
} outputs;

static outputs run_both_ways(const scaling *s, const void *src, const fenced pages[4], bool with_loss) {
    blocking b = blocking_in(s);
    dtb_dtype code_type = s->scheme.code_type;
    bool has_zero_points = rule_of(&s->scheme) == DTB_SCALE_RANGE;
    outputs o = {.sizes = {bytes_of(code_type, b.count), bytes_of(scale_type_of(&s->scheme), b.scale_count),
                           has_zero_points * bytes_of(code_type, b.scale_count), bytes_of(s->type, b.count)},
                 .loss = NO_LOSS};
    void *starts[4];
    for (size_t i = 0; i < 4; i++) starts[i] = memset(pages[i].end - o.sizes[i], 0xa5, o.sizes[i]);
    o.arrays = (scaled_arrays){starts[0], starts[1], has_zero_points ? starts[2] : NULL}, o.dst = starts[3];
    attempts = 0;
    run_quantize(s, src, o.arrays, with_loss ? &o.loss : NULL);
    run_dequantize(s, o.arrays, o.dst);
    CHECK_EQ(running, 0);
    return o;
}

static void check_same(const scaling *s, const outputs *o) {
    static const char *const names[] = {"codes", "scales", "zero points", "dequantised values"};
    for (size_t i = 0; i < 4; i++)
        if (memcmp(first_pages[i].end - o->sizes[i], second_pages[i].end - o->sizes[i], o->sizes[i]))
            FAIL_SCALING(s, "the %s differ from those of one thread", names[i]);
}

static void check(scaling s, bool is_thorough) {
    size_t count = blocking_in(&s).count;
    const void *src = make_source(&s, count);
    outputs alone = run_both_ways(&s, src, first_pages, true);
    CHECK_EQ(attempts, 0);
    add_loss_to_digest(&alone.loss);

    s.options.threads = 3, s.float_state = COUNT_OF(FLOAT_STATES) - 1;
    outputs together = run_both_ways(&s, src, second_pages, true);
    if (attempts == 0 && has_several_cpus() && allowed) FAIL_SCALING(&s, "no thread started");
    check_same(&s, &together);
    if (!same_loss(&together.loss, &alone.loss)) fail_with_scaled_loss(&s, &together.loss, &alone.loss);
    if (!is_thorough) return;

    run_both_ways(&s, src, second_pages, false);
    check_same(&s, &together);
    widen_source(&s, src, values);
    check_abs_max(&s, src, values);
    check_scales(&s, values, alone.arrays);
    check_codes(&s, values, alone.arrays, STRIDE);
    check_dequantized(&s, alone.arrays, alone.dst, STRIDE);

    s.finds_scales = false;
    memset(together.arrays.codes, 0xa5, together.sizes[0]);
    run_quantize(&s, src, together.arrays, NULL);
    check_same(&s, &together);
}

static dtb_scheme scheme_of(dtb_dtype code_type, size_t batch, size_t rows, size_t columns, dtb_scale_rule rule) {
    return (dtb_scheme)DTB_SCHEME(code_type, DTB_F32, rule, batch, rows, columns, 0);
}

/* Where a job may be cut depends on its shape, its blocks and the width of its codes. */
static void random_layout(void) {
    static const dtb_dtype code_types[] = {DTB_I4, DTB_U4, DTB_F6_E3M2, DTB_I8};
    size_t shape[3], block[3], left = 1100000, longest = roll(3);
    for (size_t turn = 1; turn <= 3; turn++) {
        size_t axis = (longest + turn) % 3, most = (size_t)1 << roll(10);
        shape[axis] = axis == longest ? left + 1 : 1 + roll(most);
        left /= shape[axis];
        const size_t lengths[] = {0, 1, 1 + roll(shape[axis] < 200 ? shape[axis] : 200), shape[axis] / 2 + 1};
        block[axis] = lengths[roll(COUNT_OF(lengths))];
    }
    dtb_dtype code_type = code_types[roll(COUNT_OF(code_types))];
    dtb_scale_rule rule = !is_float(&FORMATS[code_type]) && roll(2) ? DTB_SCALE_RANGE : DTB_SCALE_DEFAULT;
    dtb_scheme scheme = scheme_of(code_type, block[0], block[1], block[2], rule);
    check(scaling_of(scheme, DTB_F64, shape[0], shape[1], shape[2]), false);
}

static void test(void) {
    src_pages = new_fenced(ROOM);
    for (size_t i = 0; i < 4; i++) first_pages[i] = new_fenced(ROOM), second_pages[i] = new_fenced(ROOM);
    values = (float *)new_fenced(ROOM).start;
    bool is_thorough = thinning(2) == 1;

    /* Odd rows of packed codes and zero points, so that few of the places between rows lie on a byte. */
    scaling odd = scaling_of(scheme_of(DTB_U4, 1, 1, 0, DTB_SCALE_RANGE), DTB_F64, 1, 1001, 1031);
    odd.options.rounding = DTB_ROUND_STOCHASTIC, odd.options.first_index = (UINT64_C(1) << 32) - 500000;
    check(odd, is_thorough);
    if (!is_thorough) return;

    const dtb_scheme mxfp4 = DTB_SCHEME_MXFP4;
    check(scaling_of(scheme_of(DTB_F8_E4M3FN, 0, 0, 0, 0), DTB_F64, 1, 1, 1100003), true);
    check(scaling_of(scheme_of(DTB_I4, 0, 0, 1, DTB_SCALE_RANGE), DTB_F64, 3, 123, 3001), true);
    check(scaling_of(scheme_of(DTB_F6_E2M3, 0, 1, 0, DTB_SCALE_MX), DTB_F64, 5, 7, 31001), true);
    check(scaling_of(scheme_of(DTB_I4, 2, 3, 33, DTB_SCALE_RANGE), DTB_F64, 7, 151, 1033), true);
    check(scaling_of(scheme_of(DTB_F8_E4M3FN, 1, 128, 128, 0), DTB_F32, 1, 1300, 1400), true);

    /* Streaming starts at half of the last-level cache. */
    size_t cache = cache_size(64 << 20);
    size_t bytes = (cache < 64 << 20 ? cache : 64 << 20) / 8 * 5;
    check(scaling_of(mxfp4, DTB_F32, 1, (bytes > 9 << 20 ? bytes : 9 << 20) / 4 / 4096, 4096), true);

    allowed = 0;
    check(odd, false);
    allowed = INT_MAX;
    run_rounds(random_layout, 4);
}

int main(void) { return on_every_path(test); }
