//! The quick ways for calls so short that a plan and a job would cost more than the conversion. They decline all else,
//! and so every error.

use super::options::ConvertOptions;
use super::pipeline::Form;
use super::span::Span;
use super::table::Entry;
use crate::dtype::DType;
use crate::execute::ALWAYS_CACHED;
use crate::kernel::DefaultFloatEnv;
use crate::scalar::Rules;
use crate::scalar::single::convert_one;

/// So many elements stay in the cache, whatever their types.
const SHORT: usize = ALWAYS_CACHED / (2 * size_of::<u64>());

/// The span of a short run whose sides are apart, and neither null nor near the end of the address space.
#[inline(always)]
fn short_span(src: *const u8, from: DType, count: usize, dst: *mut u8, to: DType) -> Option<Span> {
    let has_room = |start: usize| (1..usize::MAX - ALWAYS_CACHED).contains(&start);
    if count > SHORT || !has_room(src.addr()) || !has_room(dst.addr()) {
        return None;
    }
    let (span, gap) = (Span::new(src, from, dst, to, count, 0), dst.addr().wrapping_sub(src.addr()));
    (gap >= span.src_bytes() && gap.wrapping_neg() >= span.dst_bytes()).then_some(span)
}

/// Converts a short run by the default rules, where one kernel is known to do that.
///
/// # Safety
/// Each pointer is null or valid for `count` elements.
#[inline(always)]
pub(crate) unsafe fn try_one_kernel(src: *const u8, from: DType, count: usize, dst: *mut u8, to: DType) -> bool {
    static RULES: [Rules; DType::COUNT] = {
        let (mut rules, mut row) = ([Rules::default_for(DType::Bool); DType::COUNT], 0);
        while let Some(target) = DType::from_discriminant(row as u32 + 1) {
            (rules[row], row) = (Rules::default_for(target), row + 1);
        }
        rules
    };
    let entry = Entry::of(from, to, &ConvertOptions::default());
    let is_ready = match entry.form() {
        Some(Form::Shielded | Form::Copy) => true,
        Some(Form::OneKernel) => DefaultFloatEnv::is_in_force(),
        _ => false,
    };
    let (true, Some(kernel), Some(span)) = (is_ready, entry.stage(0), short_span(src, from, count, dst, to)) else {
        return false;
    };
    if span.unaligned_head() > 0 {
        return false;
    }
    // SAFETY: the caller's promise, and the sides are apart.
    unsafe { kernel.run(span.source(), span.destination(), &RULES[to as usize - 1], 0) };
    true
}

/// Converts one finite element between any numeric types, by any options.
///
/// # Safety
/// Each pointer is null or valid for one element.
#[inline(always)]
pub(crate) unsafe fn try_one_element(
    src: *const u8,
    from: DType,
    dst: *mut u8,
    to: DType,
    options: &ConvertOptions,
) -> bool {
    let Some(span) = short_span(src, from, 1, dst, to).filter(|_| from != DType::Utf8 && to != DType::Utf8) else {
        return false;
    };
    // SAFETY: the caller's promise, and the sides are apart.
    let (src, dst) = unsafe { (span.source(), span.destination()) };
    let code = options.src_byte_order.reorder(from.read_code(src, 0), from);
    let Some(code) = convert_one(code, from, &options.rules(from, to), options.first_index) else { return false };
    let code = options.dst_byte_order.reorder(code, to);
    match dst.len() {
        1 => dst.write_copy_of_slice(&[code as u8]),
        2 => dst.write_copy_of_slice(&(code as u16).to_ne_bytes()),
        4 => dst.write_copy_of_slice(&(code as u32).to_ne_bytes()),
        _ => dst.write_copy_of_slice(&code.to_ne_bytes()),
    };
    true
}
