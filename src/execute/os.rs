//! Threads that live only as long as a call.

pub(super) use system::{cpu_count, run_on};

/// The least stack that a new thread asks for, since a process's default may be less than a call needs. Only the pages
/// that are used cost memory, and glibc takes the program's thread-local variables out of it too.
const STACK_BYTES: usize = 2 << 20;

/// POSIX threads, because `std::thread` aborts when memory runs out and leaves state in the calling thread.
#[cfg(unix)]
mod system {
    use std::ffi::c_void;
    use std::mem::MaybeUninit;
    use std::ptr;

    pub fn cpu_count() -> usize {
        #[cfg(any(target_os = "linux", target_os = "android"))]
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
        // SAFETY: `rest` outlives `_next`.
        let _next = (threads > 1).then(|| unsafe { spawn(start, (&raw mut rest).cast()) }.map(Joined));
        worker();
    }

    /// # Safety
    /// It is safe to run `start` on `argument` until the thread is joined.
    unsafe fn spawn(
        start: extern "C" fn(*mut c_void) -> *mut c_void,
        argument: *mut c_void,
    ) -> Option<libc::pthread_t> {
        let (mut attributes, mut thread, mut default_stack) = (MaybeUninit::uninit(), MaybeUninit::uninit(), 0);
        let attributes = attributes.as_mut_ptr();
        // SAFETY: the caller's promise; and each value is used only after the call that fills it has succeeded.
        unsafe {
            if libc::pthread_attr_init(attributes) != 0 {
                return None;
            }
            libc::pthread_attr_getstacksize(attributes, &mut default_stack);
            let has_started = libc::pthread_attr_setstacksize(attributes, default_stack.max(super::STACK_BYTES)) == 0
                && libc::pthread_create(thread.as_mut_ptr(), attributes, start, argument) == 0;
            libc::pthread_attr_destroy(attributes);
            has_started.then(|| thread.assume_init())
        }
    }
}

#[cfg(not(unix))]
mod system {
    use std::thread;

    pub fn cpu_count() -> usize {
        thread::available_parallelism().map_or(1, usize::from)
    }

    /// Runs `worker` here and on up to `threads - 1` new threads.
    pub fn run_on(threads: usize, worker: &(dyn Fn() + Sync)) {
        thread::scope(|scope| {
            for _ in 1..threads {
                // The others take the share of a thread that cannot start.
                let _ = thread::Builder::new().stack_size(super::STACK_BYTES).spawn_scoped(scope, worker);
            }
            worker();
        });
    }
}
