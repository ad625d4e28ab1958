/* The loss report that the rules call for. */
#ifndef REFERENCE_LOSS_H
#define REFERENCE_LOSS_H

#include "reference.h"
#include <float.h>
#include <math.h>

/* A finite number is exactly the sum of two doubles: its top 53 bits, and the rest. */
static inline double head(number x) {
    return ldexp((double)(int64_t)(x.significand >> 11), x.exponent - 52) * (x.negative ? -1 : 1);
}

static inline double tail(number x) {
    int rest = x.significand & 0x7ff;
    return rest ? ldexp(x.negative ? -rest : rest, x.exponent - 63) : 0;
}

static inline bool same_value(number a, number b) {
    if (a.kind != b.kind) return false;
    if (a.kind == ZERO || a.kind == NOT_A_NUMBER) return true;
    return a.negative == b.negative && a.exponent == b.exponent && a.significand == b.significand;
}

static inline void add_loss(dtb_loss *loss, dtb_dtype from, uint64_t code, dtb_dtype to, outcome converted) {
    number source = decode(&FORMATS[from], code), result = decode(&FORMATS[to], converted.code);
    bool exact = same_value(source, result);
    loss->count++;
    loss->inexact += !exact;
    loss->overflowed += converted.overflowed;
    loss->zeroed += source.kind != ZERO && result.kind == ZERO;
    loss->nans += source.kind == NOT_A_NUMBER;
    loss->infinities += source.kind == INFINITE;
    if (source.kind > FINITE || result.kind > FINITE) return;
    double value = head(source);
    double error = exact ? 0 : fabs((value - head(result)) + (tail(source) - tail(result)));
    if (error > loss->max_error) loss->max_error = error;
    loss->sum_squared_error += error * error;
    loss->sum_squared_source += value * value;
}

static inline bool within_ulps(double a, double b, double ulps) {
    return a == b || fabs(a - b) <= ulps * (DBL_EPSILON * fmin(a, b) + DBL_TRUE_MIN);
}

static inline bool loss_is_within(const dtb_loss *a, const dtb_loss *b, double ulps) {
    return a->count == b->count && a->inexact == b->inexact && a->overflowed == b->overflowed &&
           a->zeroed == b->zeroed && a->nans == b->nans && a->infinities == b->infinities &&
           within_ulps(a->max_error, b->max_error, 2) &&
           within_ulps(a->sum_squared_error, b->sum_squared_error, ulps) &&
           within_ulps(a->sum_squared_source, b->sum_squared_source, ulps);
}

/* Counts are exact. The order of summing is the library's own, which may cost an ulp for each element. */
static inline bool loss_agrees(const dtb_loss *a, const dtb_loss *b) { return loss_is_within(a, b, 8 + (double)a->count); }

/* A cast to a float that has no 64-bit side may add up 128 squares at a time in f32. */
static inline bool cast_loss_agrees(const dtb_loss *a, const dtb_loss *b, dtb_dtype from, dtb_dtype to) {
    if (dtb_dtype_bits(from) == 64 || dtb_dtype_bits(to) == 64 || !is_float(&FORMATS[to])) return loss_agrees(a, b);
    return loss_is_within(a, b, (1 + fmin(128, (double)a->count)) * (FLT_EPSILON / 2 / DBL_EPSILON));
}

#endif
