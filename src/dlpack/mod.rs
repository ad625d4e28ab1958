//! Sharing buffers with other libraries through DLPack 1.x, with no copy.

mod abi;
mod export;
mod import;

pub(crate) use abi::DLManagedTensorVersioned;
pub(crate) use export::export;
pub(crate) use import::import;
