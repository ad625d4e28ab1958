//! Moving, filling and counting elements that lie at strides.

mod count;
mod grid;
mod lines;
mod places;
mod rearrange;

pub(crate) use count::count_nonzero;
pub(crate) use grid::{copy_listed, fill_run, repeated};
pub(crate) use places::{Distances, Grid, Pair, is_crowding, look_ahead};
pub(crate) use rearrange::{Lane, Rearrangement};
