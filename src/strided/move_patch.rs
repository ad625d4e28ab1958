//! Moving a patch of elements, unchanged, from one layout to another.

use super::find_brick::Brick;
use super::grid::{Distances, Grid, Pointers, causes_set_conflicts, prefetch_distances};
use super::layout::MAX_RANK;
use super::rearrange::VECTOR;
use super::walk::{for_each_offset, inner_run};
use std::mem;

/// A loop shorter than this costs more to start than to run.
const SHORT_LOOP: usize = 8;
/// Fewer elements than this do not repay the search for a brick.
const WORTH_A_BRICK: usize = 2048;

/// The choice of loops for all the patches of a walk.
pub(super) struct Mover<'a> {
    /// The strides of the source and of the destination, in elements.
    sides: [&'a [isize]; 2],
    size: usize,
    brick: Option<Brick>,
}

impl<'a> Mover<'a> {
    /// For `count` elements of `size` bytes, in patches of at most the lengths `patch`.
    #[inline]
    pub fn new(patch: &[usize], sides: [&'a [isize]; 2], size: usize, count: usize) -> Self {
        let needs_brick = count >= WORTH_A_BRICK && Unit::of(patch, sides).len * size < VECTOR;
        Self { sides, size, brick: if needs_brick { Brick::find(patch, sides, size) } else { None } }
    }

    /// Moves one patch, and prefetches the one that is `ahead` by so many elements on each side.
    ///
    /// # Safety
    /// From `first`, the patch is readable in the source and writable in the destination, and the two are apart.
    pub unsafe fn run(&self, patch: &[usize], first: Pointers, ahead: [isize; 2]) {
        let ahead = ahead.map(|elements| elements.wrapping_mul(self.size as isize));
        let fits = |brick: &&Brick| patch.iter().zip(&brick.lens).all(|(patch, brick)| patch >= brick);
        // SAFETY: the caller's promise; the bricks and the margins that they leave make up the patch.
        unsafe {
            let Some(brick) = self.brick.as_ref().filter(fits) else { return self.run_by_units(patch, first, ahead) };
            let mut lens = [0; MAX_RANK];
            let lens = &mut lens[..patch.len()];
            lens.copy_from_slice(patch);
            for (axis, (&len, &step)) in patch.iter().zip(&brick.lens).enumerate() {
                let margin = len - quotient(len, step) * step;
                if margin > 0 {
                    lens[axis] = margin;
                    self.run_by_units(lens, first.moved(len - margin, self.distances(axis)), ahead);
                    lens[axis] = len - margin;
                }
            }
            self.for_each_grid(lens, &brick.lens, first, ahead, &|grid| brick.rearrangement.run(grid));
        }
    }

    unsafe fn run_by_units(&self, lens: &[usize], first: Pointers, ahead: Distances) {
        let Unit { axes, len, repeats } = Unit::of(lens, self.sides);
        let (size, len) = (self.size, len * self.size);
        // SAFETY: as for `run`.
        let work = |grid: Grid| unsafe { if repeats { grid.repeat(size, len) } else { grid.copy(len) } };
        self.for_each_grid(lens, &lens[..axes], first, ahead, &work);
    }

    /// The bytes between neighbours on an axis.
    fn distances(&self, axis: usize) -> Distances {
        self.sides.map(|strides| strides[axis].wrapping_mul(self.size as isize))
    }

    /// Cuts a box of the lengths `lens` into boxes of the lengths `small`, and gives `work` the grids that they form.
    /// Each entry of `small` divides its axis, and a missing entry is 1. A grid takes the two innermost axes that are
    /// long enough for a loop, or else the longest.
    fn for_each_grid(&self, lens: &[usize], small: &[usize], first: Pointers, ahead: Distances, work: &dyn Fn(Grid)) {
        let step = |axis: usize| small.get(axis).copied().unwrap_or(1);
        let apart = |axis| self.distances(axis).map(|distance| distance.wrapping_mul(step(axis) as isize));
        let mut counts = [0; MAX_RANK];
        let counts = &mut counts[..lens.len()];
        for (axis, count) in counts.iter_mut().enumerate() {
            *count = quotient(lens[axis], step(axis));
        }
        let mut take_best = || {
            let is_better = |axis: usize, best: usize| counts[best] < counts[axis].min(SHORT_LOOP);
            let axis = (1..counts.len()).fold(0, |best, axis| if is_better(axis, best) { axis } else { best });
            (mem::replace(&mut counts[axis], 1), apart(axis))
        };
        let (mut columns, mut rows) = (take_best(), take_best());
        // If the source's columns have cache-set conflicts, a cache line is evicted before the next row can use the
        // rest of it. Interchanging the loops finishes each line at once.
        if causes_set_conflicts(columns.1[0]) && rows.0 > 1 && rows.1[0].unsigned_abs() == VECTOR {
            (columns, rows) = (rows, columns);
        }
        let ahead = prefetch_distances(rows, columns, ahead);
        for_each_offset(counts, apart, |offsets| work(Grid { first: first.moved(1, offsets), rows, columns, ahead }));
    }
}

/// `len / step`. Nearly all cases need no division.
#[inline(always)]
fn quotient(len: usize, step: usize) -> usize {
    match step {
        _ if step == len => 1,
        _ if step.is_power_of_two() => len >> step.trailing_zeros(),
        _ => len / step,
    }
}

/// The inner axes of a box that make one run in the destination, and one run or one repeated element in the source.
struct Unit {
    axes: usize,
    /// In elements.
    len: usize,
    repeats: bool,
}

impl Unit {
    #[inline(always)]
    fn of(lens: &[usize], sides: [&[isize]; 2]) -> Self {
        let repeats = matches!(sides, [[0, ..], [1, ..]]);
        let (axes, len) = if repeats { (1, lens[0]) } else { inner_run(lens, &sides) };
        Self { axes, len, repeats }
    }
}
