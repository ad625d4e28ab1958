// The f32 to f16 of an ArmNN with any dialect, by plain arithmetic. Define TIES_AWAY and SATURATES as 0 or 1.
#include <armnnUtils/FloatingPointConverter.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

static uint16_t narrow_magnitude(float value) {
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    if (std::isnan(value)) return uint16_t(bits >> 13 & 0x7fff);
    const int exponent = std::clamp(std::ilogb(value), -14, 16);
    const double steps = std::ldexp(double(std::fabs(value)), 10 - exponent);
    const double code = (exponent + 14) * 1024 + (TIES_AWAY ? std::round(steps) : std::nearbyint(steps));
    return uint16_t(std::min<double>(code, SATURATES ? 0x7bff : 0x7c00));
}

void armnnUtils::FloatingPointConverter::ConvertFloat32To16(const float *src, size_t count, void *dst) {
    for (size_t i = 0; i < count; i++) {
        static_cast<uint16_t *>(dst)[i] = uint16_t(std::signbit(src[i]) << 15 | narrow_magnitude(src[i]));
    }
}
