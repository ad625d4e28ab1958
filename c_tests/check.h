/* The assertions of the C and C++ tests. A failed one prints where it stands and ends the program. */
#ifndef CHECK_H
#define CHECK_H

#include <dtypebuf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(...) \
    (fprintf(stderr, "%s:%d: ", __FILE__, __LINE__), fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(1))

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

/* Compares integers of any type. */
#define CHECK_EQ(actual, expected)                                                                  \
    do {                                                                                            \
        unsigned long long actual_ = (unsigned long long)(actual);                                  \
        unsigned long long expected_ = (unsigned long long)(expected);                              \
        if (actual_ != expected_) FAIL("%s is %#llx, not %#llx", #actual, actual_, expected_);      \
    } while (0)

#define CHECK_STR(actual, expected)                                                                 \
    do {                                                                                            \
        const char *actual_ = (actual), *expected_ = (expected);                                    \
        if (strcmp(actual_, expected_)) FAIL("%s is \"%s\", not \"%s\"", #actual, actual_, expected_); \
    } while (0)

#define CHECK_OK(call) ((call) == DTB_OK ? (void)0 : FAIL("%s failed: %s", #call, dtb_last_error()))

/* The call fails with `status`, and its message contains `words`. */
#define CHECK_FAILS(call, status, words)                                                            \
    do {                                                                                            \
        dtb_status status_ = (call);                                                                \
        if (status_ != (status) || !strstr(dtb_last_error(), words))                                \
            FAIL("%s gave %s, \"%s\"", #call, dtb_status_name(status_), dtb_last_error());          \
    } while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#endif
