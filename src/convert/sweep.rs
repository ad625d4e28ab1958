//! Walking a span in the order that suits memory.

use super::pipeline::{BLOCK, Pipeline, Scratch};
use super::span::Span;
use crate::kernel::memory::{LINE, Streamer, Traffic, prefetch_after};

/// Shorter runs gain less from aligned vectors than a second call costs.
pub(super) const WORTH_ALIGNING: usize = 1024;

/// # Safety
/// The span is valid, with sides that are apart or in place, and the floating-point environment is the default.
#[inline]
pub(super) unsafe fn sweep(pipeline: &Pipeline, span: Span, traffic: Traffic) {
    // SAFETY: the caller's promise, which holds for the parts too.
    unsafe {
        if span.is_in_place {
            return in_place(pipeline, span);
        }
        if span.count < WORTH_ALIGNING || pipeline.is_copy {
            return direct(pipeline, span);
        }
        let head = unaligned_head(span, traffic);
        if head > 0 {
            direct(pipeline, span.part(0..head));
        }
        let body = span.part(head..span.count);
        if traffic == Traffic::Cached { direct(pipeline, body) } else { interleaved(pipeline, body, traffic) }
    }
}

/// How many elements come before the first whole line of the side that needs its lines whole the most.
fn unaligned_head(span: Span, traffic: Traffic) -> usize {
    let by_source = span.src_size > span.dst_size && traffic != Traffic::Streamed;
    let (start, size) = if by_source { (span.src, span.src_size) } else { (span.dst.cast_const(), span.dst_size) };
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

/// One stream of accesses cannot keep memory busy, so this takes short blocks from several in turn.
#[inline(never)]
unsafe fn interleaved(pipeline: &Pipeline, span: Span, traffic: Traffic) {
    const STREAMS: usize = 4;
    // Longer bursts of prefetches fill the CPU's queue of misses, and stall it.
    let length = (8 * LINE / span.src_size.max(span.dst_size)).max(128);
    // An odd number of blocks keeps the streams out of each other's cache sets.
    let rounds = (span.count / length / STREAMS).saturating_sub(1) | 1;
    let rounds = rounds.min(span.count / length / STREAMS);
    let (mut scratch, mut streamer) = (Scratch::<BLOCK>::new(), Streamer);
    for round in 0..rounds {
        for stream in 0..STREAMS {
            let start = (stream * rounds + round) * length;
            let block = span.part(start..start + length);
            prefetch_after(block.src, block.src_bytes());
            // SAFETY: as for `sweep`, with the sides apart.
            unsafe {
                if traffic == Traffic::Streamed {
                    streamer.copy(pipeline.run(block.source(), scratch.space(), block.index), block.destination());
                } else {
                    prefetch_after(block.dst, block.dst_bytes());
                    direct(pipeline, block);
                }
            }
        }
    }
    // SAFETY: as above.
    unsafe { direct(pipeline, span.part(rounds * STREAMS * length..span.count)) };
}
