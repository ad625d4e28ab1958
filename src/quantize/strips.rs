//! Cutting a range of elements into strips, each with its scales and zero points as f32.

use super::geometry::{Geometry, divide};
use super::scaled::{Factors, SCALED_STRIP, times_tensor_scale};
use super::scheme::Scheme;
use crate::convert::ByteOrder;
use crate::convert::floats::{FloatScratch, Source};
use crate::cpu::{Room, Scratch};
use std::ops::Range;

/// Shorter blocks get a copy of their scale for each element, unless the kernels can share it. Longer ones make strips.
const LONG_BLOCK: usize = 64;

/// Room for a strip of packed codes as bytes. Unpacking takes whole groups at the start, and whole tiles at the end.
pub(super) type UnpackedScratch = Scratch<{ SCALED_STRIP + 32 }>;

/// The scales and zero points of the blocks from `first_block` on.
pub(super) struct Scales<'a> {
    scheme: &'a Scheme,
    geometry: &'a Geometry,
    scales: Source<'a>,
    zero_points: Option<Source<'a>>,
    first_block: usize,
    /// Whether they were found, rather than given.
    pub were_found: bool,
}

impl<'a> Scales<'a> {
    #[inline(always)]
    pub fn new(
        scheme: &'a Scheme,
        geometry: &'a Geometry,
        scales: &'a [u8],
        zero_points: Option<&'a [u8]>,
        first_block: usize,
    ) -> Self {
        let scales = Source::new(scales, scheme.scale_type, ByteOrder::Native);
        let zero_points = zero_points.map(|bytes| Source::new(bytes, scheme.code_type, ByteOrder::Native));
        Self { scheme, geometry, scales, zero_points, first_block, were_found: false }
    }

    /// Visits the strips in ascending order. None crosses the end of a row.
    #[inline(always)]
    pub fn for_each_strip(&self, elements: Range<usize>, mut visit: impl FnMut(Range<usize>, &mut Factors)) {
        let (row_len, block) = (self.geometry.columns.len, self.geometry.columns.block);
        let is_shared = block == 1 || (block.is_power_of_two() && block >= Factors::SHORTEST_BLOCK);
        let (mut row, mut column) = divide(elements.start, row_len);
        let (mut start, mut row_start) = (elements.start, self.geometry.first_block(row));
        while start < elements.end {
            let (first, offset) = divide(column, block);
            // One read of the scales serves as many elements as it can.
            let rest = (row_len - column).min(elements.end - start);
            let (len, shift) = if is_shared && offset == 0 {
                (rest.min(SCALED_STRIP.saturating_mul(block)), Some(block.trailing_zeros()))
            } else if is_shared || block >= LONG_BLOCK || offset + rest <= block {
                (rest.min(block - offset), Some(Factors::ONE_BLOCK))
            } else {
                (rest.min(SCALED_STRIP), None)
            };
            let count = shift.map_or_else(|| (offset + len).div_ceil(block), |shift| ((len - 1) >> shift) + 1);
            let first = row_start + first - self.first_block;

            let (mut scales, mut zero_points) = (FloatScratch::new(), FloatScratch::new());
            let scales = self.scales.read(first..first + count, &mut scales);
            let mut factors = Factors::new(scales, shift.unwrap_or(0), self.scheme.code_type, self.were_found);
            if let Some(all) = &self.zero_points {
                factors.zero_points = all.read(first..first + count, &mut zero_points);
            }
            let mut products = FloatScratch::new();
            if let Some(tensor_scale) = self.scheme.given_tensor_scale() {
                factors.scales = times_tensor_scale(factors.scales, products.room(), tensor_scale);
            }
            let (mut scales, mut zero_points) = (Repeated::new(), Repeated::new());
            if shift.is_none() {
                factors.scales = repeat_each(factors.scales, block, offset..offset + len, scales.room());
                if self.zero_points.is_some() {
                    factors.zero_points =
                        repeat_each(factors.zero_points, block, offset..offset + len, zero_points.room());
                }
            }
            for done in (0..len).step_by(SCALED_STRIP) {
                visit(start + done..start + len.min(done + SCALED_STRIP), &mut factors.skip(done));
            }

            (start, column) = (start + len, column + len);
            if column == row_len {
                (row, column, row_start) = (row + 1, 0, self.geometry.first_block(row + 1));
            }
        }
    }
}

/// Room for a strip of f32 that starts and ends within short blocks.
type Repeated = Scratch<{ 4 * (SCALED_STRIP + 3 * LONG_BLOCK) }>;

/// Some of the f32 that there are when each of `values` stands `times` times.
#[inline(never)]
fn repeat_each<'r>(values: &[u8], times: usize, wanted: Range<usize>, room: &'r mut Room) -> &'r [u8] {
    // Whole bursts need no tail, and the next value overwrites what is too much.
    const BURST: usize = 8;
    let slots = room.as_chunks_mut::<4>().0;
    for (number, &value) in values.as_chunks::<4>().0.iter().enumerate() {
        for burst in slots[number * times..][..times.next_multiple_of(BURST)].as_chunks_mut::<BURST>().0 {
            burst.as_flattened_mut().write_copy_of_slice([value; BURST].as_flattened());
        }
    }
    // SAFETY: the loop wrote all of these, as the slicing checks.
    unsafe { room[..values.len() * times][4 * wanted.start..4 * wanted.end].assume_init_ref() }
}
