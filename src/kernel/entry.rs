//! How a loop becomes a kernel for an instruction set.

use crate::scalar::Rules;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Bytes to be written.
pub(crate) type Room = [MaybeUninit<u8>];

/// # Safety
/// Nothing uninitialised is written to the room.
#[inline(always)]
pub(crate) unsafe fn as_room(bytes: &mut [u8]) -> &mut Room {
    // SAFETY: the two have one layout, and the caller's promise keeps the bytes valid.
    unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) }
}

/// The types that some loops have in common.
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
pub(super) unsafe trait Loop<C, S: Signature = Converting> {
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
    pub(super) fn new<C: InstructionSet, L: Loop<C, S>>(_: C) -> Self {
        Self(C::enter::<L, S>)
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

    pub fn set(&self, kernel: Kernel<S>) {
        self.0.store(kernel.0 as *mut (), Ordering::Relaxed);
    }
}

/// An instruction set. A value of the type is the proof that this CPU has it. [`define_cpu!`] implements this.
pub(super) trait InstructionSet: Copy {
    fn is_detected() -> bool;

    /// # Safety
    /// The instruction set was detected.
    unsafe fn assume() -> Self;

    /// # Safety
    /// As for `assume`.
    unsafe fn enter<'a, L: Loop<Self, S>, S: Signature>(
        src: &[u8],
        dst: &mut S::Dst,
        params: &'a S::Params<'a>,
        index: u64,
    ) -> S::Output;
}

/// Defines an [`InstructionSet`] from its features, so that what is detected is what is enabled.
macro_rules! define_cpu {
    ($name:ident $(, $detect:ident: $($feature:tt),+)?) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name(());

        impl $crate::kernel::entry::InstructionSet for $name {
            fn is_detected() -> bool {
                true $($(&& std::arch::$detect!($feature))+)?
            }

            #[inline(always)]
            unsafe fn assume() -> Self {
                Self(())
            }

            $($(#[target_feature(enable = $feature)])+)?
            unsafe fn enter<'a, L: $crate::kernel::entry::Loop<Self, S>, S: $crate::kernel::entry::Signature>(
                src: &[u8],
                dst: &mut S::Dst,
                params: &'a S::Params<'a>,
                index: u64,
            ) -> S::Output {
                L::run(Self(()), src, dst, params, index)
            }
        }
    };
}
pub(super) use define_cpu;
