// A user of the class. With no argument it prints the f16 of a tie, an overflow and a signalling NaN, which tell the
// dialect and whose converter ran. `user MEMBER src|dst COUNT` passes that pointer as null to member 0 to 3.
#include <armnnUtils/FloatingPointConverter.hpp>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

using Converter = armnnUtils::FloatingPointConverter;

static void pass_null(int member, bool as_source, size_t count) {
    float memory[4] = {};
    float *src = as_source ? nullptr : memory, *dst = as_source ? memory : nullptr;
    if (member == 0) Converter::ConvertFloat32To16(src, count, dst);
    if (member == 1) Converter::ConvertFloat16To32(src, count, dst);
    if (member == 2) Converter::ConvertFloat32ToBFloat16(src, count, dst);
    if (member == 3) Converter::ConvertBFloat16ToFloat32(src, count, dst);
}

int main(int argc, char **argv) {
    if (argc == 4) {
        pass_null(std::atoi(argv[1]), std::strcmp(argv[2], "src") == 0, std::strtoul(argv[3], nullptr, 10));
        return 0;
    }
    const uint32_t bits[] = {0x38801000, 0xc77ff000, 0x7f802000};
    float inputs[3];
    uint16_t outputs[3];
    std::memcpy(inputs, bits, sizeof inputs);
    Converter::ConvertFloat32To16(inputs, 3, outputs);
    std::printf("%04x %04x %04x\n", outputs[0], outputs[1], outputs[2]);
}
