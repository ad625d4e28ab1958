//! Converting chosen rows of one layout into the rows of another.

use super::bit_pointer::BitPointer;
use super::convert_patches::{LONG_RUN, Origin, StridedCopy, order_for};
use super::convert_runs::Run;
use super::elements::Elements;
use super::layout::Layout;
use super::move_runs::copy_listed;
use super::walk::Walk;
use crate::convert::{Conversion, ConvertOptions};
use crate::cpu::Scratch;
use crate::cpu::memory::{LINE, prefetch};
use crate::dtype::{DType, Kind};
use crate::error::{Result, ensure, error};
use crate::execute::{Access, Job, Order, Workload, execute};
use std::ops::Range;
use std::slice;

/// The caller's array of row numbers. Nothing changes it while this lives, but the destination may overlap it.
#[derive(Clone, Copy)]
pub(crate) struct Indices {
    data: BitPointer,
    dtype: DType,
    pub count: usize,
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
        Self { data: BitPointer::of(data), dtype, count }
    }

    pub fn bounds(self) -> Range<*mut u8> {
        self.data.byte..self.data.byte.wrapping_add(self.dtype.bytes_of(self.count))
    }

    /// The bits of an index, which are its value once it is checked.
    #[inline(always)]
    pub fn code(self, at: usize) -> u64 {
        // SAFETY: the promise made to `new`.
        self.dtype.read_code(unsafe { slice::from_raw_parts(self.data.byte, self.dtype.bytes_of(self.count)) }, at)
    }

    pub fn check(self, rows: usize) -> Result<()> {
        let max = self.dtype.integer_range().1;
        let end = (rows as u64).min(max.saturating_add(1));
        let Some(at) = (0..self.count).find(|&at| self.code(at) >= end) else { return Ok(()) };
        let index = i128::from(self.code(at)) - (i128::from(self.code(at) > max) << self.dtype.bits());
        Err(error!(OutOfRange, "indices[{at}] is {index}, but src has {rows} rows"))
    }
}

/// Converts the row `indices[i]` of `src`, which has `layout`, into the row `i` of `dst`.
///
/// # Safety
/// The indices are checked, and neither they nor the rows are empty. `dst` is writable, and apart from all else.
/// No other thread writes `src` or uses `dst`.
pub(crate) unsafe fn take_rows(
    src: Elements,
    layout: &Layout,
    indices: Indices,
    dst: Elements,
    options: &ConvertOptions,
) {
    let (conversion, row_len) =
        (Conversion::numeric(src.dtype, dst.dtype, options), layout.count() / layout.shape()[0]);
    let strides = [layout.strides()[0], dst.strides(0).map_or(row_len as isize, |strides| strides[0])];
    let rows = ChosenRows { indices, src: src.at(0), dst: dst.at(0), strides, len: row_len };
    let mut walk = Walk::new(&layout.shape()[1..], [src.strides(1), dst.strides(1)], order_for(&conversion));
    let is_one_run = walk.as_run() == Some([0; 3]);
    // SAFETY: the caller's promise.
    unsafe {
        if row_len < LONG_RUN && is_one_run && dst.is_contiguous() && !src.dtype.is_packed() {
            return execute(&ShortRows { conversion: &conversion, rows }, options.threads, &mut ());
        }
        let copy = StridedCopy::new(&conversion, &mut walk, indices.count * row_len, false);
        let may_share = row_len.is_multiple_of(dst.dtype.group_len()) && copy.cuts_between_bytes();
        let job = LongRows { patches: copy.workload().parts, copy: &copy, rows, is_one_run };
        execute(&job, if may_share { options.threads } else { 1 }, &mut ());
    }
}

/// The rows of both sides.
#[derive(Clone, Copy)]
struct ChosenRows {
    indices: Indices,
    src: BitPointer,
    dst: BitPointer,
    /// Between rows, in the source and in the destination.
    strides: [isize; 2],
    /// The elements in a row.
    len: usize,
}

impl ChosenRows {
    #[inline(always)]
    fn origin(&self, conversion: &Conversion, row: usize) -> Origin {
        Origin {
            src: self.src.offset(self.indices.code(row) as isize * self.strides[0], conversion.src_type()),
            dst: self.dst.offset(row as isize * self.strides[1], conversion.dst_type()),
            position: (row * self.len) as u64,
        }
    }

    fn workload(&self, conversion: &Conversion, parts: usize, part_len: usize) -> Workload {
        let count = self.indices.count * self.len;
        let bytes_moved =
            conversion.src_type().size().saturating_mul(count).saturating_add(conversion.dst_type().bytes_of(count));
        Workload { parts, part_len, bytes_moved, order: Order::Ascending }
    }
}

/// Its parts are the patches of each row in turn.
struct LongRows<'a> {
    copy: &'a StridedCopy<'a>,
    rows: ChosenRows,
    /// How many a row has.
    patches: usize,
    /// Whether a row is contiguous on both sides.
    is_one_run: bool,
}

impl Job for LongRows<'_> {
    type Outcome = ();

    fn workload(&self) -> Workload {
        self.rows.workload(self.copy.conversion, self.rows.indices.count * self.patches, self.rows.len / self.patches)
    }

    unsafe fn run(&self, parts: Range<usize>, access: Access) {
        let Self { copy, rows, patches, is_one_run } = *self;
        let conversion = copy.conversion;
        for row in parts.start / patches..parts.end.div_ceil(patches) {
            // The CPU cannot guess where the next row starts.
            if row + 1 < rows.indices.count {
                prefetch(
                    rows.origin(conversion, row + 1).src.byte,
                    conversion.src_type().bytes_of(rows.len).min(8 * LINE),
                );
            }
            let own = parts.start.saturating_sub(row * patches)..patches.min(parts.end - row * patches);
            let origin @ Origin { src, dst, position } = rows.origin(conversion, row);
            // SAFETY: the caller's promise.
            unsafe {
                if is_one_run && own.len() == patches {
                    Run { src, dst, count: rows.len, position }.convert(conversion, [access; 2], None);
                } else {
                    copy.run(own, origin, access, None);
                }
            }
        }
    }
}

/// Contiguous rows that are too short to convert one by one. A part is a few of them, gathered into one run.
struct ShortRows<'a> {
    conversion: &'a Conversion,
    rows: ChosenRows,
}

impl ShortRows<'_> {
    const GATHERED_BYTES: usize = 8 << 10;
    const MOST_ROWS: usize = 256;

    /// It is a multiple of four, so that a part ends on a byte of any packed destination.
    fn rows_per_part(&self) -> usize {
        (Self::GATHERED_BYTES / self.conversion.src_type().bytes_of(self.rows.len)).min(Self::MOST_ROWS) / 4 * 4
    }
}

impl Job for ShortRows<'_> {
    type Outcome = ();

    fn workload(&self) -> Workload {
        let (rows, per_part) = (self.rows, self.rows_per_part());
        rows.workload(self.conversion, rows.indices.count.div_ceil(per_part), per_part * rows.len)
    }

    unsafe fn run(&self, parts: Range<usize>, access: Access) {
        let (conversion, rows, per_part) = (self.conversion, self.rows, self.rows_per_part());
        let (mut scratch, size) = (Scratch::<{ ShortRows::GATHERED_BYTES }>::new(), conversion.src_type().size());
        let gathered = scratch.room().as_mut_ptr().cast::<u8>();
        let row_distance = rows.strides[0].wrapping_mul(size as isize);
        let mut sources = [rows.src.byte.cast_const(); ShortRows::MOST_ROWS];
        for first in parts.map(|part| part * per_part) {
            let chosen = first..rows.indices.count.min(first + per_part);
            let Origin { dst, position, .. } = rows.origin(conversion, first);
            let run = Run { src: BitPointer::of(gathered), dst, count: chosen.len() * rows.len, position };
            let sources = &mut sources[..chosen.len()];
            for (source, row) in sources.iter_mut().zip(chosen) {
                *source = rows.src.byte.wrapping_offset(rows.indices.code(row) as isize * row_distance);
            }
            // SAFETY: the caller's promise, and the scratch holds the rows.
            unsafe {
                copy_listed(sources, gathered, rows.len * size);
                run.convert(conversion, [Access::Cached, access], None);
            }
        }
    }
}
