// Failures, with and without exceptions. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_ERROR_HPP
#define DTYPEBUF_ERROR_HPP

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "base.hpp"

DTB_DETAIL_BEGIN

/// A failed call, which has changed nothing. what() names the function, the argument and its value.
class Error : public std::runtime_error {
public:
    Error(dtb_status status, const std::string &message) : std::runtime_error(message), status_(status) {}
    dtb_status status() const noexcept { return status_; }

private:
    dtb_status status_;
};

namespace impl {

#if DTB_DETAIL_EXCEPTIONS

[[noreturn]] inline void give_up(const Error &error) { throw error; }
[[noreturn]] inline void fail(const Error &error) { throw error; }
constexpr bool has_failed() noexcept { return false; }

#else

/// Where the innermost attempt keeps its failure.
inline thread_local std::optional<Error> *failure = nullptr;

[[noreturn]] inline void give_up(const Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    std::abort();
}

/// Inside dtb::attempt this returns. No later `call` of that attempt runs, so a check before one needs no `return`.
inline void fail(const Error &error) {
    if (!failure) give_up(error);
    if (!*failure) *failure = error;
}

inline bool has_failed() noexcept { return failure && *failure; }

#endif

DTB_DETAIL_COLD inline void fail(dtb_status status, const char *function, const std::string &cause) {
    fail(Error(status, std::string(function) + ": " + cause));
}

DTB_DETAIL_COLD inline void fail_as_library(dtb_status status) { fail(Error(status, dtb_last_error())); }

template <class Function, class... Args>
inline void call(Function function, Args... args) {
    if (has_failed()) return;
    if (dtb_status status = function(args...); status != DTB_OK) fail_as_library(status);
}

/// Calls a C function, and returns what it stores through its last argument.
template <class Out, class Function, class... Args>
Out output(Function function, Args... args) {
    Out out{};
    impl::call(function, args..., &out);
    return out;
}

inline const char *c_string(const char *function, const std::string &text) {
    if (text.find('\0') != text.npos) fail(DTB_ERROR_INVALID_ARGUMENT, function, "the text has a NUL inside it");
    return text.c_str();
}

}  // namespace impl

// Apple's and Unreal's headers have a macro of this name. Beside it, write (dtb::check)(status).
#pragma push_macro("check")
#undef check
/// Throws if a C call has failed.
inline void check(dtb_status status) {
    if (status != DTB_OK) impl::fail_as_library(status);
}
#pragma pop_macro("check")

/// Runs `function`, and returns its first failure in place of throwing it or aborting. Without exceptions the function
/// runs to its end: the call that failed, and each later one that could fail, does nothing and gives an empty value.
template <class Function>
[[nodiscard]] std::optional<Error> attempt(Function function) {
    std::optional<Error> failure;
#if DTB_DETAIL_EXCEPTIONS
    try {
        function();
    } catch (const Error &error) {
        failure = error;
    }
#else
    if (impl::has_failed()) return *impl::failure;
    std::optional<Error> *outer = std::exchange(impl::failure, &failure);
    function();
    impl::failure = outer;
#endif
    return failure;
}

DTB_DETAIL_END

#endif
