//! The pipeline of each pair of types and each choice of options, assembled when it is first needed. Assembling one
//! costs as much as converting a thousand elements.

use super::options::ConvertOptions;
use super::pipeline::{Form, MOST_STAGES, Pipeline};
use crate::cpu::{Kernel, KernelCell};
use crate::dtype::DType;
use std::sync::atomic::{AtomicU8, Ordering};

/// Racing threads fill it alike, so it needs no lock.
pub(super) struct Entry {
    /// A [`Form`], or 0 until the stages are there.
    form: AtomicU8,
    stages: [KernelCell; MOST_STAGES],
}

impl Entry {
    /// For the native byte order.
    #[inline(always)]
    pub fn of(from: DType, to: DType, options: &ConvertOptions) -> &'static Self {
        type Pairs = [[Entry; DType::COUNT]; DType::COUNT];
        // It starts as zeros, so only the pages in use take memory.
        static TABLE: [Pairs; ConvertOptions::VARIANTS] =
            [const { [const { [const { Entry::empty() }; _] }; _] }; ConvertOptions::VARIANTS];
        &TABLE[options.variant()][from.row_number()][to.row_number()]
    }

    const fn empty() -> Self {
        Self { form: AtomicU8::new(0), stages: [const { KernelCell::new() }; MOST_STAGES] }
    }

    #[inline(always)]
    pub fn form(&self) -> Option<Form> {
        let form = self.form.load(Ordering::Acquire);
        [Form::Copy, Form::OneKernel, Form::Chain].into_iter().find(|&known| known as u8 == form)
    }

    /// The kernel of a pipeline that has just one.
    #[inline(always)]
    pub fn only_kernel(&self) -> Option<Kernel> {
        if self.form.load(Ordering::Acquire).wrapping_sub(1) < Form::OneKernel as u8 { self.stage(0) } else { None }
    }

    #[inline(always)]
    pub fn stage(&self, number: usize) -> Option<Kernel> {
        self.stages[number].get()
    }

    #[cold]
    pub fn fill(&self, pipeline: &Pipeline) {
        for (cell, &kernel) in self.stages.iter().zip(pipeline.stages.iter().flatten()) {
            cell.set(kernel);
        }
        self.form.store(pipeline.form as u8, Ordering::Release);
    }
}
