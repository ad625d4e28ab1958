//! Sharing a span among threads that live only as long as the call.

use super::span::Span;
use crate::cancellation;
use crate::kernel::DefaultFloatEnv;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The elements that a thread takes at a time. Sums are rounded by chunk, so this must not depend on the machine.
const CHUNK: usize = 1 << 17;

/// Less work than this does not repay starting a thread.
const BYTES_PER_THREAD: usize = 4 << 20;

/// How many threads to use, the caller's included.
#[inline]
pub(super) fn thread_count(span: Span, allowed: u32) -> usize {
    let useful = (span.bytes_moved() / BYTES_PER_THREAD).min(allowed as usize);
    if useful < 2 { 1 } else { useful.min(os::cpu_count()) }
}

/// Runs `work` on each chunk, in the default floating-point environment. A `commit` takes the outcomes one at a time,
/// in the chunks' order.
pub(super) fn for_each_chunk<T>(
    span: Span,
    threads: usize,
    work: impl Fn(Span) -> T + Sync,
    commit: Option<&(dyn Fn(T) + Sync)>,
) {
    let (taken, finished) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let wait_until_finished = |chunks| {
        while finished.load(Ordering::Acquire) < chunks {
            std::thread::yield_now();
        }
    };
    let worker = || {
        let _env = DefaultFloatEnv::enter();
        loop {
            let chunk = taken.fetch_add(1, Ordering::Relaxed);
            if chunk >= span.count.div_ceil(CHUNK) {
                return;
            }
            // Narrowing in place overwrites the sources of earlier chunks.
            let overwrites = span.is_in_place && span.dst_size < span.src_size;
            if overwrites {
                wait_until_finished(chunk.min(chunk * span.dst_size / span.src_size + 1));
            }
            let outcome = work(span.skip(chunk * CHUNK).take(CHUNK));
            if overwrites || commit.is_some() {
                wait_until_finished(chunk);
                if let Some(commit) = commit {
                    commit(outcome);
                }
                finished.store(chunk + 1, Ordering::Release);
            }
        }
    };
    if threads == 1 { worker() } else { cancellation::postponed(|| os::run_on(threads, &worker)) }
}

/// POSIX threads, because `std::thread` aborts when memory runs out and leaves state in the calling thread.
#[cfg(unix)]
mod os {
    use std::ffi::c_void;
    use std::mem::MaybeUninit;
    use std::ptr;

    pub fn cpu_count() -> usize {
        #[cfg(target_os = "linux")]
        // SAFETY: a zeroed set is valid, and the size is the set's.
        unsafe {
            let mut allowed: libc::cpu_set_t = std::mem::zeroed();
            if libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed) == 0 {
                return libc::CPU_COUNT(&allowed) as usize;
            }
        }
        // SAFETY: it takes no pointer.
        unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
    }

    /// Runs `worker` here and on up to `threads - 1` new threads, each of which starts the next.
    pub fn run_on(threads: usize, worker: &(dyn Fn() + Sync)) {
        type Rest<'a> = (usize, &'a (dyn Fn() + Sync));
        extern "C" fn start(rest: *mut c_void) -> *mut c_void {
            // SAFETY: the thread that passed `rest` keeps it until it has joined this one.
            let (threads, worker) = unsafe { *rest.cast::<Rest>() };
            run_on(threads, worker);
            ptr::null_mut()
        }
        struct Joined(libc::pthread_t);
        impl Drop for Joined {
            fn drop(&mut self) {
                // SAFETY: the thread was started, and is joined once.
                unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
            }
        }

        let mut rest: Rest = (threads - 1, worker);
        let mut thread = MaybeUninit::uninit();
        // SAFETY: `rest` outlives `_next`, and success fills `thread`.
        let _next = unsafe {
            let started = threads > 1
                && libc::pthread_create(thread.as_mut_ptr(), ptr::null(), start, (&raw mut rest).cast()) == 0;
            started.then(|| Joined(thread.assume_init()))
        };
        worker();
    }
}

#[cfg(not(unix))]
mod os {
    use std::thread;

    pub fn cpu_count() -> usize {
        thread::available_parallelism().map_or(1, usize::from)
    }

    /// Runs `worker` here and on up to `threads - 1` new threads.
    pub fn run_on(threads: usize, worker: &(dyn Fn() + Sync)) {
        thread::scope(|scope| {
            for _ in 1..threads {
                // The others take the share of a thread that cannot start.
                let _ = thread::Builder::new().spawn_scoped(scope, worker);
            }
            worker();
        });
    }
}
