/* Summaries. The lines of integers are as numpy 2's repr lays them out. */
#include "support/buffers.h"
#include <math.h>

static void check_and_free(dtb_buffer *buffer, const char *expected) {
    char text[1000], cut[8];
    size_t length;
    CHECK_OK(dtb_buffer_summary(buffer, text, sizeof text, NULL));
    CHECK_STR(text, expected);
    CHECK_OK(dtb_buffer_summary(buffer, cut, sizeof cut, &length));
    CHECK(length == strlen(expected) && strlen(cut) == 7 && !strncmp(cut, expected, 7));
    dtb_buffer_free(buffer);
}

static void small_buffers_show_everything(void) {
    check_and_free(counting(DTB_BF16, SCALAR), "array(0.0, shape=(), dtype=bfloat16)");
    check_and_free(counting(DTB_F32, AXES(2, 0)), "array([], shape=(2, 0), dtype=float32)");
    check_and_free(counting(DTB_BOOL, AXES(2)), "array([false,  true], shape=(2,), dtype=bool)");
    check_and_free(MAKE(from_data, (float[]){0.1f, NAN, -2}, DTB_F32, DTB_F16, AXES(3), NULL),
                   "array([ 0.1,  NaN, -2.0], shape=(3,), dtype=float16)");
    check_and_free(MAKE(from_strings, (const char *[]){"é", "", "\"\n\033"}, NULL, 3, NULL),
                   "array([\"é\", \"\", \"\\\"\\n\\u{1b}\"], shape=(3,), dtype=utf8)");
    check_and_free(counting(DTB_I16, AXES(30)),
                   "array([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16,\n"
                   "       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29], shape=(30,), dtype=int16)");
    dtb_buffer *cube = counting(DTB_I16, AXES(2, 2, 2));
    check_and_free(MAKE(permute, cube, AXES(0, 2, 1)), "array([[[0, 2],\n"
                                                       "        [1, 3]],\n"
                                                       "\n"
                                                       "       [[4, 6],\n"
                                                       "        [5, 7]]], shape=(2, 2, 2), dtype=int16)");
    dtb_buffer_free(cube);
}

static void large_buffers_show_their_edges(void) {
    check_and_free(counting(DTB_I16, AXES(2000)),
                   "array([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,), dtype=int16)");
    check_and_free(counting(DTB_I16, AXES(100, 11)),
                   "array([[   0,    1,    2, ...,    8,    9,   10],\n"
                   "       [  11,   12,   13, ...,   19,   20,   21],\n"
                   "       [  22,   23,   24, ...,   30,   31,   32],\n"
                   "       ...,\n"
                   "       [1067, 1068, 1069, ..., 1075, 1076, 1077],\n"
                   "       [1078, 1079, 1080, ..., 1086, 1087, 1088],\n"
                   "       [1089, 1090, 1091, ..., 1097, 1098, 1099]], shape=(100, 11), dtype=int16)");
}

/* Every element of such a shape lies at an edge. */
static void many_short_axes_stay_short(void) {
    size_t shape[22], length;
    for (size_t axis = 0; axis < COUNT_OF(shape); axis++) shape[axis] = 2;
    dtb_buffer *buffer = MAKE(new, DTB_U8, shape, COUNT_OF(shape), NULL);
    CHECK_OK(dtb_buffer_summary(buffer, NULL, 0, &length));
    CHECK(length < dtb_buffer_count(buffer) / 10);
    dtb_buffer_free(buffer);
}

int main(void) {
    small_buffers_show_everything();
    large_buffers_show_their_edges();
    many_short_axes_stay_short();
}
