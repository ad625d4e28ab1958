//! The loops. Each is written once, generic over a CPU, and compiled for every CPU path.

mod count;
mod cpu;
mod float_env;
mod lanes;
mod loss;
mod measure;
pub(crate) mod memory;
mod paths;
mod select;
mod step;
mod tiles;
mod unaligned;

pub(crate) use cpu::{Kernel, KernelCell, Rules, Space};
pub(crate) use float_env::{DefaultFloatEnv, with_default_float_env};
pub use loss::Loss;
pub(crate) use measure::{MEASURED_BLOCK, Meter, MeterKernel};
pub use paths::cpu_path;
pub(crate) use paths::{Path, active_path, count_nonzero, path_for_waiting};
pub(crate) use step::Step;
