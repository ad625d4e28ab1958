// Ranges that hold quantised data, as arguments. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_STORAGE_HPP
#define DTYPEBUF_STORAGE_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "span.hpp"

DTB_DETAIL_BEGIN
namespace impl {

template <class T>
inline constexpr bool is_byte =
    std::is_same_v<T, unsigned char> || std::is_same_v<T, char> || std::is_same_v<T, std::byte>;

inline std::size_t bits_of(DType dtype) noexcept { return dtb_dtype_bits(raw(dtype)); }

DTB_DETAIL_COLD inline void fail_dtype(const char *function, const char *name, DType held, DType needed) {
    fail(DTB_ERROR_INVALID_ARGUMENT, function,
         std::string(name) + " holds " + to_string(held) + ", but it needs " + to_string(needed));
}

template <class Void>
void expect_room(const char *function, const char *name, AnySpan<Void> range, std::size_t needed) {
    const std::size_t room = std::size_t((std::uint64_t(range.size()) * impl::bits_of(range.dtype()) + 7) / 8);
    if (room < needed) fail_count(function, name, room, "bytes", needed);
}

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

    /// The start of at least `count` bytes, which may be elements of `dtype`.
    Void *at_least(const char *function, const char *name, DType dtype, std::size_t count) const {
        if (!is_given_) return nullptr;
        if (range_.dtype() != DType::uint8) expect_dtype(function, name, dtype);
        expect_room(function, name, range_, count);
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
        if (range_.dtype() != dtype) fail_dtype(function, name, range_.dtype(), dtype);
    }

    AnySpan<Void> range_;
    bool is_given_ = false;
};

}  // namespace impl
DTB_DETAIL_END

#endif
