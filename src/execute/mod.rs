//! The one executor. A job says where it may be cut, and does a range of its parts. This module chooses the
//! threads, the order that suits memory and when to stream stores, and sets the floating-point environment.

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
pub(crate) use job::{Job, Order, Outcome, Task, Workload};
pub(crate) use matrix::{Matrix, SHIFTED_RUN, ShiftScratch};
pub(crate) use traffic::ALWAYS_CACHED;
pub use window::Window;
pub(crate) use window::divide;

use crate::cpu::DefaultFloatEnv;

/// Runs the whole of a job on at most `threads` threads, the caller's included, and adds its outcome to `total`.
///
/// # Safety
/// The job's memory is valid, and no other thread writes it or reads what the job writes.
#[inline(always)]
pub(crate) unsafe fn execute<J: Job>(job: &J, threads: u32, total: &mut J::Outcome) {
    let workload = job.workload();
    if workload.parts == 0 {
        return;
    }
    let is_short = workload.bytes_moved <= ALWAYS_CACHED
        && (!J::Outcome::DEPENDS_ON_ORDER || workload.parts.saturating_mul(workload.part_len) <= threads::CHUNK);
    // SAFETY: the caller's promise.
    unsafe {
        if is_short {
            let _env = DefaultFloatEnv::enter();
            total.absorb(job.run(0..workload.parts, Access::Cached));
        } else {
            threads::share(job, &workload, threads, total);
        }
    }
}
