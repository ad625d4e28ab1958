//! Memory that the library allocates: from the heap, or as pages of its own.

use crate::environment;
use crate::error::{Result, error};
use memmap2::{MmapOptions, MmapRaw};
use std::alloc::{Layout, alloc, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A cache line, and the widest vector.
pub(super) const ALIGNMENT: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Up to this size malloc recycles freed blocks, which is quicker than faulting in new pages.
const LARGEST_RECYCLED: usize = 32 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Allocation {
    /// What `DTYPEBUF_ALLOC` names, or else whichever is quicker at the size.
    #[default]
    Default,
    Heap,
    Direct,
}

impl Allocation {
    fn is_direct(self, len: usize, zeroed: bool) -> bool {
        match if self == Self::Default { Self::from_environment() } else { self } {
            Self::Heap => false,
            Self::Direct => true,
            // A recycled block must be zeroed at once; new pages are zeroed as they are touched.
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
    _source: Source,
}

enum Source {
    Heap { _block: HeapBlock },
    Pages { _map: MmapRaw },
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
        let memory = if allocation.is_direct(len, zeroed) { Self::pages(len) } else { Self::heap(len, zeroed) };
        let memory = memory.ok_or_else(move || error!(OutOfMemory, "cannot allocate {len} bytes"))?;
        if len >= HUGE_PAGE {
            advise_huge_pages(memory.data, len);
        }
        Ok(memory)
    }

    /// Aligns by hand, because the aligned allocators are slower and cannot zero lazily.
    #[inline]
    fn heap(len: usize, zeroed: bool) -> Option<Self> {
        let layout = Layout::array::<u8>(len.checked_add(ALIGNMENT)?).ok()?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { if zeroed { alloc_zeroed(layout) } else { alloc(layout) } })?;
        // SAFETY: the block has that much slack.
        let data = unsafe { start.add(padding(start, ALIGNMENT)) };
        Some(Self { data, _source: Source::Heap { _block: HeapBlock(start, layout) } })
    }

    fn pages(len: usize) -> Option<Self> {
        let alignment = if len >= HUGE_PAGE { HUGE_PAGE } else { 1 };
        // memmap2 would allocate a message to refuse more than this.
        let padded = len.checked_add(alignment - 1).filter(|&padded| padded <= isize::MAX as usize)?;
        let map = MmapRaw::from(MmapOptions::new().len(padded).map_anon().ok()?);
        let start = NonNull::new(map.as_mut_ptr())?;
        // SAFETY: the mapping has that much slack, which is never touched and so costs nothing.
        let data = unsafe { start.add(padding(start, alignment)) };
        Some(Self { data, _source: Source::Pages { _map: map } })
    }

    pub fn data(&self) -> NonNull<u8> {
        self.data
    }
}

fn padding(pointer: NonNull<u8>, alignment: usize) -> usize {
    pointer.addr().get().wrapping_neg() % alignment
}

/// One fault then serves 2 MiB instead of 4 KiB, which more than halves the cost of first touching the memory.
#[cfg(target_os = "linux")]
fn advise_huge_pages(data: NonNull<u8>, len: usize) {
    let skipped = padding(data, HUGE_PAGE);
    let whole = (len - skipped) / HUGE_PAGE * HUGE_PAGE;
    // SAFETY: the range lies within our memory, and the advice changes no contents. A refusal costs only speed.
    unsafe { libc::madvise(data.as_ptr().wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: NonNull<u8>, _: usize) {}
