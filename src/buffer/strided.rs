//! The job that converts between two layouts. Kernels see only runs, so a side whose runs are short is gathered into
//! the stack, or scattered from it, a patch at a time.

use super::mover::Mover;
use super::place::Place;
use super::runs::{Run, Tally};
use super::walk::{DST, Order, POSITION, SRC, Walk, for_each_offset, inner_run};
use crate::convert::{Loss, Meter, Plan, Rounding};
use crate::dtype::DType;
use crate::execute::{self, Access, Task, Workload, execute};
use crate::kernel::Scratch;
use std::ops::Range;

/// A patch's sources and results together take half of a first-level cache.
const PATCH_BYTES: usize = 16 << 10;
/// Runs of fewer elements are gathered, so that one call to a kernel serves many.
pub(super) const LONG_RUN: usize = 64;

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
        walk.cut(PATCH_BYTES / (from.size() + to.size()), [from.bits(), to.bits(), 8]);
        let (patch, src, dst, gathered) = (walk.patch_lens(), walk.strides(SRC), walk.strides(DST), walk.gathered());
        let only_moves = plan.is_copy() && !from.is_packed() && !is_measured;
        let has_short_runs = |strides| inner_run(patch, &[strides]).1 < LONG_RUN.min(walk.patch_len());
        let is_staged = |is_packed: bool, strides| !only_moves && !is_packed && has_short_runs(strides);
        Self {
            plan,
            walk,
            mover: only_moves.then(|| Mover::new(patch, [src, dst], from.size(), count)),
            gatherer: is_staged(from.is_packed(), src).then(|| Mover::new(patch, [src, gathered], from.size(), count)),
            scatterer: is_staged(to.is_packed(), dst).then(|| Mover::new(patch, [gathered, dst], to.size(), count)),
        }
    }

    /// Of one walk.
    pub fn workload(&self) -> Workload {
        let bytes = |dtype: DType| dtype.bytes_of(self.walk.count());
        let bytes_moved = bytes(self.plan.src_type()) + bytes(self.plan.dst_type());
        let (parts, part_len) = (self.walk.patch_count(), self.walk.patch_len());
        Workload { parts, part_len, bytes_moved, order: execute::Order::Any }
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
        self.walk.for_each_patch(patches, |lens, start| {
            let (src, dst) = (origin.src.offset(start[SRC], from), origin.dst.offset(start[DST], to));
            let origin = Origin { src, dst, position: origin.position + start[POSITION] as u64 };
            // SAFETY: the caller's promise.
            unsafe {
                match &self.mover {
                    Some(mover) => mover.run(lens, src.byte, dst.byte),
                    None => self.convert_patch(lens, origin, access, tally.as_deref_mut()),
                }
            }
        });
    }

    #[inline(never)]
    unsafe fn convert_patch(&self, lens: &[usize], patch: Origin, access: Access, mut tally: Option<&mut Tally>) {
        let (plan, walk, mut scratch) = (self.plan, self.walk, Scratch::<PATCH_BYTES>::new());
        let (from, to) = (plan.src_type(), plan.dst_type());
        let sources = scratch.room().as_mut_ptr().cast::<u8>();
        let results = sources.wrapping_add(PATCH_BYTES - walk.patch_len() * to.size());
        let side = |mover: &Option<Mover>, room, place, side| match mover {
            Some(_) => (Place::of(room), walk.gathered(), Access::Cached),
            None => (place, walk.strides(side), access),
        };
        let (src, src_strides, reading) = side(&self.gatherer, sources, patch.src, SRC);
        let (dst, dst_strides, writing) = side(&self.scatterer, results, patch.dst, DST);
        let sides = [src_strides, dst_strides, walk.strides(POSITION)];
        let is_numbered = plan.options.rounding == Rounding::Stochastic;
        let (inner, count) = inner_run(lens, &sides[..2 + usize::from(is_numbered)]);
        // SAFETY: as for `run`, and the scratch holds a patch of sources and one of results.
        unsafe {
            if let Some(gatherer) = &self.gatherer {
                gatherer.run(lens, patch.src.byte, sources);
            }
            for_each_offset(
                &lens[inner..],
                |axis| sides.map(|strides| strides[inner + axis]),
                |at| {
                    let (src, dst) = (src.offset(at[SRC], from), dst.offset(at[DST], to));
                    let run = Run { src, dst, count, position: patch.position + at[POSITION] as u64 };
                    run.convert(plan, [reading, writing], tally.as_deref_mut());
                },
            );
            if let Some(scatterer) = &self.scatterer {
                scatterer.run(lens, results, patch.dst.byte);
            }
        }
    }
}
