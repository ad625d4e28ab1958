//! Copying, repeating and counting at many places. No byte between the places is read or written.

use super::lines;
use super::places::{Grid, Pair};
use crate::convert::plain::IsNonzero;
use crate::cpu::memory::{LINE, prefetch};
use crate::cpu::register::Vector;
use crate::dtype::DType;
use crate::scalar::Word;
use crate::scalar::with::with;
use bytemuck::{Pod, must_cast};
use std::hint::black_box;

/// From this many bytes, the C library's routines repay their call.
const LONG: usize = 512;
/// The places that one turn of a loop takes, where each is a single load and store.
const BATCH: usize = 4;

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
                _ => lines::copy(self, len),
            }
        }
    }

    /// Joins 16-bit elements into one store, since a CPU can load twice as often as it can store.
    #[inline(never)]
    unsafe fn gather_halves(self) {
        let offsets = self.hidden_offsets();
        let lane = |at: usize| if cfg!(target_endian = "little") { at } else { BATCH - 1 - at };
        Self { columns: (self.columns.0, [self.columns.1[0], 2]), ..self }.for_each::<BATCH>(
            #[inline(always)]
            // SAFETY: as for `copy`, with rows that have no gaps in the destination.
            |Pair { src, dst }, count| unsafe {
                prefetch(src.wrapping_offset(self.ahead[0]), 1);
                let element = |at: usize| u64::from(src.offset(offsets[at]).cast::<u16>().read_unaligned());
                let word = (0..count).fold(0, |word, at| word | element(at) << (16 * lane(at)));
                dst.copy_from_nonoverlapping(word.to_ne_bytes().as_ptr(), 2 * count);
            },
        );
    }

    /// A batch's offsets in the source. They are hidden from the compiler, which would chain one addition on another.
    #[inline(always)]
    fn hidden_offsets(self) -> [isize; BATCH] {
        let [second, third, fourth] = black_box([1, 2, 3].map(|times| self.columns.1[0].wrapping_mul(times)));
        [0, second, third, fourth]
    }

    /// How many of the source's elements, one at each place, are not zero. NaN counts, and negative zero does not.
    ///
    /// # Safety
    /// The elements are readable. They have whole bytes, and their zero is code 0.
    pub unsafe fn count_nonzero(self, dtype: DType) -> usize {
        unsafe fn count<W: Word, const IGNORE_SIGN: bool>(grid: Grid) -> usize {
            let (offsets, mut total) = (grid.hidden_offsets(), 0);
            grid.for_each::<BATCH>(
                #[inline(always)]
                |Pair { src, .. }, count| {
                    prefetch(src.wrapping_offset(grid.ahead[0]), 1);
                    // SAFETY: the caller's promise.
                    let code = |at: usize| unsafe { src.offset(offsets[at]).cast::<W>().read_unaligned() };
                    (0..count).for_each(|at| total += usize::from(IsNonzero::<W, IGNORE_SIGN>::test(code(at))));
                },
            );
            total
        }
        // SAFETY: the caller's promise.
        let total = unsafe {
            match dtype.has_negative_zero() {
                true => with!(W = word(dtype), Some(count::<W, true>(self))),
                false => with!(W = word(dtype), Some(count::<W, false>(self))),
            }
        };
        total.unwrap_or(0)
    }

    /// Fills `len` bytes at each place with its source's one element, of `size` bytes.
    ///
    /// # Safety
    /// As for [`Self::copy`]. `size` is 1, 2, 4 or 8, and divides `len`.
    pub unsafe fn repeat(self, size: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if len > 2 * LINE {
                self.for_each::<1>(|at, _| fill_run(at.dst, len, size, repeated(at.src, size)));
            } else if self.columns.1[0] == 0 {
                for first in (0..self.rows.0).map(|row| self.first.moved(row, self.rows.1)) {
                    Self { first, rows: (1, [0; 2]), ..self }.fill(len, repeated(first.src, size));
                }
            } else {
                write_runs(self, len, |src| Repeated(repeated(src, size)));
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
pub(crate) unsafe fn copy_listed(sources: &[*const u8], dst: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { write_runs(Listed { sources, dst, len }, len, Copied) }
}

/// Fills `len` bytes from `word`, which [repeats](repeated) an element of `size` bytes.
///
/// # Safety
/// The bytes are writable, and `size` divides `len`.
pub(crate) unsafe fn fill_run(dst: *mut u8, len: usize, size: usize, word: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        if len <= LINE {
            return write_runs(Listed { sources: &[dst], dst, len }, len, |_| Repeated(word));
        }
        if word == word.rotate_left(8) {
            return dst.write_bytes(word as u8, len);
        }
        lines::fill(dst, len, size, word);
    }
}

trait Places: Copy {
    /// Visits each place, `N` to a turn of the loop.
    fn visit<const N: usize>(self, visit: impl Fn(Pair));
}

impl Places for Grid {
    #[inline(always)]
    fn visit<const N: usize>(self, visit: impl Fn(Pair)) {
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
    fn visit<const N: usize>(self, visit: impl Fn(Pair)) {
        for (number, &src) in self.sources.iter().enumerate() {
            visit(Pair { src, dst: self.dst.wrapping_add(number * self.len) });
        }
    }
}

/// The width of the stores is chosen once, outside the loops. A run's last store may overlap the one before.
///
/// # Safety
/// At each place, `len` bytes are writable and the run has as many.
#[inline(always)]
unsafe fn write_runs<R: RunBytes>(places: impl Places, len: usize, run_at: impl Fn(*const u8) -> R) {
    macro_rules! stores {
        ($word:ty, $starts:expr, $batch:expr) => {
            places.visit::<$batch>(
                #[inline(always)]
                |Pair { src, dst }| {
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
        16..=32 => stores!(Vector, [0, len - 16], 1),
        33..=64 => stores!(Vector, [0, 16, len - 32, len - 16], 1),
        _ => stores!(Vector, (0..len - 16).step_by(16).chain([len - 16]), 1),
    }
}

/// The bytes that belong in one run of a destination.
trait RunBytes {
    /// # Safety
    /// The word starts at an element and ends within the run. It is no wider than a vector.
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
        let vector: Vector = must_cast([self.0; 2]);
        // SAFETY: the caller's promise.
        unsafe { (&raw const vector).cast::<W>().read_unaligned() }
    }
}

/// A word that is full of copies of one element.
///
/// # Safety
/// `element` is readable for `size` bytes, which is 1, 2, 4 or 8.
#[inline(always)]
pub(crate) unsafe fn repeated(element: *const u8, size: usize) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => u64::from(*element) * 0x0101_0101_0101_0101,
            2 => u64::from(element.cast::<u16>().read_unaligned()) * 0x0001_0001_0001_0001,
            4 => u64::from(element.cast::<u32>().read_unaligned()) * 0x0000_0001_0000_0001,
            _ => element.cast::<u64>().read_unaligned(),
        }
    }
}
