//! The report of what a conversion lost.

#![forbid(unsafe_code)]

/// What conversions have lost. Each call adds to it, so that chunks sum up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Loss {
    /// The elements converted.
    pub count: u64,
    /// Results whose value differs from the source's. A NaN that stays a NaN does not count.
    pub inexact: u64,
    /// Finite sources that round to a value outside the target's range.
    pub overflowed: u64,
    /// Sources that were not zero and became zero.
    pub zeroed: u64,
    /// NaNs in the source.
    pub nans: u64,
    /// Infinities in the source.
    pub infinities: u64,
    /// The largest absolute error, where source and result are both finite.
    pub max_error: f64,
    /// The sum of the squared errors, where source and result are both finite.
    pub sum_squared_error: f64,
    /// The sum of the squared sources, where source and result are both finite.
    pub sum_squared_source: f64,
}

impl std::ops::AddAssign for Loss {
    /// Sums the counts and the squares, and keeps the larger error.
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.wrapping_add(other.count);
        self.inexact = self.inexact.wrapping_add(other.inexact);
        self.overflowed = self.overflowed.wrapping_add(other.overflowed);
        self.zeroed = self.zeroed.wrapping_add(other.zeroed);
        self.nans = self.nans.wrapping_add(other.nans);
        self.infinities = self.infinities.wrapping_add(other.infinities);
        self.max_error = self.max_error.max(other.max_error);
        self.sum_squared_error += other.sum_squared_error;
        self.sum_squared_source += other.sum_squared_source;
    }
}
