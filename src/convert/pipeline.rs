//! A chain of kernels that pass one strip of elements along through the stack.

use super::options::ByteOrder;
use super::route::route;
use crate::convert::Stage;
use crate::cpu::{Kernel, Room, Scratch};
use crate::dtype::DType;
use crate::scalar::Rules;

/// The most elements that pass between stages at a time. Two such strips stay in any first-level cache.
pub(super) const STRIP: usize = 512;

/// The longest route has four stages, and each end may need its bytes swapped, or its elements unpacked or packed.
pub(super) const MOST_STAGES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub(super) enum Form {
    /// One kernel, which leaves the bits as they are.
    Copy = 1,
    OneKernel,
    Chain,
}

#[derive(Clone, Copy)]
pub(super) struct Pipeline {
    /// At least one.
    pub stages: [Option<Kernel>; MOST_STAGES],
    pub form: Form,
    pub src: DType,
    pub rules: Rules,
}

impl Pipeline {
    /// Both types are numeric.
    #[inline(never)]
    pub fn assemble(src: DType, rules: Rules, [src_order, dst_order]: [ByteOrder; 2]) -> Self {
        let dst = rules.target;
        let mut list = StageList { stages: [Stage::Copy; MOST_STAGES], length: 0 };
        if src.is_packed() {
            list.push(Stage::Unpack(src));
        } else if src_order.is_foreign() && src.bits() > 8 {
            list.push(Stage::SwapBytes(src));
        }
        if rules.are_default() && Stage::Shortcut(src, dst).kernel().is_some() {
            list.push(Stage::Shortcut(src, dst));
        } else {
            route(src, &rules, &mut |stage| list.push(stage));
        }
        if dst.is_packed() {
            list.push(Stage::Pack(dst));
        } else if dst_order.is_foreign() && dst.bits() > 8 {
            list.push(Stage::SwapBytes(dst));
        }
        // Unpacking may give more elements than there is room for, so it is never last.
        if matches!(list.all(), [] | [Stage::Unpack(_)]) {
            list.push(Stage::Copy);
        }
        let form = match list.all() {
            [Stage::Copy] => Form::Copy,
            [_] => Form::OneKernel,
            _ => Form::Chain,
        };
        let kernel = |stage: &Stage| stage.kernel().expect("every path has the stages of every route");
        Self { stages: std::array::from_fn(|at| list.all().get(at).map(kernel)), form, src, rules }
    }

    /// How many elements to take at a time beyond the cache. A chain needs more, to repay its calls.
    #[inline(always)]
    pub fn part_len(&self) -> usize {
        let is_wide = self.src.bits().max(self.rules.target.bits()) > 16;
        (if is_wide { 128 } else { 256 }) << u32::from(self.form == Form::Chain)
    }

    /// Converts the `count` elements of `src` into the start of `dst`, and gives what it wrote.
    #[inline(always)]
    pub fn run<'d>(&self, src: &[u8], dst: &'d mut Room, count: usize, index: u64) -> &'d mut [u8] {
        let written = match self.stages {
            [Some(kernel), None, ..] => kernel.run(src, dst, &self.rules, index),
            _ => self.run_chain(src, dst, count, index),
        };
        // SAFETY: the last kernel wrote that many bytes, with no gap.
        unsafe { dst[..written].assume_init_mut() }
    }

    /// Not inlined, so that only those who need the stack room pay for probing it.
    #[inline(never)]
    fn run_chain(&self, mut src: &[u8], dst: &mut Room, count: usize, index: u64) -> usize {
        let (mut first, mut second) = (Scratch::<{ 8 * STRIP }>::new(), Scratch::<{ 8 * STRIP }>::new());
        let (mut filled, mut spare) = (first.room(), second.room());
        let (mut done, mut written) = (0, 0);
        while done < count {
            let (length, index) = (STRIP.min(count - done), index.wrapping_add(done as u64));
            let mut input;
            (input, src) = src.split_at(self.src.bytes_of(length));
            // What is unpacked from the spare bits of the last byte goes no further.
            let mut most = if self.src.is_packed() { length } else { usize::MAX };
            let mut stages = self.stages.iter().map_while(|stage| *stage).peekable();
            while let Some(kernel) = stages.next() {
                if stages.peek().is_none() {
                    written += kernel.run(input, &mut dst[written..], &self.rules, index);
                    break;
                }
                let bytes = kernel.run(input, spare, &self.rules, index).min(most);
                (filled, spare, most) = (spare, filled, usize::MAX);
                // SAFETY: the kernel wrote that many bytes.
                input = unsafe { filled[..bytes].assume_init_ref() };
            }
            done += length;
        }
        written
    }
}

struct StageList {
    stages: [Stage; MOST_STAGES],
    length: usize,
}

impl StageList {
    fn push(&mut self, stage: Stage) {
        self.stages[self.length] = stage;
        self.length += 1;
    }

    fn all(&self) -> &[Stage] {
        &self.stages[..self.length]
    }
}
