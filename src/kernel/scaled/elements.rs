//! Between f32 and codes, with the scaling and the conversion fused in one loop.

use super::factors::Factors;
use crate::dtype::DType;
use crate::kernel::cpu::{Cpu, TILE, Tile, each, each_at};
use crate::kernel::entry::{Kernel, Loop, Room, Signature};
use crate::kernel::memory::{LINE, prefetch};
use crate::kernel::paths::{Select, active_path};
use crate::kernel::tiles::{SmallFloat, map_whole_tiles};
use crate::kernel::with::with;
use crate::scalar::encode::Adjustment;
use crate::scalar::scale::{WHOLE, integer_level, limits, quotient, with_canonical_nan};
use bytemuck::Pod;
use std::marker::PhantomData;

/// What a [`ScaledKernel`] does. A packed code has a byte to itself here, and int4 is int8.
#[derive(Clone, Copy)]
pub(crate) enum Scaling {
    /// From f32 to codes of this type, to nearest-even.
    Quantize(DType),
    /// From codes of this type to f32.
    Dequantize(DType),
    /// From f32 to the f32 quotient.
    Divide,
    /// From f32 to the f32 of an integer code that is not yet clamped.
    Level,
}

#[derive(Clone, Copy)]
pub(crate) struct ScaledKernel {
    /// It takes whole tiles only.
    kernel: Kernel<Scaling>,
    src_size: usize,
    dst_size: usize,
}

impl ScaledKernel {
    #[inline]
    pub fn new(scaling: Scaling) -> Self {
        active_path().select(scaling).expect("every path has every code type")
    }

    /// Converts `src` into the start of `dst`, and gives what it wrote.
    #[inline(always)]
    pub fn run<'d>(&self, src: &[u8], dst: &'d mut Room, factors: &Factors) -> &'d mut [u8] {
        let mut written = self.kernel.run(src, dst, factors, 0);
        if src.len() & (TILE * self.src_size - 1) != 0 {
            written = self.run_last_tile(src, dst, factors);
        }
        // SAFETY: the kernel wrote that many bytes, with no gap.
        unsafe { dst[..written].assume_init_mut() }
    }

    /// Pads the last elements to a tile. It gives the length of all the results.
    #[inline(never)]
    fn run_last_tile(&self, src: &[u8], dst: &mut Room, factors: &Factors) -> usize {
        const TILE_BYTES: usize = size_of::<Tile<f32>>();
        let padded = |bytes: &[u8]| {
            let (mut tile, length) = ([0; TILE_BYTES], bytes.len().min(TILE_BYTES));
            tile[..length].copy_from_slice(&bytes[..length]);
            tile
        };
        let count = src.len() >> self.src_size.trailing_zeros();
        let first = count - count % TILE;
        let [scales, zero_points] =
            [factors.scales, factors.zero_points].map(|values| padded(&values[4 * (first >> factors.shift)..]));
        let factors = Factors { scales: &scales, zero_points: &zero_points, upcoming_per_tile: 0, ..*factors };
        let mut results = [std::mem::MaybeUninit::uninit(); TILE_BYTES];
        self.kernel.run(&padded(&src[first * self.src_size..])[..TILE * self.src_size], &mut results, &factors, 0);
        let rest = &mut dst[first * self.dst_size..count * self.dst_size];
        rest.copy_from_slice(&results[..rest.len()]);
        count * self.dst_size
    }
}

impl Signature for Scaling {
    type Dst = Room;
    type Params<'a> = Factors<'a>;
    type Output = usize;
}

impl Select for Scaling {
    type Kernel = Option<ScaledKernel>;

    fn select<C: Cpu>(self, cpu: C) -> Self::Kernel {
        fn of<C: Cpu, T: TileOperation>(cpu: C) -> Option<ScaledKernel> {
            let kernel = Kernel::new::<C, Scaled<T>>(cpu);
            Some(ScaledKernel { kernel, src_size: size_of::<T::Src>(), dst_size: size_of::<T::Dst>() })
        }
        use DType::{I4, I8, I16, U4, U8, U16};
        match self {
            Self::Quantize(I4 | U4 | I8 | U8) => of::<C, ToBytes>(cpu),
            Self::Quantize(I16 | U16) => of::<C, ToShorts>(cpu),
            Self::Quantize(codes) => with!(F = tiny(codes), of::<C, ToFloat<F>>(cpu)),
            Self::Dequantize(codes) => with!(F = tiny(codes), of::<C, FromFloat<F>>(cpu)).or_else(|| {
                with!(T = codes, [I4 | I8 => i8, U4 | U8 => u8, I16 => i16, U16 => u16], of::<C, FromInteger<T>>(cpu))
            }),
            Self::Divide => of::<C, Divide>(cpu),
            Self::Level => of::<C, Level>(cpu),
        }
    }
}

/// What a tile's elements are scaled by.
struct Lanes {
    /// With the tensor scale.
    scales: Tile<f32>,
    zero_points: Tile<f32>,
    blanks_nan: bool,
    /// The limits of an integer code, plus [`WHOLE`].
    levels: (f32, f32),
}

impl Lanes {
    #[inline(always)]
    fn quotients(&self, values: Tile<f32>) -> Tile<f32> {
        each_at(values, |value, lane| quotient(value, self.scales[lane], self.blanks_nan))
    }

    #[inline(always)]
    fn levels(&self, values: Tile<f32>) -> Tile<f32> {
        each_at(self.quotients(values), |quotient, lane| integer_level(quotient, self.zero_points[lane]))
    }

    /// The codes are in the low bits.
    #[inline(always)]
    fn integer_codes(&self, values: Tile<f32>) -> Tile<u32> {
        each(self.levels(values), |level| {
            let level = if level > self.levels.0 { level } else { self.levels.0 };
            (if level < self.levels.1 { level } else { self.levels.1 }).to_bits()
        })
    }
}

trait TileOperation {
    type Src: Pod;
    type Dst: Pod;

    fn apply<C: Cpu>(cpu: C, tile: Tile<Self::Src>, lanes: &Lanes) -> Tile<Self::Dst>;
}

struct Scaled<T>(PhantomData<T>);

// SAFETY: `map_whole_tiles` counts what it writes.
unsafe impl<C: Cpu, T: TileOperation> Loop<C, Scaling> for Scaled<T> {
    #[inline(always)]
    fn run<'a>(cpu: C, src: &[u8], dst: &mut Room, factors: &'a Factors<'a>, _: u64) -> usize {
        match factors.shift {
            0 => map_scaled::<C, T, true>(cpu, src, dst, factors),
            _ => map_scaled::<C, T, false>(cpu, src, dst, factors),
        }
    }
}

#[inline(always)]
fn map_scaled<C: Cpu, T: TileOperation, const PER_ELEMENT: bool>(
    cpu: C,
    src: &[u8],
    dst: &mut Room,
    &factors: &Factors,
) -> usize {
    let ((lowest, max), mut upcoming) = (limits(factors.code_type), factors.upcoming);
    map_whole_tiles(
        src,
        dst,
        #[inline(always)]
        |tile, first| {
            prefetch(upcoming, 2 * LINE);
            upcoming = upcoming.wrapping_add(factors.upcoming_per_tile);
            let lanes = Lanes {
                scales: each(factors.tile::<PER_ELEMENT>(factors.scales, first), |scale| scale * factors.tensor_scale),
                zero_points: factors.tile::<PER_ELEMENT>(factors.zero_points, first),
                blanks_nan: factors.blanks_nan,
                levels: (lowest + WHOLE, max + WHOLE),
            };
            T::apply(cpu, tile, &lanes)
        },
    )
}

macro_rules! operations {
    ($($name:ident $(<$T:ident: $bound:path>)?: $src:ty => $dst:ty, |$cpu:pat_param, $tile:ident, $lanes:ident| $body:expr;)+) => {$(
        struct $name$(<$T>(PhantomData<$T>))?;

        impl$(<$T: $bound>)? TileOperation for $name$(<$T>)? {
            type Src = $src;
            type Dst = $dst;

            #[inline(always)]
            fn apply<C: Cpu>($cpu: C, $tile: Tile<$src>, $lanes: &Lanes) -> Tile<$dst> {
                $body
            }
        }
    )+};
}

trait IntegerCode: Pod + Into<f32> {}
impl<T: Pod + Into<f32>> IntegerCode for T {}

operations! {
    ToBytes: f32 => u8, |cpu, values, lanes| cpu.pack_bytes(each(lanes.integer_codes(values), |code| code & 0xff));
    ToShorts: f32 => u16, |_, values, lanes| each(lanes.integer_codes(values), |code| code as u16);
    ToFloat<F: SmallFloat>: f32 => F::Code, |cpu, values, lanes| {
        let adjustment = Adjustment::new(F::FORMAT, false, true, true);
        F::encode(cpu, each(lanes.quotients(values), |quotient| adjustment.apply(quotient.to_bits())))
    };
    FromInteger<T: IntegerCode>: T => u32, |_, codes, lanes| {
        each_at(codes, |code, lane| with_canonical_nan((code.into() - lanes.zero_points[lane]) * lanes.scales[lane]))
    };
    FromFloat<F: SmallFloat>: F::Code => u32, |cpu, codes, lanes| {
        each_at(F::decode(cpu, codes), |bits, lane| with_canonical_nan(f32::from_bits(bits) * lanes.scales[lane]))
    };
    Divide: f32 => u32, |_, values, lanes| each(lanes.quotients(values), with_canonical_nan);
    Level: f32 => f32, |_, values, lanes| each(lanes.levels(values), |level| level - WHOLE);
}
