/*
 * Writes what the reference makes of the tests' inputs, so that other implementations can check it.
 * A record is five native uint64_t: source dtype, target dtype, rounding, input and result.
 */
#include "../support/samples.h"

int main(void) {
    static samples s;
    FOR_EACH_PAIR(from, to) {
        start_with_landmarks(&s, from, to);
        add_bulk(&s, FORMATS[from].bits <= 8 ? 1 : 16);
        for (dtb_rounding rounding = DTB_ROUND_DEFAULT; rounding < DTB_ROUND_STOCHASTIC; rounding++) {
            dtb_convert_options options = {.rounding = rounding};
            for (size_t i = 0; i < s.count; i++) {
                uint64_t record[] = {from, to, rounding, s.codes[i], reference(from, to, &options, s.codes[i], i).code};
                CHECK(fwrite(record, sizeof record, 1, stdout) == 1);
            }
        }
    }
    return 0;
}
