#include <dtypebuf.h>
#include <stdbool.h>

bool neighbour_catches_its_panic(void);

int main(void) {
    const float value = 1.5f;
    uint16_t code = 0;
    return !(neighbour_catches_its_panic() && convert_f32_to_f16(&value, 1, &code) == DTB_OK && code == 0x3e00);
}
