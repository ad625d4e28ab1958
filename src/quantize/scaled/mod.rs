//! The loops of scaled conversion.

mod clamped;
mod elements;
mod factors;
mod maxima;
mod scales;

pub(crate) use clamped::ClampCounter;
pub(crate) use elements::{ScaledKernel, Scaling};
pub(crate) use factors::{Factors, SCALED_STRIP, ZEROS};
pub(crate) use maxima::{Maxima, Side};
pub(crate) use scales::{BlockFacts, Finding, times_tensor_scale};
