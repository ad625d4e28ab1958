//! A conversion that is checked and ready to run.

use super::options::{ConvertOptions, Nan, Overflow};
use super::pipeline::Pipeline;
use super::span::Span;
use super::sweep::sweep;
use super::threads::{for_each_chunk, thread_count};
use crate::dtype::{DType, Kind};
use crate::error::{Result, ensure};
use crate::kernel::memory::Traffic;
use crate::kernel::{DefaultFloatEnv, Rules, path_for_waiting};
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

    /// A pipeline that suits a long run better, for the conversions whose arithmetic is light on any path.
    fn for_waiting(&self) -> Option<Pipeline> {
        let Pipeline { src, rules, .. } = self.pipeline;
        let sides = [src, rules.target];
        let is_light = rules.is_plain()
            && sides.contains(&DType::F32)
            && (sides.contains(&DType::F16) || sides.contains(&DType::BF16));
        let orders = [self.options.src_byte_order, self.options.dst_byte_order];
        Some(Pipeline::assemble(path_for_waiting().filter(|_| is_light)?, src, rules, orders))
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
        let traffic = Traffic::of(span.bytes_moved());
        let waiting = if span.bytes_moved() > Traffic::ALWAYS_CACHED { self.for_waiting() } else { None };
        let pipeline = waiting.as_ref().unwrap_or(&self.pipeline);
        // SAFETY: the caller's promise, and both branches set the environment.
        let work = |span| unsafe { sweep(pipeline, span, traffic) };
        match thread_count(span, self.options.threads) {
            1 => {
                let _env = DefaultFloatEnv::enter();
                work(span);
            }
            threads => for_each_chunk(span, threads, work, None),
        }
    }
}
