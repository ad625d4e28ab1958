/* Always built with exceptions. It uses inline functions that attempt.cpp also uses, perhaps without them. */
#include <dtypebuf/buffer.hpp>

bool a_bad_slice_throws() try {
    dtb::Buffer(dtb::DType::int8, {1}).slice(1, 0, 1);
    return false;
} catch (const dtb::Error &) {
    return true;
}
