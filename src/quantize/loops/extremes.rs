//! The extremes of blocks. As integers, the bits of magnitudes sort as their values do, with NaN last. So integer
//! maxima find the extremes and the NaNs at once.

use super::factors::BATCH;
use super::scales::Reach;
use super::{VECTOR_LEN, read};
use crate::cpu::{Kernel, Loop, Signature, Vectors};
use crate::execute::{Matrix, Window};
use crate::scalar::float::F32_SIGN;
use fearless_simd::prelude::*;
use fearless_simd::{i32x8, i32x16, u32x8, u32x16};

/// The bits of the largest positive and of the most negative element. If no element has one of the signs, its field is
/// +0 or repeats the other.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extremes {
    pub above: i32,
    pub below: u32,
}

impl Extremes {
    /// # Safety
    /// `len` f32 are readable at `start`.
    #[inline(always)]
    pub(super) unsafe fn of_few(start: *const u8, len: usize) -> Self {
        // SAFETY: the caller's promise.
        let elements = (0..len).map(|at| unsafe { read::<u32>(start, 4 * at) });
        elements.fold(Self::default(), |all, bits| all.with(Self { above: bits as i32, below: bits }))
    }

    #[inline(always)]
    pub fn with(self, other: Self) -> Self {
        Self { above: self.above.max(other.above), below: self.below.max(other.below) }
    }

    /// The code of the largest magnitude.
    pub fn magnitude(self) -> u32 {
        (self.above as u32).max(self.below & !F32_SIGN)
    }
}

/// The [`Extremes`] so far, in each lane. If it is not `TWO_SIDED`, `above` has the magnitudes and `below` is unused.
#[derive(Clone, Copy)]
pub(super) struct Running<C: Vectors, const TWO_SIDED: bool> {
    above: i32x16<C>,
    below: u32x16<C>,
}

/// The same in half as many lanes.
#[derive(Clone, Copy)]
pub(super) struct Halved<C: Vectors, const TWO_SIDED: bool>(i32x8<C>, u32x8<C>);

impl<C: Vectors, const TWO_SIDED: bool> Running<C, TWO_SIDED> {
    #[inline(always)]
    pub fn new(cpu: C) -> Self {
        Self::of(cpu, Extremes::default())
    }

    #[inline(always)]
    pub fn of(cpu: C, extremes: Extremes) -> Self {
        let above = if TWO_SIDED { extremes.above } else { extremes.magnitude() as i32 };
        Self { above: i32x16::splat(cpu, above), below: u32x16::splat(cpu, extremes.below) }
    }

    #[inline(always)]
    unsafe fn at(cpu: C, start: *const u8, column: usize) -> Self {
        // SAFETY: the callers' vectors are readable.
        let bits: u32x16<C> = unsafe { read::<[u32; 16]>(start, 4 * column) }.simd_into(cpu);
        Self { above: (if TWO_SIDED { bits } else { bits & !F32_SIGN }).cast_signed(), below: bits }
    }

    #[inline(always)]
    fn with(self, other: Self) -> Self {
        Self { above: self.above.max(other.above), below: self.below.max(other.below) }
    }

    /// The extremes of a run that is at least a vector long. Its last vector may overlap the others, which does no harm
    /// to a maximum.
    ///
    /// # Safety
    /// `len` f32 are readable at `start`.
    #[inline(always)]
    pub unsafe fn over(cpu: C, start: *const u8, len: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let (mut first, mut second) = (Self::at(cpu, start, 0), Self::at(cpu, start, len - VECTOR_LEN));
            let mut column = VECTOR_LEN;
            while column + 2 * VECTOR_LEN <= len {
                first = first.with(Self::at(cpu, start, column));
                second = second.with(Self::at(cpu, start, column + VECTOR_LEN));
                column += 2 * VECTOR_LEN;
            }
            if column + VECTOR_LEN < len {
                first = first.with(Self::at(cpu, start, column));
            }
            first.with(second)
        }
    }

    #[inline(always)]
    pub fn halved(self) -> Halved<C, TWO_SIDED> {
        let (above, below) = (self.above.split(), self.below.split());
        Halved(above.0.max(above.1), below.0.max(below.1))
    }

    /// Reduces the lanes to one [`Reach`], which fills every lane of the result.
    #[inline(always)]
    pub fn reach(self) -> Reach<C> {
        let (cpu, Halved(above, below)) = (self.above.token(), self.halved());
        Self::sides(i32x8::splat(cpu, above.reduce_max()), i32x8::splat(cpu, (below.reduce_max() ^ F32_SIGN) as i32))
    }

    #[inline(always)]
    pub fn reach_of_each(cpu: C, [a, b, c, d, e, f, g, h]: [Halved<C, TWO_SIDED>; BATCH]) -> Reach<C> {
        macro_rules! largest {
            (|$halved:ident| $key:expr) => { largest!($halved, $key, a b c d e f g h) };
            ($halved:ident, $key:expr, $($each:ident)+) => { cpu.largest_of_each([$({ let $halved = $each; $key }),+]) };
        }
        Self::sides(largest!(|halved| halved.0), largest!(|halved| (halved.1 ^ F32_SIGN).cast_signed()))
    }

    /// Takes the bits of the largest magnitude of each sign. They are negative where no element has that sign, which
    /// becomes 0.
    #[inline(always)]
    fn sides(above: i32x8<C>, below: i32x8<C>) -> Reach<C> {
        let (above, below) =
            if TWO_SIDED { (above.max(0), below.max(0)) } else { (above, i32x8::splat(above.token(), 0)) };
        Reach { above: above.bitcast(), below: below.bitcast() }
    }
}

/// Some rows of f32, which share their blocks.
pub(crate) struct Scan {
    pub floats: Matrix,
    pub strip: Window,
    pub block_len: usize,
    /// The strip's columns in its first block.
    pub first_len: usize,
}

impl Signature for Scan {
    type Dst = [Extremes];
    type Params<'a> = Self;
    type Output = ();
}

impl Scan {
    /// Updates the extremes of each block from the strip. A block that spans several strips gets several calls.
    ///
    /// # Safety
    /// The strip is readable.
    #[inline(always)]
    pub unsafe fn update(&self, extremes: &mut [Extremes]) {
        Kernel::vector::<Self>().run(&[], extremes, self, 0);
    }
}

// SAFETY: it is given no room.
unsafe impl<C: Vectors> Loop<C, Self> for Scan {
    #[inline(always)]
    fn run(cpu: C, _: &[u8], extremes: &mut [Extremes], &Self { floats, strip, block_len, first_len }: &Self, _: u64) {
        let at =
            |row: usize, column: usize| floats.address(strip).wrapping_add(row * floats.byte_stride() + 4 * column);
        let (mut column, mut block) = (0, 0);
        // SAFETY: the promise of `Scan::update`, and each run lies within the strip.
        unsafe {
            while block_len == 1 && column + VECTOR_LEN <= strip.columns {
                let mut running = Running::<C, true>::new(cpu);
                for row in 0..strip.rows {
                    running = running.with(Running::at(cpu, at(row, column), 0));
                }
                let (above, below) = (running.above.to_array(), running.below.to_array());
                for (lane, extremes) in extremes[column..][..VECTOR_LEN].iter_mut().enumerate() {
                    *extremes = extremes.with(Extremes { above: above[lane], below: below[lane] });
                }
                (column, block) = (column + VECTOR_LEN, block + VECTOR_LEN);
            }
            while column < strip.columns {
                let len = (strip.columns - column).min(if column == 0 { first_len } else { block_len });
                let mut running = Running::<C, true>::new(cpu);
                for row in 0..strip.rows {
                    match len {
                        VECTOR_LEN.. => running = running.with(Running::over(cpu, at(row, column), len)),
                        _ => extremes[block] = extremes[block].with(Extremes::of_few(at(row, column), len)),
                    }
                }
                let Halved(above, below) = running.halved();
                extremes[block] =
                    extremes[block].with(Extremes { above: above.reduce_max(), below: below.reduce_max() });
                (column, block) = (column + len, block + 1);
            }
        }
    }
}
