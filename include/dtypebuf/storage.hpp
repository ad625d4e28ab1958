// Ranges that hold quantised data, as arguments. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_STORAGE_HPP
#define DTYPEBUF_STORAGE_HPP

#include <cstddef>
#include <type_traits>

#include "span.hpp"

DTB_DETAIL_BEGIN
namespace impl {

template <class T>
inline constexpr bool is_byte =
    std::is_same_v<T, unsigned char> || std::is_same_v<T, char> || std::is_same_v<T, std::byte>;

/// A range of the dtype that the call expects, a range of plain bytes, or nullptr for none.
template <class Void>
class Storage {
public:
    Storage(std::nullptr_t = nullptr) noexcept : range_(DType{}, nullptr, 0) {}
    template <class Range, std::enable_if_t<std::is_convertible_v<Element<Range> *, Void *>, int> = 0>
    Storage(Range &&range) : range_(view(range)), is_given_(true) {}

    /// The start of exactly `count` elements.
    Void *elements(const char *function, const char *name, DType dtype, std::size_t count) const {
        if (!is_given_ || range_.dtype() == DType::uint8) return bytes(function, name, byte_count(dtype, count));
        expect_dtype(function, name, dtype);
        expect_count(function, name, range_.size(), count);
        return range_.data();
    }

    /// The start of exactly `count` bytes.
    Void *bytes(const char *function, const char *name, std::size_t count) const {
        if (!is_given_) return nullptr;
        expect_dtype(function, name, DType::uint8);
        expect_count(function, name, range_.size(), count, "bytes");
        return range_.data();
    }

private:
    template <class Range>
    static AnySpan<Void> view(Range &range) {
        if constexpr (is_byte<std::remove_const_t<Element<Range>>>)
            return {DType::uint8, std::data(range), std::size_t(std::size(range))};
        else
            return impl::erase(range);
    }

    void expect_dtype(const char *function, const char *name, DType dtype) const {
        if (range_.dtype() != dtype)
            fail(DTB_ERROR_INVALID_ARGUMENT, function,
                 std::string(name) + " holds " + to_string(range_.dtype()) + ", but it needs " + to_string(dtype));
    }

    AnySpan<Void> range_;
    bool is_given_ = false;
};

}  // namespace impl
DTB_DETAIL_END

#endif
