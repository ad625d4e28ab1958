//! Counting the elements of a layout that are not zero.

use super::bit_pointer::BitPointer;
use super::convert_patches::{LONG_RUN, PATCH_BYTES};
use super::grid::{BATCH, Grid, Pointers, prefetch_distances};
use super::layout::{Layout, MAX_RANK};
use super::move_patch::Mover;
use super::parts::{PIECE, Parts, for_each_piece};
use super::walk::{AxisOrder, DST, Patch, Walk, for_each_offset, inner_run};
use crate::convert::plain::IsNonzero;
use crate::convert::{Conversion, ConvertOptions};
use crate::cpu::memory::prefetch;
use crate::cpu::unaligned::elements;
use crate::cpu::{Cpu, Kernel, Loop, Scratch, Signature};
use crate::dtype::DType;
use crate::execute::Order;
use crate::scalar::Word;
use crate::scalar::with::with;
use std::ops::Range;
use std::{array, slice};

/// Evaluates the body with the arguments of [`IsNonzero`] that suit a type of whole bytes.
macro_rules! for_dtype {
    ($dtype:expr, |$W:ident, $ignore_sign:ident| $body:expr) => {
        with!(
            $W = word($dtype),
            Some(if $dtype.has_negative_zero() {
                const $ignore_sign: bool = true;
                $body
            } else {
                const $ignore_sign: bool = false;
                $body
            })
        )
        .expect("the type has whole bytes")
    };
}

/// NaN counts, and negative zero does not.
///
/// # Safety
/// The elements of `layout`, of the numeric `dtype`, are readable from `data`.
pub(crate) unsafe fn count_nonzero(data: *mut u8, dtype: DType, layout: &Layout) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        match dtype {
            DType::F8E8M0 => layout.count(),
            _ if dtype.is_packed() => count_packed(data, dtype, layout.count()),
            _ if layout.is_contiguous() => count_contiguous(data, dtype, layout.count()),
            _ => count_strided(data, dtype, layout),
        }
    }
}

/// # Safety
/// As for [`count_nonzero`], with elements of whole bytes.
#[inline(never)]
unsafe fn count_strided(data: *mut u8, dtype: DType, layout: &Layout) -> usize {
    let (data, size) = (BitPointer::of(data), dtype.size());
    // An axis that repeats its elements is counted once.
    let mut distinct = layout.axes().map(|(len, stride)| if stride == 0 { 1 } else { len });
    let shape: [usize; MAX_RANK] = array::from_fn(|_| distinct.next().unwrap_or(1));
    let mut walk = Walk::new(&shape[..layout.shape().len()], [Some(layout.strides()); 2], AxisOrder::Any);
    let repeats = layout.count() / walk.count();
    // SAFETY: the caller's promise, and the scratch holds a patch.
    unsafe {
        if let Some(start) = walk.as_run() {
            return repeats * count_contiguous(data.offset(start[DST], dtype).byte, dtype, walk.count());
        }
        walk.cut(PATCH_BYTES / size, [8; 3]);
        let (patch, strides) = (walk.patch_lens(), walk.strides(DST));
        let has_short_runs = walk.run_len(DST) * size < PIECE;
        let gatherer = has_short_runs.then(|| Mover::new(patch, [strides, walk.gathered()], size, 0));
        let mut total = 0;
        walk.for_each_patch(0..walk.patch_count(), |Patch { lens, start, to_next }| {
            let (mut src, mut strides, mut scratch) =
                (data.offset(start[DST], dtype).byte, strides, Scratch::<PATCH_BYTES>::new());
            if strides[0] > 1 && patch[0] >= LONG_RUN {
                total += count_in_place(dtype, lens, strides, src, to_next[DST]);
                return;
            }
            if let Some(gatherer) = &gatherer {
                let gathered = scratch.room().as_mut_ptr().cast();
                gatherer.run(lens, Pointers { src, dst: gathered }, [to_next[DST], 0]);
                (src, strides) = (gathered, walk.gathered());
            }
            let (inner, len) = inner_run(lens, &[strides]);
            for_each_offset(
                &lens[inner..],
                |axis| [strides[inner + axis] * size as isize],
                |[at]| total += count_run(dtype, slice::from_raw_parts(src.offset(at), len * size)),
            );
        });
        repeats * total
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
            count_run(dtype, elements)
        })
    }
}

/// Counts a patch whose elements have gaps between them. To gather them first would take as long.
///
/// # Safety
/// The patch is readable at `src`, and its elements have whole bytes.
unsafe fn count_in_place(dtype: DType, lens: &[usize], strides: &[isize], src: *mut u8, next: isize) -> usize {
    let distances = |elements: isize| [elements.wrapping_mul(dtype.size() as isize), 0];
    let (columns, mut count) = ((lens[0], distances(strides[0])), 0);
    let (first, ahead) = (Pointers { src, dst: src }, prefetch_distances((1, [0; 2]), columns, distances(next)));
    let count_spaced: unsafe fn(Grid) -> usize =
        for_dtype!(dtype, |W, IGNORE_SIGN| count_spaced::<W, IGNORE_SIGN> as _);
    for_each_offset(
        &lens[1..],
        |axis| distances(strides[1 + axis]),
        |row| {
            let grid = Grid { first: first.moved(1, row), rows: (1, [0; 2]), columns, ahead };
            // SAFETY: the caller's promise.
            count += unsafe { count_spaced(grid) };
        },
    );
    count
}

/// # Safety
/// `count` elements are readable at `data`.
#[inline(never)]
unsafe fn count_packed(data: *mut u8, dtype: DType, count: usize) -> usize {
    const STRIP: usize = 4096;
    let (conversion, data) =
        (Conversion::numeric(dtype, DType::Bool, &ConvertOptions::default()), BitPointer::of(data));
    let count_strips = |strips: Range<usize>, _| {
        let mut scratch = Scratch::<STRIP>::new();
        let count_strip = |start: usize| {
            let len = STRIP.min(count - start);
            // SAFETY: the caller's promise.
            let src = unsafe { slice::from_raw_parts(data.offset(start as isize, dtype).byte, dtype.bytes_of(len)) };
            count_run(DType::Bool, conversion.convert(src, scratch.room(), len, 0))
        };
        strips.map(|strip| strip * STRIP).map(count_strip).sum::<usize>()
    };
    // SAFETY: as above.
    unsafe {
        Parts { count: count.div_ceil(STRIP), len: STRIP, bytes_moved: dtype.bytes_of(count), order: Order::Any }
            .sum(count_strips)
    }
}

/// # Safety
/// The source's element at each place is readable.
unsafe fn count_spaced<W: Word, const IGNORE_SIGN: bool>(grid: Grid) -> usize {
    let mut total = 0;
    grid.for_each::<BATCH>(
        #[inline(always)]
        |first, count| {
            prefetch(first.src.wrapping_offset(grid.ahead[0]), 1);
            for at in 0..count {
                // SAFETY: the caller's promise.
                let code = unsafe { first.moved(at, grid.columns.1).src.cast::<W>().read_unaligned() };
                total += usize::from(IsNonzero::<W, IGNORE_SIGN>::test(code));
            }
        },
    );
    total
}

fn count_run(dtype: DType, elements: &[u8]) -> usize {
    for_dtype!(dtype, |W, IGNORE_SIGN| Kernel::<Counting>::plain::<IsNonzero<W, IGNORE_SIGN>>()).run(
        elements,
        &mut (),
        &(),
        0,
    )
}

enum Counting {}

impl Signature for Counting {
    type Dst = ();
    type Params<'a> = ();
    type Output = usize;
}

// SAFETY: it is given no room.
unsafe impl<C: Cpu, W: Word, const IGNORE_SIGN: bool> Loop<C, Counting> for IsNonzero<W, IGNORE_SIGN> {
    #[inline(always)]
    fn run(_: C, src: &[u8], _: &mut (), _: &(), _: u64) -> usize {
        // A counter as narrow as the elements needs no widening, so a run must be too short to overflow it.
        const RUN: usize = 1 << 15;
        let mut total = 0;
        for run in elements::<W>(src).chunks(RUN) {
            total += if W::BITS <= 16 {
                usize::from(run.iter().fold(0, |count, code| count + u16::from(Self::test(code.0))))
            } else {
                run.iter().fold(W::of(0), |count, code| count + W::of(Self::test(code.0).into())).into() as usize
            };
        }
        total
    }
}
