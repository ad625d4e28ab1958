//! Plans.

use super::boundary::{Versioned, elements, guard, non_null, read_versioned};
use super::dtype::{dtb_dtype, read_dtype};
use super::ggml::dtb_ggml_type;
use super::options::{dtb_convert_options, read_convert_options};
use super::scheme::{dtb_scheme, read_scheme};
use super::status::dtb_status;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::execute::Window;
use crate::ggml::GgmlType;
use crate::plan::{Plan, PlanOptions, Pointers};
use crate::quantize::Direction;
use crate::storage::try_box;
use std::ffi::c_void;
use std::mem::offset_of;
use std::{ptr, slice};

/// A way to store a matrix with a given number of columns, checked once. It holds no data and never changes, so many
/// threads may use it at once. Any window gets the bits that one call for the whole matrix would give it.
pub struct dtb_plan(Plan);

/// The choices for a plan. It copies what they point to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dtb_plan_options {
    /// sizeof(dtb_plan_options).
    pub struct_size: usize,
    /// As for a call on the whole matrix, or NULL for the defaults.
    pub convert: *const dtb_convert_options,
    /// The bytes from one row of codes or ggml blocks to the next, or 0 for no gaps.
    pub code_stride: usize,
    /// The bytes from one row of blocks' scales to the next, or 0 for no gaps.
    pub scale_stride: usize,
    /// The bytes from one row of blocks' zero points to the next, or 0 for no gaps.
    pub zero_point_stride: usize,
    /// NULL, or a weight for each column's squared error, finite and not negative. It needs a rule or a ggml type that
    /// searches.
    pub importance: *const f32,
    /// 1 if the caller promises the default floating-point controls in every call, so that they need not be read.
    pub assumes_default_fpu: u32,
    /// 0. A later release may give it a meaning.
    pub reserved: u32,
}

// SAFETY: it is made of integers and raw pointers, and starts with its size.
unsafe impl Versioned for dtb_plan_options {
    const FIRST_SIZE: usize = offset_of!(Self, reserved) + size_of::<u32>();
}

/// A rectangle of a matrix, in elements.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dtb_window {
    /// Its first row.
    pub row: usize,
    /// How many rows it has.
    pub rows: usize,
    /// Its first column.
    pub column: usize,
    /// How many columns it has.
    pub columns: usize,
}

/// The body that the three constructors share.
///
/// # Safety
/// As for [`dtb_plan_new_cast`].
unsafe fn new_plan(
    value_type: dtb_dtype,
    columns: usize,
    options: *const dtb_plan_options,
    out: *mut *mut dtb_plan,
    make: impl FnOnce(DType, &PlanOptions) -> Result<Plan>,
) -> Result<()> {
    // SAFETY: the caller's promise, and the checks.
    unsafe {
        non_null("out", out)?.write(ptr::null_mut());
        let given = read_versioned("options", options)?;
        ensure!(given.reserved == 0, InvalidArgument, "options->reserved is {}, but must be 0", given.reserved);
        let mut options = PlanOptions {
            convert: read_convert_options("options->convert", given.convert)?,
            code_stride: given.code_stride,
            scale_stride: given.scale_stride,
            zero_point_stride: given.zero_point_stride,
            importance: None,
            assumes_default_fpu: given.assumes_default_fpu != 0,
        };
        if !given.importance.is_null() {
            ensure!(given.importance.is_aligned(), InvalidArgument, "importance is not aligned as a float");
            elements("importance", given.importance, DType::F32, columns)?;
            options.importance = Some(slice::from_raw_parts(given.importance, columns));
        }
        let plan = make(read_dtype("value_type", value_type)?, &options)?;
        out.write(Box::into_raw(try_box(dtb_plan(plan))?));
    }
    Ok(())
}

/// Makes a plan that converts each value to one code, as dtb_convert() does, and back.
///
/// # Safety
/// `out` is writable, and any `options->importance` holds `columns` weights.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_plan_new_cast(
    value_type: dtb_dtype,
    code_type: dtb_dtype,
    columns: usize,
    options: *const dtb_plan_options,
    out: *mut *mut dtb_plan,
) -> dtb_status {
    let make = |value_type, options: &PlanOptions| {
        Plan::cast(value_type, read_dtype("code_type", code_type)?, columns, options)
    };
    // SAFETY: the caller's promise.
    guard("dtb_plan_new_cast", || unsafe { new_plan(value_type, columns, options, out, make) })
}

/// Makes a plan that does as dtb_quantize() and dtb_dequantize() do. The scheme's `block[1]` may not be 0, because a
/// plan does not know how many rows there are.
///
/// # Safety
/// As for dtb_plan_new_cast().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_plan_new_scaled(
    value_type: dtb_dtype,
    scheme: *const dtb_scheme,
    columns: usize,
    options: *const dtb_plan_options,
    out: *mut *mut dtb_plan,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_plan_new_scaled", || unsafe {
        new_plan(value_type, columns, options, out, |value_type, options| {
            Plan::scaled(value_type, &read_scheme(scheme)?, columns, options)
        })
    })
}

/// Makes a plan whose codes are ggml's blocks. `columns` is a whole number of them.
///
/// # Safety
/// As for dtb_plan_new_cast().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_plan_new_ggml(
    value_type: dtb_dtype,
    r#type: dtb_ggml_type,
    columns: usize,
    options: *const dtb_plan_options,
    out: *mut *mut dtb_plan,
) -> dtb_status {
    let make =
        |value_type, options: &PlanOptions| Plan::ggml(value_type, GgmlType::try_from(r#type)?, columns, options);
    // SAFETY: the caller's promise.
    guard("dtb_plan_new_ggml", || unsafe { new_plan(value_type, columns, options, out, make) })
}

/// Frees a plan.
///
/// # Safety
/// `plan` is NULL or a live handle, which no other thread is using.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_plan_free(plan: *mut dtb_plan) {
    if !plan.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(plan) });
    }
}

/// # Safety
/// As for [`dtb_plan_encode`].
#[inline(always)]
unsafe fn run(
    plan: *const dtb_plan,
    direction: Direction,
    pointers: Pointers,
    window: *const dtb_window,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        let plan = &non_null("plan", plan)?.as_ref().0;
        let dtb_window { row, rows, column, columns } = non_null("window", window)?.read_unaligned();
        plan.run(direction, pointers, Window { row, rows, column, columns })
    }
}

/// Stores a window, and finds its scales. It starts on a block and holds whole blocks, but for short ones at the
/// matrix's far edges. Nothing outside it is changed, not even bits that share its bytes. On one thread it allocates
/// nothing.
///
/// `values` points at the window's first element, with `value_stride` bytes from row to row, or 0 for no gaps.
/// `codes`, `scales` and `zero_points` point at the start of the whole matrix. A cast and ggml's blocks have only
/// `codes`, and `zero_points` is as for dtb_quantize().
///
/// # Safety
/// `plan` is a live handle, and each array holds the window. No two of them share an element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_plan_encode(
    plan: *const dtb_plan,
    values: *const c_void,
    value_stride: usize,
    codes: *mut c_void,
    scales: *mut c_void,
    zero_points: *mut c_void,
    window: *const dtb_window,
) -> dtb_status {
    let pointers =
        Pointers { values: values.cast(), value_stride, stored: [codes.cast(), scales.cast(), zero_points.cast()] };
    // SAFETY: the caller's promise.
    guard("dtb_plan_encode", || unsafe { run(plan, Direction::Find, pointers, window) })
}

/// Reads any window into `values`, even one that starts inside a byte or a block. On one thread it allocates nothing.
///
/// # Safety
/// As for dtb_plan_encode(), whose layout the arrays have.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_plan_decode(
    plan: *const dtb_plan,
    codes: *const c_void,
    scales: *const c_void,
    zero_points: *const c_void,
    values: *mut c_void,
    value_stride: usize,
    window: *const dtb_window,
) -> dtb_status {
    let pointers =
        Pointers { values: values.cast(), value_stride, stored: [codes.cast(), scales.cast(), zero_points.cast()] };
    // SAFETY: the caller's promise.
    guard("dtb_plan_decode", || unsafe { run(plan, Direction::Decode, pointers, window) })
}
