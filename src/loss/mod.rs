//! What a conversion lost.

mod measure;
mod meter;
mod report;

pub(crate) use measure::MEASURED_STRIP;
pub(crate) use meter::{FloatMeter, Meter};
pub use report::Loss;
