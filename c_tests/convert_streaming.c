/* Runs too large for the cache, which the library writes with streaming stores. */
#define _GNU_SOURCE
#include "support/long_run.h"

static size_t byte_count;
static fenced src_pages, dst_pages;

static void check(conversion c, size_t gap, bool in_place) {
    static long_run r;
    prepare(&r, &c, byte_count, src_pages, in_place ? src_pages : dst_pages, gap);
    dtb_loss loss = run(&c, r.src, r.count, r.dst);
    check_long_run(&r, &c);
    if (c.entry == CONVERT_WITH_LOSS) CHECK_EQ(loss.count, r.count);
}

static void test(void) {
    byte_count = cache_size(32 << 20) / 8 * 5;
    src_pages = new_fenced(byte_count);
    dst_pages = new_fenced(byte_count);
    bool thorough = thinning(2) == 1;
    for (size_t which = 0; which < COUNT_OF(NAMED_PAIRS); which++) {
        conversion c = named_converter(which);
        check(c, 0, false);
        if (!thorough) continue;
        c.float_state = COUNT_OF(FLOAT_STATES) - 1;
        check(c, 1, false);
        if (c.from == DTB_F32) check(c, 0, true);
    }
    if (!thorough) return;

    /* Every pair of widths, and the pairs most likely to have kernels of their own. */
    static const dtb_dtype pairs[][2] = {
        {DTB_U8, DTB_I8},          {DTB_F8_E5M2, DTB_F16}, {DTB_F8_E4M3FN, DTB_F32}, {DTB_BOOL, DTB_F64},
        {DTB_BF16, DTB_F8_E4M3FN}, {DTB_F16, DTB_BF16},    {DTB_I16, DTB_F32},       {DTB_F16, DTB_F64},
        {DTB_F32, DTB_F8_E4M3FN},  {DTB_F32, DTB_BF16},    {DTB_F32, DTB_F32},       {DTB_F32, DTB_F64},
        {DTB_I64, DTB_BOOL},       {DTB_F64, DTB_F16},     {DTB_F64, DTB_F32},       {DTB_U64, DTB_F64},
        {DTB_I4, DTB_F32},         {DTB_F32, DTB_F4_E2M1}, {DTB_F6_E3M2, DTB_BF16},  {DTB_F16, DTB_F6_E2M3},
        {DTB_F4_E2M1, DTB_U4},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        dtb_dtype from = pairs[i][0], to = pairs[i][1];
        check(plain(from, to), 0, false);
        conversion c = with_random_options(from, to);
        if (i % 3 == 0) c.entry = CONVERT_WITH_LOSS;
        check(c, i % 4, i % 2 && fits_in_place(from, to));
    }
}

int main(void) { return on_every_path(test); }
