//! The quick ways for calls so short that a plan and a job would cost more than the conversion. They decline all else,
//! and so every error.

use super::options::ConvertOptions;
use super::span::Span;
use super::table::Entry;
use crate::convert::RowConverter;
use crate::cpu::{DefaultFloatEnv, Kernel, Room};
use crate::dtype::{DType, by_dtype};
use crate::execute::ALWAYS_CACHED;
use crate::scalar::Rules;
use crate::scalar::single::convert_one;

/// So many elements stay in the cache, whatever their types.
const SHORT: usize = ALWAYS_CACHED / (2 * size_of::<u64>());

/// The span of a short run whose sides are apart, and neither null nor near the end of the address space.
#[inline(always)]
fn short_span(src: *const u8, from: DType, count: usize, dst: *mut u8, to: DType) -> Option<Span> {
    let has_room = |start: usize| start.wrapping_add(ALWAYS_CACHED) > ALWAYS_CACHED;
    if count > SHORT || !has_room(src.addr()) || !has_room(dst.addr()) {
        return None;
    }
    // Counted round from the last place at which `dst` would end before `src`, the places that overlap come first.
    let span = Span::new(src, from, dst, to, count, 0);
    let place = (dst.addr() + span.dst_bytes()).wrapping_sub(src.addr() + 1);
    (place >= span.bytes_moved().wrapping_sub(1)).then_some(span)
}

/// It is empty until a plan has been made for the pair.
#[inline(always)]
fn default_entry(from: DType, to: DType) -> &'static Entry {
    Entry::of(from, to, &ConvertOptions::default())
}

#[inline(always)]
fn default_rules(target: DType) -> &'static Rules {
    static RULES: [Rules; DType::COUNT] = by_dtype!(|target| Rules::default_for(target));
    &RULES[target.row_number()]
}

/// A conversion to or from f32 by the default rules, in one kernel or none.
#[derive(Clone, Copy)]
pub(crate) struct Direct {
    kernel: Option<Kernel>,
    to: DType,
}

impl Direct {
    #[inline(always)]
    pub fn find(from: DType, to: DType) -> Option<Self> {
        Some(Self { kernel: if from == to { None } else { Some(default_entry(from, to).only_kernel()?) }, to })
    }

    /// The results, which are `src` itself where the types are the same.
    #[inline(always)]
    pub fn view<'a>(self, src: &'a [u8], scratch: &'a mut Room) -> &'a [u8] {
        match self.kernel {
            None => src,
            Some(kernel) => kernel.convert(src, scratch, default_rules(self.to), 0),
        }
    }

    /// Writes `dst` from the sources that `make` writes, and gives what it wrote.
    #[inline(always)]
    pub fn fill<'d>(self, dst: &'d mut Room, scratch: &mut Room, make: impl Fn(&mut Room) -> &mut [u8]) -> &'d [u8] {
        match self.kernel {
            None => make(dst),
            Some(kernel) => kernel.convert(make(scratch), dst, default_rules(self.to), 0),
        }
    }
}

/// Converts a row of one of the four converters, and gives the status.
///
/// # Safety
/// As for [`try_one_kernel`], and `converter` is for these types.
#[inline(always)]
pub(crate) unsafe fn try_row(
    converter: &RowConverter,
    src: *const u8,
    from: DType,
    count: usize,
    dst: *mut u8,
    to: DType,
) -> Option<i32> {
    let span = RowConverter::LENGTHS.contains(&count).then(|| short_span(src, from, count, dst, to))??;
    // SAFETY: the caller's promise, and the sides are apart.
    unsafe { converter.run(span.source(), span.destination()) }
}

/// Converts a short run by the default rules.
///
/// # Safety
/// Each pointer is null or valid for `count` elements.
#[inline(always)]
pub(crate) unsafe fn try_one_kernel(src: *const u8, from: DType, count: usize, dst: *mut u8, to: DType) -> bool {
    let Some(span) = short_span(src, from, count, dst, to).filter(|span| span.unaligned_head() == 0) else {
        return false;
    };
    let Some(kernel) = default_entry(from, to).only_kernel().filter(|_| DefaultFloatEnv::is_in_force()) else {
        return false;
    };
    // SAFETY: the caller's promise, and the sides are apart.
    unsafe { kernel.run(span.source(), span.destination(), default_rules(to), 0) };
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
