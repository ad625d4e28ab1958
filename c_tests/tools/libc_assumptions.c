/* What the library declares for itself about a C library, because the `libc` crate does not. It need only compile. */
#include <fenv.h>
#include <pthread.h>
#include <stdint.h>

/* src/cancellation.rs */
_Static_assert(PTHREAD_CANCEL_DISABLE == 1, "DISABLE");

/* src/kernel/float_env.rs */
_Static_assert(sizeof(fenv_t) <= sizeof(uint64_t[8]) && _Alignof(fenv_t) <= _Alignof(uint64_t), "Saved");
#if defined(__powerpc__) && defined(__GLIBC__)
_Static_assert(FE_DFL_ENV == &__fe_dfl_env, "default_env");
#else
_Static_assert(FE_DFL_ENV == (const fenv_t *)-1, "default_env");
#endif
