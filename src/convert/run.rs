//! Converting a contiguous run, with or without its loss, as jobs.

use super::conversion::Conversion;
use super::pipeline::STRIP;
use super::span::Span;
use crate::cpu::Scratch;
use crate::execute::{ALWAYS_CACHED, Access, Job, Order, Workload, execute};
use crate::loss::{Loss, MEASURED_STRIP, Meter};
use std::ops::Range;

impl Conversion {
    /// Converts `count` contiguous elements, of which the first is at `position` within the caller's data.
    ///
    /// # Safety
    /// `src` is readable and `dst` writable for that many. They are apart, or equal with a target that is no wider.
    #[inline]
    pub unsafe fn run(&self, src: *const u8, dst: *mut u8, count: usize, position: u64) {
        let span = Span::new(src, self.src_type(), dst, self.dst_type(), count, position);
        let (threads, is_long) = (self.options.threads, span.bytes_moved() > ALWAYS_CACHED);
        // SAFETY: the caller's promise.
        unsafe {
            if src == dst {
                return execute(&InPlace { conversion: self, span }, threads, &mut ());
            }
            let long_run = if is_long { self.for_long_run() } else { None };
            let conversion = long_run.as_ref().unwrap_or(self);
            let head = if is_long { span.unaligned_dst_head() } else { span.unaligned_head() };
            let part_len = conversion.pipeline.part_len();
            execute(
                &Apart { conversion, span, part_len, lead: head.wrapping_neg() & (part_len - 1) },
                threads,
                &mut (),
            );
        }
    }

    /// As [`Conversion::run`], and adds to `loss`. With `dst` null it only measures.
    ///
    /// # Safety
    /// As for [`Conversion::run`].
    pub unsafe fn run_with_loss(&self, src: *const u8, dst: *mut u8, count: usize, loss: &mut Loss) {
        let span = Span::new(src, self.src_type(), dst, self.dst_type(), count, 0);
        // SAFETY: the caller's promise.
        unsafe { execute(&Measured { conversion: self, span }, self.options.threads, loss) };
    }
}

/// The source and the destination do not overlap.
struct Apart<'p> {
    conversion: &'p Conversion,
    span: Span,
    /// A power of two.
    part_len: usize,
    /// By how many elements the first part is short, so that the others start on cache lines.
    lead: usize,
}

impl Job for Apart<'_> {
    type Outcome = ();

    #[inline(always)]
    fn workload(&self) -> Workload {
        let parts = (self.lead + self.span.count + self.part_len - 1) >> self.part_len.trailing_zeros();
        // The C library's copy knows the machine at least as well.
        let order = if self.conversion.is_copy() { Order::Ascending } else { Order::Any };
        Workload { parts, part_len: self.part_len, bytes_moved: self.span.bytes_moved(), order }
    }

    #[inline(always)]
    unsafe fn run(&self, parts: Range<usize>, access: Access) {
        let convert = |elements: Range<usize>| {
            let span = self.span.slice(elements);
            // SAFETY: the caller's promise.
            let (src, dst) = unsafe { (span.source(), span.destination()) };
            access.will_read(src);
            access.write(dst, |room| self.conversion.convert(src, room, span.count, span.position));
        };
        let mut start = (parts.start * self.part_len).saturating_sub(self.lead);
        if parts.start == 0 && parts.end > 1 && self.lead > 0 {
            start = self.part_len - self.lead;
            convert(0..start);
        }
        convert(start..parts.end * self.part_len - self.lead);
    }
}

/// The target is no wider, so a strip's results land only on sources that have been read.
struct InPlace<'p> {
    conversion: &'p Conversion,
    span: Span,
}

impl Job for InPlace<'_> {
    type Outcome = ();

    fn workload(&self) -> Workload {
        let parts = if self.conversion.is_copy() { 0 } else { self.span.count.div_ceil(STRIP) };
        Workload { parts, part_len: STRIP, bytes_moved: self.span.bytes_moved(), order: self.span.order() }
    }

    #[inline(never)]
    unsafe fn run(&self, parts: Range<usize>, _: Access) {
        let mut scratch = Scratch::<{ 8 * STRIP }>::new();
        for strip in self.span.slice(parts.start * STRIP..parts.end * STRIP).strips(STRIP) {
            // SAFETY: the caller's promise. The source is no longer borrowed when the destination is.
            unsafe {
                let results = self.conversion.convert(strip.source(), scratch.room(), strip.count, strip.position);
                strip.destination().write_copy_of_slice(results);
            }
        }
    }
}

/// Each strip is measured while the cache holds it, so memory is passed over once.
struct Measured<'p> {
    conversion: &'p Conversion,
    /// Its destination may be null.
    span: Span,
}

impl Job for Measured<'_> {
    type Outcome = Loss;

    fn workload(&self) -> Workload {
        let parts = self.span.count.div_ceil(MEASURED_STRIP);
        Workload { parts, part_len: MEASURED_STRIP, bytes_moved: self.span.bytes_moved(), order: self.span.order() }
    }

    unsafe fn run(&self, parts: Range<usize>, _: Access) -> Loss {
        let (is_dry_run, is_in_place) = (self.span.dst.is_null(), self.span.src == self.span.dst);
        let (meter, mut total) = (Meter::new(self.conversion), Loss::default());
        let mut scratch = Scratch::<{ 8 * MEASURED_STRIP }>::new();
        for strip in self.span.slice(parts.start * MEASURED_STRIP..parts.end * MEASURED_STRIP).strips(MEASURED_STRIP) {
            // SAFETY: the caller's promise. In place, the source is no longer borrowed when the destination is.
            unsafe {
                let room = if is_dry_run || is_in_place { scratch.room() } else { strip.destination() };
                let results = self.conversion.convert(strip.source(), room, strip.count, strip.position);
                total += meter.measure(strip.source(), results, strip.count, strip.position);
                if is_in_place {
                    strip.destination().write_copy_of_slice(results);
                }
            }
        }
        total
    }
}
