// ArmNN's converter class, for programs that have no ArmNN. Link with -ldtypebuf_armnn.
#ifndef DTYPEBUF_ARMNN_FLOATING_POINT_CONVERTER_HPP
#define DTYPEBUF_ARMNN_FLOATING_POINT_CONVERTER_HPP

#include <cstddef>

namespace armnnUtils {

/// Each member converts `count` elements, of two bytes each on the `void` side. Given a null pointer and a count that
/// is not zero, it prints a message and aborts.
class FloatingPointConverter {
public:
    /// Rounds as the ArmNN in this process does. With none, as 20.08: ties away from zero, overflow to infinity.
    static void ConvertFloat32To16(const float *src, std::size_t count, void *dst);

    /// Exact.
    static void ConvertFloat16To32(const void *src, std::size_t count, float *dst);

    /// Rounds ties to even, and turns every NaN into 0x7fc0.
    static void ConvertFloat32ToBFloat16(const float *src, std::size_t count, void *dst);

    /// Exact.
    static void ConvertBFloat16ToFloat32(const void *src, std::size_t count, float *dst);
};

} // namespace armnnUtils

#endif
