//! Between f32 and codes, with the scaling and the conversion fused in one loop.

use super::factors::{Factors, Spread};
use crate::convert::small_floats::{SmallFloat, map_whole_lanes};
use crate::cpu::memory::Scratch;
use crate::cpu::{Cpu, LANES, Lanes, each, each_at};
use crate::cpu::{Kernel, KernelCell, Loop, Room, Signature};
use crate::dtype::DType;
use crate::scalar::encode::encode_saturated;
use crate::scalar::float::{F32_NAN, Float};
use crate::scalar::scale::{WHOLE, divide_by_reciprocal, limits, reciprocal, unusual_quotient, with_canonical_nan};
use crate::scalar::with::with;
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
    #[inline(always)]
    pub fn new(scaling: Scaling) -> Self {
        #[cold]
        fn look_up(scaling: Scaling, cell: &KernelCell<Scaling>) -> Kernel<Scaling> {
            let kernel = scaling.select().expect("every path has every code type");
            cell.set(kernel);
            kernel
        }
        static CELLS: [[KernelCell<Scaling>; DType::COUNT]; 4] = [const { [const { KernelCell::new() }; _] }; _];
        let (row, from, to) = match scaling {
            Scaling::Quantize(codes) => (0, DType::F32, codes),
            Scaling::Dequantize(codes) => (1, codes, DType::F32),
            Scaling::Divide => (2, DType::F32, DType::F32),
            Scaling::Level => (3, DType::F32, DType::F32),
        };
        let cell = &CELLS[row][(if from == DType::F32 { to } else { from }).row_number()];
        Self {
            kernel: cell.get().unwrap_or_else(|| look_up(scaling, cell)),
            src_size: from.size(),
            dst_size: to.size(),
        }
    }

    /// Converts `src` into the start of `dst`, and gives what it wrote.
    #[inline(always)]
    pub fn run<'d>(&self, src: &[u8], dst: &'d mut Room, factors: &Factors) -> &'d mut [u8] {
        let mut written = self.kernel.run(src, dst, factors, 0);
        if src.len() & (LANES * self.src_size - 1) != 0 {
            written = self.run_last_tile(src, dst, factors);
        }
        // SAFETY: the kernel wrote that many bytes, with no gap.
        unsafe { dst[..written].assume_init_mut() }
    }

    /// Pads the last elements to a tile. It gives the length of all the results.
    #[inline(never)]
    fn run_last_tile(&self, src: &[u8], dst: &mut Room, factors: &Factors) -> usize {
        const TILE_BYTES: usize = size_of::<Lanes<f32>>();
        let padded = |bytes: &[u8]| {
            // As f32, the padding is an ordinary number.
            let (mut tile, length) = ([0x3f; TILE_BYTES], bytes.len().min(TILE_BYTES));
            tile[..length].copy_from_slice(&bytes[..length]);
            tile
        };
        let count = src.len() >> self.src_size.trailing_zeros();
        let first = count - count % LANES;
        let factors = factors.skip(first);
        let [scales, zero_points] = [factors.scales, factors.zero_points].map(padded);
        let factors = Factors { scales: &scales, zero_points: &zero_points, ..factors };
        let mut results = [std::mem::MaybeUninit::uninit(); TILE_BYTES];
        self.kernel.run(&padded(&src[first * self.src_size..])[..LANES * self.src_size], &mut results, &factors, 0);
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

impl Scaling {
    #[inline]
    fn select(self) -> Option<Kernel<Self>> {
        fn of<T: TileOperation>() -> Option<Kernel<Scaling>> {
            Some(Kernel::plain::<ScaledLoop<T>>())
        }
        use DType::{I4, I8, I16, U4, U8, U16};
        match self {
            Self::Quantize(I4 | U4 | I8 | U8) => of::<ToBytes>(),
            Self::Quantize(I16 | U16) => of::<ToShorts>(),
            Self::Quantize(codes) => with!(F = tiny(codes), of::<ToFloat<F>>()),
            Self::Dequantize(codes) => with!(F = tiny(codes), of::<FromFloat<F>>()).or_else(
                || with!(T = codes, [I4 | I8 => i8, U4 | U8 => u8, I16 => i16, U16 => u16], of::<FromInteger<T>>()),
            ),
            Self::Divide => of::<Divide>(),
            Self::Level => of::<Level>(),
        }
    }
}

/// What a tile's elements are scaled by.
struct Factored {
    scales: Lanes<f32>,
    /// Where neighbours share a scale, multiplying by these is faster than dividing.
    reciprocals: Option<Lanes<f32>>,
    zero_points: Lanes<f32>,
    blanks_nan: bool,
    /// The limits of an integer code, plus [`WHOLE`].
    levels: (f32, f32),
}

impl Factored {
    /// With `nan` in place of any NaN.
    #[inline(always)]
    fn quotients(&self, cpu: impl Cpu, values: Lanes<f32>, nan: f32) -> Lanes<f32> {
        let divide = |value: f32, lane: usize| value / self.scales[lane];
        let quotients = match self.reciprocals {
            Some(all) => each_at(values, |value, lane| divide_by_reciprocal(value, self.scales[lane], all[lane])),
            None => each_at(values, divide),
        };
        if cpu.are_surely_finite(quotients) {
            return quotients;
        }
        each_at(values, |value, lane| unusual_quotient(divide(value, lane), self.scales[lane], self.blanks_nan, nan))
    }

    /// Rounded, and with the zero point and [`WHOLE`] added.
    #[inline(always)]
    fn levels(&self, cpu: impl Cpu, values: Lanes<f32>) -> Lanes<f32> {
        each_at(self.quotients(cpu, values, 0.0), |quotient, lane| (quotient + WHOLE) + self.zero_points[lane])
    }

    /// The codes are in the low bits.
    #[inline(always)]
    fn integer_codes(&self, cpu: impl Cpu, values: Lanes<f32>) -> Lanes<u32> {
        each(self.levels(cpu, values), |level| {
            let level = if level > self.levels.0 { level } else { self.levels.0 };
            (if level < self.levels.1 { level } else { self.levels.1 }).to_bits()
        })
    }

    #[inline(always)]
    fn products(&self, cpu: impl Cpu, values: Lanes<f32>) -> Lanes<f32> {
        let products = each_at(values, |value, lane| value * self.scales[lane]);
        if cpu.has_nan(products) { each(products, with_canonical_nan) } else { products }
    }
}

trait TileOperation {
    type Src: Pod;
    type Dst: Pod;
    /// Whether it divides by the scales, and rounds the quotients to the nearest codes.
    const ENCODES: bool;

    fn apply<C: Cpu>(cpu: C, tile: Lanes<Self::Src>, lanes: &Factored) -> Lanes<Self::Dst>;
}

struct ScaledLoop<T>(PhantomData<T>);

// SAFETY: `map_whole_lanes` counts what it writes.
unsafe impl<C: Cpu, T: TileOperation> Loop<C, Scaling> for ScaledLoop<T> {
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
    let count = src.len() / size_of::<Lanes<T::Src>>() * LANES;
    let scales = Spread::<PER_ELEMENT>::new(factors.scales, factors.shift, count);
    let zero_points = Spread::<PER_ELEMENT>::new(factors.zero_points, factors.shift, count);
    let mut scratch = Scratch::<{ 4 * Factors::MOST_SHARED_SCALES }>::new();
    let reciprocals =
        if T::ENCODES && C::HAS_FMA && !PER_ELEMENT { Some(scales.map(scratch.room(), reciprocal)) } else { None };
    map_whole_lanes(
        src,
        dst,
        #[inline(always)]
        |tile, first| {
            upcoming.prefetch_tile();
            // SAFETY: this is one of the tiles of `src`.
            let lanes = unsafe {
                Factored {
                    scales: scales.tile(first),
                    reciprocals: reciprocals.map(|all| all.tile(first)),
                    zero_points: zero_points.tile(first),
                    blanks_nan: factors.blanks_nan,
                    levels: (lowest + WHOLE, max + WHOLE),
                }
            };
            T::apply(cpu, tile, &lanes)
        },
    )
}

macro_rules! operations {
    ($($name:ident $(<$T:ident: $bound:path>)?: $src:ty => $dst:ty,
       |$cpu:pat_param, $tile:ident, $lanes:ident| $body:expr;)+) => {$(
        struct $name$(<$T>(PhantomData<$T>))?;

        impl$(<$T: $bound>)? TileOperation for $name$(<$T>)? {
            type Src = $src;
            type Dst = $dst;
            const ENCODES: bool = size_of::<$dst>() < size_of::<f32>();

            #[inline(always)]
            fn apply<C: Cpu>($cpu: C, $tile: Lanes<$src>, $lanes: &Factored) -> Lanes<$dst> {
                $body
            }
        }
    )+};
}

trait IntegerCode: Pod + Into<f32> {}
impl<T: Pod + Into<f32>> IntegerCode for T {}

const NAN: f32 = f32::from_bits(F32_NAN);

operations! {
    ToBytes: f32 => u8, |cpu, values, lanes| cpu.pack_bytes(each(lanes.integer_codes(cpu, values), |code| code & 0xff));
    ToShorts: f32 => u16, |cpu, values, lanes| each(lanes.integer_codes(cpu, values), |code| code as u16);
    ToFloat<F: Float<Code = u8>>: f32 => u8, |cpu, values, lanes| {
        let quotients = lanes.quotients(cpu, values, if F::FORMAT.has_nan() { NAN } else { 0.0 });
        cpu.pack_bytes(each(quotients, |quotient| encode_saturated::<F>(quotient).into()))
    };
    FromInteger<T: IntegerCode>: T => f32, |cpu, codes, lanes| {
        lanes.products(cpu, each_at(codes, |code, lane| code.into() - lanes.zero_points[lane]))
    };
    FromFloat<F: SmallFloat>: F::Code => f32, |cpu, codes, lanes| {
        lanes.products(cpu, each(F::decode(cpu, codes), f32::from_bits))
    };
    Divide: f32 => f32, |cpu, values, lanes| lanes.quotients(cpu, values, NAN);
    Level: f32 => f32, |cpu, values, lanes| each(lanes.levels(cpu, values), |level| level - WHOLE);
}
