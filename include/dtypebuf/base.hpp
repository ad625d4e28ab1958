// What every part of the C++ header shares. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_BASE_HPP
#define DTYPEBUF_BASE_HPP

#include "../dtypebuf.h"

// Code built without exceptions has other symbols, so that one program can hold both kinds.
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define DTB_DETAIL_EXCEPTIONS 1
#define DTB_DETAIL_BEGIN namespace dtb {
#define DTB_DETAIL_END }
#else
#define DTB_DETAIL_EXCEPTIONS 0
#define DTB_DETAIL_BEGIN namespace dtb { inline namespace no_exceptions {
#define DTB_DETAIL_END } }
#endif

// Keeps the building of a message out of its caller, which then stays small enough to inline.
#ifdef __GNUC__
#define DTB_DETAIL_COLD [[gnu::cold]]
#else
#define DTB_DETAIL_COLD
#endif

// `dtb::detail` has the types behind public aliases. Helpers are in `dtb::impl`, out of reach of argument-dependent
// lookup.

#endif
