// Times dtb::convert of 64 elements beside the C shortcut for the same pair.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <dtypebuf.hpp>

template <class Call>
[[gnu::noinline]] static double nanoseconds(Call call) {
    constexpr int calls = 20'000;
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; i++) call();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / calls;
}

template <class From, class To, class Shortcut>
static void race(Shortcut shortcut) {
    const std::vector<From> src(64, From(1.5f));
    std::vector<To> dst(64);
    double c = 1e9, cpp = 1e9;
    for (int round = 0; round < 100; round++) {
        c = std::min(c, nanoseconds([&] { dtb::check(shortcut(src.data(), src.size(), dst.data())); }));
        cpp = std::min(cpp, nanoseconds([&] { dtb::convert(src, dst); }));
    }
    std::printf("| %s to %s | %.1f ns | %.1f ns | %.2fx |\n", to_string(dtb::dtype_of<From>).c_str(),
                to_string(dtb::dtype_of<To>).c_str(), cpp, c, cpp / c);
}

int main() {
    std::printf("The %s path; the best of 100 interleaved rounds.\n\n", dtb_cpu_path());
    std::puts("| 64 elements | `dtb::convert` | The C shortcut | Time over the shortcut's |\n|---|--:|--:|--:|");
    race<float, dtb::float16>(convert_f32_to_f16);
    race<dtb::float16, float>(convert_f16_to_f32);
    race<float, dtb::bfloat16>(convert_f32_to_bf16);
    race<dtb::bfloat16, float>(convert_bf16_to_f32);
}
