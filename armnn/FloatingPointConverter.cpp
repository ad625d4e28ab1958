// ArmNN's FloatingPointConverter on libdtypebuf, giving the bits of the ArmNN that it replaces.
// It needs nothing from libstdc++ at run time, so preloading it cannot displace a program's own copy of that.
#include <armnnUtils/FloatingPointConverter.hpp>
#include <dtypebuf.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <strings.h>
#include <type_traits>

// The dialect where there is no original to ask, as in a source build of ArmNN.
#ifndef DTYPEBUF_ARMNN_DEFAULT
#define DTYPEBUF_ARMNN_DEFAULT "20.08"
#endif

namespace {

// How an ArmNN narrows to f16. Its other three conversions are the same in every release.
struct Dialect {
    const char *name;
    dtb_rounding rounding;
    dtb_overflow overflow;
};

const Dialect dialects[] = {
    {"20.08", DTB_ROUND_NEAREST_AWAY, DTB_OVERFLOW_DEFAULT},
    {"away-saturate", DTB_ROUND_NEAREST_AWAY, DTB_OVERFLOW_SATURATE},
    {"ieee", DTB_ROUND_NEAREST_EVEN, DTB_OVERFLOW_DEFAULT},
    {"23.08", DTB_ROUND_NEAREST_EVEN, DTB_OVERFLOW_SATURATE},
};

// Null for no name or a blank one, and after a warning for an unknown one.
const Dialect *dialect_named(const char *setting, const char *name) {
    char word[16], junk;
    const int fields = name ? std::sscanf(name, "%15s %c", word, &junk) : 0;
    if (fields < 1) return nullptr;
    for (const Dialect &dialect : dialects) {
        if (fields == 1 && strcasecmp(word, dialect.name) == 0) return &dialect;
    }
    std::fprintf(stderr, "dtypebuf: ignoring %s=\"%s\", which is not 20.08, 23.08, ieee or away-saturate\n", setting,
                 name);
    return nullptr;
}

// The name spells size_t, which is an unsigned int on 32-bit targets.
const char *const narrowing_symbol = std::is_same<size_t, unsigned long>::value
                                         ? "_ZN10armnnUtils22FloatingPointConverter18ConvertFloat32To16EPKfmPv"
                                         : "_ZN10armnnUtils22FloatingPointConverter18ConvertFloat32To16EPKfjPv";

// Asks a library's own converter about one tie and one overflow. Null unless the library has an original.
const Dialect *dialect_of(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return nullptr;
    const Dialect *dialect = nullptr;
    void *narrow = dlsym(library, narrowing_symbol);
    // A converter that comes with libdtypebuf is this one, or a copy of it.
    if (narrow && !dlsym(library, "dtb_convert")) {
        const float inputs[] = {2049.0f, 1e6f};
        uint16_t outputs[2];
        reinterpret_cast<void (*)(const float *, size_t, void *)>(narrow)(inputs, 2, outputs);
        dialect = &dialects[2 * (outputs[0] == 0x6800) + (outputs[1] == 0x7bff)];
    }
    dlclose(library);
    return dialect;
}

// Asks each loaded library in turn: RTLD_NEXT would miss an ArmNN that dlopen keeps local, as Python's does.
const Dialect *dialect_of_original() {
    struct Cursor {
        size_t to_skip;
        char path[PATH_MAX];
    };
    // It only copies the path, since to call dlopen under this iteration's lock can deadlock.
    const auto copy_path = [](dl_phdr_info *library, size_t, void *data) -> int {
        Cursor &cursor = *static_cast<Cursor *>(data);
        if (cursor.to_skip-- > 0) return 0;
        std::snprintf(cursor.path, sizeof cursor.path, "%s", library->dlpi_name);
        return 1;
    };
    // The first is the program itself.
    for (size_t index = 1;; index++) {
        Cursor cursor = {index, {}};
        if (!dl_iterate_phdr(copy_path, &cursor)) return nullptr;
        if (const Dialect *dialect = dialect_of(cursor.path)) return dialect;
    }
}

int count_library_loads() {
#ifdef __ANDROID__
    return 1; // Android before 11 keeps no count, so there the search is made once.
#else
    return dl_iterate_phdr([](dl_phdr_info *first, size_t, void *) { return int(first->dlpi_adds); }, nullptr);
#endif
}

// An override or an original settles the dialect for good. The default holds only until another library is loaded.
std::atomic<const Dialect *> settled{nullptr};

[[gnu::noinline]] const Dialect &search_for_dialect() {
    static std::atomic<const Dialect *> fallback{&dialects[0]};
    static std::atomic<int> loads_searched{0};
    // A copy of this file that hides its libdtypebuf passes for an original, and so may call back here.
    static thread_local bool is_searching = false;

    const int loads = count_library_loads();
    if (loads != loads_searched && !is_searching) {
        if (const Dialect *named = dialect_named("DTYPEBUF_ARMNN_DEFAULT", DTYPEBUF_ARMNN_DEFAULT)) fallback = named;
        is_searching = true;
        const Dialect *dialect = dialect_named("DTYPEBUF_ARMNN", std::getenv("DTYPEBUF_ARMNN"));
        if (!dialect) dialect = dialect_of_original();
        is_searching = false;
        if (dialect) return *(settled = dialect);
        loads_searched = loads;
    }
    return *fallback;
}

const Dialect &current_dialect() {
    const Dialect *dialect = settled;
    return dialect ? *dialect : search_for_dialect();
}

// Out of line, to keep the path for one element short.
template <dtb_dtype From, dtb_dtype To>
[[gnu::noinline]] void convert_many(const void *src, size_t count, void *dst, const char *member) {
    dtb_convert_options options = {};
    options.struct_size = sizeof options;
    if (To == DTB_BF16) options.nan = DTB_NAN_CANONICAL;
    if (To == DTB_F16) {
        const Dialect &dialect = current_dialect();
        options.rounding = dialect.rounding;
        options.overflow = dialect.overflow;
    }
    if (dtb_convert(src, From, count, dst, To, &options) == DTB_OK) return;
    std::fprintf(stderr, "armnnUtils::FloatingPointConverter::%s: %s\n", member, dtb_last_error());
    std::abort();
}

// CpuRef converts one element a call, where ArmNN takes less time than dtb_convert needs to check its arguments. So
// one element is converted here, to the same bits. Each function says whether it could.

bool likely(bool condition) { return __builtin_expect(condition, true); }

bool f32_to_f16(uint32_t in, uint16_t &out) {
    // By exponent field: what brings the magnitude to f16's bias, or bares the leading one of a value that becomes
    // subnormal, and the factor that then leaves 32 bits after the point.
    static constexpr struct Table {
        uint32_t offset[256] = {}, factor[256] = {};
        constexpr Table() {
            for (uint32_t field = 0; field < 256; field++) {
                const uint32_t clamped = std::min(field, 127u - 14);
                offset[field] = (clamped - 1) << 23;
                factor[field] = 1u << (std::max(clamped, 94u) - 94);
            }
        }
    } table;
    const uint32_t magnitude = in & 0x7fffffff, field = magnitude >> 23;
    const uint64_t plus_half = uint64_t(magnitude - table.offset[field]) * table.factor[field] + 0x80000000;
    const bool is_tie = uint32_t(plus_half) == 0;
    uint32_t code = uint32_t(plus_half >> 32); // rounded away from zero, and not yet capped
    if (!likely(code < 0x7c00 && !is_tie)) {
        // To search from here would make every call save registers.
        const Dialect *dialect = settled;
        if (!likely(dialect)) return false;
        code &= ~uint32_t(is_tie & (dialect->rounding == DTB_ROUND_NEAREST_EVEN));
        code = std::min(code, dialect->overflow == DTB_OVERFLOW_SATURATE ? 0x7bffu : 0x7c00u);
        if (!likely(magnitude <= 0x7f800000)) code = 0x7e00 | (magnitude >> 13 & 0x1ff);
    }
    out = uint16_t((in >> 16 & 0x8000) | code);
    return true;
}

bool f16_to_f32(uint16_t in, uint32_t &out) {
    // The sign and exponent field give the top of the result, and choose the row in which the fraction finds the rest.
    enum Row { subnormal, normal, special };
    static constexpr struct Table {
        uint32_t top[64] = {}, row_start[64] = {}, rest[3 << 10] = {};
        constexpr Table() {
            for (uint32_t i = 0; i < 64; i++) {
                const uint32_t field = i % 32;
                top[i] = i / 32 << 31 | (field == 0 ? 0 : field == 31 ? 255 : field + 127 - 15) << 23;
                row_start[i] = uint32_t(field == 0 ? subnormal : field == 31 ? special : normal) << 10;
            }
            for (uint32_t fraction = 1, lead = 0; fraction < 1024; fraction++) {
                if (fraction >> lead > 1) lead++;
                // The leading one carries into the exponent.
                rest[subnormal << 10 | fraction] = ((lead + 127 - 25) << 23) + (fraction << (23 - lead));
                rest[normal << 10 | fraction] = fraction << 13;
                rest[special << 10 | fraction] = fraction << 13 | 0x400000;
            }
        }
    } table;
    const uint32_t code = in, field = code >> 10;
    out = table.top[field] | table.rest[table.row_start[field] + (code & 0x3ff)];
    return true;
}

bool f32_to_bf16(uint32_t in, uint16_t &out) {
    out = likely((in & 0x7fffffff) <= 0x7f800000) ? uint16_t((in + 0x7fff + (in >> 16 & 1)) >> 16) : 0x7fc0;
    return true;
}

bool bf16_to_f32(uint16_t in, uint32_t &out) {
    out = uint32_t(in) << 16;
    return true;
}

template <dtb_dtype From, dtb_dtype To, typename In, typename Out>
void convert(const void *src, size_t count, void *dst, bool (*convert_one)(In, Out &), const char *member) {
    // Written apart, each test is one fused compare and branch. GCC would join them with slower byte operations.
    if (!likely(count == 1)) return convert_many<From, To>(src, count, dst, member);
    if (!likely(src)) return convert_many<From, To>(nullptr, 1, dst, member);
    if (!likely(dst)) return convert_many<From, To>(src, 1, nullptr, member);
    In in;
    Out out;
    std::memcpy(&in, src, sizeof in);
    if (!convert_one(in, out)) return convert_many<From, To>(src, 1, dst, member);
    std::memcpy(dst, &out, sizeof out);
}

} // namespace

namespace armnnUtils {

void FloatingPointConverter::ConvertFloat32To16(const float *src, size_t count, void *dst) {
    convert<DTB_F32, DTB_F16>(src, count, dst, f32_to_f16, __func__);
}

void FloatingPointConverter::ConvertFloat16To32(const void *src, size_t count, float *dst) {
    convert<DTB_F16, DTB_F32>(src, count, dst, f16_to_f32, __func__);
}

void FloatingPointConverter::ConvertFloat32ToBFloat16(const float *src, size_t count, void *dst) {
    convert<DTB_F32, DTB_BF16>(src, count, dst, f32_to_bf16, __func__);
}

void FloatingPointConverter::ConvertBFloat16ToFloat32(const void *src, size_t count, float *dst) {
    convert<DTB_BF16, DTB_F32>(src, count, dst, bf16_to_f32, __func__);
}

} // namespace armnnUtils
