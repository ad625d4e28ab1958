/* The header compiles beside a user's macros and functions of common names, and an unqualified call finds theirs. */
#define check(condition) never compiled
#define verify(condition) never compiled
#define require(condition, label) never compiled
#include <dtypebuf.hpp>

#include "../check.h"

static int byte_count(dtb::DType, size_t) { return -1; }
static int widen(dtb::float16) { return -1; }

int main() {
    CHECK(byte_count(dtb::DType::int8, size_t{1}) == -1 && widen(dtb::float16(0.0)) == -1);
    (dtb::check)(DTB_OK);
}
