// Options, and the loss report. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_OPTIONS_HPP
#define DTYPEBUF_OPTIONS_HPP

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base.hpp"

DTB_DETAIL_BEGIN

enum class Rounding : dtb_rounding {
    default_ = DTB_ROUND_DEFAULT,
    nearest_even = DTB_ROUND_NEAREST_EVEN,
    nearest_away = DTB_ROUND_NEAREST_AWAY,
    toward_zero = DTB_ROUND_TOWARD_ZERO,
    up = DTB_ROUND_UP,
    down = DTB_ROUND_DOWN,
    stochastic = DTB_ROUND_STOCHASTIC,
};

enum class Overflow : dtb_overflow {
    default_ = DTB_OVERFLOW_DEFAULT,
    saturate = DTB_OVERFLOW_SATURATE,
    saturate_finite = DTB_OVERFLOW_SATURATE_FINITE,
};

enum class Nan : dtb_nan { preserve = DTB_NAN_PRESERVE, canonical = DTB_NAN_CANONICAL };
enum class SrcOrder : dtb_byte_order { native = DTB_ORDER_NATIVE, little = DTB_ORDER_LITTLE, big = DTB_ORDER_BIG };
enum class DstOrder : dtb_byte_order { native = DTB_ORDER_NATIVE, little = DTB_ORDER_LITTLE, big = DTB_ORDER_BIG };

struct Threads {
    std::uint32_t most;
};

struct Seed {
    std::uint64_t seed;
    std::uint64_t first_index = 0;
};

enum class Allocation : dtb_allocation {
    default_ = DTB_ALLOC_DEFAULT,
    heap = DTB_ALLOC_HEAP,
    direct = DTB_ALLOC_DIRECT,
};

enum class WhenFull : dtb_when_full { spill = DTB_FULL_SPILL, fail = DTB_FULL_FAIL, grow = DTB_FULL_GROW };

namespace impl {

constexpr void choose(dtb_convert_options &to, Rounding rounding) { to.rounding = dtb_rounding(rounding); }
constexpr void choose(dtb_convert_options &to, Overflow overflow) { to.overflow = dtb_overflow(overflow); }
constexpr void choose(dtb_convert_options &to, Nan nan) { to.nan = dtb_nan(nan); }
constexpr void choose(dtb_convert_options &to, SrcOrder order) { to.src_byte_order = dtb_byte_order(order); }
constexpr void choose(dtb_convert_options &to, DstOrder order) { to.dst_byte_order = dtb_byte_order(order); }
constexpr void choose(dtb_convert_options &to, Threads threads) { to.threads = threads.most; }
constexpr void choose(dtb_convert_options &to, Seed seed) { to.seed = seed.seed, to.first_index = seed.first_index; }
constexpr void choose(dtb_buffer_options &to, Allocation from) { to.allocation = dtb_allocation(from); }
constexpr void choose(dtb_workspace_options &to, Allocation from) { to.allocation = dtb_allocation(from); }
constexpr void choose(dtb_workspace_options &to, WhenFull action) { to.when_full = dtb_when_full(action); }

constexpr bool are_default(const dtb_convert_options &options) noexcept {
    static_assert(sizeof options == offsetof(dtb_convert_options, first_index) + 8, "test each field below");
    // The seed and the first index matter only to stochastic rounding.
    return options.struct_size == sizeof options &&
           (options.rounding | options.overflow | options.nan | options.src_byte_order | options.dst_byte_order |
            options.threads) == 0;
}

}  // namespace impl

namespace detail {

template <class Struct>
struct Sized : Struct {
    constexpr Sized() noexcept : Struct{} { this->struct_size = sizeof(Struct); }

    /// From typed choices, in any order: {Rounding::up, Overflow::saturate}.
    template <class... Choices, class = decltype((impl::choose(std::declval<Struct &>(), Choices{}), ...))>
    constexpr Sized(Choices... choices) noexcept : Sized() {
        (impl::choose(*this, choices), ...);
    }
};

/// Adds up reports, such as those of several tensors or threads.
constexpr Sized<dtb_loss> &operator+=(Sized<dtb_loss> &total, const dtb_loss &more) noexcept {
    total.count += more.count;
    total.inexact += more.inexact;
    total.overflowed += more.overflowed;
    total.zeroed += more.zeroed;
    total.nans += more.nans;
    total.infinities += more.infinities;
    if (more.max_error > total.max_error) total.max_error = more.max_error;
    total.sum_squared_error += more.sum_squared_error;
    total.sum_squared_source += more.sum_squared_source;
    return total;
}

}  // namespace detail

/// The C structs, zeroed and with struct_size set.
using ConvertOptions = detail::Sized<dtb_convert_options>;
using BufferOptions = detail::Sized<dtb_buffer_options>;
using WrapOptions = detail::Sized<dtb_wrap_options>;
using WorkspaceOptions = detail::Sized<dtb_workspace_options>;
using Loss = detail::Sized<dtb_loss>;

DTB_DETAIL_END

#endif
