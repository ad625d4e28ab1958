//! What every CPU of the target has. On x86-64 that is SSE2.

use super::lanes::Cpu;
use super::vectors::Vectors;

#[cfg(not(target_arch = "x86_64"))]
pub(crate) use fearless_simd::Fallback as Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use fearless_simd::Sse2 as Portable;

#[cfg(target_arch = "x86_64")]
// SAFETY: every x86-64 CPU has SSE2.
pub(crate) const PORTABLE: Portable = unsafe { Portable::assume_supported() };
#[cfg(not(target_arch = "x86_64"))]
pub(crate) const PORTABLE: Portable = Portable::new();

impl Cpu for Portable {}

impl Vectors for Portable {}
