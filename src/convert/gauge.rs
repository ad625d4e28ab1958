//! Converting while measuring what the conversion loses.

use super::options::ByteOrder;
use super::pipeline::{Pipeline, Scratch};
use super::plan::Plan;
use super::span::Span;
use super::threads::{for_each_chunk, thread_count};
use crate::dtype::{DType, Kind};
use crate::kernel::{Loss, MEASURED_BLOCK, Meter, MeterKernel, Rules, active_path};
use crate::scalar::Rounding;
use std::cell::OnceCell;
use std::sync::{Mutex, PoisonError};

impl Plan {
    /// As [`Plan::run`], and adds to `loss`. With `dst` null it only measures.
    ///
    /// # Safety
    /// As for [`Plan::run`].
    pub unsafe fn run_with_loss(&self, src: *const u8, dst: *mut u8, count: usize, loss: &mut Loss) {
        let span = self.span(src, dst, count, 0);
        let is_dry_run = dst.is_null();
        let total = Mutex::new(loss);
        let commit = |loss: Loss| total.lock().unwrap_or_else(PoisonError::into_inner).add(&loss);
        // SAFETY: the caller's promise.
        let work = |chunk| unsafe { Gauge::new(self).convert(chunk, is_dry_run) };
        for_each_chunk(span, thread_count(span, self.options.threads), work, Some(&commit));
    }
}

/// A meter, with the exact conversions that bring both sides to its types.
struct Comparison {
    source: Pipeline,
    result: Pipeline,
    meter: MeterKernel,
}

impl Comparison {
    fn new(plan: &Plan, meter: Meter, [source, result]: [DType; 2]) -> Self {
        let widen = |from, order, to| Pipeline::new(from, Rules::plain(to), [order, ByteOrder::Native]);
        Self {
            source: widen(plan.pipeline.src, plan.options.src_byte_order, source),
            result: widen(plan.pipeline.rules.target, plan.options.dst_byte_order, result),
            meter: active_path().meter(meter).expect("every path has every meter"),
        }
    }

    fn measure(&self, sources: &[u8], results: &[u8], rules: &Rules, index: u64) -> Option<Loss> {
        let (mut wide_sources, mut wide_results) = (Scratch::<MEASURED_BLOCK>::new(), Scratch::<MEASURED_BLOCK>::new());
        let sources = if self.source.is_copy { sources } else { self.source.run(sources, wide_sources.space(), 0) };
        self.meter.run(sources, self.result.run(results, wide_results.space(), 0), rules, index)
    }
}

struct Gauge<'p> {
    plan: &'p Plan,
    /// The quick way, for the conversions and the blocks that allow it.
    ordinary: Option<Comparison>,
    /// The rest are planned when a block first needs them.
    exact: OnceCell<Comparison>,
    overflow: OnceCell<Comparison>,
}

impl<'p> Gauge<'p> {
    fn new(plan: &'p Plan) -> Self {
        let Pipeline { src, rules: Rules { target: dst, rounding, .. }, .. } = plan.pipeline;
        let fits_f32 = |dtype: DType| dtype.bits() <= 16 || dtype == DType::F32;
        // Otherwise a tiny source may round away from zero, to a result that is too far off for an exact difference.
        let stays_near = rounding.is_nearest() || rounding == Rounding::TowardZero;
        let is_ordinary = fits_f32(src) && fits_f32(dst) && dst.float_format().is_some() && stays_near;
        let ordinary = is_ordinary.then(|| Comparison::new(plan, Meter::Ordinary, [DType::F32; 2]));
        Self { plan, ordinary, exact: OnceCell::new(), overflow: OnceCell::new() }
    }

    /// Each block is measured while the cache holds it, so memory is passed over once.
    ///
    /// # Safety
    /// As for [`Plan::run_with_loss`], in the default floating-point environment.
    unsafe fn convert(&self, span: Span, is_dry_run: bool) -> Loss {
        let mut total = Loss { count: span.count as u64, ..Loss::default() };
        let mut scratch = Scratch::<MEASURED_BLOCK>::new();
        for block in span.parts(MEASURED_BLOCK) {
            let is_direct = !is_dry_run && !block.is_in_place;
            // SAFETY: the caller's promise. In place, the source is no longer borrowed when the destination is.
            unsafe {
                let space = if is_direct { block.destination() } else { scratch.space() };
                let results = self.plan.pipeline.run(block.source(), space, block.index);
                total.add(&self.measure(block.source(), results, block.index));
                if block.is_in_place {
                    block.destination().write_copy_of_slice(results);
                }
            }
        }
        total
    }

    fn measure(&self, sources: &[u8], results: &[u8], index: u64) -> Loss {
        let Pipeline { src, ref rules, .. } = self.plan.pipeline;
        let measure = |comparison: &Comparison, results| comparison.measure(sources, results, rules, index);
        if let Some(loss) = self.ordinary.as_ref().and_then(|ordinary| measure(ordinary, results)) {
            return loss;
        }
        let exact = self.exact.get_or_init(|| {
            let [from, to] = [src, rules.target].map(|dtype| if dtype.bits() == 64 { dtype } else { DType::F64 });
            Comparison::new(self.plan, Meter::Exact(from, to), [from, to])
        });
        let loss = measure(exact, results).unwrap_or_default();
        let overflowed = match (src.kind(), rules.target.kind()) {
            (_, Kind::Bool) => 0,
            (Kind::Float(_), _) | (_, Kind::Float(_)) => {
                let new = || Comparison::new(self.plan, Meter::Overflow(rules.rounding), [DType::F64; 2]);
                measure(self.overflow.get_or_init(new), &[]).unwrap_or_default().overflowed
            }
            // Between integers, nothing else is inexact.
            _ => loss.inexact,
        };
        Loss { overflowed, ..loss }
    }
}
