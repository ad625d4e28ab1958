//! The loop that counts nonzero elements.

use super::cpu::{Cpu, Kernel, Loop, Rules};
use super::lanes::IsNonzero;
use super::select::with;
use super::unaligned::elements;
use crate::dtype::DType;
use crate::scalar::Word;

pub(super) fn nonzero_counter<C: Cpu>(cpu: C, dtype: DType) -> Option<Kernel<()>> {
    match dtype.has_negative_zero() {
        true => with!(W = word(dtype), Some(Kernel::new::<C, IsNonzero<W, true>>(cpu))),
        false => with!(W = word(dtype), Some(Kernel::new::<C, IsNonzero<W, false>>(cpu))),
    }
}

impl<C: Cpu, W: Word, const IGNORE_SIGN: bool> Loop<C, ()> for IsNonzero<W, IGNORE_SIGN> {
    #[inline(always)]
    fn run(_: C, src: &[u8], _: &mut (), _: &Rules, _: u64) -> usize {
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
