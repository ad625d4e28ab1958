/* Runs a randomised test in rounds, each of which depends on its seed alone. */
#ifndef ROUNDS_H
#define ROUNDS_H

#include "samples.h"
#include <inttypes.h>
#include <time.h>

static uint64_t round_seed, dice;
static bool is_in_round;

/* Call it once in an expression: compilers differ in their order of evaluation. */
static inline uint64_t roll_bits(void) { return mix(dice += UINT64_C(0x9e3779b97f4a7c15)); }
static inline size_t roll(size_t sides) { return (size_t)(roll_bits() % sides); }

static inline void name_failed_round(void) {
    if (is_in_round) fprintf(stderr, "to repeat this round, set TEST_SEED=%" PRIu64 "\n", round_seed);
}

/* Runs `rounds` rounds, or else as many as FUZZ_SECONDS allows. Their seeds count up from TEST_SEED, or from 0. */
static inline void run_rounds(void (*round)(void), uint32_t rounds) {
    const char *seed = getenv("TEST_SEED"), *seconds = getenv("FUZZ_SECONDS");
    uint64_t first = seed ? strtoull(seed, NULL, 10) : 0;
    time_t end = seconds ? time(NULL) + atoi(seconds) : 0;
    rounds /= thinning(20);
    CHECK(atexit(name_failed_round) == 0);
    is_in_round = true;
    for (round_seed = first; seconds ? time(NULL) < end : round_seed - first < rounds; round_seed++) {
        dice = mix(round_seed);
        round();
    }
    is_in_round = false;
    printf("%" PRIu64 " rounds passed, from seed %" PRIu64 "\n", round_seed - first, first);
}

#endif
