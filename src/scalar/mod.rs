//! Converting one value. Outside [`single`], nothing branches on the value or calls out, so a loop over it vectorises.
//! The float arithmetic assumes the default floating-point environment.

pub(crate) mod cast;
pub(crate) mod decode;
pub(crate) mod encode;
pub(crate) mod float;
pub(crate) mod narrow;
mod rounding;
mod rules;
pub(crate) mod scale;
pub(crate) mod single;
pub(crate) mod with;
mod word;

pub use rounding::Rounding;
pub(crate) use rounding::{BySign, Rounder, Stochastic, TiesToEven, rounding_runs};
pub(crate) use rules::Rules;
pub(crate) use word::Word;
