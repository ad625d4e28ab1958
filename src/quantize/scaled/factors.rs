//! The scales and zero points of a strip of elements.

use crate::convert::plain as lanes;
use crate::cpu::Room;
use crate::cpu::memory::Upcoming;
use crate::cpu::unaligned::{Unaligned, elements};
use crate::cpu::{LANES, Lanes};
use crate::dtype::DType;
use crate::loss::MEASURED_STRIP;

/// The most elements that share one set of [`Factors`].
pub(crate) const SCALED_STRIP: usize = MEASURED_STRIP;

/// The bytes of a strip of f32.
pub(crate) static ZEROS: [u8; 4 * SCALED_STRIP] = [0; _];
static ONES: [f32; SCALED_STRIP] = [1.0; _];

#[derive(Clone, Copy)]
pub(crate) struct Factors<'a> {
    /// The bytes of f32, with the tensor scale in them. Element `i` takes number `i >> shift`.
    pub scales: &'a [u8],
    /// As `scales`.
    pub zero_points: &'a [u8],
    /// 0, or enough that each half of a tile has one scale.
    pub shift: u32,
    pub code_type: DType,
    /// Whether a NaN scale gives zero codes, as it does when it was found rather than given.
    pub blanks_nan: bool,
    pub upcoming: Upcoming,
}

impl<'a> Factors<'a> {
    /// The fewest neighbours that can share a scale with no copy of it for each.
    pub const SHORTEST_BLOCK: usize = LANES / 2;

    /// In a strip whose neighbours share them.
    pub const MOST_SHARED_SCALES: usize = SCALED_STRIP / Self::SHORTEST_BLOCK;

    /// The shift at which all elements share a scale.
    pub const ONE_BLOCK: u32 = usize::BITS - 1;

    /// For the elements after the first `count`, which are whole tiles.
    #[inline(always)]
    pub fn skip(&self, count: usize) -> Self {
        let bytes = size_of::<f32>() * (count >> self.shift);
        Self { scales: &self.scales[bytes..], zero_points: &self.zero_points[bytes..], ..*self }
    }

    /// With no zero points, and nothing upcoming.
    #[inline(always)]
    pub fn new(scales: &'a [u8], shift: u32, code_type: DType, blanks_nan: bool) -> Self {
        Self { scales, zero_points: &ZEROS, shift, code_type, blanks_nan, upcoming: Upcoming::NONE }
    }

    /// The same zero points with scales of 1, for values that are quotients already.
    pub fn unscaled(&self) -> Self {
        Self { scales: bytemuck::must_cast_slice(&ONES), ..*self }
    }
}

/// Reads the scales or the zero points of a strip, a tile at a time.
#[derive(Clone, Copy)]
pub(super) struct Spread<'a, const PER_ELEMENT: bool> {
    values: &'a [u8],
    shift: u32,
    /// 1 where the second half of a tile has a value of its own, or else 0.
    second: usize,
}

impl<'a, const PER_ELEMENT: bool> Spread<'a, PER_ELEMENT> {
    /// For `count` elements, which are whole tiles.
    #[inline(always)]
    pub fn new(values: &'a [u8], shift: u32, count: usize) -> Self {
        assert!(PER_ELEMENT == (shift == 0) && (PER_ELEMENT || shift >= Factors::SHORTEST_BLOCK.ilog2()));
        let values = &values[..size_of::<f32>() * ((count + ((1 << shift) - 1)) >> shift)];
        Self { values, shift, second: usize::from(1 << shift == Factors::SHORTEST_BLOCK) }
    }

    /// A function of each value, kept in `room`.
    #[inline(always)]
    pub fn map<'r>(self, room: &'r mut Room, function: impl Fn(f32) -> f32) -> Spread<'r, PER_ELEMENT> {
        let written = lanes::map(self.values, room, |value, _| function(value));
        // SAFETY: `map` counts what it writes.
        Spread { values: unsafe { room[..written].assume_init_ref() }, shift: self.shift, second: self.second }
    }

    /// # Safety
    /// One of those tiles starts at element `first`.
    #[inline(always)]
    pub unsafe fn tile(self, first: usize) -> Lanes<f32> {
        let at = |index: usize| elements::<f32>(self.values).as_ptr().wrapping_add(index);
        // SAFETY: `new` checked that the values cover every tile.
        unsafe {
            if PER_ELEMENT {
                return at(first).cast::<Unaligned<Lanes<f32>>>().read().0;
            }
            let half = |index: usize| [at(index).read().0; Factors::SHORTEST_BLOCK];
            bytemuck::must_cast([half(first >> self.shift), half((first >> self.shift) + self.second)])
        }
    }
}
