//! Copying and filling runs of more than a cache line, with a path's wider moves.

use super::places::Grid;
use crate::cpu::Cpu;
use crate::cpu::memory::{LINE, prefetch_after};
use crate::cpu::register::HalfLine;
use crate::cpu::{Kernel, Loop, Signature};
use bytemuck::must_cast;

/// Copies `len` bytes at each place.
///
/// # Safety
/// As for [`Grid::copy`], and `len` is at least a line.
pub(super) unsafe fn copy(grid: Grid, len: usize) {
    Lines.select().run(&[], &mut (), &Work::Copy { grid, len }, 0);
}

/// # Safety
/// As for [`super::fill_run`], and `len` is at least a line.
pub(super) unsafe fn fill(dst: *mut u8, len: usize, size: usize, word: u64) {
    Lines.select().run(&[], &mut (), &Work::Fill { dst, len, size, word }, 0);
}

/// Only the functions above make one, so its memory is valid.
enum Work {
    Copy { grid: Grid, len: usize },
    Fill { dst: *mut u8, len: usize, size: usize, word: u64 },
}

struct Lines;

impl Signature for Lines {
    type Dst = ();
    type Params<'a> = Work;
    type Output = ();
}

impl Lines {
    #[inline]
    fn select(self) -> Kernel<Self> {
        Kernel::plain::<Self>()
    }
}

// SAFETY: it is given no room.
unsafe impl<C: Cpu> Loop<C, Self> for Lines {
    #[inline(always)]
    fn run(_: C, _: &[u8], (): &mut (), work: &Work, _: u64) {
        // SAFETY: the work's memory is valid. Each store starts at an element, and ends within its run.
        unsafe {
            match *work {
                Work::Copy { grid, len } => grid.for_each::<1>(
                    #[inline(always)]
                    |first, _| {
                        for line in 0..len.div_ceil(LINE) {
                            let at = first.moved((line * LINE).min(len - LINE), [1; 2]);
                            at.moved(1, grid.ahead).prefetch();
                            write_line(at.dst, |half| at.src.add(half).cast::<HalfLine>().read_unaligned());
                        }
                    },
                ),
                Work::Fill { dst, len, size, word } => {
                    let half: HalfLine = must_cast([word; LINE / 16]);
                    let store = |at: usize| write_line(dst.add(at), |_| half);
                    // The first and the last store overlap the others, which can then be aligned.
                    let head = (dst.addr().wrapping_neg() % LINE) & !(size - 1);
                    store(0);
                    for at in (0..(len - head) / LINE).map(|line| head + line * LINE) {
                        prefetch_after(dst.add(at), LINE);
                        store(at);
                    }
                    store(len - LINE);
                }
            }
        }
    }
}

/// In halves, because moves of whole lines would slow some CPUs' clocks.
#[inline(always)]
unsafe fn write_line(dst: *mut u8, half_at: impl Fn(usize) -> HalfLine) {
    for at in [0, LINE / 2] {
        // SAFETY: the callers stay within their runs.
        unsafe { dst.add(at).cast::<HalfLine>().write_unaligned(half_at(at)) };
    }
}
