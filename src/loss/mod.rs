//! What a conversion lost: the report, and the meter that fills it in.

mod compare;
mod drive;
mod meter;
mod overflow;
mod report;

pub(crate) use compare::MEASURED_STRIP;
pub(crate) use meter::{FloatMeter, Meter};
pub use report::Loss;
