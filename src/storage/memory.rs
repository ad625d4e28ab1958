//! Memory that the library allocates: from the heap, or as pages of its own.

use super::pages::{HUGE_PAGE, HugePagePermit, Pages, padding};
use crate::environment;
use crate::error::{Result, error};
use std::alloc::{Layout, alloc, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A cache line, and the widest vector.
pub(super) const ALIGNMENT: usize = 64;
/// Up to this size malloc recycles freed memory, which is quicker than faulting in new pages.
const LARGEST_RECYCLED: usize = 32 << 20;

/// Where the library gets memory. It is aligned to 64 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Allocation {
    /// What the environment variable `DTYPEBUF_ALLOC` names, or else whichever is quicker at the size.
    #[default]
    Default,
    /// The global allocator.
    Heap,
    /// Pages of its own, which go back to the system when it is freed.
    Direct,
}

impl Allocation {
    fn is_direct(self, len: usize, zeroed: bool) -> bool {
        match if self == Self::Default { Self::from_environment() } else { self } {
            Self::Heap => false,
            Self::Direct => true,
            // Recycled memory must be zeroed at once; new pages are zeroed as they are touched.
            Self::Default => len >= if zeroed { HUGE_PAGE } else { LARGEST_RECYCLED },
        }
    }

    fn from_environment() -> Self {
        const MODES: [Allocation; 3] = [Allocation::Heap, Allocation::Direct, Allocation::Default];
        static CHOSEN: AtomicUsize = AtomicUsize::new(usize::MAX);
        MODES.get(CHOSEN.load(Relaxed)).copied().unwrap_or_else(|| {
            let chosen = environment::choice(c"DTYPEBUF_ALLOC", [c"heap", c"direct"]).unwrap_or(MODES.len() - 1);
            CHOSEN.store(chosen, Relaxed);
            MODES[chosen]
        })
    }
}

/// Bytes aligned to [`ALIGNMENT`], freed on drop.
pub(super) struct Memory {
    data: NonNull<u8>,
    _owner: Owner,
    _permit: Option<HugePagePermit>,
}

enum Owner {
    Heap { _block: HeapBlock },
    Pages { _pages: Pages },
}

struct HeapBlock(NonNull<u8>, Layout);

impl Drop for HeapBlock {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.0.as_ptr(), self.1) }
    }
}

impl Memory {
    #[inline]
    pub fn new(len: usize, allocation: Allocation, zeroed: bool) -> Result<Self> {
        let permit = HugePagePermit::for_len(len);
        let memory = if allocation.is_direct(len, zeroed) {
            Self::pages(len, if permit.is_some() { HUGE_PAGE } else { 1 })
        } else {
            Self::heap(len, zeroed)
        };
        let (data, owner) = memory.ok_or_else(move || error!(OutOfMemory, "cannot allocate {len} bytes"))?;
        if let Some(permit) = &permit {
            permit.advise(data, len);
        }
        Ok(Self { data, _owner: owner, _permit: permit })
    }

    /// Aligns by hand, because the aligned allocators are slower and cannot zero lazily.
    #[inline]
    fn heap(len: usize, zeroed: bool) -> Option<(NonNull<u8>, Owner)> {
        let layout = Layout::array::<u8>(len.checked_add(ALIGNMENT)?).ok()?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { if zeroed { alloc_zeroed(layout) } else { alloc(layout) } })?;
        // SAFETY: the allocation has that much slack.
        let data = unsafe { start.add(padding(start, ALIGNMENT)) };
        Some((data, Owner::Heap { _block: HeapBlock(start, layout) }))
    }

    fn pages(len: usize, alignment: usize) -> Option<(NonNull<u8>, Owner)> {
        let pages = Pages::new(len.checked_add(alignment - 1)?)?;
        // SAFETY: the mapping has that much slack, which is never touched and so costs nothing.
        let data = unsafe { pages.start().add(padding(pages.start(), alignment)) };
        Some((data, Owner::Pages { _pages: pages }))
    }

    pub fn data(&self) -> NonNull<u8> {
        self.data
    }
}
