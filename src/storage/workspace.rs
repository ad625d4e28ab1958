//! Workspaces, and the choice of where new storage comes from.

use super::Record;
use super::arena::{Arena, WhenFull, WorkspaceStats};
use super::memory::Allocation;
use crate::error::Result;
use std::fmt;

/// An arena for short-lived buffers. It hands out consecutive pieces of its memory, and [`reset`](Self::reset) takes
/// them all back. Many threads may use it at once, and its buffers may outlive it.
///
/// ```
/// use dtypebuf::{Buffer, DType, Workspace};
///
/// let workspace = Workspace::new(1 << 20)?;
/// for _token in 0..3 {
///     let scores = Buffer::zeros_in(DType::F32, &[16, 64], &workspace)?;
///     assert_eq!(workspace.stats().byte_used, 4096);
///     drop(scores);
///     workspace.reset()?;
/// }
/// # Ok::<(), dtypebuf::Error>(())
/// ```
pub struct Workspace(pub(super) Arena<Record>);

// SAFETY: all of the arena's state is behind its lock, and none of it belongs to a thread.
unsafe impl Send for Workspace {}
// SAFETY: as above.
unsafe impl Sync for Workspace {}

impl Workspace {
    /// A workspace of `byte_count` bytes, rounded up to a multiple of 64, that spills when it is full.
    pub fn new(byte_count: usize) -> Result<Self> {
        Self::with_options(byte_count, WhenFull::default(), Allocation::default())
    }

    /// As [`new`](Self::new), with the choice of what it does when full, and of where its own memory comes from.
    pub fn with_options(byte_count: usize, when_full: WhenFull, allocation: Allocation) -> Result<Self> {
        Arena::new(byte_count, when_full, allocation).map(Self)
    }

    /// Starts a new cycle, in which the whole workspace is free again.
    ///
    /// # Errors
    /// [`Busy`](crate::Error::Busy) while one of its buffers lives. [`OutOfMemory`](crate::Error::OutOfMemory) if it
    /// cannot grow as [`WhenFull::Grow`] asks; a second reset then succeeds either way.
    #[inline]
    pub fn reset(&self) -> Result<()> {
        self.0.reset()
    }

    /// Its size and its use.
    pub fn stats(&self) -> WorkspaceStats {
        self.0.stats()
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Workspace").field(&self.stats()).finish()
    }
}

/// Where a new buffer's memory comes from. An [`Allocation`] and a reference to a [`Workspace`] each convert to one.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Placement<'a> {
    /// The source of memory that no workspace provides.
    pub allocation: Allocation,
    /// The workspace to take the memory from.
    pub workspace: Option<&'a Workspace>,
}

impl From<Allocation> for Placement<'_> {
    fn from(allocation: Allocation) -> Self {
        Self { allocation, workspace: None }
    }
}

impl<'a> From<&'a Workspace> for Placement<'a> {
    fn from(workspace: &'a Workspace) -> Self {
        Self { allocation: Allocation::Default, workspace: Some(workspace) }
    }
}
