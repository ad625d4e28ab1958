//! One call on a whole array. Its arrays are the values, the codes, the scales and the zero points.

use super::codec::{Arrays, ScaledCodec};
use super::format::{Direction, Format};
use super::short::run_short;
use crate::cpu::DefaultFloatEnv;
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::execute::Matrix;
use crate::loss::Loss;
use std::slice;

impl ScaledCodec {
    /// Checks a call, and gives the bytes that each of its arrays must have.
    #[inline(always)]
    pub fn check_whole(&self, direction: Direction, has_zero_points: bool) -> Result<[usize; 4]> {
        let Format { value_type, code_type, scale_type, .. } = self.format;
        let (count, blocks) = (self.geometry.elements().len(), self.block_count());
        self.check_call(direction, has_zero_points, blocks == 0)?;
        match (
            value_type.checked_bytes_of(count),
            code_type.checked_bytes_of(count),
            scale_type.checked_bytes_of(blocks),
        ) {
            // There are no more blocks than elements.
            (Some(values), Some(codes), Some(scales)) => Ok([values, codes, scales, code_type.bytes_of(blocks)]),
            _ => Err(error!(OutOfRange, "shape has {} elements, whose byte size overflows", { count })),
        }
    }

    /// Runs a call, and adds to `loss`.
    ///
    /// # Safety
    /// The arrays have the lengths that [`ScaledCodec::check_whole`] gave, and are apart. Those that the direction
    /// writes are writable. Only the zero points, and the codes of a call that encodes, may be null.
    #[inline(never)]
    pub unsafe fn run_whole(&self, direction: Direction, starts: [*const u8; 4], loss: Option<&mut Loss>) {
        let (Format { value_type, code_type, scale_type, .. }, window) = (self.format, self.geometry.elements());
        // SAFETY: the caller's promise.
        if window.columns == 0 || (loss.is_none() && unsafe { self.run_whole_if_short(direction, starts) }.is_some()) {
            return;
        }
        let ([values, codes, scales, zero_points], cells) = (starts, self.geometry.columns.blocks);
        let gapless =
            |start, dtype: DType, columns| Matrix::new(start, dtype.bits(), columns as u64 * dtype.bits() as u64);
        let arrays = Arrays {
            values: gapless(values, value_type, window.columns),
            codes: gapless(codes, code_type, window.columns),
            scales: gapless(scales, scale_type, cells),
            zero_points: gapless(zero_points, code_type, cells),
        };
        let _env = DefaultFloatEnv::enter();
        // SAFETY: the caller's promise.
        unsafe {
            if direction == Direction::Decode {
                arrays.values.clear_spare_bits(window.len());
                return self.decode(arrays, window);
            }
            arrays.codes.clear_spare_bits(window.len());
            if direction == Direction::Find {
                arrays.zero_points.clear_spare_bits(self.block_count());
            }
            self.encode(arrays, window, direction == Direction::Find, loss);
        }
    }

    /// As [`ScaledCodec::run_whole`], but it gives `None` unless one call of one kernel does it all.
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    pub unsafe fn run_whole_if_short(
        &self,
        direction: Direction,
        [values, codes, scales, zero_points]: [*const u8; 4],
    ) -> Option<()> {
        let ((kernel, longest), window) = (self.find_short(direction)?, self.geometry.elements());
        if window.rows != 1 || window.columns > longest || codes.is_null() || !zero_points.is_null() {
            return None;
        }
        let (values, codes) =
            ((values, 4 * window.columns), (codes, window.columns * self.format.code_type.bits() / 8));
        let (src, dst) = if direction == Direction::Decode { (codes, values) } else { (values, codes) };
        let _env = DefaultFloatEnv::enter();
        // SAFETY: the caller's promise.
        unsafe {
            let (src, dst) =
                (slice::from_raw_parts(src.0, src.1), slice::from_raw_parts_mut(dst.0.cast_mut().cast(), dst.1));
            run_short(kernel, &{ self.format }, src, dst, scales)
        }
    }
}
