//! What a conversion lost.

mod measure;
mod report;

pub(crate) use measure::{MEASURED_STRIP, Measurement};
pub use report::Loss;
