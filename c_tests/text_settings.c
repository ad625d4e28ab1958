/* Text is the same in every locale and under every FPU setting. TEST_DECIMAL_MARK proves that a locale took effect. */
#include "check.h"
#include "support/float_state.h"
#include <locale.h>

static const struct {
    dtb_dtype type;
    const char *typed, *printed;
} CASES[] = {
    {DTB_F64, "0.1", "0.1"},
    {DTB_F64, "0.3", "0.3"},
    {DTB_F64, "1234567.25", "1234567.25"},
    {DTB_F64, "4.9e-324", "5.0E-324"},
    {DTB_F64, "1e309", "Infinity"},
    {DTB_F32, "1.4E-45", "1.0E-45"},
    {DTB_F32, "16777217", "1.6777216E7"},
    {DTB_F32, "-INFINITY", "-Infinity"},
    {DTB_F32, "NAN", "NaN"},
    {DTB_F16, "2049.0000000000000000001", "2050.0"},
    {DTB_F16, "0X1.8P1", "3.0"},
    {DTB_BF16, "1e-40", "9.0E-41"},
    {DTB_I32, "1.234e3", "1234"},
    {DTB_BOOL, "TRUE", "true"},
};

static void check_cases(void) {
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        dtb_buffer *scalar;
        char text[32];
        CHECK_OK(dtb_buffer_new(CASES[i].type, NULL, 0, NULL, &scalar));
        CHECK_OK(dtb_buffer_set_string(scalar, NULL, 0, CASES[i].typed, strlen(CASES[i].typed)));
        CHECK_FAILS(dtb_buffer_set_string(scalar, NULL, 0, "1,5", 3), DTB_ERROR_PARSE, "\"1,5\"");
        CHECK_OK(dtb_buffer_get_string(scalar, NULL, 0, text, sizeof text, NULL));
        CHECK_STR(text, CASES[i].printed);
        dtb_buffer_free(scalar);
    }
}

int main(void) {
    setlocale(LC_ALL, "");
    const char *decimal_mark = getenv("TEST_DECIMAL_MARK");
    if (decimal_mark) CHECK_STR(localeconv()->decimal_point, decimal_mark);

    for (size_t i = 0; i < COUNT_OF(FLOAT_STATES); i++) {
        set_float_control(FLOAT_STATES[i]);
        const uint32_t control = float_control();
        check_cases();
        CHECK_EQ(float_control(), control);
    }
    set_float_control(FLOAT_STATES[0]);
}
