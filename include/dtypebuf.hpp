// dtypebuf for C++17: owners, exceptions and types over dtypebuf.h, which has the rules. SPDX-License-Identifier: MIT
// This brings all of it. Each of these parts also stands alone.
#ifndef DTYPEBUF_HPP
#define DTYPEBUF_HPP

#include "dtypebuf/buffer.hpp"
#include "dtypebuf/convert.hpp"
#include "dtypebuf/ggml.hpp"
#include "dtypebuf/limits.hpp"
#include "dtypebuf/plan.hpp"
#include "dtypebuf/print.hpp"
#include "dtypebuf/scheme.hpp"

#endif
