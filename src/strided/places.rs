//! Rows and columns of places in a source and a destination.

use crate::cpu::memory::prefetch;

/// A distance in the source and one in the destination, in bytes.
pub(crate) type Distances = [isize; 2];

/// A place in the source, with its place in the destination.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub src: *const u8,
    pub dst: *mut u8,
}

impl Pair {
    #[inline(always)]
    pub fn moved(self, times: usize, distances: Distances) -> Self {
        let [src, dst] = distances.map(|distance| distance.wrapping_mul(times as isize));
        Self { src: self.src.wrapping_offset(src), dst: self.dst.wrapping_offset(dst) }
    }

    #[inline(always)]
    pub(super) fn prefetch(self) {
        prefetch(self.src, 1);
        prefetch(self.dst, 1);
    }
}

/// Rows and columns of places.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub first: Pair,
    /// How many there are, and how far apart.
    pub rows: (usize, Distances),
    pub columns: (usize, Distances),
    /// From [`look_ahead`]. The loops ask for those lines as they go, because a CPU foresees only runs that go
    /// straight through a page.
    pub ahead: Distances,
}

/// Whether lines this far apart fall into so few sets of a cache that they push one another out.
#[inline(always)]
pub(crate) fn is_crowding(distance: isize) -> bool {
    distance != 0 && distance % 1024 == 0
}

/// How far ahead the loops of a grid should ask for lines. That is a little further along their way if they, or the
/// work that comes `next`, will get there, and otherwise in that work.
#[inline(always)]
pub(crate) fn look_ahead(rows: (usize, Distances), columns: (usize, Distances), next: Distances) -> Distances {
    const BYTES: usize = 1024;
    const FEWEST_PLACES: usize = 6;
    [0, 1].map(|side| {
        let along = |(_, apart): (usize, Distances), places: usize| apart[side].wrapping_mul(places as isize);
        let places = (BYTES >> (columns.1[side].unsigned_abs() | 1).ilog2()).max(FEWEST_PLACES);
        if columns.0 >= places * if next[side] == along(columns, columns.0) { 4 } else { 16 } {
            along(columns, places)
        } else if is_crowding(rows.1[side]) && next[side] == along(rows, rows.0) {
            along(rows, rows.0.div_ceil(4))
        } else {
            next[side]
        }
    })
}

impl Grid {
    /// Gives the places of each row `N` at a time, and any that are left one at a time.
    #[inline(always)]
    pub(super) fn for_each<const N: usize>(self, mut visit: impl FnMut(Pair, usize)) {
        let (mut row, (count, apart)) = (self.first, self.columns);
        for _ in 0..self.rows.0 {
            let mut at = row;
            for _ in 0..count / N {
                visit(at, N);
                at = at.moved(N, apart);
            }
            for _ in 0..count % N {
                visit(at, 1);
                at = at.moved(1, apart);
            }
            row = row.moved(1, self.rows.1);
        }
    }
}
