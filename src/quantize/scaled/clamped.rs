//! Counting the elements that quantising clamped, for the loss report.

use crate::cpu::Cpu;
use crate::cpu::unaligned::elements;
use crate::cpu::{Kernel, Loop, Signature};
use crate::scalar::float::{F32_INFINITY, F32_SIGN};
use crate::scalar::rounding_runs;
use crate::scalar::scale::limits;
use crate::scalar::with::with;
use crate::scalar::{Rounder, Rounding, Rules, Word};
use std::marker::PhantomData;

#[derive(Clone, Copy)]
pub(crate) struct ClampCounter(Kernel<Clamping>);

impl ClampCounter {
    pub fn new(rounding: Rounding) -> Self {
        Self(Clamping(rounding).select().expect("every path has every rounding mode"))
    }

    /// How many finite `sources` have a code that is out of range after rounding, or a result that is not finite.
    /// All three arrays are the bytes of f32. `levels` are the quotients, and for integer codes the unclamped codes.
    pub fn count(self, sources: &[u8], levels: &[u8], results: &[u8], rules: &Rules, index: u64) -> u64 {
        self.0.run(levels, &mut (), &(sources, results, rules), index)
    }
}

struct Clamping(Rounding);

impl Signature for Clamping {
    type Dst = ();
    type Params<'a> = (&'a [u8], &'a [u8], &'a Rules);
    type Output = u64;
}

impl Clamping {
    #[inline]
    fn select(self) -> Option<Kernel<Self>> {
        with!(R = rounder(self.0), Some(Kernel::plain::<CountClamped<R>>()))
    }
}

struct CountClamped<R>(PhantomData<R>);

// SAFETY: it is given no room.
unsafe impl<C: Cpu, R: Rounder> Loop<C, Clamping> for CountClamped<R> {
    #[inline(always)]
    fn run<'a>(_: C, levels: &[u8], _: &mut (), params: &'a (&'a [u8], &'a [u8], &'a Rules), index: u64) -> u64 {
        let (mut sources, mut results, rules) = (elements::<u32>(params.0), elements::<u32>(params.1), params.2);
        // Rounding in f32's own code is rounding with an unbounded exponent. An integer level is whole already.
        let dropped = rules.target.float_format().map_or(0, |format| 23 - format.mantissa_bits);
        let (lowest, max) = limits(rules.target);
        let (lowest, max) = (lowest.abs().to_bits() >> dropped, max.to_bits() >> dropped);
        let is_finite = |bits: u32| F32_INFINITY.exceeds(bits & !F32_SIGN);
        let mut count = 0;
        for (run, rounder) in rounding_runs::<f32, R>(levels, rules, index) {
            let run = elements::<u32>(run);
            for (offset, (level, (source, result))) in run.iter().zip(sources.iter().zip(results)).enumerate() {
                let is_negative = { level.0 }.has_top_bit();
                let rounded = rounder.at(offset).shift_right(level.0 & !F32_SIGN, dropped, is_negative);
                let is_clamped = rounded > if is_negative { lowest } else { max };
                count += u32::from(is_finite(source.0) & (is_clamped | !is_finite(result.0)));
            }
            (sources, results) = (&sources[run.len()..], &results[run.len()..]);
        }
        count.into()
    }
}
