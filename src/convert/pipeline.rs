//! A chain of kernels that pass one block along through the stack.

use super::options::ByteOrder;
use super::route::route;
use crate::dtype::DType;
use crate::kernel::{Kernel, KernelCell, Path, Rules, Space, Step, active_path};
use std::mem::MaybeUninit;

/// The most elements that pass between stages at a time. Two such blocks stay in any first-level cache.
pub(super) const BLOCK: usize = 512;

/// Stack room for `N` elements of any type.
#[repr(C, align(64))]
pub(super) struct Scratch<const N: usize>([[MaybeUninit<u8>; 8]; N]);

impl<const N: usize> Scratch<N> {
    #[inline(always)]
    pub fn new() -> Self {
        Self([[MaybeUninit::uninit(); 8]; N])
    }

    #[inline(always)]
    pub fn space(&mut self) -> &mut Space {
        self.0.as_flattened_mut()
    }
}

/// The kernel of a pair that takes just one by the default rules, once a pipeline has been made for it.
#[inline(always)]
pub(super) fn remembered(from: DType, to: DType) -> &'static KernelCell {
    static KERNELS: [[KernelCell; DType::COUNT]; DType::COUNT] =
        [const { [const { KernelCell::new() }; DType::COUNT] }; DType::COUNT];
    &KERNELS[from as usize - 1][to as usize - 1]
}

#[derive(Clone, Copy)]
pub(super) struct Pipeline {
    /// At least one. The longest route has three steps, and a byte swap may stand at each end.
    stages: [Option<Kernel>; 5],
    pub src: DType,
    pub rules: Rules,
    /// Whether the bits stay as they are.
    pub is_copy: bool,
}

impl Pipeline {
    /// Both types are numeric.
    #[inline]
    pub fn new(src: DType, rules: Rules, orders: [ByteOrder; 2]) -> Self {
        let is_plain = rules.is_plain() && !orders.iter().any(|order| order.is_foreign());
        let memory = is_plain.then(|| remembered(src, rules.target));
        if let Some(kernel) = memory.and_then(KernelCell::get) {
            return Self { stages: [Some(kernel), None, None, None, None], src, rules, is_copy: false };
        }
        let pipeline = Self::assemble(active_path(), src, rules, orders);
        if let (Some(memory), Some(kernel), false) = (memory, pipeline.only_kernel(), pipeline.is_copy) {
            memory.set(kernel);
        }
        pipeline
    }

    pub fn assemble(path: &Path, src: DType, rules: Rules, [src_order, dst_order]: [ByteOrder; 2]) -> Self {
        let dst = rules.target;
        let (mut stages, mut length) = ([None; 5], 0);
        let mut emit = |step| {
            stages[length] = Some(path.kernel(step).expect("every path has the steps of every route"));
            length += 1;
        };
        if src_order.is_foreign() && src.bits() > 8 {
            emit(Step::SwapBytes(src));
        }
        let shortcut = Step::Shortcut(src, dst);
        if rules.is_plain() && path.kernel(shortcut).is_some() {
            emit(shortcut);
        } else {
            route(src, &rules, &mut emit);
        }
        if dst_order.is_foreign() && dst.bits() > 8 {
            emit(Step::SwapBytes(dst));
        }
        let is_copy = length == 0;
        if is_copy {
            stages[0] = path.kernel(Step::Copy);
        }
        Self { stages, src, rules, is_copy }
    }

    #[inline(always)]
    pub fn only_kernel(&self) -> Option<Kernel> {
        self.stages[0].filter(|_| self.stages[1].is_none())
    }

    /// Converts `src` into the start of `dst`, and gives what it wrote.
    #[inline(always)]
    pub fn run<'d>(&self, src: &[u8], dst: &'d mut Space, index: u64) -> &'d mut [u8] {
        let Some(kernel) = self.only_kernel() else { return self.run_blocks(src, dst, index) };
        let written = kernel.run(src, dst, &self.rules, index);
        // SAFETY: the kernel wrote that many bytes.
        unsafe { dst[..written].assume_init_mut() }
    }

    /// Not inlined, so that only those who need the stack blocks pay for probing them.
    #[inline(never)]
    fn run_blocks<'d>(&self, src: &[u8], dst: &'d mut Space, mut index: u64) -> &'d mut [u8] {
        let mut scratch = [Scratch::<BLOCK>::new(), Scratch::<BLOCK>::new()];
        let [mut filled, mut spare] = scratch.each_mut().map(Scratch::space);
        let mut written = 0;
        for block in src.chunks(BLOCK * self.src.size()) {
            let mut input = block;
            let mut stages = self.stages.iter().map_while(|stage| *stage).peekable();
            while let Some(kernel) = stages.next() {
                if stages.peek().is_none() {
                    written += kernel.run(input, &mut dst[written..], &self.rules, index);
                    break;
                }
                let length = kernel.run(input, spare, &self.rules, index);
                (filled, spare) = (spare, filled);
                // SAFETY: the kernel wrote that many bytes.
                input = unsafe { filled[..length].assume_init_ref() };
            }
            index = index.wrapping_add(BLOCK as u64);
        }
        // SAFETY: the last stage wrote that many bytes, with no gap.
        unsafe { dst[..written].assume_init_mut() }
    }
}
