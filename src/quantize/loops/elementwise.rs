//! Scaled conversion in several plain passes, with a copy of its block's scale for each element. It is slower than the
//! blockwise loops, but takes any block, value, scale and rounding.

use super::factors::FactorsOf;
use crate::convert::{Conversion, ConvertOptions, Overflow};
use crate::cpu::unaligned::elements;
use crate::cpu::{Cpu, Kernel, Loop, Room, Scratch, Signature};
use crate::dtype::DType;
use crate::quantize::format::Format;
use crate::scalar::float::{F32_INFINITY, F32_SIGN};
use crate::scalar::scale::limits;
use crate::scalar::scale::with_canonical_nan;
use crate::scalar::with::with;
use crate::scalar::{Rounder, Rules, Word, rounding_runs};
use bytemuck::Pod;
use std::cell::Cell;
use std::marker::PhantomData;

/// The most elements that a call takes.
pub(crate) const ELEMENTWISE_RUN: usize = 1024;

/// A block's scale is copied this many times at once. The next block overwrites any excess.
const BURST: usize = 8;

/// Room for a run of f32 or i32.
pub(crate) type ElementwiseScratch = Scratch<{ 4 * (ELEMENTWISE_RUN + BURST) }>;

/// A run of one row's elements, with the factors of their blocks.
#[derive(Clone, Copy)]
pub(in crate::quantize) struct Elementwise<'f> {
    format: &'f Format,
    factors: FactorsOf,
    /// How many columns into its block the first element is.
    offset: usize,
    count: usize,
}

impl<'f> Elementwise<'f> {
    /// # Safety
    /// `factors` has the blocks of those elements during `'f`.
    pub unsafe fn new(format: &'f Format, factors: FactorsOf, offset: usize, count: usize) -> Self {
        Self { format, factors, offset, count }
    }

    /// Writes the codes of the f32 `values`, and gives the levels that [`count_overflows`] needs. `rounding` has the
    /// mode, the seed and the first element's index. A NaN scale that was found gives zeros.
    #[inline(never)]
    pub fn encode<'s>(
        self,
        values: &[u8],
        were_found: bool,
        rounding: &ConvertOptions,
        codes: &mut Room,
        levels: &'s mut ElementwiseScratch,
    ) -> &'s [u8] {
        let (format, count, mut scratch) = (self.format, self.count, ElementwiseScratch::new());
        let rounding = rounding.with_overflow(Overflow::Saturate);
        if !format.has_integer_codes() {
            let quotients = self.quotients(values, were_found, levels);
            Conversion::numeric(DType::F32, format.code_type, &rounding).convert(quotients, codes, count, 0);
            return quotients;
        }
        let quotients = self.quotients(values, were_found, &mut scratch);
        let levels = Conversion::numeric(DType::F32, DType::I32, &rounding).convert(quotients, levels.room(), count, 0);
        let (unclamped, clamped) = (bytemuck::cast_slice_mut(levels), self.zero_points(&mut scratch));
        Kernel::plain::<Offset>().run(&[], unclamped, &(format, Cell::from_mut(clamped).as_slice_of_cells()), 0);
        let narrow = Conversion::numeric(DType::I32, format.code_type, &ConvertOptions::default());
        narrow.convert(bytemuck::must_cast_slice(clamped), codes, count, 0);
        levels
    }

    /// Writes the f32 of `codes`.
    #[inline(never)]
    pub fn decode(self, codes: &[u8], values: &mut Room) {
        let (format, count) = (self.format, self.count);
        let [mut scales, mut zero_points] = [(); 2].map(|()| ElementwiseScratch::new());
        let (carrier, zero_points) = match format.has_integer_codes() {
            true => (DType::I32, Some(&*self.zero_points(&mut zero_points))),
            false => (DType::F32, None),
        };
        let levels =
            Conversion::numeric(format.code_type, carrier, &ConvertOptions::default()).convert(codes, values, count, 0);
        Kernel::plain::<Multiply>().run(&[], levels, &(self.scales(&mut scales), zero_points), 0);
    }

    fn quotients<'s>(self, values: &[u8], were_found: bool, scratch: &'s mut ElementwiseScratch) -> &'s [u8] {
        let quotients = self.scales(scratch);
        Kernel::plain::<Divide>().run(values, quotients, &were_found, 0);
        bytemuck::must_cast_slice(quotients)
    }

    fn scales(self, scratch: &mut ElementwiseScratch) -> &mut [f32] {
        // SAFETY: the promise of `new`.
        self.spread(scratch, |block| unsafe { self.factors.get::<f32, i32>(block) }.0)
    }

    fn zero_points(self, scratch: &mut ElementwiseScratch) -> &mut [i32] {
        // SAFETY: the promise of `new`.
        self.spread(scratch, |block| unsafe { self.factors.get::<f32, i32>(block) }.1.unwrap_or(self.format.zero_point))
    }

    /// Fills `scratch` with a copy of `of_block(block)` for each element.
    #[inline(always)]
    fn spread<T: Pod>(self, scratch: &mut ElementwiseScratch, of_block: impl Fn(usize) -> T) -> &mut [T] {
        let (room, len) = (scratch.room(), self.format.block_len);
        let (mut start, mut end, mut block) = (0, len - self.offset, 0);
        while start < self.count {
            let (burst, end_here) = ([of_block(block); BURST], end.min(self.count));
            for at in (start..end_here).step_by(BURST) {
                room[4 * at..][..4 * BURST].write_copy_of_slice(bytemuck::must_cast_slice(&burst));
            }
            (start, end, block) = (end_here, end.saturating_add(len), block + 1);
        }
        // SAFETY: the loop wrote them all.
        bytemuck::cast_slice_mut(unsafe { room[..4 * self.count].assume_init_mut() })
    }
}

/// Replaces each scale by the quotient of its value. That is +0 where the scale is zero, or is a NaN that was found.
struct Divide;

impl Signature for Divide {
    type Dst = [f32];
    type Params<'a> = bool;
    type Output = ();
}

// SAFETY: it is given no room.
unsafe impl<C: Cpu> Loop<C, Self> for Divide {
    #[inline(always)]
    fn run(_: C, values: &[u8], scales: &mut [f32], &were_found: &bool, _: u64) {
        let last_usable = if were_found { F32_INFINITY } else { !F32_SIGN };
        for (scale, value) in scales.iter_mut().zip(elements::<f32>(values)) {
            // Subtracting 1 wraps zero to `u32::MAX`, so one comparison rejects zero too.
            let is_usable = (scale.to_bits() & !F32_SIGN).wrapping_sub(1) < last_usable;
            *scale =
                f32::from_bits(with_canonical_nan(value.0 / *scale).to_bits() & if is_usable { u32::MAX } else { 0 });
        }
    }
}

/// Adds the zero points to whole quotients, and replaces the zero points by the sums held to the codes' range.
struct Offset;

impl Signature for Offset {
    type Dst = [i32];
    type Params<'a> = (&'a Format, &'a [Cell<i32>]);
    type Output = ();
}

// SAFETY: it is given no room.
unsafe impl<C: Cpu> Loop<C, Self> for Offset {
    #[inline(always)]
    fn run<'a>(_: C, _: &[u8], wholes: &mut [i32], &(format, zero_points): &'a (&'a Format, &'a [Cell<i32>]), _: u64) {
        const BEYOND_ANY_CODE: i32 = 1 << 20;
        let (lowest, highest) = (format.lowest_code, format.highest_code);
        for (whole, zero_point) in wholes.iter_mut().zip(zero_points) {
            *whole = (*whole).clamp(-BEYOND_ANY_CODE, BEYOND_ANY_CODE) + zero_point.get();
            zero_point.set((*whole).max(lowest).min(highest));
        }
    }
}

/// Replaces each code, as an f32 or as an i32 that has a zero point, by its value.
struct Multiply;

impl Signature for Multiply {
    type Dst = [u8];
    type Params<'a> = (&'a [f32], Option<&'a [i32]>);
    type Output = ();
}

// SAFETY: it is given no room.
unsafe impl<C: Cpu> Loop<C, Self> for Multiply {
    #[inline(always)]
    fn run<'a>(_: C, _: &[u8], codes: &mut [u8], &(scales, zero_points): &'a (&'a [f32], Option<&'a [i32]>), _: u64) {
        let codes = codes.as_chunks_mut::<4>().0.iter_mut().zip(scales);
        let Some(zero_points) = zero_points else {
            return codes
                .for_each(|(code, scale)| *code = with_canonical_nan(f32::from_ne_bytes(*code) * scale).to_ne_bytes());
        };
        for ((code, scale), zero_point) in codes.zip(zero_points) {
            // By halves, because the difference of two int32 may overflow. Only the sum rounds.
            let whole = i32::from_ne_bytes(*code);
            let (upper, lower) = ((whole >> 16) - (zero_point >> 16), (whole & 0xffff) - (zero_point & 0xffff));
            *code = with_canonical_nan((upper as f32 * 65536.0 + lower as f32) * scale).to_ne_bytes();
        }
    }
}

/// How many finite `sources` have a code that is out of range after rounding, or a result that is not finite.
/// Both are the bytes of f32. `levels` are the unclamped integer codes, or for float codes the quotients.
pub(in crate::quantize) fn count_overflows(
    format: &Format,
    [sources, levels, results]: [&[u8]; 3],
    rounding: &ConvertOptions,
) -> u64 {
    let kernel = with!(R = rounder(format.rounding), Some(Kernel::plain::<CountOverflows<R>>()));
    let rules = Rules { rounding: format.rounding, seed: rounding.seed, ..Rules::default_for(format.code_type) };
    kernel.expect("every mode has a rounder").run(
        levels,
        &mut (),
        &(format, [sources, results], rules),
        rounding.first_index,
    )
}

enum Counting {}

impl Signature for Counting {
    type Dst = ();
    type Params<'a> = (&'a Format, [&'a [u8]; 2], Rules);
    type Output = u64;
}

struct CountOverflows<R>(PhantomData<R>);

// SAFETY: it is given no room.
unsafe impl<C: Cpu, R: Rounder> Loop<C, Counting> for CountOverflows<R> {
    #[inline(always)]
    fn run<'a>(
        _: C,
        levels: &[u8],
        (): &mut (),
        &(format, arrays, rules): &'a (&'a Format, [&'a [u8]; 2], Rules),
        index: u64,
    ) -> u64 {
        let [mut sources, mut results] = arrays.map(elements::<u32>);
        // Rounding the bits of the f32 gives the code's precision with no limit on the exponent.
        let dropped = rules.target.float_format().map_or(0, |format| 23 - format.mantissa_bits);
        let (largest, codes) = (limits(rules.target).1.to_bits() >> dropped, format.lowest_code..=format.highest_code);
        let (is_integer, is_finite) = (format.has_integer_codes(), |bits: u32| F32_INFINITY.exceeds(bits & !F32_SIGN));
        let mut count = 0;
        for (run, rounder) in rounding_runs::<f32, R>(levels, &rules, index) {
            let run = elements::<u32>(run);
            for (offset, (level, (source, result))) in run.iter().zip(sources.iter().zip(results)).enumerate() {
                let rounded = rounder.at(offset).shift_right(level.0 & !F32_SIGN, dropped, { level.0 }.has_top_bit());
                let is_clamped = if is_integer { !codes.contains(&(level.0 as i32)) } else { rounded > largest };
                count += u32::from(is_finite(source.0) & (is_clamped | !is_finite(result.0)));
            }
            (sources, results) = (&sources[run.len()..], &results[run.len()..]);
        }
        count.into()
    }
}
