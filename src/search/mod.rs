//! Searching for the scales that lose least, for ggml's blocks and for schemes.
//!
//! Sixteen blocks are searched at once. No sum has an order that depends on the CPU, and no product is fused, so every
//! CPU finds the same scales.
//!
//! There are two ways to judge. [`LeastSquares`] rounds a block in several ways, in 16-bit integers, and works out the
//! scale and offset that fit each best, which suits ggml's short blocks with shared f16 factors. [`LeastError`]
//! measures the true error of scales that can be stored, for any codes, scales and blocks.

#![forbid(unsafe_code)]

pub(crate) mod candidates;
mod grid;
mod least_error;
mod least_squares;
mod levels;
mod rows;
mod segments;
mod sums;
mod trials;

pub(crate) use grid::ScaleGrid;
pub(crate) use least_error::LeastError;
pub(crate) use least_squares::{Factor, LeastSquares, Multiples, Shape, reciprocal};
pub(crate) use levels::{IQ4_LEVELS, Levels, nearest_iq4};
pub(crate) use rows::WIDTH;
pub(crate) use segments::Pieces;
pub(crate) use trials::{Codes, Trials};

/// The time to search for an element, where moving a byte takes 1.
pub(crate) const SEARCH_COST: usize = 16;
