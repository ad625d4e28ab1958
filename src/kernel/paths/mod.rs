//! The list of CPU paths, and the choice among them.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod avx512_bf16;
#[cfg(target_arch = "x86_64")]
mod avx512_e4m3;
#[cfg(target_arch = "x86_64")]
mod avx512_fp16;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon_bf16;
mod portable;

use super::cpu::{Cpu, Extension};
use super::entry::{InstructionSet, Kernel};
use super::stage::Stage;
use crate::environment;
use std::ffi::CStr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A choice of a kernel, which each family of loops makes for any CPU.
pub(super) trait Select {
    type Kernel;

    fn select<C: Cpu>(self, cpu: C) -> Self::Kernel;
}

/// Defines the paths, from the slowest to the fastest. A [`Cpu`] gets its own build of every loop, and its
/// [`Extension`]s replace a few kernels.
macro_rules! paths {
    ($(#[cfg($target:meta)] $build:ident($cpu:ty) $name:literal $(+ $extension:ty: $extension_name:literal)*;)+) => {
        #[derive(Clone, Copy)]
        enum Build {
            $(#[cfg($target)] $build,)+
        }

        static PATHS: &[&[Path]] = &[$(#[cfg($target)] &[
            Path { name: $name, build: Build::$build, is_detected: <$cpu>::is_detected, own_kernel: |_| None },
            $(Path::extended::<$extension>($extension_name, Build::$build),)*
        ],)+];

        impl Path {
            #[inline]
            pub(super) fn select<S: Select>(&self, choice: S) -> S::Kernel {
                match self.build {
                    // SAFETY: the path was detected, and so its base was.
                    $(#[cfg($target)] Build::$build => choice.select(unsafe { <$cpu>::assume() }),)+
                }
            }
        }
    };
}

paths! {
    #[cfg(all())]
    Portable(portable::Portable) c"portable";
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2) c"avx2";
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512) c"avx512" + avx512_bf16::Avx512Bf16: c"avx512-bf16" + avx512_fp16::Avx512Fp16: c"avx512-fp16";
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    Neon(neon::Neon) c"neon" + neon_bf16::NeonBf16: c"neon-bf16";
}

/// The kernels of one instruction set. Only a detected path leaves this module.
pub(crate) struct Path {
    name: &'static CStr,
    build: Build,
    is_detected: fn() -> bool,
    own_kernel: unsafe fn(Stage) -> Option<Kernel>,
}

impl Path {
    #[allow(dead_code, reason = "some targets have only the portable path")]
    const fn extended<E: Extension>(name: &'static CStr, build: Build) -> Self {
        // SAFETY: it is called only on a detected path.
        Self { name, build, is_detected: E::is_detected, own_kernel: |stage| unsafe { E::assume() }.own_kernel(stage) }
    }

    pub fn name(&self) -> &'static CStr {
        self.name
    }

    /// The kernel that an extension has for a stage, if any.
    pub(super) fn own_kernel(&self, stage: Stage) -> Option<Kernel> {
        // SAFETY: the path was detected.
        unsafe { (self.own_kernel)(stage) }
    }
}

/// The fastest path that this CPU has and `DTYPEBUF_CPU` allows.
#[inline]
pub(crate) fn active_path() -> &'static Path {
    // Not a `OnceLock`: a child forked while another thread held it would wait for ever. Racing threads agree.
    static CHOICE: AtomicPtr<Path> = AtomicPtr::new(std::ptr::null_mut());

    #[cold]
    fn choose() -> &'static Path {
        let all = || PATHS.iter().copied().flatten();
        let allowed = environment::choice(c"DTYPEBUF_CPU", all().map(Path::name)).map_or(usize::MAX, |last| last + 1);
        let choice = all().take(allowed).filter(|path| (path.is_detected)()).last().unwrap_or(&PATHS[0][0]);
        CHOICE.store(std::ptr::from_ref(choice).cast_mut(), Ordering::Relaxed);
        choice
    }

    // SAFETY: it is null, or points into `PATHS`.
    unsafe { CHOICE.load(Ordering::Relaxed).as_ref() }.unwrap_or_else(choose)
}

/// The name of the CPU path in use, such as `portable`, `avx2`, `avx512` or `neon`.
/// The environment variable `DTYPEBUF_CPU`, read once, caps it.
pub fn cpu_path() -> &'static str {
    active_path().name.to_str().unwrap_or_default()
}
