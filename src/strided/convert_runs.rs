//! Converting the contiguous runs that a walk comes down to. A packed side may start and end inside a byte.

use super::bit_pointer::BitPointer;
use super::grid::{Pointers, prefetch_distances};
use super::walk::{DST, Offsets, POSITION, SRC};
use crate::convert::{Conversion, Loss};
use crate::cpu::Scratch;
use crate::cpu::memory::prefetch;
use crate::execute::Access;
use crate::loss::{MEASURED_STRIP, Meter};
use std::slice;

/// The elements that go through the stack at a time.
const STRIP: usize = MEASURED_STRIP / 2;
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
    pub position: u64,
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
    pub unsafe fn convert(&self, conversion: &Conversion, access: [Access; 2], mut tally: Option<&mut Tally>) {
        let (mut run, types) = (self.first, [conversion.src_type(), conversion.dst_type()]);
        if run.count >= VERY_LONG_RUN || tally.is_some() || run.src == run.dst || types.iter().any(|t| t.is_packed()) {
            let access = if run.count >= VERY_LONG_RUN { access } else { [Access::Cached; 2] };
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
            conversion.convert(src, dst, run.count, run.position);
            (at, run.position) = (at.moved(1, apart), run.position.wrapping_add(self.apart[POSITION] as u64));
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
            position: self.position.wrapping_add_signed(by[POSITION] as i64),
            ..self
        }
    }

    /// The elements from the one numbered `start`, but no more than `most`.
    #[inline(always)]
    fn part(self, conversion: &Conversion, start: usize, most: usize) -> Self {
        Self { count: most.min(self.count - start), ..self.moved(conversion, [start as isize; 3]) }
    }

    /// `access` is how to reach the source, and how the destination.
    ///
    /// # Safety
    /// As for a job. The source is readable and the destination writable, and they are apart or the same.
    #[inline(always)]
    pub unsafe fn convert(self, conversion: &Conversion, access: [Access; 2], tally: Option<&mut Tally>) {
        let has_whole_bytes =
            self.src.bit | self.dst.bit == 0 && self.count.wrapping_mul(conversion.dst_type().bits()).is_multiple_of(8);
        // SAFETY: the caller's promise.
        unsafe {
            if tally.is_some() || !has_whole_bytes || self.src == self.dst {
                self.convert_through_stack(conversion, tally);
            } else if access == [Access::Cached; 2] {
                self.convert_directly(conversion, [Access::Cached; 2]);
            } else {
                self.convert_in_bursts(conversion, access);
            }
        }
    }

    #[inline(always)]
    unsafe fn convert_directly(self, conversion: &Conversion, [reading, writing]: [Access; 2]) {
        // SAFETY: as for `convert`, with sides that are apart and have whole bytes.
        let (src, dst) = unsafe {
            (
                slice::from_raw_parts(self.src.byte, conversion.src_type().bytes_of(self.count)),
                slice::from_raw_parts_mut(self.dst.byte.cast(), conversion.dst_type().bytes_of(self.count)),
            )
        };
        reading.will_read(src);
        writing.write(dst, |room| conversion.convert(src, room, self.count, self.position));
    }

    #[inline(never)]
    unsafe fn convert_in_bursts(self, conversion: &Conversion, access: [Access; 2]) {
        for start in (0..self.count).step_by(BURST) {
            // SAFETY: as for `convert_directly`.
            unsafe { self.part(conversion, start, BURST).convert_directly(conversion, access) };
        }
    }

    #[inline(never)]
    unsafe fn convert_through_stack(self, conversion: &Conversion, mut tally: Option<&mut Tally>) {
        let (from, to) = (conversion.src_type(), conversion.dst_type());
        let (mut shifted, mut converted) = (Scratch::<STRIP>::new(), Scratch::<{ 8 * STRIP }>::new());
        for start in (0..self.count).step_by(STRIP) {
            let Self { mut src, dst, count, position } = self.part(conversion, start, STRIP);
            // SAFETY: as for `convert`, and the scratch holds a strip. The source is read before the destination changes.
            unsafe {
                if src.bit != 0 {
                    shifted.room()[from.bytes_of(count) - 1].write(0);
                    let on_a_byte = BitPointer::of(shifted.room().as_mut_ptr().cast());
                    src.copy_bits_to(on_a_byte, count * from.bits());
                    src = on_a_byte;
                }
                let sources = slice::from_raw_parts(src.byte, from.bytes_of(count));
                let results = conversion.convert(sources, converted.room(), count, position);
                if let Some((meter, loss)) = &mut tally {
                    *loss += meter.measure(sources, results, count, position);
                }
                BitPointer::of(results.as_ptr()).copy_bits_to(dst, count * to.bits());
            }
        }
    }
}
