//! Finding the scales of blocks that each lie in one run of memory.

use super::extremes::{Extremes, Running};
use super::factors::{BATCH, Factors};
use super::scales::{Finder, Reach, lanes_of};
use super::{VECTOR_LEN, read, write};
use crate::cpu::{Kernel, KernelCell, Loop, Signature, Vectors, unrolled};
use crate::quantize::format::Format;
use crate::quantize::scheme::ScaleRule;
use crate::scalar::float::F32_SIGN;
use fearless_simd::prelude::*;
use fearless_simd::{i32x8, mask32x8};

/// Blocks of f32 at equal distances, and the places of their scales.
#[derive(Clone, Copy)]
pub(crate) struct Blocks {
    pub values: *const u8,
    pub value_step: usize,
    pub count: usize,
    pub len: usize,
    /// The last block may be shorter.
    pub last_len: usize,
    pub scales: *mut u8,
    pub scale_step: usize,
}

impl Signature for Blocks {
    type Dst = Factors;
    type Params<'a> = (&'a Format, Self);
    type Output = ();
}

impl Blocks {
    /// Stores their scales, and puts their factors into `factors` from cell number `first` on. The rule is
    /// [`ScaleRule::Range`] if `factors` has zero points.
    ///
    /// # Safety
    /// The values are readable, and the scales are writable.
    #[inline(always)]
    pub unsafe fn find(self, format: &Format, factors: &mut Factors, first: usize) {
        static KERNELS: [KernelCell<Blocks>; 2] = [const { KernelCell::new() }; _];
        let is_two_sided = factors.has_zero_points || format.rule == ScaleRule::SignedPeak;
        let kernel = KERNELS[usize::from(is_two_sided)].get_or_find(|| match is_two_sided {
            true => Kernel::vector::<FindScales<true>>(),
            false => Kernel::vector::<FindScales<false>>(),
        });
        kernel.run(&[], factors, &(format, self), first as u64);
    }

    /// The start and the length of a block.
    #[inline(always)]
    fn block(&self, number: usize) -> (*const u8, usize) {
        (
            self.values.wrapping_add(number * self.value_step),
            if number + 1 == self.count { self.last_len } else { self.len },
        )
    }

    /// The largest magnitudes of `count` blocks, from the `first` on. Lanes that are left over repeat a block.
    #[inline(always)]
    unsafe fn reach<C: Vectors, const TWO_SIDED: bool>(&self, cpu: C, first: usize, count: usize) -> Reach<C> {
        let (start, len) = self.block(first);
        let is_uniform = count == BATCH && (first + BATCH < self.count || self.last_len == len);
        // SAFETY: the blocks are readable.
        unsafe {
            if count == 1 && len >= VECTOR_LEN {
                return Running::<C, TWO_SIDED>::over(cpu, start, len).reach();
            }
            // The usual short blocks get code of their own, with no loop inside.
            let running = match len {
                16 if is_uniform => self.of_uniform(cpu, start, 16),
                32 if is_uniform => self.of_uniform(cpu, start, 32),
                _ => {
                    let mut running = [Running::<C, TWO_SIDED>::new(cpu).halved(); BATCH];
                    for (lane, running) in running[..count].iter_mut().enumerate() {
                        *running = match self.block(first + lane) {
                            (start, len @ VECTOR_LEN..) => Running::<C, TWO_SIDED>::over(cpu, start, len).halved(),
                            (start, len) => Running::<C, TWO_SIDED>::of(cpu, Extremes::of_few(start, len)).halved(),
                        };
                    }
                    let repeated = running[0];
                    running[count..].fill(repeated);
                    running
                }
            };
            Running::<C, TWO_SIDED>::reach_of_each(cpu, running)
        }
    }

    #[inline(always)]
    unsafe fn of_uniform<C: Vectors, const TWO_SIDED: bool>(
        &self,
        cpu: C,
        start: *const u8,
        len: usize,
    ) -> [super::extremes::Halved<C, TWO_SIDED>; BATCH] {
        // SAFETY: the blocks are readable.
        unrolled!(|lane| unsafe { Running::<C, TWO_SIDED>::over(cpu, start.add(lane * self.value_step), len) }.halved())
    }

    /// Keeps the magnitude on the side of each block's peak, and zeroes the other. On a tie, the peak is the element
    /// that comes first.
    #[inline(always)]
    unsafe fn keep_peaks<C: Vectors>(&self, Reach { above, below }: Reach<C>, first: usize, count: usize) -> Reach<C> {
        let (above, below) = (above.bitcast::<i32x8<C>>(), below.bitcast::<i32x8<C>>());
        let mut is_above = above.simd_gt(below).to_vector();
        for lane in lanes_of(above.simd_eq(below) & above.simd_gt(0)).take_while(|&lane| lane < count) {
            let (start, len) = self.block(first + lane);
            // SAFETY: the block is readable.
            let mut elements = (0..len).map(|at| unsafe { read::<u32>(start, 4 * at) });
            let peak = elements.find(|bits| bits & !F32_SIGN == above[lane] as u32);
            is_above[lane] = -i32::from(peak == Some(above[lane] as u32));
        }
        Reach { above: (above & is_above).bitcast(), below: (below & !is_above).bitcast() }
    }

    #[inline(always)]
    unsafe fn store<C: Vectors>(&self, codes: i32x8<C>, size: usize, first: usize, count: usize) {
        let start = self.scales.wrapping_add(first * self.scale_step);
        let store_one = |at: usize, code: i32| {
            // SAFETY: the scales are writable.
            unsafe {
                match size {
                    4 => write(start, at, code),
                    2 => write(start, at, code as u16),
                    _ => write(start, at, code as u8),
                }
            }
        };
        if count == 1 {
            return store_one(0, codes[0]);
        }
        if count < BATCH || self.scale_step != size {
            return codes
                .to_array()
                .into_iter()
                .take(count)
                .enumerate()
                .for_each(|(lane, code)| store_one(lane * self.scale_step, code));
        }
        let (low, high) = codes.cast_unsigned().split();
        let shorts = low.narrow(high);
        // SAFETY: the scales are writable, with no gaps.
        unsafe {
            match size {
                4 => write(start, 0, codes.to_array()),
                2 => write(start, 0, shorts.to_array()),
                _ => write(start, 0, bytemuck::must_cast::<_, [[u8; 8]; 2]>(shorts.narrow(shorts).to_array())[0]),
            }
        }
    }
}

struct FindScales<const TWO_SIDED: bool>;

// SAFETY: it is given no room.
unsafe impl<C: Vectors, const TWO_SIDED: bool> Loop<C, Blocks> for FindScales<TWO_SIDED> {
    #[inline(always)]
    fn run<'a>(cpu: C, _: &[u8], factors: &mut Factors, &(&format, blocks): &'a (&'a Format, Blocks), first_cell: u64) {
        let rule = if TWO_SIDED && factors.has_zero_points { ScaleRule::Range } else { format.rule };
        let (format, mut are_bounded) = (&format, true);
        let (finder, mut first, mut are_ordinary) = (Finder::new(format, rule), 0, mask32x8::splat(cpu, true));
        while first < blocks.count {
            let count = BATCH.min(blocks.count - first);
            // SAFETY: the promise of `Blocks::find`.
            unsafe {
                let mut reach = blocks.reach::<C, TWO_SIDED>(cpu, first, count);
                if TWO_SIDED && rule == ScaleRule::SignedPeak {
                    reach = blocks.keep_peaks(reach, first, count);
                }
                let found = finder.find::<C, TWO_SIDED>(cpu, reach);
                are_ordinary &= factors.put(first_cell as usize + first, found.scales, found.zero_points, format);
                are_bounded &= found.are_bounded;
                blocks.store(found.codes, format.scale_type.size(), first, count);
            }
            first += BATCH;
        }
        factors.are_ordinary &= are_bounded && are_ordinary.all_true();
    }
}
