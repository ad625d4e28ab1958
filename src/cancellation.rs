//! Keeps `pthread_cancel` out of the library, whose frames it cannot unwind without ending the process.

/// Runs a `body` that makes calls at which a thread can be cancelled. A request stays pending for the caller.
#[cfg(target_os = "linux")]
pub(crate) fn postponed<R>(body: impl FnOnce() -> R) -> R {
    use std::ffi::c_int;

    // As glibc and musl define them; the `libc` crate has neither.
    const DISABLE: c_int = 1;
    unsafe extern "C" {
        fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
    }

    let mut previous = 0;
    // SAFETY: it changes only this thread's setting.
    unsafe { pthread_setcancelstate(DISABLE, &mut previous) };
    let result = body();
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(previous, &mut 0) };
    result
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn postponed<R>(body: impl FnOnce() -> R) -> R {
    body()
}
