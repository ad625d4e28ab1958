/* One call of more than 2^32 elements. The same few pages, mapped again and again, stand for the first 2^32. */
#define _GNU_SOURCE
#include "../support/conversion.h"

enum { WINDOW = 1 << 20, TAIL = 1000 };
static const size_t HEAD = (size_t)1 << 32;

static unsigned char *new_elements(dtb_dtype type) {
    size_t window_bytes = bytes_of(type, WINDOW), head_bytes = bytes_of(type, HEAD);
    int both = PROT_READ | PROT_WRITE, file = memfd_create("window", 0);
    CHECK(file >= 0 && ftruncate(file, (off_t)window_bytes) == 0);
    unsigned char *start = mmap(NULL, head_bytes + window_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED && mprotect(start + head_bytes, window_bytes, both) == 0);
    for (size_t offset = 0; offset < head_bytes; offset += window_bytes)
        CHECK(mmap(start + offset, window_bytes, both, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
    close(file);
    return start;
}

static void check(conversion c) {
    static samples s;
    static uint64_t expected[WINDOW];
    unsigned char *src = new_elements(c.from), *dst = new_elements(c.to);
    unsigned char *src_tail = src + bytes_of(c.from, HEAD), *dst_tail = dst + bytes_of(c.to, HEAD);
    start_with_mixture(&s, c.from, c.to, TAIL, 10);
    store_source(&c, s.codes, TAIL, src_tail);
    memset(dst, 0xa5, bytes_of(c.to, WINDOW));
    run(&c, src, HEAD + TAIL, dst);

    memset(expected, 0, sizeof expected);
    check_results(&c, src, WINDOW, dst, expected);
    c.options.first_index = HEAD;
    predict(&c, s.codes, TAIL, expected, NULL);
    check_results(&c, src_tail, TAIL + 100, dst_tail, expected);
}

static void test(void) {
    check(named_converter(1));
    conversion c = plain(DTB_F8_E4M3FN, DTB_F6_E3M2);
    c.options.rounding = DTB_ROUND_STOCHASTIC;
    c.options.threads = 2;
    check(c);
}

int main(void) { return on_every_path(test); }
