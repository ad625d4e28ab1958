// race REPLACEMENT ORIGINAL: times each member of the two libraries in turn, on the same buffers, as a Markdown table.
#include "members.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <random>

namespace {

constexpr size_t total = 65536;
alignas(64) float singles[total], widened[total];
alignas(64) uint16_t halves[total];

// Nanoseconds an element, converting all of them `count` at a time. One copy of the loop serves both libraries.
[[gnu::noipa]] double time_pass(Convert convert, bool narrows, size_t count) {
    const char *src = narrows ? reinterpret_cast<char *>(singles) : reinterpret_cast<char *>(halves);
    char *dst = narrows ? reinterpret_cast<char *>(halves) : reinterpret_cast<char *>(widened);
    const size_t src_step = count * (narrows ? 4 : 2), dst_step = count * (narrows ? 2 : 4);
    const auto start = std::chrono::steady_clock::now();
    for (size_t calls = total / count; calls > 0; calls--, src += src_step, dst += dst_step) convert(src, count, dst);
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / total;
}

// Several passes in a row, as a CPU takes a while to power up its vector units.
double time_burst(Convert convert, bool narrows, size_t count) {
    double least = 1e9;
    for (int pass = 0; pass < 10; pass++) least = std::min(least, time_pass(convert, narrows, count));
    return least;
}

void race(const char *replacement, const char *original, const char *data, size_t count) {
    // Each widening reads what the narrowing before it wrote.
    for (const Member &member : {f32_to_f16, f16_to_f32, f32_to_bf16, bf16_to_f32}) {
        const Convert ours = member.in(replacement), theirs = member.in(original);
        double our_time = 1e9, their_time = 1e9;
        for (int round = 0; round < 100; round++) {
            their_time = std::min(their_time, time_burst(theirs, member.narrows, count));
            our_time = std::min(our_time, time_burst(ours, member.narrows, count));
        }
        std::printf("| %s | %s | %zu | %.3f | %.3f | %.2fx |\n", member.name, data, count, their_time, our_time,
                    their_time / our_time);
    }
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    std::puts("| Conversion | Data | Elements a call | ArmNN, ns an element | dtypebuf, ns an element | Speed-up |");
    std::puts("|---|---|--:|--:|--:|--:|");

    std::mt19937 random;
    std::normal_distribution<float> normal;
    for (float &value : singles) value = normal(random);
    for (size_t count : {total, size_t(1)}) race(argv[1], argv[2], "normal", count);

    // As in an attention mask.
    std::fill_n(singles, total, -std::numeric_limits<float>::infinity());
    race(argv[1], argv[2], "infinite", 1);
}
