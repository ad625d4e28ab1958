// The owner of a C handle. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_OWNER_HPP
#define DTYPEBUF_OWNER_HPP

#include <memory>

#include "base.hpp"

DTB_DETAIL_BEGIN
namespace detail {

template <class Handle, void (*free_handle)(Handle *)>
class Owner {
public:
    /// Holds nothing, as after a move.
    Owner() noexcept = default;
    /// Takes over a C handle.
    explicit Owner(Handle *handle) noexcept : handle_(handle) {}

    Handle *handle() noexcept { return handle_.get(); }
    const Handle *handle() const noexcept { return handle_.get(); }
    /// Gives the handle up; the caller frees it.
    [[nodiscard]] Handle *release() noexcept { return handle_.release(); }
    explicit operator bool() const noexcept { return handle_ != nullptr; }

private:
    struct Free {
        void operator()(Handle *handle) const noexcept { free_handle(handle); }
    };
    std::unique_ptr<Handle, Free> handle_;
};

}  // namespace detail
DTB_DETAIL_END

#endif
