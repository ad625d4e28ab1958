//! Printing and parsing one element. Nothing here allocates, or depends on the locale or the caller's FPU settings.

mod inline;
mod number;
mod parse;
mod print;
mod round;
#[cfg(test)]
mod tests;

pub(crate) use parse::parse;
pub(crate) use print::{Printed, print};
