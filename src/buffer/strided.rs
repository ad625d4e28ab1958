//! The job that converts between two layouts. Kernels see only runs, so a side whose runs are short is gathered into
//! the stack, or scattered from it, a patch at a time.

use super::layout::MAX_RANK;
use super::mover::Mover;
use super::place::Place;
use super::runs::{Rows, Run, Tally, VERY_LONG_RUN};
use super::walk::{DST, Order, POSITION, SRC, Walk, for_each_offset, inner_run};
use crate::convert::{Loss, Meter, Plan, Rounding};
use crate::dtype::DType;
use crate::execute::{self, Access, Task, Workload, execute};
use crate::kernel::memory::LINE;
use crate::kernel::{Pair, Scratch};
use std::ops::Range;

/// A patch's sources and results together take half of a first-level cache.
const PATCH_BYTES: usize = 16 << 10;
/// Runs of fewer elements are gathered, so that one call to a kernel serves many.
pub(super) const LONG_RUN: usize = 64;
/// The elements of a patch that needs no room, and whose runs the CPU foresees.
const LONG_PATCH: usize = 32 << 10;

/// Where the element at `[0, .., 0]` of a walk lies on each side, and its position for stochastic rounding.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub src: Place,
    pub dst: Place,
    pub position: u64,
}

/// How to convert each patch of a walk, from any origin.
pub(super) struct Conversion<'a> {
    pub plan: &'a Plan,
    walk: &'a Walk,
    /// All that a copy of whole bytes needs.
    mover: Option<Mover<'a>>,
    gatherer: Option<Mover<'a>>,
    scatterer: Option<Mover<'a>>,
    /// The most sources and results that the stack holds. Both start on a line.
    capacity: usize,
    /// Whether a patch is no more than long runs on both sides.
    has_long_runs: bool,
    /// Whether a gathered patch holds once what the source repeats.
    spreads: bool,
}

/// Stochastic draws follow the positions, and so do the elements of a packed side.
pub(super) fn order_for(plan: &Plan) -> Order {
    let is_packed = plan.src_type().is_packed() || plan.dst_type().is_packed();
    if is_packed || plan.options.rounding == Rounding::Stochastic { Order::RowMajor } else { Order::Any }
}

impl<'a> Conversion<'a> {
    /// `walk` has the order that [`order_for`] gives, and will be done for `count` elements in all.
    #[inline(always)]
    pub fn new(plan: &'a Plan, walk: &'a mut Walk, count: usize, is_measured: bool) -> Self {
        let (from, to) = (plan.src_type(), plan.dst_type());
        let (bits, only_moves) = ([from.bits(), to.bits(), 8], plan.is_copy() && !from.is_packed() && !is_measured);
        let capacity = PATCH_BYTES / (from.size() + to.size()) / LINE * LINE;
        let has_runs_of = |len, walk: &Walk, side| inner_run(walk.patch_lens(), &[walk.strides(side)]).1 >= len;

        // Elements that repeat are converted once and then spread, if all their copies have the same fate.
        let may_spread = walk.strides(SRC).contains(&0) && order_for(plan) == Order::Any && !is_measured && !only_moves;
        let (mut spreads, mut has_long_runs) = (false, false);
        if may_spread || walk.inner_len() >= VERY_LONG_RUN {
            walk.cut(LONG_PATCH, bits);
            spreads = may_spread && walk.gather_distinct() <= capacity.min(walk.patch_len() / 4);
            has_long_runs = has_runs_of(VERY_LONG_RUN, walk, SRC) && has_runs_of(VERY_LONG_RUN, walk, DST);
        }
        let is_filled = only_moves && walk.strides(SRC)[0] == 0 && walk.inner_len() >= VERY_LONG_RUN;
        if !spreads && !has_long_runs && !is_filled {
            walk.cut(capacity, bits);
        }

        let (patch, src, dst, gathered) = (walk.patch_lens(), walk.strides(SRC), walk.strides(DST), walk.gathered());
        let is_staged = |dtype: DType, side| {
            let long_enough = LONG_RUN.min(walk.patch_len());
            !only_moves && !dtype.is_packed() && (spreads || !has_runs_of(long_enough, walk, side))
        };
        let mover = |sides, dtype: DType| Mover::new(patch, sides, dtype.size(), if spreads { 0 } else { count });
        Self {
            plan,
            walk,
            mover: only_moves.then(|| mover([src, dst], from)),
            gatherer: is_staged(from, SRC).then(|| mover([src, gathered], from)),
            scatterer: is_staged(to, DST).then(|| mover([gathered, dst], to)),
            capacity,
            has_long_runs,
            spreads,
        }
    }

    /// Of one walk.
    pub fn workload(&self) -> Workload {
        let bytes = |dtype: DType| dtype.bytes_of(self.walk.count());
        let bytes_moved = bytes(self.plan.src_type()) + bytes(self.plan.dst_type());
        let (parts, part_len) = (self.walk.patch_count(), self.walk.patch_len());
        Workload { parts, part_len, bytes_moved, order: execute::Order::Ascending }
    }

    /// Whether every run of results starts on a byte if the first does, so that threads may share the patches.
    pub fn cuts_between_bytes(&self) -> bool {
        let (strides, group) = (self.walk.strides(DST), self.plan.dst_type().group_len());
        let run = inner_run(self.walk.patch_lens(), &[strides]).1;
        let mut distances = strides.iter().map(|stride| stride.unsigned_abs().max(run));
        distances.all(|distance| distance.is_multiple_of(group))
    }

    /// Does the whole walk, and adds to any `loss`.
    ///
    /// # Safety
    /// From `origin`, the source is readable and the destination writable. They are apart, or the same if this is no
    /// mere copy. No other thread writes either or reads the destination.
    pub unsafe fn execute(&self, origin: Origin, loss: Option<&mut Loss>) {
        let threads = if origin.dst.bit == 0 && self.cuts_between_bytes() { self.plan.options.threads } else { 1 };
        // SAFETY: the caller's promise.
        unsafe {
            let convert = |patches, access| self.run(patches, origin, access, None);
            let measure = |patches, access| {
                let mut tally = (Meter::new(self.plan), Loss::default());
                self.run(patches, origin, access, Some(&mut tally));
                tally.1
            };
            match loss {
                Some(loss) => execute(&Task::new(self.workload(), measure), threads, loss),
                None => execute(&Task::new(self.workload(), convert), threads, &mut ()),
            }
        }
    }

    /// # Safety
    /// As for [`Self::execute`], within a job.
    pub unsafe fn run(&self, patches: Range<usize>, origin: Origin, access: Access, mut tally: Option<&mut Tally>) {
        let (from, to) = (self.plan.src_type(), self.plan.dst_type());
        self.walk.for_each_patch(patches, |patch| {
            let (src, dst) = (origin.src.offset(patch.start[SRC], from), origin.dst.offset(patch.start[DST], to));
            let first = Origin { src, dst, position: origin.position + patch.start[POSITION] as u64 };
            let ahead = [patch.to_next[SRC], patch.to_next[DST]];
            // SAFETY: the caller's promise.
            unsafe {
                // Long runs beyond the cache go the way of conversions, which can stream them.
                match self.mover.as_ref().filter(|_| !self.has_long_runs || access == Access::Cached) {
                    Some(mover) => mover.run(patch.lens, Pair { src: src.byte, dst: dst.byte }, ahead),
                    None => self.convert_patch(patch.lens, first, ahead, access, tally.as_deref_mut()),
                }
            }
        });
    }

    #[inline(never)]
    unsafe fn convert_patch(
        &self,
        all: &[usize],
        first: Origin,
        ahead: [isize; 2],
        access: Access,
        mut tally: Option<&mut Tally>,
    ) {
        let (plan, walk, mut scratch) = (self.plan, self.walk, Scratch::<PATCH_BYTES>::new());
        let from = plan.src_type();
        let sources = scratch.room().as_mut_ptr().cast::<u8>();
        let results = sources.wrapping_add(self.capacity * from.size());
        let (mut distinct, mut lens) = ([1; MAX_RANK], all);
        if self.spreads {
            (0..all.len()).filter(|&axis| walk.gathered()[axis] != 0).for_each(|axis| distinct[axis] = all[axis]);
            lens = &distinct[..all.len()];
        }
        let side = |mover: &Option<Mover>, room, place, side| match mover {
            Some(_) => (Place::of(room), walk.gathered(), Access::Cached),
            None => (place, walk.strides(side), access),
        };
        let (src, src_strides, reading) = side(&self.gatherer, sources, first.src, SRC);
        let (dst, dst_strides, writing) = side(&self.scatterer, results, first.dst, DST);
        let sides = [src_strides, dst_strides, walk.strides(POSITION)];
        let is_numbered = plan.options.rounding == Rounding::Stochastic;
        let (inner, count) = inner_run(lens, &sides[..2 + usize::from(is_numbered)]);
        let strides = |axis: usize| sides.map(|strides| strides[axis]);
        let (rows, outer) = match lens.get(inner) {
            Some(&len) => ((len, strides(inner)), inner + 1),
            None => ((1, [0; 3]), inner),
        };
        let unstaged = |mover: &Option<Mover>, side: usize| if mover.is_none() { ahead[side] } else { 0 };
        let ahead_of_runs = [unstaged(&self.gatherer, SRC), unstaged(&self.scatterer, DST)];
        // SAFETY: as for `run`, and the scratch holds a patch of sources and one of results.
        unsafe {
            if let Some(gatherer) = &self.gatherer {
                gatherer.run(lens, Pair { src: first.src.byte, dst: sources }, [ahead[SRC], 0]);
            }
            for_each_offset(
                &lens[outer..],
                |axis| strides(outer + axis),
                |at| {
                    let first = Run { src, dst, count, position: first.position }.moved(plan, at);
                    let rows = Rows { first, count: rows.0, apart: rows.1, ahead: ahead_of_runs };
                    rows.convert(plan, [reading, writing], tally.as_deref_mut());
                },
            );
            if let Some(scatterer) = &self.scatterer {
                scatterer.run(all, Pair { src: results, dst: first.dst.byte }, [0, ahead[DST]]);
            }
        }
    }
}
