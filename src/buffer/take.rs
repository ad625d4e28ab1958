//! Converting chosen rows of one buffer into the rows of another.

use super::handle::Buffer;
use super::operand::{Elements, overlap};
use super::place::Place;
use super::runs::Run;
use super::strided::{LONG_RUN, Origin, StridedCopy, order_for};
use super::transfer::transfer;
use super::walk::Walk;
use crate::convert::{Conversion, ConvertOptions};
use crate::cpu::Scratch;
use crate::cpu::memory::{LINE, prefetch};
use crate::dtype::{DType, Kind};
use crate::error::{Result, ensure, error};
use crate::execute::{Access, Job, Order, Workload, execute};
use crate::strided::copy_listed;
use std::ops::Range;
use std::slice;

/// The caller's array of row numbers. Nothing changes it while this lives, but the destination may overlap it.
#[derive(Clone, Copy)]
pub(crate) struct Indices {
    data: Place,
    dtype: DType,
    count: usize,
}

impl Indices {
    pub(crate) fn check_type(dtype: DType) -> Result<()> {
        let is_integer = matches!(dtype.kind(), Kind::Signed | Kind::Unsigned) && !dtype.is_packed();
        ensure!(is_integer, InvalidArgument, "index_type is {dtype}, but it must be an integer of whole bytes");
        Ok(())
    }

    /// # Safety
    /// `data` is readable for `count` elements of `dtype`, which has passed [`Self::check_type`], while this lives.
    pub(crate) unsafe fn new(data: *const u8, dtype: DType, count: usize) -> Self {
        Self { data: Place::of(data), dtype, count }
    }

    fn bounds(self) -> Range<*mut u8> {
        self.data.byte..self.data.byte.wrapping_add(self.dtype.bytes_of(self.count))
    }

    /// The bits of an index, which are its value once it is checked.
    #[inline(always)]
    fn code(self, at: usize) -> u64 {
        // SAFETY: the promise made to `new`.
        self.dtype.read_code(unsafe { slice::from_raw_parts(self.data.byte, self.dtype.bytes_of(self.count)) }, at)
    }

    fn check(self, rows: usize) -> Result<()> {
        let max = self.dtype.integer_range().1;
        let end = (rows as u64).min(max.saturating_add(1));
        let Some(at) = (0..self.count).find(|&at| self.code(at) >= end) else { return Ok(()) };
        let index = i128::from(self.code(at)) - (i128::from(self.code(at) > max) << self.dtype.bits());
        Err(error!(OutOfRange, "indices[{at}] is {index}, but src has {rows} rows"))
    }
}

impl Buffer {
    /// Converts our row `indices[i]` into row `i` of `dst`. Stochastic rounding numbers the elements of `dst`.
    ///
    /// # Safety
    /// No other thread writes our elements or uses those of `dst`.
    pub(crate) unsafe fn take_to(&self, indices: Indices, dst: &Self, options: &ConvertOptions) -> Result<()> {
        dst.check_writable("dst")?;
        let (ours, theirs, count) = (self.shape(), dst.shape(), indices.count);
        ensure!(!ours.is_empty(), InvalidArgument, "src has rank 0, and so no rows");
        ensure!(
            theirs.split_first() == Some((&count, &ours[1..])),
            InvalidArgument,
            "count is {count} and src has shape {ours:?}, but dst has shape {theirs:?}"
        );
        indices.check(ours[0])?;
        let all = 0..dst.count();
        if all.is_empty() {
            return Ok(());
        }
        let (row_len, written) = (all.len() / count, dst.elements().bounds(&all));
        let is_clobbered = |bounds| overlap(&bounds, &written);
        let is_text = self.dtype == DType::Utf8;
        // SAFETY: the caller's promise, and the checks above. The temporary has the shape of `dst`.
        unsafe {
            if !is_text && !is_clobbered(indices.bounds()) && !is_clobbered(self.elements().bounds(&(0..self.count())))
            {
                self.take_rows(indices, dst.elements(), row_len, options);
                return Ok(());
            }
            // Text may fail to parse, which must leave `dst` as it was.
            let (staged, _storage) = Elements::temporary(dst.dtype, &all)?;
            if is_text {
                for row in 0..count {
                    let start = indices.code(row) as usize * row_len;
                    self.send(start..start + row_len, staged.renumbered(row * row_len, start), options)?;
                }
            } else {
                self.take_rows(indices, staged, row_len, options);
            }
            transfer(theirs, all, staged, dst.elements(), &ConvertOptions::default().with_threads(options.threads))
        }
    }

    /// # Safety
    /// As for [`Self::take_to`]. All is checked, numeric and not empty, and `dst` is apart from all else.
    unsafe fn take_rows(&self, indices: Indices, dst: Elements, row_len: usize, options: &ConvertOptions) {
        let (plan, src) = (Conversion::numeric(self.dtype, dst.dtype, options), self.elements());
        let strides = [self.strides()[0], dst.strides(0).map_or(row_len as isize, |strides| strides[0])];
        let rows = Rows { indices, src: src.at(0), dst: dst.at(0), strides, len: row_len };
        let mut walk = Walk::new(&self.shape()[1..], [src.strides(1), dst.strides(1)], order_for(&plan));
        let is_one_run = walk.as_run() == Some([0; 3]);
        // SAFETY: the caller's promise.
        unsafe {
            if row_len < LONG_RUN && is_one_run && dst.is_contiguous() && !self.dtype.is_packed() {
                return execute(&ShortRows { plan: &plan, rows }, options.threads, &mut ());
            }
            let conversion = StridedCopy::new(&plan, &mut walk, indices.count * row_len, false);
            let may_share = row_len.is_multiple_of(dst.dtype.group_len()) && conversion.cuts_between_bytes();
            let job = LongRows { patches: conversion.workload().parts, conversion: &conversion, rows, is_one_run };
            execute(&job, if may_share { options.threads } else { 1 }, &mut ());
        }
    }
}

/// The rows of both sides.
#[derive(Clone, Copy)]
struct Rows {
    indices: Indices,
    src: Place,
    dst: Place,
    /// Between rows, in the source and in the destination.
    strides: [isize; 2],
    /// Of a row, in elements.
    len: usize,
}

impl Rows {
    #[inline(always)]
    fn origin(&self, plan: &Conversion, row: usize) -> Origin {
        Origin {
            src: self.src.offset(self.indices.code(row) as isize * self.strides[0], plan.src_type()),
            dst: self.dst.offset(row as isize * self.strides[1], plan.dst_type()),
            position: (row * self.len) as u64,
        }
    }

    fn workload(&self, plan: &Conversion, parts: usize, part_len: usize) -> Workload {
        let count = self.indices.count * self.len;
        let bytes_moved = plan.src_type().size().saturating_mul(count).saturating_add(plan.dst_type().bytes_of(count));
        Workload { parts, part_len, bytes_moved, order: Order::Ascending }
    }
}

/// Its parts are the patches of each row in turn.
struct LongRows<'a> {
    conversion: &'a StridedCopy<'a>,
    rows: Rows,
    /// In a row.
    patches: usize,
    /// Whether a row is contiguous on both sides.
    is_one_run: bool,
}

impl Job for LongRows<'_> {
    type Outcome = ();

    fn workload(&self) -> Workload {
        self.rows.workload(self.conversion.plan, self.rows.indices.count * self.patches, self.rows.len / self.patches)
    }

    unsafe fn run(&self, parts: Range<usize>, access: Access) {
        let Self { conversion, rows, patches, is_one_run } = *self;
        let plan = conversion.plan;
        for row in parts.start / patches..parts.end.div_ceil(patches) {
            // The CPU cannot guess where the next row starts.
            if row + 1 < rows.indices.count {
                prefetch(rows.origin(plan, row + 1).src.byte, plan.src_type().bytes_of(rows.len).min(8 * LINE));
            }
            let own = parts.start.saturating_sub(row * patches)..patches.min(parts.end - row * patches);
            let origin @ Origin { src, dst, position } = rows.origin(plan, row);
            // SAFETY: the caller's promise.
            unsafe {
                if is_one_run && own.len() == patches {
                    Run { src, dst, count: rows.len, position }.convert(plan, [access; 2], None);
                } else {
                    conversion.run(own, origin, access, None);
                }
            }
        }
    }
}

/// Contiguous rows that are too short to convert one by one. A part is a few of them, gathered into one run.
struct ShortRows<'a> {
    plan: &'a Conversion,
    rows: Rows,
}

impl ShortRows<'_> {
    const GATHERED_BYTES: usize = 8 << 10;
    const MOST_ROWS: usize = 256;

    /// So many rows of any length also end on a byte of the destination.
    fn rows_per_part(&self) -> usize {
        (Self::GATHERED_BYTES / self.plan.src_type().bytes_of(self.rows.len)).min(Self::MOST_ROWS) / 4 * 4
    }
}

impl Job for ShortRows<'_> {
    type Outcome = ();

    fn workload(&self) -> Workload {
        let (rows, per_part) = (self.rows, self.rows_per_part());
        rows.workload(self.plan, rows.indices.count.div_ceil(per_part), per_part * rows.len)
    }

    unsafe fn run(&self, parts: Range<usize>, access: Access) {
        let (plan, rows, per_part) = (self.plan, self.rows, self.rows_per_part());
        let (mut scratch, size) = (Scratch::<{ ShortRows::GATHERED_BYTES }>::new(), plan.src_type().size());
        let gathered = scratch.room().as_mut_ptr().cast::<u8>();
        let row_distance = rows.strides[0].wrapping_mul(size as isize);
        let mut sources = [rows.src.byte.cast_const(); ShortRows::MOST_ROWS];
        for first in parts.map(|part| part * per_part) {
            let chosen = first..rows.indices.count.min(first + per_part);
            let Origin { dst, position, .. } = rows.origin(plan, first);
            let run = Run { src: Place::of(gathered), dst, count: chosen.len() * rows.len, position };
            let sources = &mut sources[..chosen.len()];
            for (source, row) in sources.iter_mut().zip(chosen) {
                *source = rows.src.byte.wrapping_offset(rows.indices.code(row) as isize * row_distance);
            }
            // SAFETY: the caller's promise, and the scratch holds the rows.
            unsafe {
                copy_listed(sources, gathered, rows.len * size);
                run.convert(plan, [Access::Cached, access], None);
            }
        }
    }
}
