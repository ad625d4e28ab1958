//! The loop around a conversion of [`LANES`] elements at a time, for a run of any length.

use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{LANES, Lanes, Loop, Room, inlined};
use crate::scalar::Rules;
use bytemuck::{Pod, Zeroable};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// A conversion that treats every lane alike. [`ByLanes`] makes it a loop.
pub(crate) trait LaneMap<C> {
    type Src: Pod;
    type Dst: Pod;
    /// As [`Loop::PAYS`].
    const PAYS: bool = true;

    /// It must be `#[inline(always)]`, as [`Loop::run`] must.
    fn convert(cpu: C, lanes: Lanes<Self::Src>, rules: &Rules) -> Lanes<Self::Dst>;
}

pub(crate) struct ByLanes<M>(PhantomData<M>);

// SAFETY: the whole lanes and the last ones cover the elements that it counts.
unsafe impl<C: Copy, M: LaneMap<C>> Loop<C> for ByLanes<M> {
    const PAYS: bool = M::PAYS;

    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, rules: &Rules, _: u64) -> usize {
        let count = src.len() / size_of::<M::Src>();
        let (src, dst) = (&src[..count * size_of::<M::Src>()], &mut dst[..count * size_of::<M::Dst>()]);
        for (lanes, slot) in elements(src).iter().zip(slots(dst)) {
            slot.write(Unaligned(M::convert(cpu, lanes.0, rules)));
        }
        if count.is_multiple_of(LANES) {
            return dst.len();
        }
        // The last lanes overlap those before them. A run that is too short for that goes through the stack, because
        // masked loads and stores take hundreds of nanoseconds beside a page that is not mapped in.
        let (mut padded, mut results) = (MaybeUninit::<Lanes<M::Src>>::uninit(), MaybeUninit::uninit());
        let (sources, targets) = (src.as_ptr().cast::<M::Src>(), dst.as_mut_ptr().cast::<M::Dst>());
        // SAFETY: both sides hold `count` elements, and the stack holds `LANES`. Each is written before it is read.
        unsafe {
            let (from, to): (*const Lanes<M::Src>, *mut Lanes<M::Dst>) = match count.checked_sub(LANES) {
                Some(first) => (sources.add(first).cast(), targets.add(first).cast()),
                None => {
                    let lanes = padded.write([M::Src::zeroed(); LANES]).as_mut_ptr();
                    for_two_pieces(count, inlined!(|at, lane, len| copy(sources.add(at), lanes.add(lane), len)));
                    (padded.as_ptr(), results.as_mut_ptr())
                }
            };
            to.write_unaligned(M::convert(cpu, from.read_unaligned(), rules));
            if count < LANES {
                for_two_pieces(
                    count,
                    inlined!(|at, lane, len| copy(to.cast::<M::Dst>().add(lane), targets.add(at), len)),
                );
            }
        }
        dst.len()
    }
}

/// # Safety
/// `count` elements are readable at `src` and writable at `dst`. They need no alignment.
#[inline(always)]
unsafe fn copy<T>(src: *const T, dst: *mut T, count: usize) {
    // SAFETY: the caller's promise.
    unsafe { dst.cast::<u8>().copy_from_nonoverlapping(src.cast(), count * size_of::<T>()) }
}

/// Covers 1 to 31 elements with two pieces of one length, which may overlap: 11 elements are 0..8 and 3..11. `copy`
/// gets a piece's first element, its first lane and its length. The last two are constants, so a copy is a move or two.
#[inline(always)]
fn for_two_pieces(count: usize, copy: impl Fn(usize, usize, usize)) {
    macro_rules! try_lengths {
        ($($len:literal),+) => {$(
            if count >= $len {
                copy(0, 0, $len);
                return copy(count - $len, $len, $len);
            }
        )+};
    }
    try_lengths!(16, 8, 4, 2, 1);
}
