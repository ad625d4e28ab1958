//! From f32 to the blocks of one tile each, in ggml's own order of operations.

use super::GgmlType;
use super::batch::{BATCH, Batch, Tiles};
use crate::cpu::memory::Upcoming;
use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{Cpu, LANES, Lanes, each, each_at};
use crate::cpu::{Loop, Room, Signature};
use crate::dtype::FloatFormat;
use crate::scalar::scale::WHOLE;
use bytemuck::{Pod, must_cast as cast};
use std::cell::Cell;
use std::marker::PhantomData;

pub(crate) struct Encoding(pub(super) GgmlType);

impl Signature for Encoding {
    type Dst = Room;
    /// The second is where to count the sources that overflow, as the loss report defines it.
    type Params<'a> = (Upcoming, Option<&'a Cell<u64>>);
    type Output = usize;
}

pub(super) trait Encode: Pod {
    const FIT: Fit;

    /// `d` and `m` are the codes of f16. A block that has no `m` ignores it.
    fn assemble(cpu: impl Cpu, d: u16, m: u16, codes: Lanes<u8>) -> Self;
}

/// How a block's codes are laid over its values.
#[derive(Clone, Copy)]
pub(super) enum Fit {
    /// The largest magnitude gets code 127 or -127.
    Magnitude,
    /// The first value of the largest magnitude gets code 0, and zero gets the middle one.
    SignedPeak { levels: u8 },
    /// The smallest value gets code 0, and the largest gets the last.
    Range { levels: u8 },
}

impl Fit {
    /// Each block's `d` and `m`. `d` is NaN if a value is not finite.
    #[inline(always)]
    fn find(self, cpu: impl Cpu, tiles: Tiles) -> [Batch<f32>; 2] {
        let divide = |peak: f32, divisor: f32| if peak.is_finite() { peak / divisor } else { f32::NAN };
        match self {
            Self::Magnitude => [each(tiles.magnitudes(cpu), |peak| divide(peak, 127.0)), [0.0; BATCH]],
            Self::SignedPeak { levels } => {
                [each(tiles.signed_peaks(cpu), |peak| divide(peak, -f32::from(levels / 2))), [0.0; BATCH]]
            }
            Self::Range { levels } => {
                let [lowest, highest] = tiles.extremes(cpu);
                let d = each_at(lowest, |lowest, number| {
                    let d = (highest[number] - lowest) / f32::from(levels - 1);
                    if lowest.is_finite() & highest[number].is_finite() { d } else { f32::NAN }
                });
                [d, lowest]
            }
        }
    }

    /// A value's code, before any clamp.
    ///
    /// # Safety
    /// The value is finite, and the other two are its block's.
    #[inline(always)]
    unsafe fn code(self, value: f32, origin: f32, reciprocal: f32) -> u32 {
        let place = match self {
            // The lowest bit moves a tie away from zero, and is too small to move anything else across one.
            Self::Magnitude => return (f32::from_bits((value * reciprocal).to_bits() | 1) + WHOLE).to_bits() & 0xff,
            Self::SignedPeak { levels } => value * reciprocal + (f32::from(levels / 2) + 0.5),
            Self::Range { .. } => (value - origin) * reciprocal + 0.5,
        };
        // SAFETY: the reciprocal is 0, or brings the block's values between 0 and 33.
        unsafe { place.to_int_unchecked::<i32>() as u32 }
    }
}

/// What the blocks of a batch need besides their values.
#[derive(Clone, Copy, Default)]
struct Factors {
    /// NaN where a value is not finite.
    d: Batch<f32>,
    reciprocals: Batch<f32>,
    origins: Batch<f32>,
    stored_d: Batch<u16>,
    stored_m: Batch<u16>,
}

impl Factors {
    /// For the first batch of `tiles`, which may be short.
    #[inline(always)]
    fn new(cpu: impl Cpu, fit: Fit, tiles: &[Unaligned<Lanes<u32>>]) -> Self {
        let mut padded;
        let batch = match tiles.first_chunk() {
            Some(whole) => whole,
            None => {
                padded = [Unaligned([0; LANES]); BATCH];
                padded[..tiles.len()].copy_from_slice(tiles);
                &padded
            }
        };
        let [d, m] = fit.find(cpu, Tiles(batch));
        let reciprocals = each(d, |d| if (1.0 / d).is_finite() { 1.0 / d } else { 0.0 });
        // Where the range overflows, so might the distance from `m`.
        let origins = each_at(m, |m, number| if reciprocals[number] == 0.0 { 0.0 } else { m });
        let [stored_d, stored_m, _, _] = cast::<_, [Batch<u16>; 4]>(cpu.f32_to_f16(cast([d, m, d, m])));
        Self { d, reciprocals, origins, stored_d, stored_m }
    }

    /// The block of the batch's tile with this number. It adds to `overflowed`, if there is one.
    #[inline(always)]
    fn block<B: Encode>(
        &self,
        cpu: impl Cpu,
        number: usize,
        tile: &Unaligned<Lanes<u32>>,
        overflowed: Option<&Cell<u64>>,
    ) -> B {
        let count = |overflows: u32| _ = overflowed.inspect(|total| total.update(|total| total + u64::from(overflows)));
        if self.d[number].is_nan() {
            count(count_finite(tile));
            return B::assemble(cpu, FloatFormat::F16.nan() as u16, 0, [0; LANES]);
        }
        // SAFETY: `d` would be NaN if a value were not finite.
        let code = |bits| unsafe { B::FIT.code(f32::from_bits(bits), self.origins[number], self.reciprocals[number]) };
        let (mut codes, mut beyond) = (cpu.pack_bytes(each(tile.0, code)), [0; LANES]);
        // Only a value opposite a signed peak can land beyond the last code.
        if let Fit::SignedPeak { levels } = B::FIT {
            beyond = each(codes, |code| code << levels.leading_zeros());
            codes = each(codes, |code| code.min(levels - 1));
        }
        let (d, m) = (self.stored_d[number], self.stored_m[number]);
        if overflowed.is_some() {
            // With a factor beyond f16, no value comes back finite.
            let is_finite = |code: u16| u64::from(code & 0x7fff) <= FloatFormat::F16.max_finite();
            count(if is_finite(d) && is_finite(m) { cpu.top_bits(beyond).count_ones() } else { LANES as u32 });
        }
        B::assemble(cpu, d, m, codes)
    }
}

pub(super) struct Blocks<B>(PhantomData<B>);

// SAFETY: it writes a block for each tile.
unsafe impl<C: Cpu, B: Encode> Loop<C, Encoding> for Blocks<B> {
    #[inline(always)]
    fn run(
        cpu: C,
        src: &[u8],
        dst: &mut Room,
        &(mut upcoming, overflowed): &(Upcoming, Option<&Cell<u64>>),
        _: u64,
    ) -> usize {
        let tiles = elements::<Lanes<u32>>(src);
        let blocks = &mut slots::<B>(dst)[..tiles.len()];
        let (batches, mut factors) = (tiles.len().div_ceil(BATCH), [Factors::default(); 2]);
        // The factors stay one batch ahead of the codes, so that nothing waits for their two divisions.
        for ahead in 0..batches + 1 {
            if ahead < batches {
                factors[ahead % 2] = Factors::new(cpu, B::FIT, &tiles[ahead * BATCH..]);
            }
            let Some(batch) = ahead.checked_sub(1) else { continue };
            let range = batch * BATCH..tiles.len().min(ahead * BATCH);
            for (number, (tile, slot)) in (0..BATCH).zip(tiles[range.clone()].iter().zip(&mut blocks[range])) {
                upcoming.prefetch_tile();
                slot.write(Unaligned(factors[batch % 2].block(cpu, number, tile, overflowed)));
            }
        }
        size_of_val(blocks)
    }
}

#[cold]
#[inline(never)]
fn count_finite(tile: &Unaligned<Lanes<u32>>) -> u32 {
    { tile.0 }.into_iter().filter(|&bits| f32::from_bits(bits).is_finite()).count() as u32
}
