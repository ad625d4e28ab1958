/* The assertion of the C++ tests for a call that must throw. */
#ifndef CHECK_HPP
#define CHECK_HPP

#include <dtypebuf.hpp>

#include "check.h"

/* The expression throws a dtb::Error with that status, and its message contains `words`. */
#define CHECK_THROWS(expression, expected, words)                                              \
    try {                                                                                      \
        (void)(expression);                                                                    \
        FAIL("%s did not throw", #expression);                                                 \
    } catch (const dtb::Error &error) {                                                        \
        if (error.status() != (expected) || !strstr(error.what(), words))                      \
            FAIL("%s threw %s, \"%s\"", #expression, dtb_status_name(error.status()), error.what()); \
    }

#endif
