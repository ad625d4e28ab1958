//! The schemes whose short runs one kernel can code by itself: f32 values and scales, with no array of zero points.

use super::codec::ScaledCodec;
use super::format::{Direction, Format};
use super::loops::{Blockwise, Checks, FactorsOf, Run, VECTOR_LEN, decoder, finding_encoder};
use crate::convert::floats::{reads_f32, writes_f32};
use crate::cpu::memory::Upcoming;
use crate::cpu::{Kernel, Room};
use crate::dtype::DType;
use crate::execute::ALWAYS_CACHED;

#[derive(Clone, Copy)]
pub(crate) struct ShortKernel {
    kernel: Kernel<Blockwise>,
    format: Format,
}

impl ShortKernel {
    /// Gives `None`, with any results written, if a value or a scale is not ordinary.
    ///
    /// # Safety
    /// The slices hold a run that starts with a block and ends as a row does, or with a block, or that lies within one
    /// block and is a multiple of 32 long. Its scales are readable, and writable if it encodes.
    #[inline(always)]
    pub unsafe fn run(&self, src: &[u8], dst: &mut Room, scales: *const u8) -> Option<()> {
        // SAFETY: the caller's promise.
        unsafe { run_short(self.kernel, &self.format, src, dst, scales) }
    }
}

/// # Safety
/// As for [`ShortKernel::run`].
#[inline(always)]
pub(super) unsafe fn run_short(
    kernel: Kernel<Blockwise>,
    format: &Format,
    src: &[u8],
    dst: &mut Room,
    scales: *const u8,
) -> Option<()> {
    let run = Run { format, factors: FactorsOf::stored(scales), upcoming: Upcoming::NONE, checks: Checks::None };
    // SAFETY: the caller's promise.
    unsafe { run.with(kernel, src, dst) }.map(drop)
}

impl ScaledCodec {
    /// The kernel for a direction, if it has one, and the most elements for which that is the best way.
    pub fn short_kernel(&self, direction: Direction) -> Option<(ShortKernel, usize)> {
        self.check_call(direction, false, false).ok()?;
        self.find_short(direction).map(|(kernel, longest)| (ShortKernel { kernel, format: self.format }, longest))
    }

    #[inline(always)]
    pub(super) fn find_short(&self, direction: Direction) -> Option<(Kernel<Blockwise>, usize)> {
        const CACHED: usize = ALWAYS_CACHED / 8;
        let (format, columns) = (&self.format, self.geometry.columns);
        let last_len = columns.len - columns.blocks.saturating_sub(1) * columns.block;
        let has_whole_bytes = (last_len | columns.block).wrapping_mul(format.code_type.bits()).is_multiple_of(8);
        if !(format.has_plain_scales && self.geometry.has_flat_blocks() && last_len >= VECTOR_LEN && has_whole_bytes) {
            return None;
        }
        match direction {
            Direction::Decode if writes_f32(format.value_type, &self.options) && format.code_type != DType::I32 => {
                Some((decoder(format, false, columns.len), CACHED))
            }
            // Many short blocks are quicker to find eight at a time.
            Direction::Find if reads_f32(format.value_type, &self.options) && format.is_nearest_abs_max => {
                Some((finding_encoder(format)?, if columns.block < 64 { 16 * columns.block } else { CACHED }))
            }
            _ => None,
        }
    }
}
