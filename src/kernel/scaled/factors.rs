//! The scales and zero points of a strip of elements.

use crate::dtype::DType;
use crate::kernel::cpu::{TILE, Tile};
use crate::kernel::measure::MEASURED_STRIP;
use crate::kernel::unaligned::elements;

/// The most elements that share one set of [`Factors`].
pub(crate) const SCALED_STRIP: usize = MEASURED_STRIP;

/// The bytes of a strip of f32.
pub(crate) static ZEROS: [u8; 4 * SCALED_STRIP] = [0; _];
static ONES: [f32; SCALED_STRIP] = [1.0; _];

#[derive(Clone, Copy)]
pub(crate) struct Factors<'a> {
    /// The bytes of f32. Element `i` takes number `i >> shift`.
    pub scales: &'a [u8],
    /// As `scales`, and at least as many.
    pub zero_points: &'a [u8],
    /// 0, or enough that each half of a tile has one scale.
    pub shift: u32,
    pub tensor_scale: f32,
    pub code_type: DType,
    /// Whether a NaN scale gives zero codes, as it does when it was found rather than given.
    pub blanks_nan: bool,
    /// Bytes that will be needed soon. The loop asks for them as it goes, so that memory is never idle.
    pub upcoming: *const u8,
    pub upcoming_per_tile: usize,
}

impl Factors<'_> {
    /// The fewest neighbours that can share a scale with no copy of it for each.
    pub const SHORTEST_BLOCK: usize = TILE / 2;

    /// The same zero points with scales of 1, for values that are quotients already.
    pub fn unscaled(&self) -> Self {
        Self { scales: &bytemuck::must_cast_slice(&ONES)[..self.scales.len()], tensor_scale: 1.0, ..*self }
    }

    /// The lanes of `values`, which are the scales or the zero points, for the tile that starts at element `first`.
    #[inline(always)]
    pub(super) fn tile<const PER_ELEMENT: bool>(&self, values: &[u8], first: usize) -> Tile<f32> {
        if PER_ELEMENT {
            return elements::<Tile<f32>>(values)[first / TILE].0;
        }
        // The second half of the last tile may be padding, which has no block.
        let values = &elements::<f32>(values)[..self.scales.len() / size_of::<f32>()];
        let half = |first: usize| [values[(first >> self.shift).min(values.len() - 1)].0; Self::SHORTEST_BLOCK];
        bytemuck::must_cast([half(first), half(first + Self::SHORTEST_BLOCK)])
    }
}
