/* The host's sqrt is still its C library's, which sets errno. */
#include <dtypebuf.h>
#include <errno.h>
#include <math.h>

int main(void) {
    volatile double negative = -1;
    errno = 0;
    return !(isnan(sqrt(negative)) && errno == EDOM && dtb_version());
}
