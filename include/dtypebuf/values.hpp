// Value types for the numbers that C++ lacks. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_VALUES_HPP
#define DTYPEBUF_VALUES_HPP

#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>
#ifdef __cpp_impl_three_way_comparison
#include <compare>
#endif

#include "float_format.hpp"

DTB_DETAIL_BEGIN
namespace detail {

template <class T>
using IfFloat = std::enable_if_t<std::is_same_v<T, float> || std::is_same_v<T, double>, int>;

/// Storage for a float that C++ lacks. It has no arithmetic, and it neither comes from an integer nor becomes one,
/// since that might mean the value or the bits: say which with cast, or with from_bits and bits.
template <DType dtype, class Bits>
class SmallFloat {
    static constexpr impl::FloatFormat format = impl::float_format(dtype);

public:
    SmallFloat() = default;
    template <class Float, IfFloat<Float> = 0>
    explicit SmallFloat(Float value) : bits_() {
        constexpr dtb_dtype from = std::is_same_v<Float, float> ? DTB_F32 : DTB_F64;
        (void)dtb_convert(&value, from, 1, &bits_, impl::raw(dtype), nullptr);  // No argument can be wrong.
    }
    template <class Float, IfFloat<Float> = 0>
    explicit operator Float() const noexcept {
        return impl::widen<Float, dtype>(bits_);
    }

    static constexpr SmallFloat from_bits(Bits bits) noexcept {
        SmallFloat value{};
        value.bits_ = Bits(bits & (format.sign_mask() | format.magnitude_mask()));
        return value;
    }
    constexpr Bits bits() const noexcept { return bits_; }

    // As IEEE 754 has it: the zeros are equal, and a NaN is unordered.
    friend constexpr bool operator==(SmallFloat a, SmallFloat b) noexcept {
        return a.orders_with(b) && a.key() == b.key();
    }
    friend constexpr bool operator!=(SmallFloat a, SmallFloat b) noexcept { return !(a == b); }
    friend constexpr bool operator<(SmallFloat a, SmallFloat b) noexcept {
        return a.orders_with(b) && a.key() < b.key();
    }
    friend constexpr bool operator<=(SmallFloat a, SmallFloat b) noexcept { return a < b || a == b; }
    friend constexpr bool operator>(SmallFloat a, SmallFloat b) noexcept { return b < a; }
    friend constexpr bool operator>=(SmallFloat a, SmallFloat b) noexcept { return b <= a; }
#ifdef __cpp_impl_three_way_comparison
    friend constexpr std::partial_ordering operator<=>(SmallFloat a, SmallFloat b) noexcept {
        return a.orders_with(b) ? a.key() <=> b.key() : std::partial_ordering::unordered;
    }
#endif

private:
    constexpr bool orders_with(SmallFloat other) const noexcept {
        return !format.is_nan(bits_) && !format.is_nan(other.bits_);
    }
    constexpr int key() const noexcept { return format.order_key(bits_); }

    Bits bits_;
};

/// An integer of four bits. It is made explicitly from any integer, which wraps, and converts implicitly to int.
template <bool is_signed>
class Nibble {
public:
    Nibble() = default;
    template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
    constexpr explicit Nibble(Integer value) noexcept : bits_(std::uint8_t(value & 15)) {}
    constexpr operator int() const noexcept { return is_signed ? (bits_ ^ 8) - 8 : bits_; }

    static constexpr Nibble from_bits(std::uint8_t bits) noexcept { return Nibble(bits); }
    constexpr std::uint8_t bits() const noexcept { return bits_; }

private:
    std::uint8_t bits_;
};

}  // namespace detail

using float16 = detail::SmallFloat<DType::float16, std::uint16_t>;
using bfloat16 = detail::SmallFloat<DType::bfloat16, std::uint16_t>;
using float8_e4m3fn = detail::SmallFloat<DType::float8_e4m3fn, std::uint8_t>;
using float8_e5m2 = detail::SmallFloat<DType::float8_e5m2, std::uint8_t>;
using float8_e4m3fnuz = detail::SmallFloat<DType::float8_e4m3fnuz, std::uint8_t>;
using float8_e5m2fnuz = detail::SmallFloat<DType::float8_e5m2fnuz, std::uint8_t>;
using float8_e8m0fnu = detail::SmallFloat<DType::float8_e8m0fnu, std::uint8_t>;

/// One element of a packed type, alone in a byte. An array of these is not packed: see AnySpan.
using float6_e2m3fn = detail::SmallFloat<DType::float6_e2m3fn, std::uint8_t>;
using float6_e3m2fn = detail::SmallFloat<DType::float6_e3m2fn, std::uint8_t>;
using float4_e2m1fn = detail::SmallFloat<DType::float4_e2m1fn, std::uint8_t>;
using int4_t = detail::Nibble<true>;  // CUDA has taken int4 and uint4.
using uint4_t = detail::Nibble<false>;

DTB_DETAIL_END

template <dtb::DType dtype, class Bits>
struct std::hash<dtb::detail::SmallFloat<dtype, Bits>> {
    std::size_t operator()(dtb::detail::SmallFloat<dtype, Bits> value) const noexcept {
        return std::hash<int>{}(dtb::impl::float_format(dtype).order_key(value.bits()));
    }
};

#endif
