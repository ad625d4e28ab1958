// std::numeric_limits for the value types. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_LIMITS_HPP
#define DTYPEBUF_LIMITS_HPP

#include <limits>
#include <type_traits>

#include "values.hpp"

// The base class supplies what is not listed, such as has_denorm, which C++23 deprecates. The parentheses around min
// and max keep the macros of <windows.h> from expanding.

template <dtb::DType dtype, class Bits>
class std::numeric_limits<dtb::detail::SmallFloat<dtype, Bits>>
    : public std::numeric_limits<std::conditional_t<dtb::impl::float_format(dtype).is_bare_exponent(), int, float>> {
    using Value = dtb::detail::SmallFloat<dtype, Bits>;
    static constexpr dtb::impl::FloatFormat format = dtb::impl::float_format(dtype);

    static constexpr Value of(unsigned code) noexcept { return Value::from_bits(Bits(code)); }
    static constexpr int decimal(int bits) noexcept { return bits * 30103 / 100000; }

public:
    static constexpr bool is_signed = !format.is_bare_exponent();
    static constexpr bool is_integer = false;
    static constexpr bool is_exact = false;
    static constexpr bool is_modulo = false;
    static constexpr bool is_iec559 = dtype == dtb::DType::float16;
    static constexpr bool traps = false;
    static constexpr bool has_infinity = format.has_infinity();
    static constexpr bool has_quiet_NaN = format.specials != dtb::impl::Specials::none;
    static constexpr bool has_signaling_NaN = has_infinity;
    static constexpr std::float_round_style round_style = std::round_to_nearest;

    static constexpr int digits = format.mantissa_bits + 1;
    static constexpr int digits10 = decimal(digits - 1);
    static constexpr int max_digits10 = decimal(digits) + 2;
    static constexpr int min_exponent = int(format.smallest_normal() >> format.mantissa_bits) - format.bias + 1;
    static constexpr int max_exponent = int(format.largest() >> format.mantissa_bits) - format.bias + 1;
    static constexpr int min_exponent10 = decimal(min_exponent - 1);
    static constexpr int max_exponent10 = decimal(max_exponent);

    static constexpr Value(min)() noexcept { return of(format.smallest_normal()); }
    static constexpr Value(max)() noexcept { return of(format.largest()); }
    static constexpr Value lowest() noexcept { return of(is_signed ? format.sign_mask() | format.largest() : 0); }
    static constexpr Value denorm_min() noexcept { return of(format.is_bare_exponent() ? 0 : 1); }
    static constexpr Value epsilon() noexcept { return of(format.power_of_two(-format.mantissa_bits)); }
    static constexpr Value round_error() noexcept { return of(format.power_of_two(-1)); }
    static constexpr Value infinity() noexcept { return of(format.infinity()); }
    static constexpr Value quiet_NaN() noexcept { return of(format.quiet_nan()); }
    static constexpr Value signaling_NaN() noexcept { return of(has_signaling_NaN ? format.infinity() + 1 : 0); }
};

template <bool has_sign>
class std::numeric_limits<dtb::detail::Nibble<has_sign>>
    : public std::numeric_limits<std::conditional_t<has_sign, signed char, unsigned char>> {
    using Value = dtb::detail::Nibble<has_sign>;

public:
    static constexpr int digits = has_sign ? 3 : 4;
    static constexpr int digits10 = has_sign ? 0 : 1;

    static constexpr Value(min)() noexcept { return Value(has_sign ? -8 : 0); }
    static constexpr Value(max)() noexcept { return Value(has_sign ? 7 : 15); }
    static constexpr Value lowest() noexcept { return (min)(); }
};

#endif
