/* Settings of the floating-point unit that a caller may have chosen. The first is the default. */
#ifndef FLOAT_STATE_H
#define FLOAT_STATE_H

#include <stdint.h>

/* float_control() leaves out the sticky flags, which the library may raise. */
#if defined(__x86_64__)
#include <stdlib.h>
#include <xmmintrin.h>
enum { MASKED = 0x1f80, DOWN = 0x2000, UP = 0x4000, FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40 };
static uint32_t FLOAT_STATES[] = {
    MASKED, MASKED | DOWN, MASKED | UP, MASKED | DOWN | UP, MASKED | FLUSH_TO_ZERO, MASKED | DENORMALS_ARE_ZERO,
    0 /* every trap */, UP | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO,
};

/* TEST_NO_TRAPS is for Bochs, whose f16 conversions trap although the instruction suppresses all exceptions. */
__attribute__((constructor)) static void mask_traps_if_asked(void) {
    if (!getenv("TEST_NO_TRAPS")) return;
    for (size_t i = 0; i < sizeof FLOAT_STATES / sizeof *FLOAT_STATES; i++) FLOAT_STATES[i] |= MASKED;
}

static inline uint32_t float_control(void) { return _mm_getcsr() & ~0x3fu; }
static inline void set_float_control(uint32_t control) { _mm_setcsr(control); }
#elif defined(__aarch64__) || defined(__arm__)
#include <fpu_control.h>
enum { TRAPS = 0x9f00, FLUSH_HALF = 1 << 19, UP = 1 << 22, DOWN = 1 << 23, FLUSH_TO_ZERO = 1 << 24 };
enum { DEFAULT_NAN = 1 << 25, ALTERNATIVE_HALF = 1 << 26 };
enum { EVERYTHING = TRAPS | FLUSH_HALF | UP | DOWN | FLUSH_TO_ZERO | DEFAULT_NAN | ALTERNATIVE_HALF };
static const uint32_t FLOAT_STATES[] = {
    0, UP, DOWN, FLUSH_HALF, FLUSH_TO_ZERO, DEFAULT_NAN, ALTERNATIVE_HALF, EVERYTHING,
};

static inline uint32_t float_control(void) {
    fpu_control_t control;
    _FPU_GETCW(control);
    return control & EVERYTHING;
}

static inline void set_float_control(uint32_t control) { _FPU_SETCW((fpu_control_t)control); }
#else
#include <fenv.h>
static const uint32_t FLOAT_STATES[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

static inline uint32_t float_control(void) { return (uint32_t)fegetround(); }
static inline void set_float_control(uint32_t control) { fesetround((int)control); }
#endif

#endif
