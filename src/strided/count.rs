//! The loop that counts nonzero elements.

use crate::convert::plain::IsNonzero;
use crate::cpu::Cpu;
use crate::cpu::unaligned::elements;
use crate::cpu::{Kernel, Loop, Signature};
use crate::dtype::DType;
use crate::scalar::Word;
use crate::scalar::with::with;

/// How many of the `elements`, of a type with whole bytes and a zero, are not zero. NaN counts, and negative zero does not.
pub(crate) fn count_nonzero(dtype: DType, elements: &[u8]) -> usize {
    Counting(dtype).select().map_or(0, |counter| counter.run(elements, &mut (), &(), 0))
}

pub(super) struct Counting(DType);

impl Signature for Counting {
    type Dst = ();
    type Params<'a> = ();
    type Output = usize;
}

impl Counting {
    #[inline]
    fn select(self) -> Option<Kernel<Self>> {
        match self.0.has_negative_zero() {
            true => with!(W = word(self.0), Some(Kernel::plain::<IsNonzero<W, true>>())),
            false => with!(W = word(self.0), Some(Kernel::plain::<IsNonzero<W, false>>())),
        }
    }
}

// SAFETY: it is given no room.
unsafe impl<C: Cpu, W: Word, const IGNORE_SIGN: bool> Loop<C, Counting> for IsNonzero<W, IGNORE_SIGN> {
    #[inline(always)]
    fn run(_: C, src: &[u8], _: &mut (), _: &(), _: u64) -> usize {
        // A counter as narrow as the elements needs no widening, so a run must be too short to overflow it.
        const RUN: usize = 1 << 15;
        let mut total = 0;
        for run in elements::<W>(src).chunks(RUN) {
            total += if W::BITS <= 16 {
                usize::from(run.iter().fold(0, |count, code| count + u16::from(Self::test(code.0))))
            } else {
                run.iter().fold(W::of(0), |count, code| count + W::of(Self::test(code.0).into())).into() as usize
            };
        }
        total
    }
}
