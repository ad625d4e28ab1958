//! Shields float arithmetic from the caller's rounding mode, flush-to-zero and traps.

use std::hint::black_box;

/// While it lives, this thread's floating-point controls are the defaults. Exception flags may be left raised.
///
/// The compiler may move inlined arithmetic across its ends, but not a call through a pointer, such as a kernel's.
pub(crate) struct DefaultFloatEnv(Option<controls::Saved>);

impl DefaultFloatEnv {
    #[inline(always)]
    pub fn enter() -> Self {
        let saved = controls::read();
        Self((!controls::is_default(&saved)).then(|| {
            controls::reset();
            saved
        }))
    }

    /// Whether the controls are the defaults already.
    #[inline(always)]
    pub fn is_in_force() -> bool {
        controls::is_default(&controls::read())
    }
}

impl Drop for DefaultFloatEnv {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(saved) = &self.0 {
            controls::write(saved);
        }
    }
}

#[inline]
pub(crate) fn with_default_float_env<R>(body: impl FnOnce() -> R) -> R {
    let _env = DefaultFloatEnv::enter();
    // `black_box` is a compiler barrier here. It keeps the arithmetic between setting and restoring the controls.
    black_box(black_box(body)())
}

#[cfg(target_arch = "x86_64")]
mod controls {
    use std::arch::asm;
    use std::mem::MaybeUninit;

    /// MXCSR.
    pub type Saved = u32;
    const DEFAULT: Saved = 0x1f80;
    const FLAGS: Saved = 0x3f;

    #[inline(always)]
    pub fn read() -> Saved {
        let mut saved = MaybeUninit::uninit();
        // SAFETY: it writes the four bytes of `saved`.
        unsafe {
            asm!("stmxcsr [{}]", in(reg) saved.as_mut_ptr(), options(nostack, preserves_flags));
            saved.assume_init()
        }
    }

    #[inline(always)]
    pub fn is_default(saved: &Saved) -> bool {
        saved & !FLAGS == DEFAULT
    }

    #[inline(always)]
    pub fn reset() {
        write(&DEFAULT);
    }

    #[inline(always)]
    pub fn write(saved: &Saved) {
        // SAFETY: the value is the default, or the one that the caller came with and gets back.
        unsafe { asm!("ldmxcsr [{}]", in(reg) saved, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod controls {
    use std::arch::asm;

    /// FPCR, whose default is zero.
    pub type Saved = u64;

    #[inline(always)]
    pub fn read() -> Saved {
        let saved;
        // SAFETY: it only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) saved, options(nostack, preserves_flags)) };
        saved
    }

    #[inline(always)]
    pub fn is_default(saved: &Saved) -> bool {
        *saved == 0
    }

    #[inline(always)]
    pub fn reset() {
        write(&0);
    }

    #[inline(always)]
    pub fn write(saved: &Saved) {
        // SAFETY: the value is the default, or the one that the caller came with and gets back.
        unsafe { asm!("msr fpcr, {}", in(reg) *saved, options(nostack, preserves_flags)) };
    }
}

/// `c_tests/tools/libc_assumptions.c` checks these declarations against the headers of each C library.
#[cfg(any(target_os = "linux", target_os = "android"))]
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod controls {
    use std::ffi::c_int;

    /// Room for the `fenv_t` of any CPU.
    pub type Saved = [u64; 8];

    #[link(name = "m")]
    unsafe extern "C" {
        fn fegetenv(env: *mut Saved) -> c_int;
        fn fesetenv(env: *const Saved) -> c_int;
    }

    /// C's `FE_DFL_ENV`: the address of an object in Bionic and in PowerPC's glibc, and elsewhere -1.
    fn default_env() -> *const Saved {
        #[cfg(any(
            target_os = "android",
            all(
                any(target_arch = "powerpc", target_arch = "powerpc64"),
                any(target_env = "gnu", target_env = "uclibc")
            )
        ))]
        return {
            unsafe extern "C" {
                static __fe_dfl_env: u8;
            }
            (&raw const __fe_dfl_env).cast()
        };
        #[allow(unreachable_code)]
        std::ptr::without_provenance(usize::MAX)
    }

    pub fn read() -> Saved {
        let mut saved = Saved::default();
        // SAFETY: `saved` has room for the environment.
        unsafe { fegetenv(&mut saved) };
        saved
    }

    /// `fenv_t` is opaque, so the controls are always reset.
    pub fn is_default(_: &Saved) -> bool {
        false
    }

    pub fn reset() {
        // SAFETY: the C library defines this argument.
        unsafe { fesetenv(default_env()) };
    }

    pub fn write(saved: &Saved) {
        // SAFETY: `fegetenv` filled it.
        unsafe { fesetenv(saved) };
    }
}
