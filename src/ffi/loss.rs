//! The loss report.

use super::boundary::{Versioned, non_null, read_versioned, write_versioned};
use crate::error::Result;
use crate::loss::Loss;
use std::mem::offset_of;
use std::ptr::NonNull;

/// What conversions have lost. Zero it and set struct_size before the first call.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dtb_loss {
    /// sizeof(dtb_loss).
    pub struct_size: usize,
    /// The elements converted.
    pub count: u64,
    /// Results whose value differs from the source's. A NaN that stays a NaN does not count.
    pub inexact: u64,
    /// Finite sources that round to a value outside the target's range.
    pub overflowed: u64,
    /// Sources that were not zero and became zero.
    pub zeroed: u64,
    /// NaNs in the source.
    pub nans: u64,
    /// Infinities in the source.
    pub infinities: u64,
    /// The largest absolute error, where source and result are both finite.
    pub max_error: f64,
    /// The sum of the squared errors, where source and result are both finite.
    pub sum_squared_error: f64,
    /// The sum of the squared sources, where source and result are both finite.
    pub sum_squared_source: f64,
}

// SAFETY: it is made of numbers, and starts with its size.
unsafe impl Versioned for dtb_loss {
    const FIRST_SIZE: usize = offset_of!(Self, sum_squared_source) + size_of::<f64>();
}

/// Builds one of the two loss structs from the other.
macro_rules! copy_loss {
    ($from:expr => $to:ident { $($extra:tt)* }) => {
        copy_loss!($from => $to { $($extra)* } count, inexact, overflowed, zeroed, nans, infinities, max_error,
                   sum_squared_error, sum_squared_source)
    };
    ($from:expr => $to:ident { $($extra:tt)* } $($field:ident),+) => {
        $to { $($field: $from.$field,)+ $($extra)* }
    };
}

/// Lends the caller's report to `body`, and stores it again unless that fails.
///
/// # Safety
/// As for [`read_versioned`], and `loss` is writable.
pub(super) unsafe fn add_loss(loss: *mut dtb_loss, body: impl FnOnce(&mut Loss) -> Result<()>) -> Result<()> {
    non_null("loss", loss)?;
    // SAFETY: the caller's promise.
    unsafe { with_optional_loss(loss, |total| body(total.expect("it is not NULL"))) }
}

/// As [`add_loss`], for a report that may be NULL.
///
/// # Safety
/// As for [`add_loss`].
#[inline(always)]
pub(super) unsafe fn with_optional_loss(
    loss: *mut dtb_loss,
    body: impl FnOnce(Option<&mut Loss>) -> Result<()>,
) -> Result<()> {
    let mut report = None;
    if let Some(loss) = NonNull::new(loss) {
        // SAFETY: the caller's promise.
        let before = unsafe { read_versioned("loss", loss.as_ptr()) }?;
        report = Some((loss, before.struct_size, copy_loss!(before => Loss {})));
    }
    body(report.as_mut().map(|(_, _, total)| total))?;
    if let Some((loss, struct_size, total)) = &report {
        // SAFETY: as above.
        unsafe { write_versioned(*loss, &copy_loss!(total => dtb_loss { struct_size: *struct_size })) };
    }
    Ok(())
}
