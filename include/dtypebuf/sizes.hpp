// Shapes, indices and axes as arguments. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_SIZES_HPP
#define DTYPEBUF_SIZES_HPP

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <string>
#include <type_traits>

#include "span.hpp"

DTB_DETAIL_BEGIN
namespace impl {

template <class Number>
DTB_DETAIL_COLD void fail_size(Number number) {
    fail(DTB_ERROR_OUT_OF_RANGE, "dtb",
         "a length, an index or an axis is " + std::to_string(number) + ", which size_t cannot hold");
}

/// A length of any integer type, checked. It may be one entry of a braced list that mixes types.
struct Size {
    constexpr Size(std::size_t size) noexcept : value(size) {}
    template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
    constexpr Size(Number number) : value(std::size_t(number)) {
        static_assert(std::is_integral_v<Number>, "a length or an index is an integer");
        bool fits = Number(value) == number;
        if constexpr (std::is_signed_v<Number>) fits = fits && number >= 0;
        if (!fits) fail_size(number);
    }
    std::size_t value;
};

template <class Range, class = void>
inline constexpr bool has_data = false;
template <class Range>
inline constexpr bool has_data<Range, std::void_t<Element<const Range>>> = true;

template <class Range, class = void>
inline constexpr bool has_begin = false;
template <class Range>
inline constexpr bool has_begin<Range, std::void_t<decltype(std::begin(std::declval<Range &>()))>> = true;

/// A braced list or any range of integers, copied.
class Sizes {
public:
    Sizes(std::initializer_list<Size> list) { append(list); }
    template <class Range, std::enable_if_t<has_data<std::remove_reference_t<Range>> || has_begin<Range>, int> = 0,
              std::enable_if_t<!std::is_same_v<std::decay_t<Range>, Sizes>, int> = 0>
    Sizes(Range &&range) {
        if constexpr (has_data<std::remove_reference_t<Range>>)
            append(Span(std::data(range), std::size_t(std::size(range))));
        else
            append(range);
    }

    const std::size_t *data() const noexcept { return values_; }
    std::size_t size() const noexcept { return size_; }
    std::size_t operator[](std::size_t axis) const noexcept { return values_[axis]; }

    /// The product of the sizes. It may wrap around, which is harmless because the library refuses such a shape.
    std::size_t product() const noexcept {
        std::size_t count = 1;
        for (std::size_t axis = 0; axis < size_; axis++) count *= values_[axis];
        return count;
    }

private:
    template <class Range>
    void append(Range &&range) {
        for (Size size : range) {
            if (size_ == DTB_MAX_RANK)
                return fail(DTB_ERROR_OUT_OF_RANGE, "dtb",
                            "the rank is more than the limit of " + std::to_string(DTB_MAX_RANK));
            values_[size_++] = size.value;
        }
    }

    std::size_t values_[DTB_MAX_RANK];
    std::size_t size_ = 0;
};

}  // namespace impl
DTB_DETAIL_END

#endif
