#include <dtypebuf.h>
#include <stdio.h>

int main(void) {
    const float value = 1.5f;
    uint16_t code;
    if (convert_f32_to_bf16(&value, 1, &code) != DTB_OK) return 1;
    printf("%s %04x\n", dtb_version(), code);
    return 0;
}
