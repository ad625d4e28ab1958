/* The small floats of dtypebuf.hpp as C++ values: widening, comparing, hashing, limits and printing. */
#include <cmath>
#include <iomanip>
#include <sstream>

#include "check.hpp"
#include "support/float_state.h"

template <class T>
using Limits = std::numeric_limits<T>;

template <class Wide, class T>
static Wide widened_by_library(T value) {
    Wide wide;
    CHECK_OK(dtb_convert(&value, dtb_dtype(dtb::dtype_of<T>), 1, &wide, dtb_dtype(dtb::dtype_of<Wide>), nullptr));
    return wide;
}

template <class Wide, class T>
static void widens_as_the_library(T value) {
    const Wide expected = widened_by_library<Wide>(value);
    // Volatile, so that the work is done in the state that has been set.
    const volatile auto bits = value.bits();
    volatile Wide by_operator, by_cast;
    set_float_control(FLOAT_STATES[value.bits() / 2 % COUNT_OF(FLOAT_STATES)]);
    by_operator = Wide(T::from_bits(bits));
    by_cast = dtb::cast<Wide>(T::from_bits(bits));
    set_float_control(FLOAT_STATES[0]);
    for (const Wide result : {by_operator, by_cast})
        if (memcmp(&result, &expected, sizeof result)) FAIL("%x widens to %a", value.bits(), double(result));
}

template <class T>
static void compares_as_doubles(T a, T b) {
    const double x = double(a), y = double(b);
    CHECK((a == b) == (x == y) && (a != b) == (x != y) && (a < b) == (x < y));
    CHECK_EQ(a <= b, std::islessequal(x, y));
    CHECK_EQ(a > b, std::isgreater(x, y));
    CHECK_EQ(a >= b, std::isgreaterequal(x, y));
    CHECK(x != y || std::hash<T>()(a) == std::hash<T>()(b));
#ifdef __cpp_impl_three_way_comparison
    CHECK((a <=> b) == (x <=> y));
#endif
}

template <class T>
static void has_the_librarys_limits() {
    const T limits[] = {Limits<T>::lowest(), Limits<T>::max(), Limits<T>::min(), Limits<T>::denorm_min(),
                        Limits<T>::epsilon()};
    for (dtb_limit which = DTB_LIMIT_LOWEST; which <= DTB_LIMIT_EPSILON; which++) {
        T limit{};
        CHECK_OK(dtb_dtype_limit(dtb_dtype(dtb::dtype_of<T>), which, &limit));
        CHECK_EQ(limits[which].bits(), limit.bits());
    }

    // The rest, as the C standard defines them from those.
    using L = Limits<T>;
    const double max = double(L::max()), min = double(L::min());
    static_assert(L::is_specialized && !L::is_integer && !L::is_exact && L::is_bounded && L::radix == 2);
    CHECK(L::digits == 1 - std::ilogb(double(L::epsilon())) && L::is_signed == (double(L::lowest()) < 0));
    CHECK(L::digits10 == std::floor((L::digits - 1) * std::log10(2)));
    CHECK(L::max_digits10 == std::ceil(1 + L::digits * std::log10(2)));
    CHECK(L::max_exponent == std::ilogb(max) + 1 && L::max_exponent10 == std::floor(std::log10(max)));
    CHECK(L::min_exponent == std::ilogb(min) + 1 && L::min_exponent10 == std::ceil(std::log10(min)));
    CHECK(double(L::round_error()) == 0.5);
    CHECK(L::has_infinity == std::isinf(double(T(HUGE_VAL))) && L::has_infinity == std::isinf(double(L::infinity())));
    CHECK(L::has_quiet_NaN == std::isnan(double(T(NAN))));
    CHECK(!L::has_quiet_NaN || L::quiet_NaN().bits() == T(NAN).bits());
    CHECK(L::has_signaling_NaN == std::isnan(double(L::signaling_NaN())));
}

template <class T>
static void every_code() {
    using Bits = decltype(T().bits());
    const unsigned count = 1u << dtb_dtype_bits(dtb_dtype(dtb::dtype_of<T>));
    for (unsigned code = 0; code < count; code++) {
        const T value = T::from_bits(Bits(code));
        widens_as_the_library<float>(value);
        widens_as_the_library<double>(value);
        for (unsigned other : {code, code + 1, code ^ count / 2, 0u, count / 2, count - 1, code * 40503})
            compares_as_doubles(value, T::from_bits(Bits(other)));
    }
    has_the_librarys_limits<T>();
}

static_assert(Limits<dtb::float16>::max().bits() == 0x7bff && Limits<const dtb::bfloat16>::min().bits() == 0x0080);
static_assert(Limits<dtb::float16>::lowest() < dtb::float16{});
static_assert(Limits<dtb::float16>::signaling_NaN().bits() == 0x7c01);
static_assert(Limits<dtb::int4_t>::min() == -8 && Limits<dtb::int4_t>::max() == 7 && Limits<dtb::uint4_t>::max() == 15);

static void values_and_dtypes_print() {
    std::ostringstream text;
    text << dtb::float16(3.14159) << ' ' << std::setw(6) << dtb::DType::int8 << ' ' << dtb::float8_e5m2(-HUGE_VAL)
         << ' ' << dtb::int4_t(-3) << ' ' << std::fixed << std::setprecision(1) << dtb::float4_e2m1fn(6.0);
    CHECK(text.str() == "3.14062   int8 -inf -3 6.0");
#ifdef __cpp_lib_format
    CHECK(std::format("{} {:>6} {:+.1f} {}", dtb::float16(3.14159), dtb::DType::int8, dtb::bfloat16(2.0),
                      dtb::int4_t(-3)) == "3.140625   int8 +2.0 -3");
    CHECK(std::format(L"{} {}", dtb::DType::bfloat16, dtb::float16(0.5)) == L"bfloat16 0.5");
#endif
}

int main() {
    every_code<dtb::float16>();
    every_code<dtb::bfloat16>();
    every_code<dtb::float8_e4m3fn>();
    every_code<dtb::float8_e5m2>();
    every_code<dtb::float8_e4m3fnuz>();
    every_code<dtb::float8_e5m2fnuz>();
    every_code<dtb::float8_e8m0fnu>();
    every_code<dtb::float6_e2m3fn>();
    every_code<dtb::float6_e3m2fn>();
    every_code<dtb::float4_e2m1fn>();
    values_and_dtypes_print();
}
