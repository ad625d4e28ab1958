/* What a user has written for our types is still what runs. Each answer here differs from the header's. */
#define check(condition) never compiled
#define verify(condition) never compiled
#define require(condition, label) never compiled
#include <dtypebuf.hpp>

#include <sstream>
#include <unordered_set>

#include "../../c_tests/check.h"

using dtb::bfloat16, dtb::float16, dtb::float8_e5m2;

static bool operator==(const float16 &a, const float16 &b) { return a.bits() == b.bits(); }
static std::ostream &operator<<(std::ostream &stream, float16) { return stream << "half"; }
static void operator+=(dtb_loss &total, const dtb_loss &) { total.count = 99; }
static int byte_count(dtb::DType, size_t) { return -1; }
static int widen(float16) { return -1; }

template <class T, std::enable_if_t<std::is_same_v<T, bfloat16> || std::is_same_v<T, float16>, int> = 0>
bool operator<(T a, T b) {
    return a.bits() < b.bits();
}

template <class Enum, std::enable_if_t<std::is_enum_v<Enum>, int> = 0>
std::ostream &operator<<(std::ostream &stream, Enum value) {
    return stream << '#' << static_cast<int>(value);
}

template <>
struct std::hash<float16> {
    size_t operator()(float16) const { return 99; }
};

template <>
class std::numeric_limits<float16> {
public:
    static constexpr int digits = 99;
};

#ifdef __cpp_lib_format
template <class Char>
struct std::formatter<dtb::DType, Char> : std::formatter<int, Char> {
    auto format(dtb::DType, auto &context) const { return std::formatter<int, Char>::format(99, context); }
};

template <>
struct std::formatter<float16> : std::formatter<int> {
    auto format(float16, auto &context) const { return std::formatter<int>::format(99, context); }
};
#endif

int main() {
    const float16 zero(0.0), minus_zero(-0.0);
    CHECK(!(zero == minus_zero) && bfloat16(1.0) < bfloat16(-1.0));
    CHECK(std::hash<float16>()(zero) == 99 && std::numeric_limits<float16>::digits == 99);
    CHECK(byte_count(dtb::DType::int8, size_t{1}) == -1 && widen(zero) == -1);
#if __cplusplus >= 202002
    CHECK(zero != minus_zero);  // Rewritten to the user's ==.
#endif
#ifdef __cpp_lib_format
    CHECK(std::format("{} {}", zero, dtb::DType::int8) == "99 99");
#endif

    std::ostringstream text;
    text << zero << dtb::DType::int8;
    CHECK(text.str() == "half#2");
    dtb::Loss loss;
    loss += loss;
    CHECK_EQ(loss.count, 99);

    // The other types have the header's.
    CHECK_EQ((std::unordered_set{float8_e5m2(0.0), float8_e5m2(-0.0), float8_e5m2(1.0)}.size()), 2);
    (dtb::check)(DTB_OK);
}
