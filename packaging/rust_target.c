/* Spells the compiler's target as Rust does. CMake reads it from the object file, so that flags such as -m32 count. */
#include <limits.h> /* glibc names itself here, and musl never does */

#if defined(_M_ARM64) || defined(__aarch64__)
#define CPU "aarch64"
#elif defined(_M_X64) || defined(__x86_64__)
#define CPU "x86_64"
#elif defined(_M_IX86) || defined(__i386__)
#define CPU "i686"
#elif defined(__arm__) && __ARM_ARCH >= 7
#define CPU "armv7"
#elif defined(__arm__)
#define CPU "arm"
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
#define CPU "powerpc64le"
#elif defined(__riscv) && __riscv_xlen == 64
#define CPU "riscv64gc"
#elif defined(__s390x__)
#define CPU "s390x"
#elif defined(__loongarch64)
#define CPU "loongarch64"
#endif

#if defined(__ARM_PCS_VFP) && defined(__arm__) && !defined(__ANDROID__)
#define ABI "eabihf"
#elif defined(__arm__)
#define ABI "eabi"
#else
#define ABI ""
#endif

#if defined(__ANDROID__)
#define SYSTEM "linux-android"
#elif defined(__GLIBC__)
#define SYSTEM "unknown-linux-gnu"
#elif defined(__linux__)
#define SYSTEM "unknown-linux-musl"
#elif defined(__ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__)
#define SYSTEM "apple-darwin"
#elif defined(__MINGW32__)
#define SYSTEM "pc-windows-gnu"
#elif defined(_MSC_VER)
#define SYSTEM "pc-windows-msvc"
#endif

#if defined(CPU) && defined(SYSTEM)
const char rust_target[] = "rust-target=" CPU "-" SYSTEM ABI;
#else
const char rust_target[] = "unknown";
#endif
