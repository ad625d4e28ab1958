//! Sharing buffers with other libraries through DLPack, with no copy.

mod abi;
mod export;
mod import;

pub use abi::{DLManagedTensor, DLManagedTensorVersioned};
