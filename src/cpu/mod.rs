//! What the CPU offers: its instruction sets, vectors, floating-point controls and caches.
//!
//! A loop is written once and compiled for each instruction set. One over [`Vectors`] names the vector operations that
//! it means. One over [`Cpu`] is plain code that the compiler vectorises, around the CPU's own f16 and bf16
//! instructions.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
mod float_env;
mod kernel;
mod lanes;
#[cfg(target_arch = "x86_64")]
pub(crate) mod machine;
pub(crate) mod memory;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
pub(crate) mod neon;
mod paths;
mod portable;
pub(crate) mod unaligned;
mod vectors;

pub(crate) use float_env::{DefaultFloatEnv, with_default_float_env};
pub(crate) use kernel::{Kernel, KernelCell, Loop, Room, Signature};
pub(crate) use lanes::{Cpu, LANES, Lanes, each, each_at};
pub(crate) use memory::Scratch;
pub use paths::cpu_path;
pub(crate) use paths::{InstructionSet, path_name, suppresses_exceptions};
pub(crate) use portable::PORTABLE;
pub(crate) use vectors::{Vectors, inlined, unrolled, vectorized};
