//! Evenly spaced *places*, and how far ahead of them to prefetch. A place is an address in the source, with the address
//! in the destination to which its bytes go.

#![forbid(unsafe_code)]

use crate::cpu::memory::{LINE, prefetch};

/// The places that one turn of a loop takes, where each is a single load or store.
pub(super) const BATCH: usize = 4;

/// A distance in the source and one in the destination, in bytes.
pub(super) type Distances = [isize; 2];

/// A place.
#[derive(Clone, Copy)]
pub(super) struct Pointers {
    pub src: *const u8,
    pub dst: *mut u8,
}

impl Pointers {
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
pub(super) struct Grid {
    pub first: Pointers,
    /// How many there are, and how far apart.
    pub rows: (usize, Distances),
    pub columns: (usize, Distances),
    /// From [`prefetch_distances`]. The loops prefetch as they go, because a CPU's own prefetcher follows only accesses
    /// that go straight through a page.
    pub ahead: Distances,
}

/// Whether cache lines this far apart fall into so few sets of the cache that they evict one another.
#[inline(always)]
pub(super) fn causes_set_conflicts(distance: isize) -> bool {
    distance != 0 && distance % 1024 == 0
}

/// How far ahead of each place a loop should prefetch, on each side. `next` is the distance to the next patch.
///
/// A long row prefetches further along itself. Rows that conflict in the cache prefetch only a few rows on, because a
/// whole patch of them would not stay there. All else prefetches the same place in the next patch.
#[inline(always)]
pub(super) fn prefetch_distances(rows: (usize, Distances), columns: (usize, Distances), next: Distances) -> Distances {
    const BYTES: usize = 1024;
    const FEWEST_PLACES: usize = 6;
    [0, 1].map(|side| {
        let along = |(_, apart): (usize, Distances), places: usize| apart[side].wrapping_mul(places as isize);
        let places = (BYTES >> (columns.1[side].unsigned_abs() | 1).ilog2()).max(FEWEST_PLACES);
        if columns.0 >= places * if next[side] == along(columns, columns.0) { 4 } else { 16 } {
            along(columns, places)
        } else if causes_set_conflicts(rows.1[side]) && next[side] == along(rows, rows.0) {
            along(rows, rows.0.div_ceil(4))
        } else {
            next[side]
        }
    })
}

impl Grid {
    /// Gives the places of each row `N` at a time, and any that are left one at a time. Visitors prefetch once for each
    /// call, so a long row whose batches would span several cache lines goes one at a time throughout.
    #[inline(always)]
    pub(super) fn for_each<const N: usize>(self, mut visit: impl FnMut(Pointers, usize)) {
        let (mut row, (count, apart)) = (self.first, self.columns);
        let is_sparse = N > 1 && count >= 256 && apart.iter().any(|distance| distance.unsigned_abs() > LINE / N);
        let batches = if is_sparse { 0 } else { count / N };
        for _ in 0..self.rows.0 {
            let mut at = row;
            for _ in 0..batches {
                visit(at, N);
                at = at.moved(N, apart);
            }
            for _ in batches * N..count {
                visit(at, 1);
                at = at.moved(1, apart);
            }
            row = row.moved(1, self.rows.1);
        }
    }
}
