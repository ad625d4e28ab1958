//! The quick way for short runs by the default rules. Planning one costs as much as converting a thousand elements.

use super::pipeline::remembered;
use super::span::Span;
use super::sweep::{aligned, unaligned_head};
use crate::dtype::DType;
use crate::kernel::memory::Traffic;
use crate::kernel::{DefaultFloatEnv, Kernel, Rules};

/// So many elements stay in the cache, whatever their types.
const SHORT: usize = Traffic::ALWAYS_CACHED / (2 * size_of::<u64>());

#[inline(always)]
fn rules(target: DType) -> &'static Rules {
    static RULES: [Rules; DType::COUNT] = {
        let (mut rules, mut row) = ([Rules::plain(DType::Bool); DType::COUNT], 0);
        while let Some(target) = DType::from_discriminant(row as u32 + 1) {
            (rules[row], row) = (Rules::plain(target), row + 1);
        }
        rules
    };
    &RULES[target as usize - 1]
}

/// Converts a short run of a [`remembered`] pair, with its sides apart. It declines all else, and so every error.
///
/// # Safety
/// Each pointer is null or valid for `count` elements.
#[inline(always)]
pub(crate) unsafe fn try_plain(src: *const u8, from: DType, count: usize, dst: *mut u8, to: DType) -> bool {
    let has_room = |start: usize| (1..usize::MAX - Traffic::ALWAYS_CACHED).contains(&start);
    let Some(kernel) = remembered(from, to).get() else { return false };
    if count > SHORT || !has_room(src.addr()) || !has_room(dst.addr()) {
        return false;
    }
    let (span, gap) = (Span::new(src, from, dst, to, count, 0), dst.addr().wrapping_sub(src.addr()));
    if gap < span.src_bytes() || gap.wrapping_neg() < span.dst_bytes() {
        return false;
    }
    // SAFETY: the caller's promise, and the checks above.
    unsafe {
        if DefaultFloatEnv::is_in_force() && unaligned_head(span) == 0 {
            kernel.run(span.source(), span.destination(), rules(to), 0);
        } else {
            run_with_care(kernel, src, from, count, dst, to);
        }
    }
    true
}

/// Out of line, because each register that the caller saves is one more store ahead of a loop that stores limit.
#[inline(never)]
unsafe fn run_with_care(kernel: Kernel, src: *const u8, from: DType, count: usize, dst: *mut u8, to: DType) {
    let (_env, span) = (DefaultFloatEnv::enter(), Span::new(src, from, dst, to, count, 0));
    // SAFETY: as for `try_plain`, with the sides apart.
    aligned(span, |part| _ = unsafe { kernel.run(part.source(), part.destination(), rules(to), 0) });
}
