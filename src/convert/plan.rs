//! A conversion that is checked and ready to run.

use super::options::{ConvertOptions, Nan, Overflow};
use super::pipeline::Pipeline;
use super::span::Span;
use super::sweep::{WORTH_ALIGNING, sweep};
use super::threads::{for_each_chunk, thread_count};
use crate::dtype::{DType, Kind};
use crate::error::{Result, ensure};
use crate::kernel::memory::Traffic;
use crate::kernel::{DefaultFloatEnv, Rules, Step, active_path};
use crate::scalar::Rounding;

pub(crate) struct Plan {
    pub(super) pipeline: Pipeline,
    pub(super) options: ConvertOptions,
}

impl Plan {
    #[inline]
    pub fn new(src: DType, dst: DType, options: &ConvertOptions) -> Result<Self> {
        ensure!(src.kind() != Kind::Text, Unsupported, "src_type is {src}, which has no fixed width");
        ensure!(dst.kind() != Kind::Text, Unsupported, "dst_type is {dst}, which has no fixed width");
        let rules = Rules {
            target: dst,
            rounding: if options.rounding == Rounding::Default { Rules::plain(dst).rounding } else { options.rounding },
            saturate: options.overflow == Overflow::Saturate,
            canonical_nan: options.nan == Nan::Canonical,
            seed: options.seed,
        };
        let pipeline = Pipeline::new(src, rules, [options.src_byte_order, options.dst_byte_order]);
        Ok(Self { pipeline, options: *options })
    }

    #[inline(always)]
    pub(super) fn span(&self, src: *const u8, dst: *mut u8, count: usize, position: u64) -> Span {
        let index = self.options.first_index.wrapping_add(position);
        Span::new(src, self.pipeline.src, dst, self.pipeline.rules.target, count, index)
    }

    /// Converts `count` contiguous elements, of which the first is at `position` within the caller's data.
    ///
    /// # Safety
    /// `src` is readable and `dst` writable for that many. They are apart, or equal with a target that is no wider.
    pub unsafe fn run(&self, src: *const u8, dst: *mut u8, count: usize, position: u64) {
        if count == 0 {
            return;
        }
        let span = self.span(src, dst, count, position);
        let traffic = Traffic::of(span.src_bytes(), span.dst_bytes());
        // SAFETY: the caller's promise, and both branches set the environment.
        let work = |span| unsafe { sweep(&self.pipeline, span, traffic) };
        match thread_count(span, self.options.threads) {
            1 => {
                let _env = DefaultFloatEnv::enter();
                work(span);
            }
            threads => for_each_chunk(span, threads, work, None),
        }
    }

    /// Converts between f32 and a small float by the default rules. A short run goes straight to the plan's only kernel.
    ///
    /// # Safety
    /// As for [`Plan::run`].
    #[inline(always)]
    pub unsafe fn run_plain(src: *const u8, src_type: DType, count: usize, dst: *mut u8, dst_type: DType) {
        #[inline(never)]
        unsafe fn planned(src: *const u8, src_type: DType, count: usize, dst: *mut u8, dst_type: DType) {
            let options = ConvertOptions::default();
            let pipeline = Pipeline::new(src_type, Rules::plain(dst_type), Default::default());
            // SAFETY: the caller's promise.
            unsafe { Plan { pipeline, options }.run(src, dst, count, 0) };
        }

        let span = Span::new(src, src_type, dst, dst_type, count, 0);
        let step = if src_type == DType::F32 { Step::Encode(dst_type) } else { Step::Decode(src_type) };
        if let Some(kernel) = active_path().kernel(step).filter(|_| count < WORTH_ALIGNING && !span.is_in_place) {
            let _env = DefaultFloatEnv::enter();
            // SAFETY: the caller's promise, with the sides apart.
            unsafe { kernel.run(span.source(), span.destination(), &Rules::plain(dst_type), 0) };
        } else {
            // SAFETY: the caller's promise.
            unsafe { planned(src, src_type, count, dst, dst_type) };
        }
    }
}
