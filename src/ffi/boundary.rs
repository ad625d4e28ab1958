//! What every export shares: stopping panics, and reading and writing the caller's memory.

use super::status::{DTB_OK, dtb_status, report};
use crate::buffer::check_rank;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::slice;

/// Runs the body of the export `function`, and turns its error or panic into a status and a last error.
#[inline(always)]
pub(super) fn guard(function: &str, body: impl FnOnce() -> Result<()>) -> dtb_status {
    let run = || match body() {
        Ok(()) => DTB_OK,
        Err(error) => report(function, error),
    };
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| report(function, error!(Internal, "the library panicked")))
}

/// Runs the code for unusual arguments in a function of its own, so that the usual path need not save registers for it.
#[inline(never)]
pub(super) fn out_of_line(body: impl FnOnce() -> Result<()>) -> Result<()> {
    body()
}

#[inline]
pub(super) fn non_null<T>(name: &str, pointer: *const T) -> Result<NonNull<T>> {
    NonNull::new(pointer.cast_mut()).ok_or_else(move || error!(NullPointer, "{} is NULL", { name }))
}

/// Checks a pointer to `count` items, which may be NULL when there are none.
#[inline(always)]
pub(super) fn array<T>(name: &str, pointer: *const T, count: usize) -> Result<NonNull<T>> {
    if count == 0 {
        return Ok(NonNull::dangling());
    }
    NonNull::new(pointer.cast_mut())
        .ok_or_else(move || error!(NullPointer, "{} is NULL, but the count is {}", { name }, { count }))
}

/// Reads a shape, an index or a list of axes.
///
/// # Safety
/// `values` is NULL or readable for `rank` entries during `'a`, if that is a possible rank.
#[inline]
pub(super) unsafe fn read_per_axis<'a>(name: &str, values: *const usize, rank: usize) -> Result<&'a [usize]> {
    check_rank(rank)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { slice::from_raw_parts(array(name, values, rank)?.as_ptr(), rank) })
}

/// Checks a pointer to `count` elements, and gives their bytes.
#[inline(always)]
pub(super) fn elements<T>(name: &str, pointer: *const T, dtype: DType, count: usize) -> Result<NonNull<[u8]>> {
    let byte_count = dtype.byte_count(count)?;
    let start = array(name, pointer.cast::<u8>(), count)?;
    let fits = start.addr().checked_add(byte_count).is_some();
    ensure!(fits, OutOfRange, "count is {}, which runs {} past the end of the address space", { count }, { name });
    Ok(NonNull::slice_from_raw_parts(start, byte_count))
}

/// Checks a pointer to an array whose size follows from other arguments. It may be NULL when that is 0.
#[inline(always)]
pub(super) fn bytes<T>(name: &str, pointer: *const T, byte_count: usize) -> Result<NonNull<[u8]>> {
    let start = if byte_count == 0 { NonNull::dangling() } else { non_null(name, pointer.cast::<u8>())? };
    let fits = start.addr().checked_add(byte_count).is_some();
    ensure!(fits, OutOfRange, "{} has {} bytes, which run past the end of the address space", { name }, { byte_count });
    Ok(NonNull::slice_from_raw_parts(start, byte_count))
}

/// For what [`elements`] or [`bytes`] gave.
#[inline(always)]
pub(super) fn are_apart(a: NonNull<[u8]>, b: NonNull<[u8]>) -> bool {
    a.addr().get() + a.len() <= b.addr().get() || b.addr().get() + b.len() <= a.addr().get()
}

/// Refuses two named arrays that overlap.
#[inline(always)]
pub(super) fn check_apart(
    (first_name, first): (&str, NonNull<[u8]>),
    (second_name, second): (&str, NonNull<[u8]>),
) -> Result<()> {
    ensure!(are_apart(first, second), Overlap, "{} and {} overlap", { first_name }, { second_name });
    Ok(())
}

/// # Safety
/// `text` is NULL or a NUL-terminated string that outlives `'a`.
pub(super) unsafe fn c_string<'a>(name: &str, text: *const c_char) -> Result<&'a CStr> {
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(non_null(name, text)?.as_ptr()) })
}

/// Checks `out`, then stores in it what `produce` gives. A failure leaves it alone.
///
/// # Safety
/// `out` is NULL or writable.
#[inline]
pub(super) unsafe fn output<T>(out: *mut T, produce: impl FnOnce() -> Result<T>) -> Result<()> {
    let out = non_null("out", out)?;
    let value = produce()?;
    // SAFETY: the caller's promise.
    unsafe { out.write_unaligned(value) };
    Ok(())
}

/// The meaning of the C enumeration `name`, given each of its constants, from 0 up, with its meaning.
#[inline(always)]
pub(super) fn choose<T: Copy>(name: &str, value: u32, constants: &[(u32, T)]) -> Result<T> {
    debug_assert!(constants.iter().zip(0..).all(|(&(constant, _), number)| constant == number));
    constants.get(value as usize).map(|&(_, meaning)| meaning).ok_or_else(move || no_constant(name, value))
}

#[cold]
pub(super) fn no_constant(name: &str, value: u32) -> Error {
    error!(InvalidArgument, "{name} is {value}, which is none of its constants")
}

/// A struct that may grow between releases.
///
/// # Safety
/// It is `repr(C)`, starts with `struct_size: usize`, and is valid with any bytes in it.
pub(super) unsafe trait Versioned: Copy {
    /// Where it ended in its first release. No header has a shorter one, so a smaller size is the caller's mistake.
    const FIRST_SIZE: usize;
}

/// No release's struct will be larger, so a larger size is an uninitialised field.
const MAX_STRUCT_SIZE: usize = 4096;

/// Reads a struct, if it is of this release.
///
/// # Safety
/// As for [`read_versioned`], and `pointer` is not NULL.
#[inline(always)]
pub(super) unsafe fn read_current<T: Versioned>(pointer: *const T) -> Option<T> {
    // SAFETY: the caller's promise, and `Versioned` allows any bytes.
    unsafe { (pointer.cast::<usize>().read_unaligned() == size_of::<T>()).then(|| pointer.read_unaligned()) }
}

/// Reads a struct of any release. The fields that it lacks, and all of them for NULL, are zero.
///
/// # Safety
/// `pointer` is NULL, or readable for a `usize` and for as many bytes as that says.
#[inline(always)]
pub(super) unsafe fn read_versioned<T: Versioned>(name: &str, mut pointer: *const T) -> Result<T> {
    // SAFETY: the caller's promise, and `Versioned` allows any bytes.
    unsafe {
        if pointer.is_null() {
            return Ok(std::mem::zeroed());
        }
        let (size, mut padded) = (pointer.cast::<usize>().read_unaligned(), MaybeUninit::uninit());
        if size != size_of::<T>() {
            read_other_release(name, pointer, size, &mut padded)?;
            pointer = padded.as_ptr();
        }
        Ok(pointer.read_unaligned())
    }
}

/// # Safety
/// `pointer` is readable for `size` bytes, if that is a possible size.
#[cold]
unsafe fn read_other_release<T: Versioned>(
    name: &str,
    pointer: *const T,
    size: usize,
    out: &mut MaybeUninit<T>,
) -> Result<()> {
    // A struct is a whole number of words, so a shorter one never ends inside a pointer.
    let is_plausible = (T::FIRST_SIZE..=MAX_STRUCT_SIZE).contains(&size) && size.is_multiple_of(size_of::<usize>());
    ensure!(is_plausible, InvalidArgument, "{name}->struct_size is {size}; set it to the struct's sizeof");
    // SAFETY: the caller's promise.
    let bytes = unsafe { slice::from_raw_parts(pointer.cast::<u8>(), size) };
    let (known, unknown) = bytes.split_at(size.min(size_of::<T>()));
    let is_blank = unknown.iter().all(|&byte| byte == 0);
    ensure!(
        is_blank,
        Unsupported,
        "{name}->struct_size is {size}, and it sets a field that this release does not know"
    );
    *out = MaybeUninit::zeroed();
    // SAFETY: `known` is no longer than `T`.
    unsafe { out.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(known.as_ptr(), known.len()) };
    Ok(())
}

/// Writes the fields after `struct_size` that the caller's struct has.
///
/// # Safety
/// [`read_versioned`] has accepted `pointer`, which is writable too, and `value` has the `struct_size` that it gave.
pub(super) unsafe fn write_versioned<T: Versioned>(pointer: NonNull<T>, value: &T) {
    const HEAD: usize = size_of::<usize>();
    // SAFETY: the copy stays within both the caller's size and ours.
    unsafe {
        let ours = NonNull::from(value).cast::<u8>();
        let size = ours.cast::<usize>().read().min(size_of::<T>());
        pointer.cast::<u8>().add(HEAD).copy_from_nonoverlapping(ours.add(HEAD), size - HEAD);
    }
}
