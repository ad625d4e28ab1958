// A range is anything with std::data and std::size, or an AnySpan. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_SPAN_HPP
#define DTYPEBUF_SPAN_HPP

#include <array>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <string>
#include <type_traits>
#include <utility>

#include "traits.hpp"

DTB_DETAIL_BEGIN

/// A range over memory that something else owns.
template <class T>
class Span {
public:
    constexpr Span(T *data, std::size_t size) noexcept : data_(data), size_(size) {}
    template <class Mutable, std::enable_if_t<std::is_same_v<const Mutable, T>, int> = 0>
    constexpr Span(Span<Mutable> other) noexcept : Span(other.data(), other.size()) {}

    constexpr T *data() const noexcept { return data_; }
    constexpr std::size_t size() const noexcept { return size_; }
    constexpr T *begin() const noexcept { return data_; }
    constexpr T *end() const noexcept { return data_ + size_; }
    constexpr T &operator[](std::size_t index) const noexcept { return data_[index]; }

private:
    T *data_;
    std::size_t size_;
};

namespace impl {

template <class Range>
using Element = std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>;

/// A range that owns its elements passes its const on to them, and a view does not.
template <class Range>
inline constexpr bool is_view = std::is_same_v<Element<Range>, Element<const Range>>;
// These two own elements that are const already.
template <class T, std::size_t count>
inline constexpr bool is_view<std::array<T, count>> = false;
template <class T>
inline constexpr bool is_view<std::initializer_list<T>> = false;

/// Whether the elements of a forwarded range outlive the expression that names it.
template <class Range>
inline constexpr bool is_borrowed =
    std::is_lvalue_reference_v<Range> || is_view<std::remove_cv_t<std::remove_reference_t<Range>>>;

template <class T>
using VoidLike = std::conditional_t<std::is_const_v<T>, const void, void>;

template <class Range>
std::size_t size_in_bytes(const Range &range) {
    return std::size_t(std::size(range)) * sizeof(Element<Range>);
}

DTB_DETAIL_COLD inline void fail_count(const char *function, const char *name, std::size_t count, const char *unit,
                                       std::size_t needed) {
    fail(DTB_ERROR_INVALID_ARGUMENT, function,
         std::string(name) + " has " + std::to_string(count) + " " + unit + ", but it needs " + std::to_string(needed));
}

inline void expect_count(const char *function, const char *name, std::size_t count, std::size_t needed,
                         const char *unit = "elements") {
    if (count != needed) fail_count(function, name, count, unit, needed);
}

}  // namespace impl

/// A range whose dtype is a value: for packed types, for types chosen at run time, and for unaligned data.
/// Void is void or const void, and is deduced.
template <class Void>
class AnySpan {
public:
    constexpr AnySpan(DType dtype, Void *data, std::size_t count) noexcept : dtype_(dtype), data_(data), size_(count) {}

    /// The first `count` elements in the bytes of another range, which must have room for them.
    template <class Range, class = impl::Element<Range>>
    AnySpan(DType dtype, Range &&bytes, std::size_t count) : AnySpan(dtype, std::data(bytes), count) {
        static_assert(impl::is_borrowed<Range>, "the span would outlive this temporary's elements; give it a name");
        const std::size_t room = impl::size_in_bytes(bytes), needed = byte_count(dtype, count);
        if (room < needed) impl::fail_count("dtb::AnySpan", "the range", room, "bytes", needed);
        if (impl::has_failed()) size_ = 0;
    }

    template <class Mutable, std::enable_if_t<std::is_same_v<const Mutable, Void>, int> = 0>
    constexpr AnySpan(AnySpan<Mutable> other) noexcept : AnySpan(other.dtype(), other.data(), other.size()) {}

    constexpr DType dtype() const noexcept { return dtype_; }
    constexpr Void *data() const noexcept { return data_; }
    /// In elements.
    constexpr std::size_t size() const noexcept { return size_; }

private:
    DType dtype_;
    Void *data_;
    std::size_t size_;
};

template <class T>
AnySpan(DType, T *, std::size_t) -> AnySpan<impl::VoidLike<T>>;
template <class Range, std::enable_if_t<!std::is_array_v<std::remove_reference_t<Range>>, int> = 0>
AnySpan(DType, Range &&, std::size_t) -> AnySpan<impl::VoidLike<impl::Element<Range>>>;

namespace impl {

/// Every range comes to the library through this.
template <class Range>
inline AnySpan<VoidLike<Element<Range>>> erase(Range &range) {
    using T = Element<Range>;
    if constexpr (std::is_void_v<T>) {
        return range;
    } else {
        static_assert(!is_packed(dtype_of<T>), "an array of this type is not packed; use dtb::AnySpan over bytes");
        return {dtype_of<T>, std::data(range), std::size_t(std::size(range))};
    }
}

}  // namespace impl

DTB_DETAIL_END

#endif
