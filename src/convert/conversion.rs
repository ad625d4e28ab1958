//! A conversion that is checked and ready to run.

use super::options::ConvertOptions;
use super::pipeline::{Form, Pipeline};
use super::table::Entry;
use crate::convert::Stage;
use crate::cpu::Room;
use crate::dtype::DType;
use crate::error::Result;

pub(crate) struct Conversion {
    pub(super) pipeline: Pipeline,
    pub options: ConvertOptions,
}

impl Conversion {
    #[inline(always)]
    pub fn new(src: DType, dst: DType, options: &ConvertOptions) -> Result<Self> {
        Ok(Self::numeric(src.numeric("src_type")?, dst.numeric("dst_type")?, options))
    }

    /// For types that are known to be numeric.
    #[inline]
    pub fn numeric(src: DType, dst: DType, options: &ConvertOptions) -> Self {
        let (rules, orders) = (options.rules(src, dst), [options.src_byte_order, options.dst_byte_order]);
        let entry = (!options.swaps_bytes()).then(|| Entry::of(src, dst, options));
        let pipeline = match entry.and_then(|entry| Some((entry, entry.form()?))) {
            Some((entry, form)) => Pipeline { stages: std::array::from_fn(|at| entry.stage(at)), form, src, rules },
            None => {
                let pipeline = Pipeline::assemble(src, rules, orders);
                entry.inspect(|entry| entry.fill(&pipeline));
                pipeline
            }
        };
        Self { pipeline, options: *options }
    }

    /// The same conversion by the kernel that the CPU's path has for long runs, if it has one.
    pub(super) fn for_long_run(&self) -> Option<Self> {
        let kernel =
            Stage::LongRun(self.src_type(), self.dst_type()).kernel().filter(|_| self.options.give_default_results());
        let mut pipeline = self.pipeline;
        pipeline.stages[0] = Some(kernel?);
        Some(Self { pipeline, ..*self })
    }

    #[inline(always)]
    pub fn src_type(&self) -> DType {
        self.pipeline.src
    }

    #[inline(always)]
    pub fn dst_type(&self) -> DType {
        self.pipeline.rules.target
    }

    /// Whether the bits stay as they are.
    #[inline(always)]
    pub fn is_copy(&self) -> bool {
        self.pipeline.form == Form::Copy
    }

    /// For a job: converts the `count` elements that `src` holds into the start of `dst`, and gives what it wrote.
    /// The first is at `position` within the caller's data.
    #[inline(always)]
    pub fn convert<'d>(&self, src: &[u8], dst: &'d mut Room, count: usize, position: u64) -> &'d mut [u8] {
        self.pipeline.run(src, dst, count, self.options.first_index.wrapping_add(position))
    }

    /// As [`Conversion::convert`], but it lends `src` itself where the bits stay as they are.
    #[inline(always)]
    pub fn view<'a>(&self, src: &'a [u8], scratch: &'a mut Room, count: usize, position: u64) -> &'a [u8] {
        if self.is_copy() { src } else { self.convert(src, scratch, count, position) }
    }
}
