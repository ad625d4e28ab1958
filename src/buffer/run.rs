//! Filling and counting contiguous elements, at the speed of memory.

use crate::dtype::DType;
use crate::kernel;
use crate::kernel::memory::{LINE, prefetch_after};
use std::hint::black_box;

/// In bytes. A longer burst of prefetches stalls the CPU.
const PIECE: usize = 8 * LINE;

/// An element, repeated to fill a word.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    word: u64,
    size: usize,
}

impl Pattern {
    /// `element` has 1, 2, 4 or 8 bytes.
    #[inline]
    pub fn of(element: &[u8]) -> Self {
        let size = element.len();
        Self { word: u64::from_ne_bytes(std::array::from_fn(|at| element[at & (size - 1)])), size }
    }

    pub fn element(&self) -> *const u8 {
        (&raw const self.word).cast()
    }

    /// # Safety
    /// `run` is writable for `count` elements.
    #[inline]
    pub unsafe fn fill(self, run: *mut u8, count: usize) {
        let (len, words) = (count * self.size, [self.word; LINE / size_of::<u64>()]);
        // Hidden, so that it is copied in vectors and not stored word by word.
        let line = black_box(&words).as_ptr().cast::<u8>();
        // SAFETY: the caller's promise. Each store starts at an element, and ends within the run.
        unsafe {
            if len < LINE {
                return run.copy_from_nonoverlapping(line, len);
            }
            if len > LINE && self.word == self.word.rotate_left(8) {
                return run.write_bytes(self.word as u8, len);
            }
            // The first and the last store overlap the others, which can then be aligned.
            let store = move |at: usize| run.add(at).copy_from_nonoverlapping(line, LINE);
            let head = (run.addr().wrapping_neg() % LINE) & !(self.size - 1);
            store(0);
            for_each_piece(len - head, move |start, len| {
                for at in (0..len / LINE).map(|line| head + start + line * LINE) {
                    prefetch_after(run.add(at), LINE);
                    store(at);
                }
            });
            store(len - LINE);
        }
    }
}

pub(super) fn count_nonzero(dtype: DType, run: &[u8]) -> usize {
    let mut count = 0;
    for_each_piece(run.len(), |start, len| {
        prefetch_after(run[start..].as_ptr(), len.min(PIECE));
        count += kernel::count_nonzero(dtype, &run[start..][..len]);
    });
    count
}

#[inline(always)]
fn for_each_piece(len: usize, mut visit: impl FnMut(usize, usize)) {
    visit(0, len);
}
