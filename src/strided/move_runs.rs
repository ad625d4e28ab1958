//! Copying and filling runs of one length at many places. No byte between the runs is read or written.

use super::grid::{BATCH, Grid, Pointers};
use crate::cpu::memory::{LINE, PREFETCH_DISTANCE, prefetch};
use crate::cpu::{Kernel, Loop, PORTABLE, Signature, Vectors, inlined};
use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{u64x2, u64x4};

/// From this many bytes, a run repays a call to the C library, or the aligning of its stores.
const LONG: usize = 512;

impl Grid {
    /// Copies `len` bytes at each place.
    ///
    /// # Safety
    /// Those bytes are readable in the source and writable in the destination, and the two are apart.
    pub unsafe fn copy(self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match (len, self.columns.1) {
                (1 | 2 | 4 | 8, [0, _]) => self.repeat(len, len),
                (2, [_, 2]) => self.gather_halves(),
                (LONG.., _) => self.for_each::<1>(|at, _| at.dst.copy_from_nonoverlapping(at.src, len)),
                (..=LINE, _) => write_runs(self, len, Copied),
                _ => LineMoves { grid: self, len, repeated_size: None }.run(),
            }
        }
    }

    /// Joins 16-bit elements into one store, since a CPU can load twice as often as it can store.
    #[inline(never)]
    unsafe fn gather_halves(self) {
        let lane = |at: usize| if cfg!(target_endian = "little") { at } else { BATCH - 1 - at };
        Self { columns: (self.columns.0, [self.columns.1[0], 2]), ..self }.for_each::<BATCH>(
            #[inline(always)]
            // SAFETY: as for `copy`, with rows that have no gaps in the destination.
            |Pointers { src, dst }, count| unsafe {
                prefetch(src.wrapping_offset(self.ahead[0]), 1);
                let element =
                    |at: usize| u64::from(src.offset(at as isize * self.columns.1[0]).cast::<u16>().read_unaligned());
                let word = (0..count).fold(0, |word, at| word | element(at) << (16 * lane(at)));
                dst.copy_from_nonoverlapping(word.to_ne_bytes().as_ptr(), 2 * count);
            },
        );
    }

    /// Fills `len` bytes at each place with its source's one element, of `size` bytes.
    ///
    /// # Safety
    /// As for [`Self::copy`]. `size` is 1, 2, 4 or 8, and divides `len`.
    pub unsafe fn repeat(self, size: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if len > LINE {
                LineMoves { grid: self, len, repeated_size: Some(size) }.run();
            } else if self.columns.1[0] == 0 {
                for first in (0..self.rows.0).map(|row| self.first.moved(row, self.rows.1)) {
                    Self { first, rows: (1, [0; 2]), ..self }.fill(len, load_repeated(first.src, size));
                }
            } else {
                write_runs(self, len, |src| Repeated(load_repeated(src, size)));
            }
        }
    }

    #[inline(never)]
    unsafe fn fill(self, len: usize, word: u64) {
        // SAFETY: as for `repeat`.
        unsafe {
            write_runs(Self { columns: (self.columns.0, [0, self.columns.1[1]]), ..self }, len, |_| Repeated(word))
        }
    }
}

/// Copies `len` bytes from each of the `sources` to consecutive places from `dst`.
///
/// # Safety
/// As for [`Grid::copy`].
pub(super) unsafe fn copy_listed(sources: &[*const u8], dst: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if len <= LINE {
            return write_runs(Listed { sources, dst, len }, len, Copied);
        }
        Listed { sources, dst, len }.visit::<1>(|at| at.dst.copy_from_nonoverlapping(at.src, len));
    }
}

/// Fills `len` bytes from `word`, which [repeats](repeated) an element of `size` bytes.
///
/// # Safety
/// The bytes are writable, and `size` divides `len`.
pub(super) unsafe fn fill_run(dst: *mut u8, len: usize, size: usize, word: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        if len <= LINE {
            return write_runs(Listed { sources: &[dst], dst, len }, len, |_| Repeated(word));
        }
        if word == word.rotate_left(8) {
            return dst.write_bytes(word as u8, len);
        }
        let (first, once) = (Pointers { src: (&raw const word).cast(), dst }, (1, [0; 2]));
        LineMoves { grid: Grid { first, rows: once, columns: once, ahead: [0; 2] }, len, repeated_size: Some(size) }
            .run();
    }
}

/// A copy or a fill of more than a cache line at each place, with the CPU's wider vectors. They have 32 bytes, because
/// those of 64 would slow some CPUs' clocks.
struct LineMoves {
    grid: Grid,
    len: usize,
    /// For a fill, the size of the source's element.
    repeated_size: Option<usize>,
}

impl Signature for LineMoves {
    type Dst = ();
    type Params<'a> = Self;
    type Output = ();
}

impl LineMoves {
    /// # Safety
    /// As for [`Grid::copy`] or [`Grid::repeat`], and `len` is at least a cache line.
    unsafe fn run(self) {
        Kernel::<Self>::vector::<Self>().run(&[], &mut (), &self, 0);
    }
}

// SAFETY: it is given no room.
unsafe impl<C: Vectors> Loop<C, Self> for LineMoves {
    #[inline(always)]
    fn run(cpu: C, _: &[u8], (): &mut (), &Self { grid, len, repeated_size }: &Self, _: u64) {
        // SAFETY: the promise made to `LineMoves::run`. Each store starts at an element, and ends within its run.
        unsafe {
            let Some(size) = repeated_size else {
                return grid.for_each::<1>(inlined!(|first: Pointers, _| {
                    for_each_line(
                        0,
                        len,
                        inlined!(|start| {
                            let at = first.moved(start, [1; 2]);
                            at.moved(1, grid.ahead).prefetch();
                            write_line(at.dst, |half| at.src.add(half).cast::<[u64; 4]>().read_unaligned());
                        }),
                    );
                }));
            };
            let fill = inlined!(|dst: *mut u8, word, first, ahead| {
                let half = u64x4::splat(cpu, word).to_array();
                for_each_line(
                    first,
                    len,
                    inlined!(|start| {
                        prefetch(dst.add(start).wrapping_offset(ahead), 1);
                        write_line(dst.add(start), |_| half);
                    }),
                );
            });
            if len < LONG && grid.columns.1[0] == 0 && (grid.rows.0 == 1 || grid.rows.1[0] == 0) {
                let word = load_repeated(grid.first.src, size);
                return grid.for_each::<1>(inlined!(|at: Pointers, _| fill(at.dst, word, 0, grid.ahead[1])));
            }
            grid.for_each::<1>(inlined!(|Pointers { src, dst }, _| match load_repeated(src, size) {
                word if len < LONG => fill(dst, word, 0, grid.ahead[1]),
                word if word == word.rotate_left(8) => dst.write_bytes(word as u8, len),
                word => {
                    // The first store overlaps the others, which can then be aligned.
                    write_line(dst, |_| [word; 4]);
                    fill(dst, word, (dst.addr().wrapping_neg() % LINE) & !(size - 1), PREFETCH_DISTANCE as isize);
                }
            }));
        }
    }
}

/// Gives the start of each cache line's worth of the bytes from `first` to `len`. The last overlaps the one before it.
#[inline(always)]
fn for_each_line(mut first: usize, len: usize, visit: impl Fn(usize)) {
    while first + LINE < len {
        visit(first);
        first += LINE;
    }
    visit(len - LINE);
}

/// # Safety
/// A cache line's worth of bytes is writable at `dst`.
#[inline(always)]
unsafe fn write_line(dst: *mut u8, half_at: impl Fn(usize) -> [u64; 4]) {
    for at in [0, LINE / 2] {
        // SAFETY: the caller's promise.
        unsafe { dst.add(at).cast::<[u64; 4]>().write_unaligned(half_at(at)) };
    }
}

trait Places: Copy {
    /// Visits each place, `N` to a turn of the loop.
    fn visit<const N: usize>(self, visit: impl Fn(Pointers));
}

impl Places for Grid {
    #[inline(always)]
    fn visit<const N: usize>(self, visit: impl Fn(Pointers)) {
        self.for_each::<N>(
            #[inline(always)]
            |first, count| {
                first.moved(1, self.ahead).prefetch();
                (0..count).for_each(|at| visit(first.moved(at, self.columns.1)));
            },
        );
    }
}

/// Sources anywhere, with destinations that follow one another.
#[derive(Clone, Copy)]
struct Listed<'a> {
    sources: &'a [*const u8],
    dst: *mut u8,
    len: usize,
}

impl Places for Listed<'_> {
    #[inline(always)]
    fn visit<const N: usize>(self, visit: impl Fn(Pointers)) {
        for (number, &src) in self.sources.iter().enumerate() {
            visit(Pointers { src, dst: self.dst.wrapping_add(number * self.len) });
        }
    }
}

/// The width of the stores is chosen once, outside the loops. A run's last store may overlap the one before.
///
/// # Safety
/// At each place, `len` bytes are writable and the run has as many. `len` is at most a cache line.
#[inline(always)]
unsafe fn write_runs<R: RunBytes>(places: impl Places, len: usize, run_at: impl Fn(*const u8) -> R) {
    macro_rules! stores {
        ($word:ty, $starts:expr, $batch:expr) => {
            places.visit::<$batch>(
                #[inline(always)]
                |Pointers { src, dst }| {
                    let run = run_at(src);
                    for at in $starts {
                        // SAFETY: the caller's promise, and the word ends within the run.
                        unsafe { dst.add(at).cast::<$word>().write_unaligned(run.word(at)) };
                    }
                },
            )
        };
    }
    match len {
        0 => {}
        1 => stores!(u8, [0], BATCH),
        2 => stores!(u16, [0], BATCH),
        3 => stores!(u16, [0, 1], BATCH),
        4 => stores!(u32, [0], BATCH),
        5..8 => stores!(u32, [0, len - 4], BATCH),
        8 => stores!(u64, [0], BATCH),
        9..16 => stores!(u64, [0, len - 8], 1),
        16..=32 => stores!([u64; 2], [0, len - 16], 1),
        _ => stores!([u64; 2], [0, 16, len - 32, len - 16], 1),
    }
}

/// The bytes that belong in one run of a destination.
trait RunBytes {
    /// # Safety
    /// The word starts at an element and ends within the run. It has at most 16 bytes.
    unsafe fn word<W: Pod>(&self, at: usize) -> W;
}

struct Copied(*const u8);

impl RunBytes for Copied {
    #[inline(always)]
    unsafe fn word<W: Pod>(&self, at: usize) -> W {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(at).cast::<W>().read_unaligned() }
    }
}

struct Repeated(u64);

impl RunBytes for Repeated {
    #[inline(always)]
    unsafe fn word<W: Pod>(&self, _: usize) -> W {
        let vector = u64x2::splat(PORTABLE, self.0).to_array();
        // SAFETY: the caller's promise.
        unsafe { (&raw const vector).cast::<W>().read_unaligned() }
    }
}

/// A word that is full of copies of the code of an element of `size` bytes, which is 1, 2, 4 or 8.
#[inline(always)]
pub(super) fn repeated(code: u64, size: usize) -> u64 {
    code * match size {
        1 => 0x0101_0101_0101_0101,
        2 => 0x0001_0001_0001_0001,
        4 => 0x0000_0001_0000_0001,
        _ => 1,
    }
}

/// As [`repeated`], for an element in memory.
///
/// # Safety
/// `element` is readable for `size` bytes.
#[inline(always)]
unsafe fn load_repeated(element: *const u8, size: usize) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => repeated(element.read().into(), 1),
            2 => repeated(element.cast::<u16>().read_unaligned().into(), 2),
            4 => repeated(element.cast::<u32>().read_unaligned().into(), 4),
            _ => element.cast::<u64>().read_unaligned(),
        }
    }
}
