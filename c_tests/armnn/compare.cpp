// compare REPLACEMENT ORIGINAL sample|all: holds each member that the original has to the original's bits, in bulk and
// one element at a time, and names the members that it compared. The original is loaded after a first conversion.
#include "members.hpp"

#include <cstdint>
#include <numeric>
#include <vector>

namespace {

struct Pair {
    const Member &member;
    Convert ours, theirs;
};

// The one difference: a signalling NaN comes out quiet, with its sign and leading payload.
uint32_t expected(const Member &member, uint32_t in, uint32_t theirs) {
    if (&member == &f32_to_f16 && (in & 0x7fc00000) == 0x7f800000 && (in & 0x3fffff)) {
        return (in >> 16 & 0x8000) | 0x7e00 | (in >> 13 & 0x1ff);
    }
    if (&member == &f16_to_f32 && (in & 0x7e00) == 0x7c00 && (in & 0x1ff)) return theirs | 0x400000;
    return theirs;
}

template <typename In, typename Out> void compare(const Pair &pair, const std::vector<In> &inputs) {
    std::vector<Out> theirs(inputs.size()), bulk(inputs.size());
    pair.theirs(inputs.data(), inputs.size(), theirs.data());
    pair.ours(inputs.data(), inputs.size(), bulk.data());
    for (size_t i = 0; i < inputs.size(); i++) {
        Out alone;
        pair.ours(&inputs[i], 1, &alone);
        const uint32_t right = expected(pair.member, inputs[i], theirs[i]);
        if (bulk[i] == right && alone == right) continue;
        std::fprintf(stderr, "%s of %#x gave %#x in bulk and %#x alone, not %#x\n", pair.member.name, inputs[i],
                     bulk[i], alone, right);
        std::exit(1);
    }
}

void compare_narrowing(const Pair &pair, bool takes_all) {
    // The sample is every setting of the upper 20 bits, which hold each tie, and the floats on either side.
    const std::vector<uint32_t> sample = {0, 1, 0xfff};
    std::vector<uint32_t> every(0x1000), inputs;
    std::iota(every.begin(), every.end(), 0);
    for (uint32_t upper = 0; upper < 1 << 20; upper++) {
        for (uint32_t lower : takes_all ? every : sample) inputs.push_back(upper << 12 | lower);
        if (upper % 8 == 7) {
            compare<uint32_t, uint16_t>(pair, inputs);
            inputs.clear();
        }
    }
}

void compare_widening(const Pair &pair) {
    std::vector<uint16_t> inputs(1 << 16);
    std::iota(inputs.begin(), inputs.end(), 0);
    compare<uint16_t, uint32_t>(pair, inputs);
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    const float tie = 2049;
    uint16_t half;
    f32_to_f16.in(argv[1])(&tie, 1, &half);

    for (const Member *member : {&f32_to_f16, &f16_to_f32, &f32_to_bf16, &bf16_to_f32}) {
        const Pair pair = {*member, member->in(argv[1]), member->in(argv[2])};
        if (!pair.theirs) continue;
        member->narrows ? compare_narrowing(pair, argv[3] == std::string("all")) : compare_widening(pair);
        std::printf("%s;", member->name);
    }
}
