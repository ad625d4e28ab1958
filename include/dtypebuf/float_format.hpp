// What the bits of a small float mean. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_FLOAT_FORMAT_HPP
#define DTYPEBUF_FLOAT_FORMAT_HPP

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "dtype.hpp"

DTB_DETAIL_BEGIN
namespace impl {

enum class Specials { ieee, nan_at_top, nan_at_negative_zero, none };

struct FloatFormat {
    int exponent_bits, mantissa_bits, bias;
    Specials specials;

    /// Such a format has no sign, no zero and no subnormals.
    constexpr bool is_bare_exponent() const { return mantissa_bits == 0; }
    constexpr bool has_infinity() const { return specials == Specials::ieee; }

    constexpr unsigned magnitude_mask() const { return (1u << (exponent_bits + mantissa_bits)) - 1; }
    constexpr unsigned sign_mask() const { return is_bare_exponent() ? 0 : magnitude_mask() + 1; }
    constexpr unsigned smallest_normal() const { return is_bare_exponent() ? 0 : 1u << mantissa_bits; }
    constexpr unsigned largest() const {
        return magnitude_mask() - (has_infinity() ? smallest_normal() : specials == Specials::nan_at_top);
    }
    constexpr unsigned infinity() const { return has_infinity() ? largest() + 1 : 0; }
    constexpr unsigned quiet_nan() const {
        return specials == Specials::none ? 0 : largest() + 1 + (has_infinity() ? smallest_normal() / 2 : 0);
    }
    constexpr unsigned power_of_two(int exponent) const {
        return exponent + bias > 0 ? unsigned(exponent + bias) << mantissa_bits
                                   : smallest_normal() >> (1 - bias - exponent);
    }

    constexpr bool is_nan(unsigned code) const {
        if (specials == Specials::nan_at_negative_zero) return code == sign_mask();
        return (code & magnitude_mask()) > largest() + has_infinity();
    }
    /// An integer that sorts as the value does, and is the same for both zeros.
    constexpr int order_key(unsigned code) const {
        return code & sign_mask() ? -int(code & magnitude_mask()) : int(code & magnitude_mask());
    }
};

constexpr FloatFormat float_format(DType dtype) {
    switch (raw(dtype)) {
    case DTB_F16: return {5, 10, 15, Specials::ieee};
    case DTB_BF16: return {8, 7, 127, Specials::ieee};
    case DTB_F8_E5M2: return {5, 2, 15, Specials::ieee};
    case DTB_F8_E4M3FN: return {4, 3, 7, Specials::nan_at_top};
    case DTB_F8_E8M0: return {8, 0, 127, Specials::nan_at_top};
    case DTB_F8_E5M2FNUZ: return {5, 2, 16, Specials::nan_at_negative_zero};
    case DTB_F8_E4M3FNUZ: return {4, 3, 8, Specials::nan_at_negative_zero};
    case DTB_F6_E3M2: return {3, 2, 3, Specials::none};
    case DTB_F6_E2M3: return {2, 3, 1, Specials::none};
    case DTB_F4_E2M1: return {2, 1, 1, Specials::none};
    default: return {};
    }
}

template <class To, class From>
inline To same_bits(From from) noexcept {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

/// A code as a float or a double, with the library's bits. Its one product is exact and normal, so that no rounding or
/// flushing mode can change it.
template <class Float, DType dtype>
inline Float widen(unsigned code) noexcept {
    using Word = std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t>;
    constexpr FloatFormat format = float_format(dtype);
    constexpr int digits = std::numeric_limits<Float>::digits, bias = std::numeric_limits<Float>::max_exponent - 1;
    constexpr int shift = digits - 1 - format.mantissa_bits;
    constexpr Word unit = Word{1} << (digits - 1), infinity = Word(2 * bias + 1) * unit, nan = infinity | unit / 2;

    if constexpr (format.bias == bias && format.has_infinity()) {
        return same_bits<Float>(Word{code} << shift);
    } else {
        const unsigned magnitude = code & format.magnitude_mask();
        Word bits = (Word{magnitude} << shift) + Word(bias - format.bias) * unit;
        if constexpr (format.is_bare_exponent()) {
            if (bits == 0) bits = unit / 2;
        } else if (magnitude < format.smallest_normal()) {
            const Float quantum = same_bits<Float>(Word(bias + 1 - format.bias - format.mantissa_bits) * unit);
            bits = same_bits<Word>(Float(int(magnitude)) * quantum);
        }
        if (magnitude > format.largest()) bits |= infinity;
        if (format.is_nan(code)) {
            if (format.specials == Specials::nan_at_negative_zero) return same_bits<Float>(nan);
            bits = format.has_infinity() ? bits | nan : nan;
        }
        return same_bits<Float>(code & format.sign_mask() ? bits | ~(~Word{0} >> 1) : bits);
    }
}

}  // namespace impl
DTB_DETAIL_END

#endif
