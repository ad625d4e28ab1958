//! How a loop becomes a kernel for an instruction set.

use super::paths::{self, ForEveryCpu, ForEveryVector, InstructionSet};
use crate::scalar::Rules;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Bytes to be written, which may be uninitialised.
pub(crate) type Room = [MaybeUninit<u8>];

/// The argument and result types of a family of loops, whose kernels are then interchangeable.
pub(crate) trait Signature {
    type Dst: ?Sized;
    type Params<'a>;
    type Output;
}

/// The signature of a conversion's stages, which give the number of bytes that they wrote.
pub(crate) enum Converting {}

impl Signature for Converting {
    type Dst = Room;
    type Params<'a> = Rules;
    type Output = usize;
}

/// A loop over the elements in `src`, of which the first has `index` within the whole job.
/// `run` must be `#[inline(always)]`, so that it is compiled with its caller's instruction set.
///
/// # Safety
/// A loop that is given [`Room`] and returns a `usize` has written that many bytes from its start.
pub(crate) unsafe trait Loop<C, S: Signature = Converting> {
    /// Whether this loop beats its caller's fallback on this instruction set. If not, it is not compiled.
    const PAYS: bool = true;

    fn run<'a>(cpu: C, src: &[u8], dst: &mut S::Dst, params: &'a S::Params<'a>, index: u64) -> S::Output;
}

/// A loop compiled for a path that this CPU supports.
pub(crate) struct Kernel<S: Signature = Converting>(Entry<S>);

type Entry<S> = for<'a> unsafe fn(
    &[u8],
    &mut <S as Signature>::Dst,
    &'a <S as Signature>::Params<'a>,
    u64,
) -> <S as Signature>::Output;

impl<S: Signature> Kernel<S> {
    /// A loop over [`Cpu`](super::Cpu), compiled for the active path.
    #[inline]
    pub fn plain<L: ForEveryCpu<S>>() -> Self {
        Self::plain_if_it_pays::<L>().expect("the loop is built for every path")
    }

    /// A loop over [`Vectors`](super::Vectors), compiled for the active path.
    #[inline]
    pub fn vector<L: ForEveryVector<S>>() -> Self {
        Self::vector_if_it_pays::<L>().expect("the loop is built for every path")
    }

    /// As [`Kernel::plain`], unless [`Loop::PAYS`] is false for the active path.
    #[inline]
    pub fn plain_if_it_pays<L: ForEveryCpu<S>>() -> Option<Self> {
        paths::plain_kernel::<L, S>()
    }

    /// As [`Kernel::vector`], unless [`Loop::PAYS`] is false for the active path.
    #[inline]
    pub fn vector_if_it_pays<L: ForEveryVector<S>>() -> Option<Self> {
        paths::vector_kernel::<L, S>()
    }

    /// A loop compiled for one instruction set.
    #[inline]
    pub fn new<C: InstructionSet, L: Loop<C, S>>(_: C) -> Self {
        Self(C::kernel::<L, S>)
    }

    #[inline(always)]
    pub fn run<'a>(self, src: &[u8], dst: &mut S::Dst, params: &'a S::Params<'a>, index: u64) -> S::Output {
        // SAFETY: `new` took the proof that the CPU has the instructions.
        unsafe { self.0(src, dst, params, index) }
    }
}

impl<S: Signature<Dst = Room, Output = usize>> Kernel<S> {
    /// Runs a loop that is given room, and gives what it wrote.
    #[inline(always)]
    pub fn convert<'a, 'd>(self, src: &[u8], dst: &'d mut Room, params: &'a S::Params<'a>, index: u64) -> &'d mut [u8] {
        let written = self.run(src, dst, params, index);
        // SAFETY: its loop promises to have written that many bytes.
        unsafe { dst[..written].assume_init_mut() }
    }
}

impl<S: Signature> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Signature> Copy for Kernel<S> {}

/// A kernel, remembered after its first look-up.
pub(crate) struct KernelCell<S: Signature = Converting>(AtomicPtr<()>, PhantomData<Kernel<S>>);

impl<S: Signature> KernelCell<S> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> Option<Kernel<S>> {
        let address = self.0.load(Ordering::Relaxed);
        // SAFETY: `set` stored this very type of function.
        (!address.is_null()).then(|| Kernel::<S>(unsafe { std::mem::transmute::<*mut (), Entry<S>>(address) }))
    }

    /// Racing threads find the same kernel.
    #[inline(always)]
    pub fn get_or_find(&self, find: impl FnOnce() -> Kernel<S>) -> Kernel<S> {
        #[cold]
        fn remember<S: Signature>(cell: &KernelCell<S>, find: impl FnOnce() -> Kernel<S>) -> Kernel<S> {
            let kernel = find();
            cell.set(kernel);
            kernel
        }
        self.get().unwrap_or_else(|| remember(self, find))
    }

    pub fn set(&self, kernel: Kernel<S>) {
        self.0.store(kernel.0 as *mut (), Ordering::Relaxed);
    }
}
