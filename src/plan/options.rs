//! What a caller can choose about a plan.

#![forbid(unsafe_code)]

use crate::convert::ConvertOptions;
use crate::error::{Result, ensure, error};
use crate::scalar::float::{F32_INFINITY, F32_SIGN};

/// The choices for a [`Plan`](crate::Plan). Start from the default, and assign to the fields.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PlanOptions<'a> {
    /// As for a call on the whole matrix.
    pub convert: ConvertOptions,
    /// The bytes from one row of codes or ggml blocks to the next, or 0 for no gaps.
    pub code_stride: usize,
    /// The bytes from one row of blocks' scales to the next, or 0 for no gaps.
    pub scale_stride: usize,
    /// The bytes from one row of blocks' zero points to the next, or 0 for no gaps.
    pub zero_point_stride: usize,
    /// A weight for each column's squared error, finite and not negative. It needs a rule or a ggml type that searches.
    pub importance: Option<&'a [f32]>,
    /// Whether the caller promises the default floating-point controls, so that they need not be read.
    pub assumes_default_fpu: bool,
}

impl PlanOptions<'_> {
    pub(super) fn copy_importance(&self, columns: usize) -> Result<Option<Box<[f32]>>> {
        let Some(weights) = self.importance else { return Ok(None) };
        ensure!(
            weights.len() == columns,
            InvalidArgument,
            "importance has {} weights, but columns is {columns}",
            weights.len()
        );
        // By their bits, because the caller may have traps on.
        let is_fit = |bits: u32| bits < F32_INFINITY || bits == F32_SIGN;
        if let Some(column) = bytemuck::must_cast_slice(weights).iter().position(|&bits| !is_fit(bits)) {
            return Err(error!(InvalidArgument, "importance[{column}] is negative or not finite"));
        }
        let mut copy = Vec::new();
        copy.try_reserve_exact(columns).map_err(|_| error!(OutOfMemory, "cannot allocate {columns} weights"))?;
        copy.extend(weights.iter().map(|weight| weight.abs()));
        Ok(Some(copy.into_boxed_slice()))
    }
}
