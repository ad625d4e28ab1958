//! Converting the contiguous runs that a walk comes down to. A packed side may start and end inside a byte.

use super::bit_pointer::BitPointer;
use super::grid::{Pointers, prefetch_distances};
use super::walk::{DST, Offsets, POSITION, SRC};
use crate::convert::{Conversion, Sides};
use crate::cpu::memory::prefetch;
use crate::dtype::DType;
use crate::execute::{Access, Matrix, Window};
use crate::loss::Loss;
use crate::loss::Meter;
use std::slice;

/// The elements that are prefetched at a time beyond the cache. Longer bursts of prefetches stall the CPU.
const BURST: usize = 128;
/// A CPU's own prefetcher follows a run that has so many elements.
pub(super) const VERY_LONG_RUN: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Run {
    pub src: BitPointer,
    pub dst: BitPointer,
    pub count: usize,
    /// The first element's position, for stochastic rounding.
    pub position: usize,
}

/// Evenly spaced runs.
pub(super) struct SpacedRuns {
    pub first: Run,
    pub count: usize,
    pub apart: Offsets,
    /// The distance to the next patch on each side, in elements, for prefetching. It is 0 for a side on the stack.
    pub ahead: [isize; 2],
}

impl SpacedRuns {
    /// # Safety
    /// As for [`Run::convert`], for each run.
    #[inline(never)]
    pub unsafe fn convert(&self, conversion: &Conversion, access: Access, mut tally: Option<&mut Tally>) {
        let (mut run, types) = (self.first, [conversion.src_type(), conversion.dst_type()]);
        if run.count >= VERY_LONG_RUN || tally.is_some() || run.src == run.dst || types.iter().any(|t| t.is_packed()) {
            let access = if run.count >= VERY_LONG_RUN { access } else { Access::Cached };
            for _ in 0..self.count {
                // SAFETY: the caller's promise.
                unsafe { run.convert(conversion, access, tally.as_deref_mut()) };
                run = run.moved(conversion, self.apart);
            }
            return;
        }
        // A short run takes only a few nanoseconds, so all else is worked out before the loop.
        let in_bytes =
            |elements: &[isize]| [SRC, DST].map(|side| elements[side].wrapping_mul(types[side].size() as isize));
        let (apart, ahead, lens) = (in_bytes(&self.apart), in_bytes(&self.ahead), types.map(|t| t.bytes_of(run.count)));
        let wanted = [SRC, DST].map(|side| if ahead[side] == 0 { 0 } else { lens[side] });
        let ahead = prefetch_distances((1, [0; 2]), (self.count, apart), ahead);
        let mut at = Pointers { src: run.src.byte, dst: run.dst.byte };
        for _ in 0..self.count {
            prefetch(at.moved(1, ahead).src, wanted[SRC]);
            prefetch(at.moved(1, ahead).dst, wanted[DST]);
            // SAFETY: the caller's promise, and the sides are apart.
            let (src, dst) = unsafe {
                (slice::from_raw_parts(at.src, lens[SRC]), slice::from_raw_parts_mut(at.dst.cast(), lens[DST]))
            };
            conversion.convert(src, dst, run.count, run.position as u64);
            (at, run.position) = (at.moved(1, apart), run.position.wrapping_add_signed(self.apart[POSITION]));
        }
    }
}

/// A meter, and the sum of what it has measured.
pub(super) type Tally = (Meter, Loss);

impl Run {
    #[inline(always)]
    pub fn moved(self, conversion: &Conversion, by: Offsets) -> Self {
        Self {
            src: self.src.offset(by[SRC], conversion.src_type()),
            dst: self.dst.offset(by[DST], conversion.dst_type()),
            position: self.position.wrapping_add_signed(by[POSITION]),
            ..self
        }
    }

    /// # Safety
    /// The source is readable and the destination writable, and they are apart or the same.
    #[inline(always)]
    pub unsafe fn convert(self, conversion: &Conversion, access: Access, tally: Option<&mut Tally>) {
        let (from, to) = (conversion.src_type(), conversion.dst_type());
        let has_whole_bytes = self.src.bit | self.dst.bit == 0 && self.count.wrapping_mul(to.bits()).is_multiple_of(8);
        // SAFETY: the caller's promise.
        unsafe {
            if tally.is_some() || access != Access::Cached || !has_whole_bytes || self.src == self.dst {
                return self.convert_as_window(conversion, access, tally);
            }
            let src = slice::from_raw_parts(self.src.byte, from.bytes_of(self.count));
            let dst = slice::from_raw_parts_mut(self.dst.byte.cast(), to.bytes_of(self.count));
            conversion.convert(src, dst, self.count, self.position as u64);
        }
    }

    #[inline(never)]
    unsafe fn convert_as_window(self, conversion: &Conversion, access: Access, mut tally: Option<&mut Tally>) {
        let matrix = |at: BitPointer, dtype: DType| Matrix::row(at.byte, at.bit, dtype.bits());
        let (src, dst) = (matrix(self.src, conversion.src_type()), matrix(self.dst, conversion.dst_type()));
        // These matrices have a stride of 0, so the row number can carry the position for stochastic rounding.
        let (sides, run) =
            (Sides { src, dst, columns: 1 }, Window { row: self.position, ..Window::whole(1, self.count) });
        // SAFETY: as for `convert`.
        unsafe {
            if tally.is_some() || self.src == self.dst {
                return conversion.convert_through_stack(sides, run, |strip, sources, results| {
                    if let Some((meter, loss)) = &mut tally {
                        *loss += meter.measure(sources, results, strip.len(), (strip.row + strip.column) as u64);
                    }
                });
            }
            for burst in run.strips(1, if access == Access::Cached { usize::MAX } else { BURST }, 1) {
                conversion.convert_window(sides, burst, access);
            }
        }
    }
}
