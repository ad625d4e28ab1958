//! The loops. Each is written once, generic over a CPU, and compiled for every CPU path.

mod count;
mod cpu;
mod entry;
mod float_env;
mod ggml;
mod grid;
mod halves;
mod lanes;
mod lines;
mod loss;
#[cfg(target_arch = "x86_64")]
pub(crate) mod machine;
mod measure;
pub(crate) mod memory;
mod packing;
mod paths;
mod places;
mod rearrange;
mod rows;
pub(crate) mod scaled;
mod select;
mod stage;
mod tiles;
mod unaligned;
mod vector;
mod with;

pub(crate) use count::count_nonzero;
pub(crate) use entry::{Kernel, KernelCell, Room, as_room};
pub(crate) use float_env::{DefaultFloatEnv, with_default_float_env};
pub(crate) use ggml::Encoding;
pub use ggml::GgmlType;
pub(crate) use grid::{copy_listed, fill_run, repeated};
pub use loss::Loss;
pub(crate) use measure::{MEASURED_STRIP, Measurement};
pub(crate) use memory::Scratch;
pub(crate) use paths::active_path;
pub use paths::cpu_path;
pub(crate) use places::{Distances, Grid, Pair, is_crowding, look_ahead};
pub(crate) use rearrange::{Lane, Rearrangement};
pub(crate) use rows::RowConverter;
pub(crate) use stage::Stage;
pub(crate) use vector::VECTOR;
