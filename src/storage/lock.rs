//! A lock for sections that nearly always take a few instructions.

use crate::cancellation;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;
use std::{hint, thread};

/// Unlocks with a plain store. A `Mutex` needs a second atomic exchange, and that makes an arena slower than malloc.
pub(super) struct Lock<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

pub(super) struct Guard<'a, T>(&'a Lock<T>);

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        while self.held.swap(true, Acquire) {
            self.wait();
        }
        Guard(self)
    }

    /// A holder that outlasts a short spin has probably lost its core, perhaps to this thread. Yielding would not give
    /// the core back to a thread of lower real-time priority, so this sleeps.
    #[cold]
    fn wait(&self) {
        const SPINS: usize = 200;
        const NAP: Duration = Duration::from_micros(50);
        for _ in 0..SPINS {
            if !self.held.load(Relaxed) {
                return;
            }
            hint::spin_loop();
        }
        cancellation::postponed(|| thread::sleep(NAP));
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.held.store(false, Release);
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// How often this thread has slept. A yield does not count.
    fn sleeps() -> libc::c_long {
        // SAFETY: zero is a valid `rusage`, which the call fills in.
        unsafe {
            let mut usage = std::mem::zeroed();
            assert_eq!(libc::getrusage(libc::RUSAGE_THREAD, &mut usage), 0);
            usage.ru_nvcsw
        }
    }

    #[test]
    fn a_waiter_gives_up_its_core() {
        let lock = Lock::new(());
        let (_held, before) = (lock.lock(), sleeps());
        (0..20).for_each(|_| lock.wait());
        assert!(sleeps() > before);
    }
}
