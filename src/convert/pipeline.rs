//! The kernels of a conversion, which pass one strip of elements along through the stack.

use super::options::ConvertOptions;
use super::packing::direct_kernel;
use super::route::route;
use super::stage::Stage;
use crate::cpu::{Kernel, KernelCell, Room, Scratch, suppresses_exceptions};
use crate::dtype::DType;
use crate::scalar::Rules;
use std::sync::atomic::{AtomicU8, Ordering};

/// The most elements that pass between stages at a time. Two such strips stay in any first-level cache.
const STRIP: usize = 512;

/// The longest route has four stages, and each end may need its elements unpacked or packed.
const MOST_STAGES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub(super) enum Form {
    /// One kernel, which leaves the bits as they are.
    Copy = 1,
    /// One kernel, which no floating-point control affects.
    Shielded,
    OneKernel,
    Chain,
}

#[derive(Clone, Copy)]
pub(super) struct Pipeline {
    pub form: Form,
    pub first: Kernel,
    /// A chain goes on with this assembly's stages, from the number `second` on.
    assembly: Option<&'static Assembly>,
    second: u8,
    /// Swaps the bytes of the results.
    last: Option<Kernel>,
}

impl Pipeline {
    #[inline(always)]
    pub fn single(stage: Stage, kernel: Kernel) -> Self {
        Self { form: form_of(stage), first: kernel, assembly: None, second: 1, last: None }
    }

    /// Both types are numeric.
    #[inline(always)]
    pub fn find(src: DType, dst: DType, options: &ConvertOptions) -> Self {
        type Pairs = [[Assembly; DType::COUNT]; DType::COUNT];
        // Assembling costs as much as converting a thousand elements. The table starts as zeros, so only the pages in
        // use take memory.
        static TABLE: [Pairs; ConvertOptions::VARIANTS] =
            [const { [const { [const { Assembly::empty() }; _] }; _] }; ConvertOptions::VARIANTS];
        let assembly = &TABLE[options.variant()][src.row_number()][dst.row_number()];
        let (form, first) = assembly.get().unwrap_or_else(|| assembly.fill(src, options.rules(src, dst)));
        let native = Self { form, first, assembly: Some(assembly), second: 1, last: None };
        if !options.swaps_bytes() {
            return native;
        }
        let swap = |dtype: DType, is_foreign: bool| is_foreign.then(|| swapping_kernel(dtype)).flatten();
        let swaps = [swap(src, options.src_byte_order.is_foreign()), swap(dst, options.dst_byte_order.is_foreign())];
        match swaps {
            [None, None] => native,
            [Some(first), None] | [None, Some(first)] if form == Form::Copy => {
                Self { form: Form::Shielded, first, ..native }
            }
            [None, last] => Self { form: Form::Chain, last, ..native },
            [Some(first), last] => Self { form: Form::Chain, first, second: 0, last, ..native },
        }
    }

    /// Converts the `count` elements of `src` into the start of `dst`, and gives what it wrote.
    #[inline(always)]
    pub fn run<'d>(
        &self,
        from: DType,
        src: &[u8],
        dst: &'d mut Room,
        count: usize,
        rules: &Rules,
        index: u64,
    ) -> &'d mut [u8] {
        let written = match self.form {
            Form::Chain => { *self }.run_chain(from, src, dst, count, rules, index),
            _ => self.first.run(src, dst, rules, index),
        };
        // SAFETY: the last kernel wrote that many bytes, with no gap.
        unsafe { dst.get_unchecked_mut(..written).assume_init_mut() }
    }

    /// Not inlined, so that only chains pay for the stack probes of its scratch.
    #[inline(never)]
    fn run_chain(self, from: DType, mut src: &[u8], dst: &mut Room, count: usize, rules: &Rules, index: u64) -> usize {
        let (mut first, mut second) = (Scratch::<{ 8 * STRIP }>::new(), Scratch::<{ 8 * STRIP }>::new());
        let (mut filled, mut spare) = (first.room(), second.room());
        let (mut done, mut written) = (0, 0);
        let later = self.assembly.map_or(&[][..], |assembly| &assembly.stages[self.second.into()..]);
        if let Some(kernel) = self.assembly.and_then(|assembly| assembly.direct.get()) {
            let whole;
            done = count & !3;
            (whole, src) = src.split_at(from.bytes_of(done));
            written = kernel.run(whole, dst, rules, index);
        }
        while done < count {
            let (length, index) = (STRIP.min(count - done), index.wrapping_add(done as u64));
            let mut input;
            (input, src) = src.split_at(from.bytes_of(length));
            // Unpacking also decodes the spare bits of the last byte. `most` drops those elements.
            let mut most = if from.is_packed() { length } else { usize::MAX };
            let mut kernel = self.first;
            for next in later.iter().map_while(KernelCell::get).chain(self.last) {
                let bytes = kernel.run(input, spare, rules, index).min(most);
                (filled, spare, most, kernel) = (spare, filled, usize::MAX, next);
                // SAFETY: the kernel wrote that many bytes.
                input = unsafe { filled[..bytes].assume_init_ref() };
            }
            written += kernel.run(input, &mut dst[written..], rules, index);
            done += length;
        }
        written
    }
}

#[inline(always)]
fn form_of(stage: Stage) -> Form {
    match stage {
        Stage::Copy => Form::Copy,
        Stage::Decode(DType::BF16) => Form::Shielded,
        Stage::Decode(DType::F16) | Stage::Encode(DType::F16 | DType::BF16) if suppresses_exceptions() => {
            Form::Shielded
        }
        _ => Form::OneKernel,
    }
}

#[inline(never)]
fn swapping_kernel(dtype: DType) -> Option<Kernel> {
    (dtype.bits() > 8).then(|| Stage::SwapBytes(dtype).kernel())?
}

/// The stages for a pair of types in the machine's byte order. Racing threads fill it alike, so it needs no lock.
struct Assembly {
    /// A [`Form`], or 0 until the stages are there.
    form: AtomicU8,
    /// Empty cells follow the last stage.
    stages: [KernelCell; MOST_STAGES],
    /// The [`direct_kernel`], if there is one.
    direct: KernelCell,
}

impl Assembly {
    const fn empty() -> Self {
        Self { form: AtomicU8::new(0), stages: [const { KernelCell::new() }; MOST_STAGES], direct: KernelCell::new() }
    }

    #[inline(always)]
    fn get(&self) -> Option<(Form, Kernel)> {
        let form = self.form.load(Ordering::Acquire);
        let forms = [Form::Copy, Form::Shielded, Form::OneKernel, Form::Chain];
        forms.into_iter().find(|&known| known as u8 == form).zip(self.stages[0].get())
    }

    #[cold]
    fn fill(&self, src: DType, rules: Rules) -> (Form, Kernel) {
        let (dst, mut stages, mut count) = (rules.target, [Stage::Copy; MOST_STAGES], 0);
        let mut push = |stage| (stages[count], count) = (stage, count + 1);
        if src.is_packed() {
            push(Stage::Unpack(src));
        }
        if rules.are_default() && Stage::Shortcut(src, dst).kernel().is_some() {
            push(Stage::Shortcut(src, dst));
        } else {
            route(src, &rules, &mut push);
        }
        if dst.is_packed() {
            push(Stage::Pack(dst));
        }
        // Unpacking may give more elements than there is room for, so a copy follows it if nothing else does.
        let stages = &stages[..count + usize::from(matches!(stages[..count], [] | [Stage::Unpack(_)]))];
        for (cell, stage) in self.stages.iter().zip(stages) {
            cell.set(stage.kernel().expect("every path has the stages of every route"));
        }
        if let Some(kernel) = direct_kernel(src, &rules) {
            self.direct.set(kernel);
        }
        let form = if let [only] = stages { form_of(*only) } else { Form::Chain };
        self.form.store(form as u8, Ordering::Release);
        self.get().expect("it has just been filled")
    }
}
