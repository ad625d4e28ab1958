//! What a conversion lost: the report, and the meter that fills it in.

mod cast;
mod compare;
mod drive;
mod meter;
mod overflow;
mod report;

pub use cast::{convert_bytes_with_loss, measure_loss};
pub(crate) use compare::MEASURED_STRIP;
pub(crate) use meter::{FloatMeter, Meter};
pub use report::Loss;
