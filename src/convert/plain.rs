//! The quick way to convert between f32 and a small float by the default rules.

use super::options::ConvertOptions;
use super::plan::Plan;
use super::span::Span;
use super::sweep::aligned;
use crate::dtype::DType;
use crate::error::Result;
use crate::kernel::memory::Traffic;
use crate::kernel::{DefaultFloatEnv, KernelCell, Rules, Step, active_path};

/// A pair whose plan is a single kernel. Runs that the cache holds go straight to it.
pub(crate) struct PlainPair {
    pub from: DType,
    pub to: DType,
    pub kernel: &'static KernelCell,
}

/// A constant [`PlainPair`], so that its sizes fold into the caller, with a cell of its own.
macro_rules! plain_pair {
    ($from:ident => $to:ident) => {{
        static KERNEL: $crate::kernel::KernelCell = $crate::kernel::KernelCell::new();
        $crate::convert::PlainPair { from: DType::$from, to: DType::$to, kernel: &KERNEL }
    }};
}
pub(crate) use plain_pair;

impl PlainPair {
    /// # Safety
    /// As for [`Plan::run`].
    #[inline(always)]
    pub unsafe fn run(self, src: *const u8, dst: *mut u8, count: usize) -> Result<()> {
        let span = Span::new(src, self.from, dst, self.to, count, 0);
        let is_simple = span.bytes_moved() <= Traffic::ALWAYS_CACHED && !span.is_in_place;
        let Some(kernel) = self.kernel.get().filter(|_| is_simple) else {
            // SAFETY: the caller's promise.
            return unsafe { self.run_planned(src, dst, count) };
        };
        let (_env, rules) = (DefaultFloatEnv::enter(), Rules::plain(self.to));
        // SAFETY: the caller's promise, with the sides apart.
        aligned(span, |part| _ = unsafe { kernel.run(part.source(), part.destination(), &rules, 0) });
        Ok(())
    }

    #[inline(never)]
    unsafe fn run_planned(self, src: *const u8, dst: *mut u8, count: usize) -> Result<()> {
        let step = if self.from == DType::F32 { Step::Encode(self.to) } else { Step::Decode(self.from) };
        if let (None, Some(kernel)) = (self.kernel.get(), active_path().kernel(step)) {
            self.kernel.set(kernel);
        }
        // SAFETY: the caller's promise.
        unsafe { Plan::new(self.from, self.to, &ConvertOptions::default())?.run(src, dst, count, 0) };
        Ok(())
    }
}
