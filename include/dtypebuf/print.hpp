// Streams and std::format for dtypes and small floats. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_PRINT_HPP
#define DTYPEBUF_PRINT_HPP

#include <iosfwd>
#include <string>
#if __has_include(<version>)
#include <version>
#endif
#ifdef __cpp_lib_format
#include <format>
#endif

#include "values.hpp"

DTB_DETAIL_BEGIN

template <class Char, class Traits>
std::basic_ostream<Char, Traits> &operator<<(std::basic_ostream<Char, Traits> &stream, DType dtype) {
    return stream << dtb_dtype_name(impl::raw(dtype));
}

namespace detail {

/// A double holds each small float as a normal number, which no mode flushes.
template <class Char, class Traits, DType dtype, class Bits>
std::basic_ostream<Char, Traits> &operator<<(std::basic_ostream<Char, Traits> &stream, SmallFloat<dtype, Bits> number) {
    return stream << static_cast<double>(number);
}

}  // namespace detail

DTB_DETAIL_END

#ifdef __cpp_lib_format

template <class Char>
struct std::formatter<dtb::DType, Char> : std::formatter<std::basic_string<Char>, Char> {
    template <class Context>
    auto format(dtb::DType dtype, Context &context) const {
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
