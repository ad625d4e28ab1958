/* Random weights of a model, and the importance of its columns. */
#ifndef IMPORTANCE_H
#define IMPORTANCE_H

#include "rounds.h"
#include <math.h>

/* Bell-shaped, mostly within 1 of zero, with a few outliers. */
static inline float roll_weight(void) {
    const uint64_t bits = roll_bits();
    int sum = 0;
    for (int term = 0; term < 4; term++) sum += (int)(bits >> 12 * term & 4095) - 2048;
    return (float)sum / (bits >> 56 ? 4093 : 1021);
}

/* Of any size and spread, with runs of zeros. */
static inline const float *roll_importance(float *weights, size_t count) {
    const int lowest = roll(4) ? -8 : (int)roll(250) - 149;
    const size_t spread = 1 + roll(24), zeros = roll(4), run = (size_t)1 << roll(9);
    const uint64_t salt = roll_bits();
    for (size_t i = 0; i < count; i++) {
        const float mantissa = 1 + (float)roll(16) / 16;
        weights[i] = mix(salt + i / run) % 4 < zeros ? 0 : ldexpf(mantissa, lowest + (int)roll(spread));
    }
    return weights;
}

#endif
