// Streams and std::format for dtypes and small floats. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_PRINT_HPP
#define DTYPEBUF_PRINT_HPP

#include <iosfwd>
#include <string>
#include <type_traits>
#if __has_include(<version>)
#include <version>
#endif
#ifdef __cpp_lib_format
#include <format>
#endif

#include "values.hpp"

DTB_DETAIL_BEGIN

namespace impl {

/// Any small float, yielding as Yielding does. A double holds each as a normal number, which no mode flushes.
struct Widened {
    template <DType dtype, class Bits>
    Widened(detail::SmallFloat<dtype, Bits> narrow) noexcept : value(static_cast<double>(narrow)) {}
    double value;
};

}  // namespace impl

template <class Char, class Traits>
std::basic_ostream<Char, Traits> &operator<<(std::basic_ostream<Char, Traits> &stream, impl::Yielding<DType> dtype) {
    return stream << dtb_dtype_name(impl::raw(dtype.value));
}

namespace detail {

template <class Char, class Traits>
std::basic_ostream<Char, Traits> &operator<<(std::basic_ostream<Char, Traits> &stream, impl::Widened number) {
    return stream << number.value;
}

}  // namespace detail

DTB_DETAIL_END

#ifdef __cpp_lib_format

/// A constraint in place of the type's name, so that any specialisation that names it comes first.
template <class T, class Char>
    requires std::is_same_v<T, dtb::DType>
struct std::formatter<T, Char> : std::formatter<std::basic_string<Char>, Char> {
    template <class Context>
    auto format(T dtype, Context &context) const {
        const std::string name = dtb::to_string(dtype);
        const std::basic_string<Char> text(name.begin(), name.end());
        return std::formatter<std::basic_string<Char>, Char>::format(text, context);
    }
};

template <dtb::DType dtype, class Bits, class Char>
struct std::formatter<dtb::detail::SmallFloat<dtype, Bits>, Char> : std::formatter<float, Char> {
    template <class Context>
    auto format(dtb::detail::SmallFloat<dtype, Bits> value, Context &context) const {
        return std::formatter<float, Char>::format(static_cast<float>(value), context);
    }
};

template <bool is_signed, class Char>
struct std::formatter<dtb::detail::Nibble<is_signed>, Char> : std::formatter<int, Char> {};

#endif

#endif
