//! The one executor. [`Work`] says where a job may be cut. This module chooses the threads, the order that suits
//! memory, and when to stream stores.

mod access;
mod driver;
mod job;
mod matrix;
mod os;
mod threads;
mod traffic;
mod window;

pub(crate) use access::Access;
pub(crate) use driver::Work;
pub(crate) use job::{Order, Outcome};
pub(crate) use matrix::{Matrix, SHIFTED_RUN, ShiftScratch};
pub(crate) use traffic::ALWAYS_CACHED;
pub use window::Window;
pub(crate) use window::divide;
