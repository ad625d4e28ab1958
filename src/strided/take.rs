//! Converting chosen rows of one layout into the rows of another.

use super::bit_pointer::BitPointer;
use super::convert_patches::{LONG_RUN, Origin, StridedCopy, order_for};
use super::convert_runs::Run;
use super::elements::Elements;
use super::layout::Layout;
use super::move_runs::copy_listed;
use super::parts::Parts;
use super::walk::Walk;
use crate::convert::{Conversion, ConvertOptions};
use crate::cpu::Scratch;
use crate::cpu::memory::{LINE, prefetch};
use crate::dtype::{DType, Kind};
use crate::error::{Result, ensure, error};
use crate::execute::{Access, Order};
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
    let (conversion, len) = (&Conversion::numeric(src.dtype, dst.dtype, options), layout.count() / layout.shape()[0]);
    let strides = [layout.strides()[0], dst.strides(0).map_or(len as isize, |strides| strides[0])];
    let rows = ChosenRows { conversion, indices, src: src.at(0), dst: dst.at(0), strides, len };
    let mut walk = Walk::new(&layout.shape()[1..], [src.strides(1), dst.strides(1)], order_for(conversion));
    let (is_one_run, count) = (walk.as_run() == Some([0; 3]), indices.count * len);
    let bytes_moved = src.dtype.size().saturating_mul(count).saturating_add(dst.dtype.bytes_of(count));
    let parts = |count, len| Parts { count, len, bytes_moved, order: Order::Ascending };
    // SAFETY: the caller's promise.
    unsafe {
        if len < LONG_RUN && is_one_run && dst.is_contiguous() && !src.dtype.is_packed() {
            // With a multiple of four, a part ends on a byte of any packed destination.
            let per_part = (GATHERED_BYTES / src.dtype.bytes_of(len)).min(MOST_GATHERED_ROWS) & !3;
            parts(indices.count.div_ceil(per_part), per_part * len).drive(
                options.threads,
                &mut (),
                &|parts, access| {
                    parts.for_each(|part| {
                        rows.gather(part * per_part..indices.count.min((part + 1) * per_part), access)
                    });
                },
            );
        } else {
            let copy = StridedCopy::new(conversion, &mut walk, count, false);
            let patches = copy.parts().count;
            parts(indices.count * patches, len / patches).drive(options.threads, &mut (), &|parts, access| {
                for row in parts.start / patches..parts.end.div_ceil(patches) {
                    let own = parts.start.saturating_sub(row * patches)..patches.min(parts.end - row * patches);
                    let origin @ Origin { src, dst, position } = rows.start(row);
                    if is_one_run && own.len() == patches {
                        Run { src, dst, count: len, position }.convert(conversion, access, None);
                    } else {
                        copy.run(own, origin, access, None);
                    }
                }
            });
        }
    }
}

/// Rows that are too short to convert one by one are gathered into one run, up to these limits.
const GATHERED_BYTES: usize = 8 << 10;
const MOST_GATHERED_ROWS: usize = 256;

/// The rows of both sides.
struct ChosenRows<'a> {
    conversion: &'a Conversion,
    indices: Indices,
    src: BitPointer,
    dst: BitPointer,
    /// Between rows, in the source and in the destination.
    strides: [isize; 2],
    /// The elements in a row.
    len: usize,
}

impl ChosenRows<'_> {
    /// Where a row starts on each side. It prefetches the next source, whose address the CPU cannot guess.
    #[inline(always)]
    fn start(&self, row: usize) -> Origin {
        let (from, to) = (self.conversion.src_type(), self.conversion.dst_type());
        let source = |row| self.src.offset(self.indices.code(row) as isize * self.strides[0], from);
        if row + 1 < self.indices.count {
            prefetch(source(row + 1).byte, from.bytes_of(self.len).min(8 * LINE));
        }
        Origin { src: source(row), dst: self.dst.offset(row as isize * self.strides[1], to), position: row * self.len }
    }

    /// Converts some short rows as one run.
    ///
    /// # Safety
    /// As for [`take_rows`]. The rows are contiguous, have whole bytes, and are within the limits above.
    unsafe fn gather(&self, rows: Range<usize>, access: Access) {
        let (mut scratch, size) = (Scratch::<GATHERED_BYTES>::new(), self.conversion.src_type().size());
        let (gathered, distance) = (scratch.room().as_mut_ptr().cast(), self.strides[0].wrapping_mul(size as isize));
        let mut sources = [std::ptr::null(); MOST_GATHERED_ROWS];
        for (source, row) in sources.iter_mut().zip(rows.clone()) {
            *source = self.src.byte.wrapping_offset(self.indices.code(row) as isize * distance).cast_const();
        }
        let Origin { dst, position, .. } = self.start(rows.start);
        let run = Run { src: BitPointer::of(gathered), dst, count: rows.len() * self.len, position };
        // SAFETY: the caller's promise, and the scratch holds the rows.
        unsafe {
            copy_listed(&sources[..rows.len()], gathered, self.len * size);
            run.convert(self.conversion, access, None);
        }
    }
}
