//! Reference-counted bytes: from the heap, pages, a workspace, a file or the caller. Every allocation can fail.

mod arena;
mod boxed;
mod file;
mod lock;
mod memory;
mod pages;
mod workspace;

pub use arena::{WhenFull, WorkspaceStats};
pub(crate) use boxed::{try_box, try_box_uninit};
pub use file::MapMode;
pub use memory::Allocation;
pub use workspace::{Placement, Workspace};

use crate::cancellation;
use crate::error::{Result, error};
use arena::{Debt, Loan};
use file::Mapping;
use memory::Memory;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// A function that frees foreign memory, and its argument.
pub(crate) type Release = (unsafe extern "C" fn(*mut c_void), *mut c_void);

/// A counted reference to bytes. It hands out only a raw pointer: its users order their reads and writes.
pub(crate) struct Storage(Option<NonNull<Record>>);

struct Record {
    references: AtomicUsize,
    data: NonNull<u8>,
    len: usize,
    owner: Owner,
    debt: Option<Debt<Record>>,
}

enum Owner {
    /// Without memory of its own, it lies in a workspace.
    Library {
        _memory: Option<Memory>,
        allocation: Allocation,
    },
    File(Mapping),
    Foreign(Option<Release>),
}

impl Storage {
    /// No bytes, for a buffer whose elements something else keeps alive.
    pub const NONE: Self = Self(None);

    /// `len` bytes, at most `isize::MAX`, aligned to 64.
    #[inline]
    pub fn allocate(len: usize, Placement { allocation, workspace }: Placement, zeroed: bool) -> Result<Self> {
        let (record, data, memory, debt) = if let Some(workspace) = workspace {
            let Loan { data, spill, record, debt } = workspace.0.lend(len, allocation, zeroed)?;
            (record, data, spill, Some(debt))
        } else {
            let memory = Memory::new(len, allocation, zeroed)?;
            (try_box_uninit()?, memory.data(), Some(memory), None)
        };
        Ok(Self::new(record, data, len, Owner::Library { _memory: memory, allocation }, debt))
    }

    pub fn map_file(path: &CStr, byte_offset: u64, len: usize, mode: MapMode) -> Result<Self> {
        let map = cancellation::postponed(|| file::map(path, byte_offset, len, mode))?;
        let data = NonNull::new(map.bytes.as_mut_ptr()).unwrap_or(NonNull::dangling());
        Ok(Self::new(try_box_uninit()?, data, len, Owner::File(map), None))
    }

    /// A failure does not call `release`.
    ///
    /// # Safety
    /// The bytes stay valid until `release` is called, which may happen on any thread.
    pub unsafe fn foreign(data: NonNull<u8>, len: usize, release: Option<Release>) -> Result<Self> {
        Ok(Self::new(try_box_uninit()?, data, len, Owner::Foreign(release), None))
    }

    #[inline]
    fn new(
        room: Box<MaybeUninit<Record>>,
        data: NonNull<u8>,
        len: usize,
        owner: Owner,
        debt: Option<Debt<Record>>,
    ) -> Self {
        let record = Box::write(room, Record { references: AtomicUsize::new(1), data, len, owner, debt });
        Self(Some(Box::leak(record).into()))
    }

    fn record(&self) -> Option<&Record> {
        // SAFETY: our reference keeps it alive.
        self.0.map(|record| unsafe { record.as_ref() })
    }

    pub fn data(&self) -> *mut u8 {
        self.record().map_or(NonNull::dangling(), |record| record.data).as_ptr()
    }

    pub fn len(&self) -> usize {
        self.record().map_or(0, |record| record.len)
    }

    /// How the library allocated the bytes; `None` if they are a file's or the caller's.
    pub fn allocation(&self) -> Option<Allocation> {
        match self.record()?.owner {
            Owner::Library { allocation, .. } => Some(allocation),
            _ => None,
        }
    }

    /// Whether this is the only reference. It stays so while the borrow lasts.
    pub fn is_unique(&mut self) -> bool {
        self.record().is_some_and(|record| record.references.load(Acquire) == 1)
    }

    fn mapping(&self) -> Option<&Mapping> {
        if let Owner::File(mapping) = &self.record()?.owner { Some(mapping) } else { None }
    }

    /// If `other` is another, shared mapping of our file: what to add to one of our addresses to get the address of the
    /// same byte of the file in `other`. That address may lie outside `other`.
    pub fn distance_to_alias(&self, other: &Self) -> Option<i128> {
        let (ours, theirs) = (self.mapping()?, other.mapping()?);
        let origin = |mapping: &Mapping| mapping.bytes.as_ptr().addr() as i128 - i128::from(mapping.byte_offset);
        let is_alias = self.0 != other.0 && ours.file == theirs.file && theirs.mode == MapMode::Shared;
        is_alias.then(|| origin(theirs) - origin(ours))
    }

    /// Writes a shared mapping to its file, and waits for that.
    pub fn flush(&self) -> Result<()> {
        match self.mapping() {
            Some(Mapping { bytes, mode: MapMode::Shared, .. }) => cancellation::postponed(|| file::flush(bytes)),
            _ => Err(error!(InvalidArgument, "buffer is not a shared mapping of a file")),
        }
    }
}

impl Clone for Storage {
    fn clone(&self) -> Self {
        let Some(Record { references, .. }) = self.record() else { return Self::NONE };
        // Only leaked references can count this high. Like `Arc`, stop before the count wraps and frees live memory.
        if references.fetch_add(1, Relaxed) > isize::MAX as usize {
            references.fetch_sub(1, Relaxed);
            panic!("too many references to one storage");
        }
        Self(self.0)
    }
}

impl Drop for Storage {
    #[inline]
    fn drop(&mut self) {
        let Some(record) = self.0 else { return };
        // SAFETY: our reference keeps it alive.
        if !self.is_unique() && unsafe { record.as_ref() }.references.fetch_sub(1, AcqRel) > 1 {
            return;
        }
        // SAFETY: ours was the last reference to the box that `new` leaked.
        let (Record { owner, debt, .. }, room) = unsafe { (record.read(), Box::from_raw(record.as_ptr().cast())) };
        if let Owner::Foreign(Some((release, context))) = owner {
            // SAFETY: the promise made to `foreign`.
            cancellation::postponed(|| unsafe { release(context) });
        }
        if let Some(debt) = debt {
            debt.repay(room);
        }
    }
}
