// The four converters as a user of Highway would write them, for the target that the compiler flags select.
#define HWY_COMPILE_ONLY_STATIC
#include <hwy/highway.h>

namespace hn = hwy::HWY_NAMESPACE;

namespace {

constexpr hn::ScalableTag<float> floats;

template <class Tag, class Vector>
HWY_INLINE hn::Vec<Tag> convert(Tag tag, Vector vector) {
    if constexpr (sizeof(hn::TFromD<Tag>) < sizeof(float)) {
        return hn::DemoteTo(tag, vector);
    } else {
        return hn::PromoteTo(tag, vector);
    }
}

// One vector of floats at a time.
template <class From, class To>
struct Single {
    static constexpr hn::Rebind<From, decltype(floats)> from{};
    static constexpr hn::Rebind<To, decltype(floats)> to{};
    static HWY_INLINE void step(const From *src, To *dst) { hn::StoreU(convert(to, hn::LoadU(from, src)), to, dst); }
};

// Two vectors of floats into a full one. Highway has this for bf16 only.
template <class From, class To>
struct Paired {
    static constexpr hn::Repartition<To, decltype(floats)> to{};
    static HWY_INLINE void step(const From *src, To *dst) {
        const auto low = hn::LoadU(floats, src), high = hn::LoadU(floats, src + hn::Lanes(floats));
        hn::StoreU(hn::OrderedDemote2To(to, low, high), to, dst);
    }
};

template <template <class, class> class Style, size_t unroll, class From, class To>
HWY_INLINE void loop(const From *src, size_t count, To *dst) {
    using Tail = Single<From, To>;
    const size_t lanes = hn::Lanes(Style<From, To>::to);
    size_t i = 0;
    for (; i + unroll * lanes <= count; i += unroll * lanes) {
#pragma GCC unroll 4
        for (size_t k = 0; k < unroll; k++) Style<From, To>::step(src + i + k * lanes, dst + i + k * lanes);
    }
    for (; i < count; i += hn::Lanes(floats)) {
        hn::StoreN(convert(Tail::to, hn::LoadN(Tail::from, src + i, count - i)), Tail::to, dst + i, count - i);
    }
}

using f32 = float;
using f16 = hwy::float16_t;
using bf16 = hwy::bfloat16_t;

}  // namespace

#define EXPORT(From, To, Style)                                                          \
    extern "C" void From##_to_##To##_##Style##1(const From *src, size_t count, To *dst) { \
        loop<Style, 1>(src, count, dst);                                                 \
    }                                                                                    \
    extern "C" void From##_to_##To##_##Style##4(const From *src, size_t count, To *dst) { \
        loop<Style, 4>(src, count, dst);                                                 \
    }

EXPORT(f32, bf16, Single)
EXPORT(f32, bf16, Paired)
EXPORT(f32, f16, Single)
EXPORT(f16, f32, Single)
EXPORT(bf16, f32, Single)

extern "C" const char *highway_target() { return hwy::TargetName(HWY_STATIC_TARGET); }
