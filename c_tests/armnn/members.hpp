// The class's four members, looked up in a given library.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <string>
#include <typeinfo>

using Convert = void (*)(const void *src, size_t count, void *dst);

struct Member {
    const char *name;
    const char *symbol_tail; // % stands for size_t
    bool narrows;

    // Null if the library lacks it. The library stays local, as one that Python loads does.
    Convert in(const char *path) const {
        void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
        if (!library) {
            std::fprintf(stderr, "%s\n", dlerror());
            std::exit(1);
        }
        std::string symbol = std::string("_ZN10armnnUtils22FloatingPointConverter") + symbol_tail;
        symbol.replace(symbol.find('%'), 1, typeid(size_t).name());
        return reinterpret_cast<Convert>(dlsym(library, symbol.c_str()));
    }
};

inline constexpr Member f32_to_f16 = {"f32 to f16", "18ConvertFloat32To16EPKf%Pv", true};
inline constexpr Member f16_to_f32 = {"f16 to f32", "18ConvertFloat16To32EPKv%Pf", false};
inline constexpr Member f32_to_bf16 = {"f32 to bf16", "24ConvertFloat32ToBFloat16EPKf%Pv", true};
inline constexpr Member bf16_to_f32 = {"bf16 to f32", "24ConvertBFloat16ToFloat32EPKv%Pf", false};
