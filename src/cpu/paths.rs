//! The instruction sets, and which of them this process uses.

use super::kernel::{Kernel, Loop, Signature};
use super::portable::{PORTABLE, Portable};
use crate::environment;
use std::ffi::CStr;
use std::sync::atomic::{AtomicU8, Ordering};

/// An instruction set. A value of the type proves that this CPU has it.
pub(crate) trait InstructionSet: Copy {
    /// The proof, if the CPU has it and `DTYPEBUF_CPU` allows it.
    #[allow(dead_code, reason = "a target with one path has no choice to make")]
    fn active() -> Option<Self>;

    /// The loop `L`, compiled with these instructions.
    ///
    /// # Safety
    /// The CPU has them.
    unsafe fn kernel<'a, L: Loop<Self, S>, S: Signature>(
        src: &[u8],
        dst: &mut S::Dst,
        params: &'a S::Params<'a>,
        index: u64,
    ) -> S::Output;
}

/// Defines the instruction sets of a target, from the oldest to the newest. A row gives the type, the name of its
/// path, how its proof is made, and its features. One list serves to detect and to enable them, so the two agree.
macro_rules! instruction_sets {
    ($detect:ident; $($set:ty, $name:literal, $proof:expr, [$($feature:tt),*];)+) => {
        pub(crate) const NAMES: &[&CStr] = &[$($name),+];
        pub(crate) const DETECTORS: &[fn() -> bool] = &[$(|| true $(&& std::arch::$detect!($feature))*),+];
        instruction_sets!(@implement 0; $($set, $proof, [$($feature),*];)+);
    };
    (@implement $number:expr;) => {};
    (@implement $number:expr; $set:ty, $proof:expr, [$($feature:tt),*]; $($rest:tt)*) => {
        #[allow(unused_unsafe, reason = "some proofs need no feature")]
        impl InstructionSet for $set {
            #[inline(always)]
            fn active() -> Option<Self> {
                // SAFETY: the bit is set only if the features were detected.
                (active_sets() >> ($number) & 1 != 0).then(|| unsafe { $proof })
            }

            $(#[target_feature(enable = $feature)])*
            unsafe fn kernel<'a, L: Loop<Self, S>, S: Signature>(
                src: &[u8],
                dst: &mut S::Dst,
                params: &'a S::Params<'a>,
                index: u64,
            ) -> S::Output {
                // SAFETY: the caller's promise.
                L::run(unsafe { $proof }, src, dst, params, index)
            }
        }
        instruction_sets!(@implement $number + 1; $($rest)*);
    };
}

/// Defines the sets that a family of loops is compiled for, the best first, and the function that chooses among them.
/// Every CPU of the target has the last one, whose proof is given.
macro_rules! builds {
    ($bound:ident, $choose:ident: $($set:ty),*; $last:ty = $proof:expr) => {
        pub(crate) trait $bound<S: Signature>: $(Loop<$set, S> +)* Loop<$last, S> {}
        impl<S: Signature, L: $(Loop<$set, S> +)* Loop<$last, S>> $bound<S> for L {}

        #[inline]
        pub(crate) fn $choose<L: $bound<S>, S: Signature>() -> Option<Kernel<S>> {
            $(if let Some(cpu) = <$set>::active() {
                return build::<_, L, S>(cpu);
            })*
            build::<$last, L, S>($proof)
        }
    };
}

/// The constant condition keeps a loop whose [`Loop::PAYS`] is false from being compiled.
#[inline(always)]
fn build<C: InstructionSet, L: Loop<C, S>, S: Signature>(cpu: C) -> Option<Kernel<S>> {
    if const { L::PAYS } { Some(Kernel::new::<C, L>(cpu)) } else { None }
}

#[cfg(target_arch = "x86_64")]
mod target {
    use super::*;
    use crate::cpu::avx2::Avx2;
    use crate::cpu::avx512::{Avx512, Avx512Bf16, Avx512Fp16, IceLake};

    instruction_sets! {
        is_x86_feature_detected;
        Portable, c"portable", PORTABLE, [];
        Avx2, c"avx2", Avx2::assume_supported(),
            ["avx2", "bmi1", "bmi2", "cmpxchg16b", "f16c", "fma", "lzcnt", "movbe", "popcnt", "xsave"];
        Avx512, c"avx512", Avx512::assume_supported(),
            ["avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "bmi1", "bmi2"];
        IceLake, c"avx512", IceLake::assume_supported(),
            ["adx", "aes", "avx512bitalg", "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512ifma", "avx512vbmi",
             "avx512vbmi2", "avx512vl", "avx512vnni", "avx512vpopcntdq", "bmi1", "bmi2", "cmpxchg16b", "fma", "gfni",
             "lzcnt", "movbe", "pclmulqdq", "popcnt", "rdrand", "rdseed", "sha", "vaes", "vpclmulqdq", "xsave",
             "xsavec", "xsaveopt", "xsaves"];
        Avx512Bf16, c"avx512-bf16", Avx512Bf16::assume_supported(),
            ["avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "bmi1", "bmi2", "avx512bf16"];
        Avx512Fp16, c"avx512-fp16", Avx512Fp16::assume_supported(),
            ["avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "bmi1", "bmi2", "avx512bf16", "avx512fp16"];
    }
    pub(super) const AVX512_NUMBER: usize = 2;
    builds!(ForEveryCpu, plain_kernel: Avx512, Avx2; Portable = PORTABLE);
    builds!(ForEveryVector, vector_kernel: IceLake, Avx2; Portable = PORTABLE);
}

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod target {
    use super::*;
    use crate::cpu::neon::{Neon, NeonBf16};

    instruction_sets! {
        is_aarch64_feature_detected;
        Portable, c"portable", PORTABLE, [];
        Neon, c"neon", Neon::assume_supported(), ["neon"];
        NeonBf16, c"neon-bf16", NeonBf16::assume_supported(), ["neon", "bf16"];
    }
    builds!(ForEveryCpu, plain_kernel: Neon; Portable = PORTABLE);
    // These loops have no portable build on aarch64. No CPU would need it, and it would double the compile time.
    // SAFETY: every aarch64 CPU has NEON.
    builds!(ForEveryVector, vector_kernel:; Neon = unsafe { Neon::assume_supported() });
}

#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little"))))]
mod target {
    use super::*;

    instruction_sets! {
        none;
        Portable, c"portable", PORTABLE, [];
    }
    builds!(ForEveryCpu, plain_kernel:; Portable = PORTABLE);
    builds!(ForEveryVector, vector_kernel:; Portable = PORTABLE);
}

pub(crate) use target::{ForEveryCpu, ForEveryVector, plain_kernel, vector_kernel};

/// A bit for each instruction set that the CPU has and `DTYPEBUF_CPU` allows, or 0 until they have been detected.
/// Not a `OnceLock`: a child forked while another thread held it would wait for ever. Racing threads agree.
static SETS: AtomicU8 = AtomicU8::new(0);

#[inline(always)]
fn active_sets() -> u8 {
    #[cold]
    fn detect() -> u8 {
        let cap = environment::choice(c"DTYPEBUF_CPU", target::NAMES.iter().copied());
        let is_allowed = |set: usize| cap.is_none_or(|cap| set <= cap || target::NAMES[set] == target::NAMES[cap]);
        let active = (0..target::NAMES.len()).filter(|&set| is_allowed(set) && target::DETECTORS[set]());
        let sets = active.fold(0, |sets, set| sets | 1 << set);
        SETS.store(sets, Ordering::Relaxed);
        sets
    }

    match SETS.load(Ordering::Relaxed) {
        0 => detect(),
        sets => sets,
    }
}

pub(crate) fn path_name() -> &'static CStr {
    target::NAMES[active_sets().ilog2() as usize]
}

/// The name of the CPU path in use, such as `portable`, `avx2`, `avx512` or `neon`.
/// The environment variable `DTYPEBUF_CPU`, read once, caps it.
pub fn cpu_path() -> &'static str {
    path_name().to_str().unwrap_or_default()
}

/// Whether no floating-point control affects the conversions to and from f16 and bf16, or makes them trap. That is so
/// with AVX-512. It says no until a kernel has been chosen.
#[inline(always)]
pub(crate) fn suppresses_exceptions() -> bool {
    #[cfg(target_arch = "x86_64")]
    return SETS.load(Ordering::Relaxed) >> target::AVX512_NUMBER & 1 != 0;
    #[cfg(not(target_arch = "x86_64"))]
    false
}
