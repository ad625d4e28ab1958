#include <cstdio>
#include <dtypebuf.hpp>

int main() {
    dtb::Buffer buffer(dtb::DType::float32, {2, 2});
    buffer.fill(1.5);
    try {
        buffer.slice(2, 0, 1);
    } catch (const dtb::Error &) {
        std::printf("%s %04x\n", dtb_version(), buffer.to<dtb::bfloat16>().get<dtb::bfloat16>({1, 1}).bits());
    }
}
