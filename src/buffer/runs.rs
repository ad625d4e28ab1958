//! Converting the contiguous runs that a walk comes down to. A packed side may start and end inside a byte.

use super::place::Place;
use crate::convert::{Loss, Meter, Plan};
use crate::execute::Access;
use crate::kernel::{MEASURED_STRIP, Scratch};
use std::slice;

/// The elements that go through the stack at a time.
const STRIP: usize = MEASURED_STRIP / 2;
/// The elements that are asked for at a time beyond the cache. Longer bursts of prefetches stall the CPU.
const BURST: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Run {
    pub src: Place,
    pub dst: Place,
    pub count: usize,
    /// Of the first element, for stochastic rounding.
    pub position: u64,
}

/// A meter, and the sum of what it has measured.
pub(super) type Tally<'p> = (Meter<'p>, Loss);

impl Run {
    /// The elements from the one numbered `start`, but no more than `most`.
    #[inline(always)]
    pub fn part(self, plan: &Plan, start: usize, most: usize) -> Self {
        Self {
            src: self.src.offset(start as isize, plan.src_type()),
            dst: self.dst.offset(start as isize, plan.dst_type()),
            count: most.min(self.count - start),
            position: self.position + start as u64,
        }
    }

    /// `access` is how to reach the source, and how the destination.
    ///
    /// # Safety
    /// As for a job. The source is readable and the destination writable, and they are apart or the same.
    #[inline(always)]
    pub unsafe fn convert(self, plan: &Plan, access: [Access; 2], tally: Option<&mut Tally>) {
        let has_whole_bytes = (self.src.bit | self.dst.bit | self.count.wrapping_mul(plan.dst_type().bits()) % 8) == 0;
        // SAFETY: the caller's promise.
        unsafe {
            if tally.is_some() || !has_whole_bytes || self.src == self.dst {
                self.convert_through_stack(plan, tally);
            } else if access == [Access::Cached; 2] {
                self.convert_directly(plan, [Access::Cached; 2]);
            } else {
                self.convert_in_bursts(plan, access);
            }
        }
    }

    #[inline(always)]
    unsafe fn convert_directly(self, plan: &Plan, [reading, writing]: [Access; 2]) {
        // SAFETY: as for `convert`, with sides that are apart and have whole bytes.
        let (src, dst) = unsafe {
            (
                slice::from_raw_parts(self.src.byte, plan.src_type().bytes_of(self.count)),
                slice::from_raw_parts_mut(self.dst.byte.cast(), plan.dst_type().bytes_of(self.count)),
            )
        };
        reading.will_read(src);
        writing.write(dst, |room| plan.convert(src, room, self.count, self.position));
    }

    #[inline(never)]
    unsafe fn convert_in_bursts(self, plan: &Plan, access: [Access; 2]) {
        for start in (0..self.count).step_by(BURST) {
            // SAFETY: as for `convert_directly`.
            unsafe { self.part(plan, start, BURST).convert_directly(plan, access) };
        }
    }

    #[inline(never)]
    unsafe fn convert_through_stack(self, plan: &Plan, mut tally: Option<&mut Tally>) {
        let (from, to) = (plan.src_type(), plan.dst_type());
        let (mut shifted, mut converted) = (Scratch::<STRIP>::new(), Scratch::<{ 8 * STRIP }>::new());
        for start in (0..self.count).step_by(STRIP) {
            let Self { mut src, dst, count, position } = self.part(plan, start, STRIP);
            // SAFETY: as for `convert`, and the room holds a strip. The source is read before the destination changes.
            unsafe {
                if src.bit != 0 {
                    shifted.room()[from.bytes_of(count) - 1].write(0);
                    let on_a_byte = Place::of(shifted.room().as_mut_ptr().cast());
                    src.copy_bits_to(on_a_byte, count * from.bits());
                    src = on_a_byte;
                }
                let sources = slice::from_raw_parts(src.byte, from.bytes_of(count));
                let results = plan.convert(sources, converted.room(), count, position);
                if let Some((meter, loss)) = &mut tally {
                    *loss += meter.measure(sources, results, count, position);
                }
                Place::of(results.as_ptr()).copy_bits_to(dst, count * to.bits());
            }
        }
    }
}
