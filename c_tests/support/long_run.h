/* Conversions of many megabytes. The source repeats a short pattern, so that the reference has little to do. */
#ifndef LONG_RUN_H
#define LONG_RUN_H

#include "conversion.h"
#include "fenced.h"

/* With a large prime factor, so that results written to the wrong place show. */
enum { PERIOD = BYTE_GROUP * 1031 };

typedef struct {
    size_t count;
    samples pattern;
    uint64_t source[PERIOD];
    unsigned char *src, *dst;
} long_run;

/* Lays out a run that moves about `byte_count`, `gap` bytes from the guard pages. Equal pages mean in place. */
static inline void prepare(long_run *r, const conversion *c, size_t byte_count, fenced src_pages, fenced dst_pages,
                           size_t gap) {
    r->count = byte_count / (size_t)(FORMATS[c->from].bits + FORMATS[c->to].bits) * 8 - random_below(1000);
    start_with_mixture(&r->pattern, c->from, c->to, PERIOD, 300);
    store_source(c, r->pattern.codes, PERIOD, r->source);
    size_t src_bytes = bytes_of(c->from, r->count), period_bytes = bytes_of(c->from, PERIOD);
    r->src = src_pages.end - gap - src_bytes;
    r->dst = src_pages.start == dst_pages.start ? r->src : dst_pages.end - gap - bytes_of(c->to, r->count);
    memset(r->dst, 0xa5, bytes_of(c->to, r->count));
    for (size_t done = 0; done < src_bytes; done += period_bytes)
        memcpy(r->src + done, r->source, src_bytes - done < period_bytes ? src_bytes - done : period_bytes);
    r->dst[-1] = 0xa5;
}

static inline void check_long_run(const long_run *r, const conversion *c) {
    static uint64_t expected[PERIOD];
    conversion part = *c;
    for (size_t start = 0; start < r->count; start += PERIOD) {
        part.options.first_index = c->options.first_index + start;
        if (start == 0 || c->options.rounding == DTB_ROUND_STOCHASTIC)
            predict(&part, r->pattern.codes, PERIOD, expected, NULL);
        size_t count = r->count - start < PERIOD ? r->count - start : PERIOD;
        check_results(&part, r->source, count, r->dst + bytes_of(c->to, start), expected);
    }
    CHECK_EQ(r->dst[-1], 0xa5);
}

#endif
