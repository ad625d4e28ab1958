//! The list of CPU paths, and the choice among them.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod avx512_bf16;
#[cfg(target_arch = "x86_64")]
mod avx512_fp16;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon_bf16;
mod portable;

use super::count;
use super::cpu::{Cpu, Extension, Kernel, Rules};
use super::measure::{self, Meter, MeterKernel};
use super::select;
use super::step::Step;
use crate::dtype::DType;
use crate::environment;
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

/// From the slowest to the fastest.
static PATHS: &[Path] = &[
    Path::complete::<portable::Portable>(c"portable"),
    #[cfg(target_arch = "x86_64")]
    Path::complete::<avx2::Avx2>(c"avx2"),
    #[cfg(target_arch = "x86_64")]
    Path::complete::<avx512::Avx512>(c"avx512"),
    #[cfg(target_arch = "x86_64")]
    Path::extended::<avx512_bf16::Avx512Bf16>(c"avx512-bf16"),
    #[cfg(target_arch = "x86_64")]
    Path::extended::<avx512_fp16::Avx512Fp16>(c"avx512-fp16"),
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    Path::complete::<neon::Neon>(c"neon"),
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    Path::extended::<neon_bf16::NeonBf16>(c"neon-bf16"),
];

/// The kernels of one instruction set. Only a detected path leaves this module.
pub(crate) struct Path {
    name: &'static CStr,
    is_detected: fn() -> bool,
    kernel: unsafe fn(Step) -> Option<Kernel>,
    meter: unsafe fn(Meter) -> Option<MeterKernel>,
    nonzero_counter: unsafe fn(DType) -> Option<Kernel<()>>,
}

impl Path {
    /// A path with its own build of every loop.
    const fn complete<C: Cpu>(name: &'static CStr) -> Self {
        Self {
            name,
            is_detected: C::is_detected,
            // SAFETY: these three are called only on a detected path.
            kernel: |step| select::kernel(unsafe { C::assume() }, step),
            // SAFETY: as above.
            meter: |meter| measure::meter(unsafe { C::assume() }, meter),
            // SAFETY: as above.
            nonzero_counter: |dtype| count::nonzero_counter(unsafe { C::assume() }, dtype),
        }
    }

    /// A path that replaces a few kernels of another.
    #[allow(dead_code, reason = "some targets have only the portable path")]
    const fn extended<E: Extension>(name: &'static CStr) -> Self {
        Self {
            is_detected: E::is_detected,
            kernel: |step| {
                // SAFETY: it is called only on a detected path.
                let cpu = unsafe { E::assume() };
                cpu.own_kernel(step).or_else(|| select::kernel(cpu.base(), step))
            },
            ..Self::complete::<E::Base>(name)
        }
    }

    pub fn name(&self) -> &'static CStr {
        self.name
    }

    #[inline]
    pub fn kernel(&self, step: Step) -> Option<Kernel> {
        // SAFETY: the path was detected.
        unsafe { (self.kernel)(step) }
    }

    pub fn meter(&self, meter: Meter) -> Option<MeterKernel> {
        // SAFETY: the path was detected.
        unsafe { (self.meter)(meter) }
    }
}

/// The fastest path that this CPU has and `DTYPEBUF_CPU` allows.
#[inline]
pub(crate) fn active_path() -> &'static Path {
    // Not a `OnceLock`: a child forked while another thread held it would wait for ever. Racing threads agree.
    static CHOICE: AtomicUsize = AtomicUsize::new(usize::MAX);

    #[cold]
    fn choose() -> &'static Path {
        let named = environment::choice(c"DTYPEBUF_CPU", PATHS.iter().map(Path::name));
        let allowed = named.map_or(PATHS, |last| &PATHS[..=last]);
        let choice = allowed.iter().rposition(|path| (path.is_detected)()).unwrap_or(0);
        CHOICE.store(choice, Ordering::Relaxed);
        &PATHS[choice]
    }

    PATHS.get(CHOICE.load(Ordering::Relaxed)).unwrap_or_else(choose)
}

/// A better path than the active one for a light loop over more than a core's own caches hold. Such a loop waits on
/// the shared cache or on memory, and a Skylake server waits a tenth longer at the clock that 512-bit vectors get.
pub(crate) fn path_for_waiting() -> Option<&'static Path> {
    #[cfg(target_arch = "x86_64")]
    if super::memory::is_skylake_server() {
        let mut slower = PATHS.iter().take_while(|&path| !std::ptr::eq(path, active_path()));
        return slower.find(|path| path.name == c"avx2" && (path.is_detected)());
    }
    None
}

/// The name of the CPU path in use, such as `portable`, `avx2`, `avx512` or `neon`.
/// The environment variable `DTYPEBUF_CPU`, read once, caps it.
pub fn cpu_path() -> &'static str {
    active_path().name.to_str().unwrap_or_default()
}

/// How many of the numeric `elements` are not zero. NaN counts, and negative zero does not.
pub(crate) fn count_nonzero(dtype: DType, elements: &[u8]) -> usize {
    // SAFETY: the path was detected.
    let counter = unsafe { (active_path().nonzero_counter)(dtype) };
    counter.map_or(0, |counter| counter.run(elements, &mut (), &Rules::plain(dtype), 0))
}
