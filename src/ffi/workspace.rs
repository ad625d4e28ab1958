//! Workspaces.

use super::allocation::{dtb_allocation, read_allocation};
use super::boundary::{Versioned, choose, guard, non_null, read_versioned, write_versioned};
use super::status::dtb_status;
use crate::storage::{WhenFull, Workspace, try_box};
use std::mem::offset_of;
use std::ptr;

/// An arena for short-lived buffers. Every call but dtb_workspace_free may run on many threads at once.
pub struct dtb_workspace(pub(super) Workspace);

/// What a workspace does with a buffer that does not fit: a DTB_FULL_* constant.
pub type dtb_when_full = u32;

/// When full: allocate the buffer outside the workspace.
pub const DTB_FULL_SPILL: dtb_when_full = 0;
/// When full: fail with DTB_ERROR_OUT_OF_MEMORY.
pub const DTB_FULL_FAIL: dtb_when_full = 1;
/// When full: spill, and at the next reset grow to what the cycle needed.
pub const DTB_FULL_GROW: dtb_when_full = 2;

/// The choices for a workspace.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dtb_workspace_options {
    /// sizeof(dtb_workspace_options).
    pub struct_size: usize,
    /// What to do with a buffer that does not fit.
    pub when_full: dtb_when_full,
    /// Where the workspace's own memory comes from.
    pub allocation: dtb_allocation,
}

/// The state of a workspace. Each buffer counts as its bytes rounded up to a multiple of 64.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dtb_workspace_stats {
    /// sizeof(dtb_workspace_stats); the caller sets it.
    pub struct_size: usize,
    /// The size of the workspace.
    pub byte_capacity: usize,
    /// Taken from the workspace since the last reset.
    pub byte_used: usize,
    /// Allocated outside it since the last reset.
    pub byte_spilled: usize,
    /// The most that any cycle has used and spilled together.
    pub byte_peak: usize,
    /// Its buffers that are alive, spilled ones too. A buffer and its views count as one.
    pub live_buffers: usize,
}

// SAFETY: it is made of integers, and starts with its size.
unsafe impl Versioned for dtb_workspace_options {
    const FIRST_SIZE: usize = offset_of!(Self, allocation) + size_of::<dtb_allocation>();
}
// SAFETY: as above.
unsafe impl Versioned for dtb_workspace_stats {
    const FIRST_SIZE: usize = offset_of!(Self, live_buffers) + size_of::<usize>();
}

/// Makes a workspace of `byte_count` bytes, rounded up to a multiple of 64.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_workspace_new(
    byte_count: usize,
    options: *const dtb_workspace_options,
    out: *mut *mut dtb_workspace,
) -> dtb_status {
    use WhenFull::*;
    // SAFETY: the caller's promise.
    guard("dtb_workspace_new", || unsafe {
        non_null("out", out)?.write(ptr::null_mut());
        let options = read_versioned("options", options)?;
        let policies = [(DTB_FULL_SPILL, Spill), (DTB_FULL_FAIL, Fail), (DTB_FULL_GROW, Grow)];
        let when_full = choose("when_full", options.when_full, &policies)?;
        let workspace = Workspace::with_options(byte_count, when_full, read_allocation(options.allocation)?)?;
        out.write(Box::into_raw(try_box(dtb_workspace(workspace))?));
        Ok(())
    })
}

/// Starts a new cycle, in which the whole workspace is free again. DTB_ERROR_BUSY while a buffer of its is alive.
/// If it cannot grow as DTB_FULL_GROW asks, that is DTB_ERROR_OUT_OF_MEMORY, and a second reset succeeds either way.
///
/// # Safety
/// `workspace` is a live handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_workspace_reset(workspace: *mut dtb_workspace) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_workspace_reset", || unsafe { non_null("workspace", workspace)?.as_ref() }.0.reset())
}

/// Fills in `stats`.
///
/// # Safety
/// `workspace` is a live handle, and `*stats` is zero but for its struct_size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_workspace_get_stats(
    workspace: *const dtb_workspace,
    stats: *mut dtb_workspace_stats,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_workspace_get_stats", || unsafe {
        let now = non_null("workspace", workspace)?.as_ref().0.stats();
        let filled = dtb_workspace_stats {
            byte_capacity: now.byte_capacity,
            byte_used: now.byte_used,
            byte_spilled: now.byte_spilled,
            byte_peak: now.byte_peak,
            live_buffers: now.live_buffers,
            ..read_versioned("stats", stats)?
        };
        write_versioned(non_null("stats", stats)?, &filled);
        Ok(())
    })
}

/// Frees a workspace. Its live buffers stay valid, and its memory goes with the last of them.
///
/// # Safety
/// `workspace` is NULL or a live handle, which no other thread is using.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_workspace_free(workspace: *mut dtb_workspace) {
    if !workspace.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(workspace) });
    }
}
