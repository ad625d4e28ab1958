//! Casts by way of i32. AVX2 has no conversions of 64-bit integers, and the compiler narrows lanes one step at a time.

use crate::convert::plain::Native;
use crate::cpu::avx2::Avx2;
use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{Kernel, LANES, Lanes, Loop, Room, Vectors, each};
use crate::dtype::DType::{self, *};
use crate::scalar::Rules;
use crate::scalar::cast::Cast;
use bytemuck::{Pod, must_cast as cast};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, i64x8};
use std::arch::x86_64::_mm256_cvttpd_epi32;
use std::marker::PhantomData;

pub(super) fn kernel(cpu: Avx2, from: DType, to: DType) -> Option<Kernel> {
    macro_rules! kernels {
        ($($pair:pat => $from:ty, $to:ty;)+) => {
            match (from, to) {
                $($pair => Some(Kernel::new::<Avx2, ThroughI32<$from, $to>>(cpu)),)+
                _ => None,
            }
        };
    }
    kernels! {
        (F32, I8) => f32, i8;
        (F32, I16) => f32, i16;
        (F32, I32) => f32, i32;
        (F32, I64) => f32, i64;
        (F64, I8) => f64, i8;
        (F64, I16) => f64, i16;
        (F64, I64) => f64, i64;
        (I64, F32) => i64, f32;
        (I64 | U64, I8 | U8) => u64, u8;
        (I64 | U64, I16 | U16) => u64, u16;
    }
}

/// It takes lanes for as long as i32 holds their values, and leaves the rest of the run to the general loop.
struct ThroughI32<S, D>(PhantomData<(S, D)>);

// SAFETY: it counts the slots that it has filled, and the general loop goes on from there.
unsafe impl<S: ToI32 + Cast<D>, D: FromI32> Loop<Avx2> for ThroughI32<S, D> {
    #[inline(always)]
    fn run(cpu: Avx2, src: &[u8], dst: &mut Room, rules: &Rules, index: u64) -> usize {
        let mut done = 0;
        for (&Unaligned(lanes), slot) in elements::<Lanes<S>>(src).iter().zip(slots(dst)) {
            let Some(words) = S::to_i32(cpu, lanes) else { break };
            slot.write(Unaligned(D::from_i32(cpu, words)));
            done += LANES;
        }
        let (rest, written) = (&src[done * size_of::<S>()..], done * size_of::<D>());
        if rest.is_empty() {
            return written;
        }
        written + Kernel::new::<Avx2, Native<S, D>>(cpu).run(rest, &mut dst[written..], rules, index)
    }
}

type Words = [i32x16<Avx2>; 2];

trait ToI32: Pod {
    /// `None` if some lane does not fit.
    fn to_i32(cpu: Avx2, lanes: Lanes<Self>) -> Option<Words>;
}

/// The instructions that truncate give `i32::MIN` for a NaN, and for what is out of range.
#[inline(always)]
fn unless_invalid(words @ [low, high]: Words) -> Option<Words> {
    let (low, high) = low.min(high).split();
    low.min(high).simd_eq(i32::MIN).all_false().then_some(words)
}

impl ToI32 for f32 {
    #[inline(always)]
    fn to_i32(cpu: Avx2, lanes: Lanes<f32>) -> Option<Words> {
        let [low, high] = cast(lanes);
        unless_invalid([f32x16::load_array(cpu, low).to_int(), f32x16::load_array(cpu, high).to_int()])
    }
}

impl ToI32 for f64 {
    #[inline(always)]
    fn to_i32(cpu: Avx2, lanes: Lanes<f64>) -> Option<Words> {
        // SAFETY: `cpu` proves the instruction set.
        let [low, high] = cast(each::<_, _, 8>(
            cast(lanes),
            #[inline(always)]
            |four| unsafe { _mm256_cvttpd_epi32(four) },
        ));
        unless_invalid([i32x16::load_array(cpu, low), i32x16::load_array(cpu, high)])
    }
}

impl ToI32 for i64 {
    #[inline(always)]
    fn to_i32(cpu: Avx2, lanes: Lanes<i64>) -> Option<Words> {
        // With this bias, a value that fits has an upper half of zero.
        let biased = lanes.iter().fold(0, |all, lane| all | lane.wrapping_add(1 << 31));
        u64::to_i32(cpu, cast(lanes)).filter(|_| biased >> 32 == 0)
    }
}

/// It wraps, for a target that wraps too.
impl ToI32 for u64 {
    #[inline(always)]
    fn to_i32(cpu: Avx2, lanes: Lanes<u64>) -> Option<Words> {
        let ([a, b, c, d], load) = (cast(lanes), i64x8::load_array);
        Some([load(cpu, a).narrow(load(cpu, b)), load(cpu, c).narrow(load(cpu, d))])
    }
}

trait FromI32: Pod {
    fn from_i32(cpu: Avx2, words: Words) -> Lanes<Self>;
}

macro_rules! from_i32 {
    ($($type:ty: |$cpu:pat_param, $low:ident, $high:ident| $lanes:expr;)+) => {$(
        impl FromI32 for $type {
            #[inline(always)]
            fn from_i32($cpu: Avx2, [$low, $high]: Words) -> Lanes<Self> {
                cast($lanes)
            }
        }
    )+};
}

// The signed targets saturate, as they do from a float. The unsigned ones wrap.
from_i32! {
    i8: |cpu, low, high| cpu.pack_i8([low, high]).to_array();
    u8: |cpu, low, high| cpu.pack_i8([low << 24 >> 24, high << 24 >> 24]).to_array();
    i16: |_, low, high| low.saturating_narrow(high).to_array();
    u16: |_, low, high| low.narrow(high).to_array();
    i32: |_, low, high| [low.to_array(), high.to_array()];
    i64: |_, low, high| [low.widen().0.to_array(), low.widen().1.to_array(), high.widen().0.to_array(), high.widen().1.to_array()];
    f32: |_, low, high| [low.to_float::<f32x16<_>>().to_array(), high.to_float::<f32x16<_>>().to_array()];
}
