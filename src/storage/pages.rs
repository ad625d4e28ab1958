//! Anonymous pages and huge pages, within the system's limit on mappings.
//!
//! Linux allows a process 65,530 mappings by default. Neighbours with the same settings merge and count as one, so
//! plain pages are cheap, and whatever splits a mapping is not.

use memmap2::{MmapOptions, MmapRaw};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Zeroed pages, which go back to the system on drop.
pub(super) struct Pages(ManuallyDrop<MmapRaw>);

impl Pages {
    pub fn new(len: usize) -> Option<Self> {
        // memmap2 would allocate a message to refuse more than this.
        let len = (len <= isize::MAX as usize).then_some(len.max(1))?;
        Some(Self(ManuallyDrop::new(MmapOptions::new().len(len).map_anon().ok()?.into())))
    }

    pub fn start(&self) -> NonNull<u8> {
        NonNull::new(self.0.as_mut_ptr()).expect("no mapping is at address 0")
    }
}

impl Drop for Pages {
    /// Unmapping the middle of a merged mapping makes two, so it fails at the limit. The memory can still be returned,
    /// though its addresses stay taken.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    fn drop(&mut self) {
        let (start, len) = (self.0.as_mut_ptr().cast(), self.0.len());
        // SAFETY: the pages are ours, and are not used again.
        unsafe {
            if libc::munmap(start, len) != 0 {
                libc::madvise(start, len, libc::MADV_DONTNEED);
            }
        }
    }

    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    fn drop(&mut self) {
        // SAFETY: the mapping is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) }
    }
}

/// The right of one allocation to ask for huge pages. Asking splits its mapping in up to three, so permits are few.
pub(super) struct HugePagePermit(());

static PERMITS_LEFT: AtomicUsize = AtomicUsize::new(if cfg!(target_os = "linux") { 8192 } else { 0 });

impl HugePagePermit {
    /// `None` if `len` bytes hold no huge page, or if no permit is left.
    #[inline]
    pub fn for_len(len: usize) -> Option<Self> {
        let take = || PERMITS_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        (len >= HUGE_PAGE && take()).then(|| Self(()))
    }

    /// One fault then serves 2 MiB instead of 4 KiB, which more than halves the cost of first touching the memory.
    #[cfg(target_os = "linux")]
    pub fn advise(&self, data: NonNull<u8>, len: usize) {
        let skipped = padding(data, HUGE_PAGE);
        let whole = (len - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the advice changes no contents. A refusal costs only speed.
        unsafe { libc::madvise(data.as_ptr().wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }

    #[cfg(not(target_os = "linux"))]
    pub fn advise(&self, _: NonNull<u8>, _: usize) {}
}

impl Drop for HugePagePermit {
    fn drop(&mut self) {
        PERMITS_LEFT.fetch_add(1, Relaxed);
    }
}

/// The bytes from `pointer` to the next multiple of `alignment`.
pub(super) fn padding(pointer: NonNull<u8>, alignment: usize) -> usize {
    pointer.addr().get().wrapping_neg() % alignment
}
