//! Copying and repeating bytes at many places. No byte between the places is read or written.

use super::memory::{LINE, prefetch_after};
use super::vector::{VECTOR, Vector};
use bytemuck::{Pod, must_cast};

/// Places along one direction, with the distances between them in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Spacing {
    pub count: usize,
    pub src: isize,
    pub dst: isize,
}

/// Rows and columns of places in a source, each with its place in a destination.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub src: *const u8,
    pub dst: *mut u8,
    pub rows: Spacing,
    pub columns: Spacing,
}

/// From this many bytes, the C library's routines repay their call.
const LONG: usize = 1024;

/// Pairs of a source and a destination.
pub(super) trait Places {
    fn for_each(self, visit: impl FnMut(*const u8, *mut u8));
}

/// Sources anywhere, with destinations that follow one another.
struct Listed<'a> {
    sources: &'a [*const u8],
    dst: *mut u8,
    len: usize,
}

impl Places for Listed<'_> {
    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(*const u8, *mut u8)) {
        self.sources.iter().enumerate().for_each(|(at, &src)| visit(src, self.dst.wrapping_add(at * self.len)));
    }
}

impl Places for Grid {
    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(*const u8, *mut u8)) {
        let Self { mut src, mut dst, rows, columns } = self;
        for _ in 0..rows.count {
            let (mut from, mut to) = (src, dst);
            for _ in 0..columns.count {
                visit(from, to);
                (from, to) = (from.wrapping_offset(columns.src), to.wrapping_offset(columns.dst));
            }
            (src, dst) = (src.wrapping_offset(rows.src), dst.wrapping_offset(rows.dst));
        }
    }
}

impl Grid {
    /// Copies `len` bytes at each place.
    ///
    /// # Safety
    /// Those bytes are readable in the source and writable in the destination, and the two are apart.
    pub unsafe fn copy(self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match len {
                LONG.. => self.for_each(|src, dst| dst.copy_from_nonoverlapping(src, len)),
                _ => write_runs(self, len, Copied),
            }
        }
    }

    /// Fills `len` bytes at each place with its source's one element, of `size` bytes.
    ///
    /// # Safety
    /// As for [`Self::copy`]. `size` is 1, 2, 4 or 8, and divides `len`.
    pub unsafe fn repeat(self, size: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match len {
                LONG.. => self.for_each(|src, dst| fill_run(dst, len, size, repeated(src, size))),
                _ => write_runs(self, len, |src| Repeated(repeated(src, size))),
            }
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
    // SAFETY: the caller's promise. Each store starts at an element, and ends within the run.
    unsafe {
        if len <= LINE {
            return write_runs(Listed { sources: &[dst], dst, len }, len, |_| Repeated(word));
        }
        if word == word.rotate_left(8) {
            return dst.write_bytes(word as u8, len);
        }
        // The first and the last store overlap the others, which can then be aligned.
        let store = |at: usize| Repeated(word).write_line(dst, at);
        let head = (dst.addr().wrapping_neg() % LINE) & !(size - 1);
        store(0);
        for at in (0..(len - head) / LINE).map(|line| head + line * LINE) {
            prefetch_after(dst.add(at), LINE);
            store(at);
        }
        store(len - LINE);
    }
}

/// The width of the stores is chosen once, outside the loops. A run's last store may overlap the one before.
///
/// # Safety
/// At each place, `len` bytes are writable and the run has as many.
#[inline(always)]
unsafe fn write_runs<R: Run>(places: impl Places, len: usize, run_at: impl Fn(*const u8) -> R) {
    macro_rules! stores {
        ($word:ty, $starts:expr) => {
            places.for_each(|src, dst| {
                let run = run_at(src);
                for at in $starts {
                    // SAFETY: the caller's promise, and the word ends within the run.
                    unsafe { dst.add(at).cast::<$word>().write_unaligned(run.word(at)) };
                }
            })
        };
    }
    match len {
        0 => {}
        1 => stores!(u8, [0]),
        2 => stores!(u16, [0]),
        3 => stores!(u16, [0, 1]),
        4 => stores!(u32, [0]),
        5..8 => stores!(u32, [0, len - 4]),
        8 => stores!(u64, [0]),
        9..16 => stores!(u64, [0, len - 8]),
        16..=32 => stores!(Vector, [0, len - 16]),
        33..=64 => stores!(Vector, [0, 16, len - 32, len - 16]),
        // SAFETY: as above.
        _ => places.for_each(|src, dst| unsafe {
            let run = run_at(src);
            (0..(len - 1) / LINE).for_each(|line| run.write_line(dst, line * LINE));
            run.write_line(dst, len - LINE);
        }),
    }
}

/// The bytes that belong in one run of a destination.
trait Run {
    /// # Safety
    /// The word starts at an element and ends within the run. It is no wider than a vector.
    unsafe fn word<W: Pod>(&self, at: usize) -> W;

    /// # Safety
    /// As for `word`, for a cache line's worth of bytes, which are writable at that distance from `dst`.
    #[inline(always)]
    unsafe fn write_line(&self, dst: *mut u8, at: usize) {
        for at in (0..LINE / VECTOR).map(|vector| at + vector * VECTOR) {
            // SAFETY: the caller's promise.
            unsafe { dst.add(at).cast::<Vector>().write_unaligned(self.word(at)) };
        }
    }
}

struct Copied(*const u8);

impl Run for Copied {
    #[inline(always)]
    unsafe fn word<W: Pod>(&self, at: usize) -> W {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(at).cast::<W>().read_unaligned() }
    }
}

struct Repeated(u64);

impl Run for Repeated {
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
