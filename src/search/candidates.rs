//! What each search tries. Each list was picked greedily, for the least error on weights, so the best come first.

use super::sums::Candidate;

/// Multiples of the tight scale.
#[derive(Clone, Copy)]
pub(super) struct Ratios {
    /// The smallest is the last.
    pub ratios: &'static [f32],
    /// A block tries only the first `usual` ratios, unless it has weights or more than `longest_usual` elements.
    pub usual: usize,
    pub longest_usual: u32,
}

pub(super) const INT4: Ratios = Ratios {
    ratios: &[0.93, 0.89, 0.96, 0.86, 1.03, 0.91, 0.75, 0.82, 0.61, 0.7, 1.17, 0.79, 0.66, 0.5],
    usual: 6,
    longest_usual: 64,
};

pub(super) const INT8: Ratios = Ratios {
    ratios: &[0.996, 1.016, 1.006, 1.024, 1.032, 1.01, 1.06, 0.986, 1.068, 1.042, 0.97, 1.05, 0.92, 0.84],
    usual: 6,
    longest_usual: 1 << 14,
};

pub(super) const FP4: Ratios = Ratios {
    ratios: &[1.5, 0.92, 1.4, 1.08, 1.6, 0.94, 0.84, 0.88, 1.32, 0.78, 1.16, 0.7, 1.24, 0.56],
    usual: 6,
    longest_usual: 64,
};

/// An 8-bit float has the same relative precision in each binade, so clamping gains nothing and most ratios are above
/// 1.
pub(super) const FP8: Ratios = Ratios {
    ratios: &[1.74, 1.54, 1.86, 1.18, 1.78, 1.26, 1.4, 1.08, 1.82, 1.58, 1.9, 1.14, 1.46, 0.98],
    usual: 6,
    longest_usual: u32::MAX,
};

/// For scales that are powers of two, whatever the codes.
pub(super) const POWERS: Ratios = Ratios { ratios: &[2.0, 0.5], usual: 2, longest_usual: 64 };

/// Candidates for blocks with no offset. Each number is minus the level to which the block's peak is mapped.
macro_rules! peaks {
    ($($level:expr),+) => { &[$(Candidate::new(0, ($level as f32 * 16.0) as i16)),+] };
}

/// Candidates for blocks with an offset. A pair maps the block's minimum to `start / 8` and its maximum to
/// `top + end / 8`, in levels.
macro_rules! ends {
    ($top:literal: $(($start:literal, $end:literal))+) => { &[$(Candidate::new($start + $start, 16 * $top + $end + $end)),+] };
}

/// The candidates of a [`LeastSquares`](super::LeastSquares) search: without weights, and with them.
pub(crate) type Roundings = [&'static [Candidate]; 2];

pub(crate) const SIGNED_3: Roundings = [
    peaks![4.1875, 3.25, 4.625, 3.8125, 4.4375, 4.9375, 3.0625, 4],
    peaks![4.25, 5.5, 3.25, -4.625, 3.875, 7.25, 4.875, -6, 2.875, 6.25, -4, 8, 4.5, 2.375, 3.625, -5.375],
];

pub(crate) const SIGNED_4: Roundings =
    [peaks![8.25, 9.375, 7.125, 10.875, 7.75, 8.75, 6.25, 12.375, -8.75, 10, -10, 6.75, 8, 5.75, -8.25, -5.125]; 2];

pub(crate) const SIGNED_5: Roundings =
    [peaks![16.25, 15, 17.25, 14, 13, 18.5, 15.625, 12, 16.75, 20, 14.5, 11, 17.875, 13.5, 22, 16]; 2];

pub(crate) const SIGNED_6: Roundings = [
    peaks![32, 31, 30, 29, 28, 27, 32.375, 26.0625, 25.0625, 31.6875, 24, 23],
    peaks![32, 30, 28.875, 31, 27, 26, 33, 28, 24.125, 22.875, 25, 34.5],
];

pub(crate) const IQ4: Roundings = [
    peaks![129, -114, 136, 122, 108, -121, -109, 126],
    peaks![130, -118, 146, 108, -134, 122, -110, 160, 138, -90, -150, 184],
];

pub(crate) const OFFSET_2: Roundings = [ends![3: (-3, 3) (0, 4) (-4, 0) (-1, 0) (-2, 4) (1, 5) (-4, 2) (-5, -1)]; 2];

pub(crate) const OFFSET_4: Roundings = [ends![15:
    (-2, 1) (1, 3) (-4, -1) (-1, -7) (0, 2) (-2, -1) (2, 4) (1, -1)
    (6, -1) (-3, 4) (1, -6) (7, -6) (-4, 2) (-5, -2) (-2, 6) (2, 0)
]; 2];

pub(crate) const OFFSET_5: Roundings = [ends![31:
    (-1, 1) (-1, -7) (1, 3) (-3, -1) (15, 1) (-2, -9) (9, 2) (1, -1)
    (8, -15) (-2, 0) (0, 2) (14, -1) (9, -6) (-5, -1) (9, -1) (14, -15)
]; 2];
