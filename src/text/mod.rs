//! Printing and parsing one element. Nothing here allocates, or depends on the locale or the caller's FPU settings.

mod inline;
mod number;
mod parse;
mod print;
mod round;
mod shortest;

pub(crate) use parse::{check, parse};
pub(crate) use print::{Printed, print};
