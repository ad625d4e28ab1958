//! What a CPU path supplies, and how a loop becomes a kernel for it.

use super::step::Step;
use crate::dtype::{DType, FloatFormat};
use crate::scalar::float::F16;
use crate::scalar::{Rounding, decode, encode};
use bytemuck::Pod;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The elements that a CPU's own instructions convert at a time.
pub(super) const TILE: usize = 32;
pub(super) type Tile<T> = [T; TILE];

/// Bytes to be written.
pub(crate) type Space = [MaybeUninit<u8>];

/// The choices of one conversion, which all of its kernels see.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Rules {
    pub target: DType,
    /// Never [`Rounding::Default`].
    pub rounding: Rounding,
    pub saturate: bool,
    pub canonical_nan: bool,
    pub seed: u64,
}

impl Rules {
    pub const fn plain(target: DType) -> Self {
        let rounding = if target.float_format().is_some() { Rounding::NearestEven } else { Rounding::TowardZero };
        Self { target, rounding, saturate: false, canonical_nan: false, seed: 0 }
    }

    #[inline]
    pub fn is_plain(&self) -> bool {
        Self { seed: 0, ..*self } == Self::plain(self.target)
    }

    #[inline(always)]
    pub(super) fn target_format(&self) -> FloatFormat {
        self.target.float_format().unwrap_or(FloatFormat::F64)
    }
}

/// A loop over the elements in `src`, of which the first has `index` within the whole job.
/// `run` must be `#[inline(always)]`, so that it is compiled with its caller's instruction set.
pub(super) trait Loop<C, Dst: ?Sized = Space, Output = usize> {
    fn run(cpu: C, src: &[u8], dst: &mut Dst, rules: &Rules, index: u64) -> Output;
}

/// A loop compiled for a path that this CPU supports. A converting one gives the number of bytes that it wrote, from
/// the start of `dst`.
pub(crate) struct Kernel<Dst: ?Sized = Space, Output = usize>(Entry<Dst, Output>);

type Entry<Dst = Space, Output = usize> = unsafe fn(&[u8], &mut Dst, &Rules, u64) -> Output;

impl<Dst: ?Sized, Output> Kernel<Dst, Output> {
    pub(super) fn new<C: InstructionSet, L: Loop<C, Dst, Output>>(_: C) -> Self {
        Self(C::enter::<L, Dst, Output>)
    }

    #[inline(always)]
    pub fn run(self, src: &[u8], dst: &mut Dst, rules: &Rules, index: u64) -> Output {
        // SAFETY: `new` took the proof that the CPU has the instructions.
        unsafe { self.0(src, dst, rules, index) }
    }
}

/// The kernel of one step, remembered after its first look-up.
pub(crate) struct KernelCell(AtomicPtr<()>);

impl KernelCell {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<Kernel> {
        let address = self.0.load(Ordering::Relaxed);
        // SAFETY: `set` stored this very type of function.
        (!address.is_null()).then(|| Kernel(unsafe { std::mem::transmute::<*mut (), Entry>(address) }))
    }

    pub fn set(&self, kernel: Kernel) {
        self.0.store(kernel.0 as *mut (), Ordering::Relaxed);
    }
}

impl<Dst: ?Sized, Output> Clone for Kernel<Dst, Output> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Dst: ?Sized, Output> Copy for Kernel<Dst, Output> {}

/// An instruction set. A value of the type is the proof that this CPU has it. [`define_cpu!`] implements this.
pub(super) trait InstructionSet: Copy {
    fn is_detected() -> bool;

    /// # Safety
    /// The instruction set was detected.
    unsafe fn assume() -> Self;

    /// # Safety
    /// As for `assume`.
    unsafe fn enter<L: Loop<Self, Dst, Output>, Dst: ?Sized, Output>(
        src: &[u8],
        dst: &mut Dst,
        rules: &Rules,
        index: u64,
    ) -> Output;
}

/// Defines an [`InstructionSet`] from its features, so that what is detected is what is enabled.
macro_rules! define_cpu {
    ($name:ident $(, $detect:ident: $($feature:tt),+)?) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name(());

        impl $crate::kernel::cpu::InstructionSet for $name {
            fn is_detected() -> bool {
                true $($(&& std::arch::$detect!($feature))+)?
            }

            #[inline(always)]
            unsafe fn assume() -> Self {
                Self(())
            }

            $($(#[target_feature(enable = $feature)])+)?
            unsafe fn enter<L: $crate::kernel::cpu::Loop<Self, Dst, Output>, Dst: ?Sized, Output>(
                src: &[u8],
                dst: &mut Dst,
                rules: &$crate::kernel::cpu::Rules,
                index: u64,
            ) -> Output {
                L::run(Self(()), src, dst, rules, index)
            }
        }
    };
}
pub(super) use define_cpu;

/// What an instruction set does better than the compiler finds by itself. Floats travel as their codes, and every
/// conversion rounds to nearest-even.
pub(super) trait Cpu: InstructionSet {
    /// Whether `f16_to_f32` is an instruction.
    const WIDENS_F16: bool = false;
    const HAS_FMA: bool = false;
    /// Whether the instructions that convert between floats and 64-bit integers beat bit tricks on vectors.
    const CONVERTS_WIDE: bool = true;

    #[inline(always)]
    fn f32_to_f16(self, tile: Tile<u32>) -> Tile<u16> {
        each(tile, encode::encode_nearest::<F16>)
    }

    #[inline(always)]
    fn f16_to_f32(self, tile: Tile<u16>) -> Tile<u32> {
        each(tile, decode::decode::<F16>)
    }

    #[inline(always)]
    fn f32_to_bf16(self, tile: Tile<u32>) -> Tile<u16> {
        each(tile, encode::encode_bf16)
    }

    /// Each lane is below 256.
    #[inline(always)]
    fn pack_bytes(self, tile: Tile<u32>) -> Tile<u8> {
        each(tile, |lane| lane as u8)
    }

    /// Reads the fewer than [`TILE`] elements of `src`, and no byte beyond them, into lanes of its own choosing.
    #[inline(always)]
    fn load_part<T: Pod>(self, src: &[u8]) -> Tile<T> {
        let mut tile = [T::zeroed(); TILE];
        let bytes: &mut [u8] = bytemuck::must_cast_slice_mut(&mut tile);
        in_two_pieces::<T>(
            src.len(),
            #[inline(always)]
            |part, lanes| bytes[lanes].copy_from_slice(&src[part]),
        );
        tile
    }

    /// Fills `dst` from the lanes that `load_part` chooses for as many elements.
    #[inline(always)]
    fn store_part<T: Pod>(self, tile: Tile<T>, dst: &mut Space) {
        let bytes: &[u8] = bytemuck::must_cast_slice(&tile);
        in_two_pieces::<T>(
            dst.len(),
            #[inline(always)]
            |part, lanes| _ = dst[part].write_copy_of_slice(&bytes[lanes]),
        );
    }
}

/// A few instructions on top of another path.
#[allow(dead_code, reason = "some targets have only the portable path")]
pub(super) trait Extension: InstructionSet {
    /// A part of this instruction set.
    type Base: Cpu;

    #[inline(always)]
    fn base(self) -> Self::Base {
        // SAFETY: `self` proves the whole, and so the part.
        unsafe { Self::Base::assume() }
    }

    /// The kernel of a step that these instructions do better.
    fn own_kernel(self, step: Step) -> Option<Kernel>;
}

/// Covers part of a tile with two ranges of bytes, which may overlap, and gives each its place in the tile. The lengths
/// and the places are constants, so the tile can stay in registers.
#[inline(always)]
fn in_two_pieces<T>(byte_count: usize, mut copy: impl FnMut(Range<usize>, Range<usize>)) {
    macro_rules! try_lengths {
        ($($elements:literal),+) => {$(
            let length = $elements * size_of::<T>();
            if byte_count >= length {
                copy(0..length, 0..length);
                return copy(byte_count - length..byte_count, length..2 * length);
            }
        )+};
    }
    try_lengths!(16, 8, 4, 2, 1);
}

/// As `array::map`, but sure to be inlined.
#[inline(always)]
pub(super) fn each<S: Copy, D: Pod, const N: usize>(lanes: [S; N], convert: impl Fn(S) -> D) -> [D; N] {
    each_at(
        lanes,
        #[inline(always)]
        |value, _| convert(value),
    )
}

/// As [`each`], with the number of the lane.
#[inline(always)]
pub(super) fn each_at<S: Copy, D: Pod, const N: usize>(lanes: [S; N], convert: impl Fn(S, usize) -> D) -> [D; N] {
    let mut out = [D::zeroed(); N];
    for lane in 0..N {
        out[lane] = convert(lanes[lane], lane);
    }
    out
}
