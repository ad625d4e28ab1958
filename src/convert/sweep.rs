//! Walking a span in the order that suits memory.

use super::pipeline::{BLOCK, Pipeline, Scratch};
use super::span::Span;
use crate::kernel::memory::{LINE, Streamer, Traffic, interleave, prefetch_after};

/// # Safety
/// The span is valid, with sides that are apart or in place, and the floating-point environment is the default.
#[inline]
pub(super) unsafe fn sweep(pipeline: &Pipeline, span: Span, traffic: Traffic) {
    // SAFETY: the caller's promise, which holds for the parts too.
    unsafe {
        match traffic {
            _ if span.is_in_place => in_place(pipeline, span),
            // The C library's copy knows the machine at least as well.
            _ if pipeline.is_copy => direct(pipeline, span),
            Traffic::Cached => aligned(span, |part| direct(pipeline, part)),
            Traffic::Interleaved { streamed } => interleaved(pipeline, span, streamed),
        }
    }
}

/// Visits a span so that the vectors of its wider side do not straddle cache lines.
#[inline(always)]
pub(super) fn aligned(span: Span, visit: impl Fn(Span)) {
    let head = unaligned_head(span);
    if head > 0 {
        visit(span.take(head));
    }
    visit(span.skip(head));
}

/// How many elements to convert apart, so that the rest start on a line.
#[inline(always)]
pub(super) fn unaligned_head(span: Span) -> usize {
    /// Shorter runs gain less than a second call costs.
    const WORTH_ALIGNING: usize = 1024;
    let (start, size) =
        if span.src_size > span.dst_size { (span.src, span.src_size) } else { (span.dst.cast_const(), span.dst_size) };
    if span.count < WORTH_ALIGNING { 0 } else { elements_before_line(start, size) }
}

#[inline(always)]
fn elements_before_line(start: *const u8, size: usize) -> usize {
    (start.addr().wrapping_neg() % LINE) >> size.trailing_zeros()
}

#[inline(always)]
unsafe fn direct(pipeline: &Pipeline, span: Span) {
    // SAFETY: as for `sweep`, with the sides apart.
    unsafe { pipeline.run(span.source(), span.destination(), span.index) };
}

/// The target is no wider, so a block's results land only on sources that have been read.
#[inline(never)]
unsafe fn in_place(pipeline: &Pipeline, span: Span) {
    if pipeline.is_copy {
        return;
    }
    let mut scratch = Scratch::<BLOCK>::new();
    for block in span.parts(BLOCK) {
        // SAFETY: as for `sweep`. The source is no longer borrowed when the destination is.
        unsafe {
            let results = pipeline.run(block.source(), scratch.space(), block.index);
            block.destination().write_copy_of_slice(results);
        }
    }
}

/// Takes short blocks from several streams in turn.
#[inline(never)]
unsafe fn interleaved(pipeline: &Pipeline, span: Span, streamed: usize) {
    // Longer bursts of prefetches fill the CPU's queue of misses, and stall it.
    const LENGTH: usize = 128;
    let head = elements_before_line(span.dst, span.dst_size).min(span.count);
    let (body, mut scratch, mut streamer) = (span.skip(head), Scratch::<LENGTH>::new(), Streamer);
    // SAFETY: as for `sweep`, with the sides apart.
    unsafe {
        direct(pipeline, span.take(head));
        let blocks = interleave(body.count / LENGTH, |stream, number| {
            let block = body.skip(number * LENGTH).take(LENGTH);
            prefetch_after(block.src, block.src_bytes());
            if stream < streamed {
                streamer.copy(pipeline.run(block.source(), scratch.space(), block.index), block.destination());
            } else {
                prefetch_after(block.dst, block.dst_bytes());
                direct(pipeline, block);
            }
        });
        direct(pipeline, body.skip(blocks * LENGTH));
    }
}
