//! Filling and counting: jobs on one buffer, in whatever order suits memory.

use super::handle::Buffer;
use super::layout::MAX_RANK;
use super::mover::Mover;
use super::place::Place;
use super::strided::LONG_RUN;
use super::walk::{AxisOrder, DST, Walk, for_each_offset, inner_run};
use crate::convert::{Conversion, ConvertOptions};
use crate::cpu::Scratch;
use crate::cpu::memory::{LINE, stream};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::execute::{ALWAYS_CACHED, Access, Order, Outcome, Task, Workload, execute};
use crate::strided::{Grid, Pair, count_nonzero, fill_run, look_ahead, repeated};
use std::ops::Range;
use std::{array, slice};

/// The bytes of a contiguous buffer that make one part. A longer burst of prefetches stalls the CPU.
const PIECE: usize = 8 * LINE;
const PATCH_BYTES: usize = 16 << 10;

impl Buffer {
    /// Sets every element to `value`, one element of `value_type`, converted once.
    ///
    /// # Safety
    /// `value` is readable, and no other thread uses the elements.
    pub(crate) unsafe fn fill(&self, value: *const u8, value_type: DType) -> Result<()> {
        self.check_writable("buffer")?;
        let (mut converted, mut element, size) = ([0; 8], value, self.dtype.size());
        // SAFETY: the caller's promise, and the elements are writable.
        unsafe {
            if value_type != self.dtype || value_type == DType::Bool {
                Conversion::new(value_type, self.dtype, &ConvertOptions::default())?.run(
                    value,
                    converted.as_mut_ptr(),
                    1,
                    0,
                );
                element = converted.as_ptr();
            }
            let word = repeated(element, size);
            if self.dtype.is_packed() {
                fill_packed(Place::of(self.data), self.dtype, self.count(), word & self.dtype.code_mask());
            } else if self.is_contiguous() {
                fill_contiguous(self.data, self.count() * size, size, word);
            } else {
                self.fill_strided(word);
            }
        }
        Ok(())
    }

    #[inline(never)]
    unsafe fn fill_strided(&self, word: u64) {
        let (data, size) = (Place::of(self.data), self.dtype.size());
        let mut walk = Walk::new(self.shape(), [Some(self.strides()); 2], AxisOrder::Any);
        // SAFETY: as for `fill`.
        unsafe {
            if let Some(start) = walk.as_run() {
                return fill_contiguous(self.at_offset(start[DST]), self.count() * size, size, word);
            }
            walk.cut(PATCH_BYTES / size, [8; 3]);
            let mover = Mover::new(walk.patch_lens(), [&[0; MAX_RANK], walk.strides(DST)], size, 0);
            for_each_patch(&walk, self.dtype, data, |lens, dst, ahead| {
                mover.run(lens, Pair { src: (&raw const word).cast(), dst }, [0, ahead])
            });
        }
    }

    /// The number of numeric elements that are not zero. NaN counts, and -0 does not.
    pub fn count_nonzero(&self) -> Result<usize> {
        ensure!(self.dtype != DType::Utf8, Unsupported, "buffer holds {}, which has no zero", self.dtype);
        // SAFETY: the storage holds the elements.
        Ok(unsafe {
            match self.dtype {
                DType::F8E8M0 => self.count(),
                dtype if dtype.is_packed() => count_packed(self.data, dtype, self.count()),
                dtype if self.is_contiguous() => count_contiguous(self.data, dtype, self.count()),
                _ => self.count_strided(),
            }
        })
    }

    #[inline(never)]
    unsafe fn count_strided(&self) -> usize {
        let (data, dtype, size) = (Place::of(self.data), self.dtype, self.dtype.size());
        // An axis that repeats its elements is counted once.
        let mut distinct = self.layout.axes().map(|(len, stride)| if stride == 0 { 1 } else { len });
        let shape: [usize; MAX_RANK] = array::from_fn(|_| distinct.next().unwrap_or(1));
        let mut walk = Walk::new(&shape[..self.shape().len()], [Some(self.strides()); 2], AxisOrder::Any);
        let repeats = self.count() / walk.count();
        // SAFETY: the storage holds the elements, and the scratch a patch.
        unsafe {
            if let Some(start) = walk.as_run() {
                return repeats * count_contiguous(self.at_offset(start[DST]), dtype, walk.count());
            }
            walk.cut(PATCH_BYTES / size, [8; 3]);
            let (patch, strides) = (walk.patch_lens(), walk.strides(DST));
            if strides[0] > 1 && patch[0] >= LONG_RUN {
                let count_patch = |lens: &[usize], src, ahead| count_spaced(dtype, lens, strides, src, ahead);
                return repeats * for_each_patch(&walk, dtype, data, count_patch);
            }
            let has_short_runs = walk.run_len(DST) * size < PIECE;
            let gatherer = has_short_runs.then(|| Mover::new(patch, [strides, walk.gathered()], size, 0));
            let count_patch = |lens: &[usize], mut src: *mut u8, ahead| {
                let (mut scratch, mut strides, mut count) = (Scratch::<PATCH_BYTES>::new(), strides, 0);
                if let Some(gatherer) = &gatherer {
                    let gathered = scratch.room().as_mut_ptr().cast();
                    gatherer.run(lens, Pair { src, dst: gathered }, [ahead, 0]);
                    (src, strides) = (gathered, walk.gathered());
                }
                let (inner, len) = inner_run(lens, &[strides]);
                for_each_offset(
                    &lens[inner..],
                    |axis| [strides[inner + axis] * size as isize],
                    |[at]| count += count_nonzero(dtype, slice::from_raw_parts(src.offset(at), len * size)),
                );
                count
            };
            repeats * for_each_patch(&walk, dtype, data, count_patch)
        }
    }
}

/// # Safety
/// `len` bytes are writable at `data`. `word` repeats an element of `size` bytes.
#[inline(always)]
unsafe fn fill_contiguous(data: *mut u8, len: usize, size: usize, word: u64) {
    // The C library knows the machine at least as well, where it can do the job.
    if len <= ALWAYS_CACHED || word == word.rotate_left(8) {
        // SAFETY: the caller's promise.
        return unsafe { fill_run(data, len, size, word) };
    }
    let head = (data.addr().wrapping_neg() % LINE) & !(size - 1);
    let piece = [word; PIECE / 8];
    // SAFETY: as above. Each piece starts at an element, and the executor finishes what it has had streamed.
    unsafe {
        fill_run(data, head, size, word);
        for_each_piece(data.add(head), len - head, |dst, len, access| {
            if !access.is_streamed() {
                return fill_run(dst, len, size, word);
            }
            for room in slice::from_raw_parts_mut(dst.cast(), len).chunks_mut(PIECE) {
                stream(&bytemuck::bytes_of(&piece)[..room.len()], room);
            }
        })
    }
}

/// # Safety
/// `count` elements are writable at `data`.
unsafe fn fill_packed(data: Place, dtype: DType, count: usize, code: u64) {
    const STRIP: usize = 512;
    let bits = dtype.bits();
    let four = (0..4).fold(0, |four, _| four << bits | code).to_le_bytes();
    let mut strip = [0; STRIP];
    strip.iter_mut().zip(four[..bits / 2].iter().cycle()).take(count).for_each(|(byte, &value)| *byte = value);
    for start in (0..count).step_by(STRIP) {
        let (src, dst) = (Place::of(strip.as_ptr()), data.offset(start as isize, dtype));
        // SAFETY: the caller's promise, and the strip has a byte for each element.
        unsafe { src.copy_bits_to(dst, STRIP.min(count - start) * bits) };
    }
}

/// # Safety
/// `count` elements of whole bytes are readable at `data`.
unsafe fn count_contiguous(data: *mut u8, dtype: DType, count: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        for_each_piece(data, count * dtype.size(), |src, len, access| {
            let elements = slice::from_raw_parts(src, len);
            access.will_read(elements);
            count_nonzero(dtype, elements)
        })
    }
}

/// Lone elements are counted where they lie, since to gather them would take as long.
///
/// # Safety
/// The patch is readable at `src`, and its elements have whole bytes.
unsafe fn count_spaced(dtype: DType, lens: &[usize], strides: &[isize], src: *mut u8, next: isize) -> usize {
    let distances = |elements: isize| [elements.wrapping_mul(dtype.size() as isize), 0];
    let (columns, mut count) = ((lens[0], distances(strides[0])), 0);
    let (first, ahead) = (Pair { src, dst: src }, look_ahead((1, [0; 2]), columns, distances(next)));
    for_each_offset(
        &lens[1..],
        |axis| distances(strides[1 + axis]),
        |row| {
            let grid = Grid { first: first.moved(1, row), rows: (1, [0; 2]), columns, ahead };
            // SAFETY: the caller's promise.
            count += unsafe { grid.count_nonzero(dtype) };
        },
    );
    count
}

/// # Safety
/// `count` elements are readable at `data`.
#[inline(never)]
unsafe fn count_packed(data: *mut u8, dtype: DType, count: usize) -> usize {
    const STRIP: usize = 4096;
    let (conversion, data) = (Conversion::numeric(dtype, DType::Bool, &ConvertOptions::default()), Place::of(data));
    let count_strips = |strips: Range<usize>, _| {
        let mut scratch = Scratch::<STRIP>::new();
        let count_strip = |start: usize| {
            let len = STRIP.min(count - start);
            // SAFETY: the caller's promise.
            let src = unsafe { slice::from_raw_parts(data.offset(start as isize, dtype).byte, dtype.bytes_of(len)) };
            count_nonzero(DType::Bool, conversion.convert(src, scratch.room(), len, 0))
        };
        strips.map(|strip| strip * STRIP).map(count_strip).sum::<usize>()
    };
    // SAFETY: as above.
    unsafe { scan(count.div_ceil(STRIP), STRIP, dtype.bytes_of(count), count_strips) }
}

/// # Safety
/// `visit` may be given each piece of the `len` bytes at `data`, or several together, once.
#[inline(always)]
unsafe fn for_each_piece<O: Outcome>(
    data: *mut u8,
    len: usize,
    visit: impl Fn(*mut u8, usize, Access) -> O + Sync,
) -> O {
    let data = &Place::of(data);
    let visit_pieces = |pieces: Range<usize>, access| {
        let start = pieces.start * PIECE;
        visit(data.byte.wrapping_add(start), len.min(pieces.end * PIECE) - start, access)
    };
    // SAFETY: the caller's promise.
    unsafe { scan(len.div_ceil(PIECE), PIECE, len, visit_pieces) }
}

/// # Safety
/// `visit` may be given each patch once: its lengths, its start, and how far on the next one starts.
unsafe fn for_each_patch<O: Outcome>(
    walk: &Walk,
    dtype: DType,
    data: Place,
    visit: impl Fn(&[usize], *mut u8, isize) -> O + Sync,
) -> O {
    let visit_patches = |patches, _| {
        let mut total = O::default();
        walk.for_each_patch(patches, |patch| {
            total.absorb(visit(patch.lens, data.offset(patch.start[DST], dtype).byte, patch.to_next[DST]))
        });
        total
    };
    // SAFETY: the caller's promise.
    unsafe { scan(walk.patch_count(), walk.patch_len(), dtype.bytes_of(walk.count()), visit_patches) }
}

/// These calls take no options, and so use one thread.
///
/// # Safety
/// `work` may be given each part once.
#[inline(always)]
unsafe fn scan<O: Outcome>(
    parts: usize,
    part_len: usize,
    bytes_moved: usize,
    work: impl Fn(Range<usize>, Access) -> O + Sync,
) -> O {
    let workload = Workload { parts, part_len, bytes_moved, order: Order::Any };
    let mut total = O::default();
    // SAFETY: the caller's promise.
    unsafe { execute(&Task::new(workload, work), 1, &mut total) };
    total
}
