//! The job that converts between two layouts. Kernels see only runs, so a side whose runs are short is gathered into
//! the stack, or scattered from it, a patch at a time.

use super::bit_pointer::BitPointer;
use super::convert_runs::{Run, SpacedRuns, Tally, VERY_LONG_RUN};
use super::grid::{Pointers, causes_set_conflicts};
use super::layout::MAX_RANK;
use super::move_patch::Mover;
use super::parts::Parts;
use super::walk::{AxisOrder, DST, POSITION, SRC, Walk, for_each_offset, inner_run};
use crate::convert::{Conversion, Rounding};
use crate::cpu::Scratch;
use crate::cpu::memory::LINE;
use crate::dtype::DType;
use crate::execute::{Access, Order};
use crate::loss::Loss;
use crate::loss::Meter;
use std::iter::zip;
use std::ops::Range;

/// A patch's sources and results together take half of a first-level cache.
pub(super) const PATCH_BYTES: usize = 16 << 10;
/// Smaller, because measuring the loss needs stack too.
const MEASURED_PATCH_BYTES: usize = 4 << 10;
/// Runs of fewer elements are gathered, so that one call to a kernel serves many.
pub(super) const LONG_RUN: usize = 64;
/// The elements of a patch that does not pass through the stack.
const LARGE_PATCH: usize = 32 << 10;

/// Where the element at `[0, .., 0]` of a walk lies on each side, and its position for stochastic rounding.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub src: BitPointer,
    pub dst: BitPointer,
    pub position: usize,
}

/// How to convert each patch of a walk, from any origin.
pub(super) struct StridedCopy<'a> {
    pub conversion: &'a Conversion,
    walk: &'a Walk,
    /// Goes straight from the source to the destination, where the bits stay as they are.
    mover: Option<Mover<'a>>,
    /// These two go to and from the stack, for a side whose runs are short.
    gatherer: Option<Mover<'a>>,
    scatterer: Option<Mover<'a>>,
    /// The most sources and results that the stack holds. Both start on a cache line.
    capacity: usize,
    cut: Cut,
}

/// What the patches of a walk are like.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    /// They fit the stack.
    Small,
    /// They are long runs on both sides.
    LongRuns,
    /// The source repeats a few elements, which are converted once and then spread.
    Repeats,
}

impl Cut {
    /// Cuts the walk into large patches if those put no more than `capacity` elements on the stack, and else into small
    /// ones.
    fn apply(walk: &mut Walk, conversion: &Conversion, capacity: usize, may_spread: bool) -> Self {
        let bits = [conversion.src_type().bits(), conversion.dst_type().bits(), 8];
        let repeats = may_spread && walk.strides(SRC).contains(&0);
        if repeats || walk.inner_len() >= VERY_LONG_RUN {
            walk.cut(LARGE_PATCH, bits);
            if walk.run_len(SRC).min(walk.run_len(DST)) >= VERY_LONG_RUN && (!repeats || conversion.is_copy()) {
                return Self::LongRuns;
            }
            if repeats && walk.gather_distinct() <= capacity.min(walk.patch_len() / 4) {
                return Self::Repeats;
            }
        }
        walk.cut(capacity, bits);
        Self::Small
    }
}

/// Stochastic rounding and packed types need the elements in row-major order.
pub(super) fn order_for(conversion: &Conversion) -> AxisOrder {
    let is_packed = conversion.src_type().is_packed() || conversion.dst_type().is_packed();
    if is_packed || conversion.options.rounding == Rounding::Stochastic { AxisOrder::RowMajor } else { AxisOrder::Any }
}

impl<'a> StridedCopy<'a> {
    /// `walk` has the order that [`order_for`] gives, and will be done for `count` elements in all.
    #[inline(always)]
    pub fn new(conversion: &'a Conversion, walk: &'a mut Walk, count: usize, is_measured: bool) -> Self {
        let (from, to) = (conversion.src_type(), conversion.dst_type());
        let stack_bytes = if is_measured { MEASURED_PATCH_BYTES } else { PATCH_BYTES };
        let capacity = stack_bytes / (from.size() + to.size()) / LINE * LINE;
        // A repeated element cannot be converted just once if its copies may round differently, or are measured.
        let cut = Cut::apply(walk, conversion, capacity, order_for(conversion) == AxisOrder::Any && !is_measured);

        let (patch, src, dst, gathered) = (walk.patch_lens(), walk.strides(SRC), walk.strides(DST), walk.gathered());
        // A direct transposition finishes each cache line at once on only one side. If both sides have cache-set
        // conflicts, the other's lines are evicted half used, so the patch goes through the stack.
        let conflicts = |strides: &[isize]| {
            zip(patch, strides)
                .any(|(&len, stride)| len > 8 && causes_set_conflicts(stride.wrapping_mul(from.size() as isize)))
        };
        let both_conflict = count > LARGE_PATCH && walk.run_len(SRC) == 1 && conflicts(src) && conflicts(dst);
        let only_moves = conversion.is_copy() && !from.is_packed() && !is_measured && !both_conflict;
        let is_staged = |dtype: DType, side| {
            let has_short_runs = walk.run_len(side) < LONG_RUN.min(walk.patch_len());
            !only_moves && !dtype.is_packed() && (has_short_runs || cut == Cut::Repeats)
        };
        let gathered_count = if cut == Cut::Repeats { 0 } else { count };
        Self {
            conversion,
            walk,
            mover: only_moves.then(|| Mover::new(patch, [src, dst], from.size(), count)),
            gatherer: is_staged(from, SRC).then(|| Mover::new(patch, [src, gathered], from.size(), gathered_count)),
            scatterer: is_staged(to, DST).then(|| Mover::new(patch, [gathered, dst], to.size(), count)),
            capacity,
            cut,
        }
    }

    /// The patches of one walk.
    pub fn parts(&self) -> Parts {
        let bytes = |dtype: DType| dtype.bytes_of(self.walk.count());
        let bytes_moved = bytes(self.conversion.src_type()) + bytes(self.conversion.dst_type());
        // Each small patch prefetches the next.
        let order = if self.cut == Cut::Small { Order::Ascending } else { Order::Any };
        Parts { count: self.walk.patch_count(), len: self.walk.patch_len(), bytes_moved, order }
    }

    /// Does the whole walk, and adds to any `loss`.
    ///
    /// # Safety
    /// From `origin`, the source is readable and the destination writable. They are apart, or the same if this is no
    /// mere copy. No other thread writes either or reads the destination.
    pub unsafe fn execute(&self, origin: Origin, loss: Option<&mut Loss>) {
        let threads = self.conversion.options.threads;
        // SAFETY: the caller's promise.
        unsafe {
            let convert = |patches, access| self.run(patches, origin, access, None);
            let measure = |patches, access| {
                let mut tally = (Meter::new(self.conversion), Loss::default());
                self.run(patches, origin, access, Some(&mut tally));
                tally.1
            };
            match loss {
                Some(loss) => self.parts().drive(threads, loss, &measure),
                None => self.parts().drive(threads, &mut (), &convert),
            }
        }
    }

    /// # Safety
    /// As for [`Self::execute`], within [`Parts::drive`].
    pub unsafe fn run(&self, patches: Range<usize>, origin: Origin, access: Access, mut tally: Option<&mut Tally>) {
        let (from, to) = (self.conversion.src_type(), self.conversion.dst_type());
        self.walk.for_each_patch(patches, |patch| {
            let (src, dst) = (origin.src.offset(patch.start[SRC], from), origin.dst.offset(patch.start[DST], to));
            let first = Origin { src, dst, position: origin.position + patch.start[POSITION] as usize };
            let ahead = [patch.to_next[SRC], patch.to_next[DST]];
            // SAFETY: the caller's promise.
            unsafe {
                // Beyond the cache, long runs are copied as a conversion, which can use streaming stores.
                let mover = self.mover.as_ref().filter(|_| self.cut != Cut::LongRuns || access == Access::Cached);
                let convert = |scratch, tally| self.convert_patch(patch.lens, first, ahead, access, scratch, tally);
                match (mover, tally.as_deref_mut()) {
                    (Some(mover), _) => mover.run(patch.lens, Pointers { src: src.byte, dst: dst.byte }, ahead),
                    (None, None) => with_scratch::<PATCH_BYTES>(|scratch| convert(scratch, None)),
                    (None, tally) => with_scratch::<MEASURED_PATCH_BYTES>(|scratch| convert(scratch, tally)),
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
        scratch: *mut u8,
        mut tally: Option<&mut Tally>,
    ) {
        let (conversion, walk) = (self.conversion, self.walk);
        let (sources, results) = (scratch, scratch.wrapping_add(self.capacity * conversion.src_type().size()));
        let (mut distinct, mut lens) = ([1; MAX_RANK], all);
        if self.cut == Cut::Repeats {
            (0..all.len()).filter(|&axis| walk.gathered()[axis] != 0).for_each(|axis| distinct[axis] = all[axis]);
            lens = &distinct[..all.len()];
        }
        let side = |mover: &Option<Mover>, scratch, place, side| match mover {
            Some(_) => (BitPointer::of(scratch), walk.gathered()),
            None => (place, walk.strides(side)),
        };
        let (src, src_strides) = side(&self.gatherer, sources, first.src, SRC);
        let (dst, dst_strides) = side(&self.scatterer, results, first.dst, DST);
        // Results that are to be scattered must stay in the cache.
        let access = if self.scatterer.is_some() { Access::Cached } else { access };
        let sides = [src_strides, dst_strides, walk.strides(POSITION)];
        let is_numbered = conversion.options.rounding == Rounding::Stochastic;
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
                gatherer.run(lens, Pointers { src: first.src.byte, dst: sources }, [ahead[SRC], 0]);
            }
            for_each_offset(
                &lens[outer..],
                |axis| strides(outer + axis),
                |at| {
                    let first = Run { src, dst, count, position: first.position }.moved(conversion, at);
                    let rows = SpacedRuns { first, count: rows.0, apart: rows.1, ahead: ahead_of_runs };
                    rows.convert(conversion, access, tally.as_deref_mut());
                },
            );
            if let Some(scatterer) = &self.scatterer {
                scatterer.run(all, Pointers { src: results, dst: first.dst.byte }, [0, ahead[DST]]);
            }
        }
    }
}

/// Not inlined, so that the scratch takes stack only in the calls that use it.
#[inline(never)]
fn with_scratch<const BYTES: usize>(work: impl FnOnce(*mut u8)) {
    work(Scratch::<BYTES>::new().room().as_mut_ptr().cast());
}
